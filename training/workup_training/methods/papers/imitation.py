"""`cloning`, `dagger` and `coaching`: three ways to imitate the oracle (He et al. 2012)."""

from dataclasses import dataclass, fields
from functools import partial
from typing import Literal, Self

import numpy as np

from workup.arrays import TIE, Bools, Floats, Ints, first_best, softmax
from workup.model import OperatingPoint
from workup.predictors.papers import ImitationPolicy, averaged, state_features
from workup_training.fitting import Fitted, Learner, Target, Task, cooling_rate
from workup_training.methods.papers import options
from workup_training.methods.papers.evidence import (
    Logits,
    learn_evidence,
    margins,
    probabilities,
    validation_rows,
)
from workup_training.methods.papers.oracle import Oracle, oracle_for, trade_offs

Variant = Literal["cloning", "dagger", "coaching"]

ROUNDS = 5
_PATIENTS_A_ROUND = 1000
_STEPS, _BATCH, _RATE, _DECAY = 200, 128, 0.03, 0.1
_LEAST_SPREAD = 0.1


@dataclass(frozen=True)
class States:
    """Training states, each with its allowed actions (tests, then stop) and its target action."""

    rows: Ints
    done: Bools
    features: Floats
    allowed: Bools
    action: Ints

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))


@dataclass(frozen=True)
class Candidate:
    """A policy, with the outcome of running it on the validation patients."""

    trade_off: float
    policy: ImitationPolicy
    done: Bools
    asked: Bools


class Simulator:
    """Simulates work-ups of the training patients, using out-of-fold probabilities."""

    def __init__(self, evidence: Logits) -> None:
        self.evidence, self.space = evidence, evidence.space
        self.modes = tuple(kernel.modes for kernel in evidence.classifier.kernels)
        encoded = [modes.encode(evidence.values) for modes in self.modes]
        self._inputs = averaged(np.hstack(encoded))
        self._owner = np.repeat(np.arange(len(encoded)), [part.shape[1] for part in encoded])

    def play(self, rows: Ints, actor: Oracle | ImitationPolicy) -> tuple[States, Bools, Bools]:
        """Run the actor.

        Returns each state visited with its action, and the final tests done and asked.
        """
        obtainable = self.evidence.obtainable[rows]
        asked = np.tile(self.space.root, (len(rows), 1))
        last = np.where(asked & obtainable, np.arange(self.space.tests), -1).max(axis=1)
        active, met = np.arange(len(rows)), []
        while len(active):
            done = asked[active] & obtainable[active]
            features = self._features(rows[active], done, last[active])
            tests = self.space.next_tests(done) & ~asked[active]
            allowed = np.column_stack([tests, np.ones(len(active), bool)])
            if isinstance(actor, Oracle):
                action = actor.actions(rows[active], done)
            else:
                action = scores_of(actor, features, allowed).argmax(axis=1)
            met.append(States(rows[active], done, features, allowed, action))
            active, test = active[action < self.space.tests], action[action < self.space.tests]
            asked[active, test] = True
            last[active] = np.where(obtainable[active, test], test, last[active])
        return States.joined(met), asked & obtainable, asked

    def _features(self, rows: Ints, done: Bools, last: Ints) -> Floats:
        earlier = done & (np.arange(self.space.tests) != last[:, None])
        now, before = (probabilities(self.evidence.logits(rows, s)).T for s in (done, earlier))
        modes = self._inputs[rows] * done[:, self._owner]
        return state_features(self.space.tariff, modes, done, last, now, before).astype(np.float32)


def scores_of(policy: ImitationPolicy, features: Floats, allowed: Bools) -> Floats:
    scores = policy.network.forward((features - policy.centre) / policy.spread)
    return np.where(allowed, scores, -np.inf)


def hope_actions(oracle: Oracle, policy: ImitationPolicy, met: States, eta: float) -> Ints:
    """The coach's action, which maximises eta × the policy's probability + the oracle's reward."""
    rewards = oracle.rewards(met.rows, met.done)
    # The oracle may continue through a dip in reward. There, keep stopping from ranking first.
    dips = np.flatnonzero(rewards.argmax(axis=1) == oracle.space.tests)
    dips = dips[oracle.actions(met.rows[dips], met.done[dips]) < oracle.space.tests]
    rewards[dips, -1] = rewards[dips, :-1].max(axis=1) - 2 * TIE
    hope = eta * softmax(scores_of(policy, met.features, met.allowed)) + rewards
    return np.where(hope[:, -1] >= hope.max(axis=1) - TIE, oracle.space.tests, first_best(hope))


def imitation_loss(learner: Learner, features: Floats, allowed: Bools, action: Ints) -> float:
    """Cross-entropy among the allowed actions. Fills the learner's gradient."""
    slope = softmax(np.where(allowed, learner.forward(features), -np.inf))
    chosen = np.arange(len(action)), action
    loss = -float(np.log(slope[chosen] + 1e-30).mean())
    slope[chosen] -= 1
    learner.backward(slope / len(action))
    return loss


def imitate(
    simulator: Simulator,
    held: Bools,
    variant: Variant,
    rounds: int,
    seed: int,
    reward: tuple[Floats, float],
) -> Candidate:
    """Train for one loss matrix and trade-off; keep the round with the best validation reward.

    Cloning gets as many patients and steps as the others, so only the states and labels differ.
    """
    rng, oracle = np.random.default_rng(seed), oracle_for(simulator.evidence, *reward)

    def patients() -> Ints:
        return rng.permutation(np.flatnonzero(~held))[:_PATIENTS_A_ROUND]

    examples = simulator.play(patients(), oracle)[0]
    centre = examples.features.mean(axis=0)
    spread = np.maximum(examples.features.std(axis=0), _LEAST_SPREAD)
    learner = Learner([len(centre), simulator.space.tests + 1], rng)
    learner.parameters[:] = 0
    columns, candidates = simulator.space.rules.test_of_column, []
    for number in range(rounds):
        _train(learner, (examples.features - centre) / spread, examples, rng)
        policy = ImitationPolicy(
            simulator.modes, simulator.space.tariff, columns, centre, spread, learner.network()
        )
        candidates.append(
            Candidate(oracle.trade_off, policy, *simulator.play(np.flatnonzero(held), policy)[1:])
        )
        if number + 1 < rounds and (variant != "cloning" or (~held).sum() > _PATIENTS_A_ROUND):
            met = simulator.play(patients(), oracle if variant == "cloning" else policy)[0]
            if variant == "dagger":
                met.action[:] = oracle.actions(met.rows, met.done)
            elif variant == "coaching":
                met.action[:] = hope_actions(oracle, policy, met, eta=np.exp(-number))
            examples = States.joined([examples, met])
    return max(
        candidates, key=partial(_reward, simulator.evidence, np.flatnonzero(held), reward[0])
    )


def _train(learner: Learner, features: Floats, examples: States, rng: np.random.Generator) -> None:
    for step, batch in enumerate(rng.integers(len(features), size=(_STEPS, _BATCH))):
        imitation_loss(learner, features[batch], examples.allowed[batch], examples.action[batch])
        learner.step(cooling_rate(_RATE, step, _STEPS), _DECAY)


def _reward(evidence: Logits, rows: Ints, losses: Floats, candidate: Candidate) -> float:
    margin = margins(
        evidence.logits(rows, candidate.done)[:, :, None], evidence.labels[rows], losses
    )
    return float(
        margin.mean() - candidate.trade_off * evidence.space.tariff.share(candidate.asked).mean()
    )


def fit_imitation(variant: Variant, task: Task) -> Fitted:
    choices, rounds = trade_offs(task), int(options.ROUNDS.read(task.options, ROUNDS))
    evidence, held = learn_evidence(task), validation_rows(task)
    task.progress("Imitating the oracle")
    work = partial(imitate, Simulator(evidence), held, variant, rounds, task.seed)
    candidates = {
        key: list(task.runner.map(work, [(losses, choice) for choice in choices]))
        for key, losses in {t.losses.tobytes(): t.losses for t in task.targets}.items()
    }
    points = (_best_point(evidence, held, candidates[t.losses.tobytes()], t) for t in task.targets)
    return Fitted(evidence.classifier, tuple(points))


def _best_point(
    evidence: Logits, held: Bools, candidates: list[Candidate], target: Target
) -> OperatingPoint:
    rows = np.flatnonzero(held)
    best = max(candidates, key=lambda p: evidence.returns(rows, p.done, p.asked, target).mean())
    return OperatingPoint(
        target.error_price, target.losses, best.policy, {"lambda": best.trade_off}
    )
