"""Trains the navigator: its information model, then a rule for when to stop."""

from dataclasses import dataclass

import numpy as np

from workup.arrays import Bools, Floats, Ints
from workup.predictors import (
    AnyInformation,
    InformationModel,
    Navigator,
    alone_terms,
    doubt,
    impurity,
    information_inputs,
    onward_terms,
    rank_tests,
    referral_terms,
)
from workup_training.fitting import Learner, Target, answers, cooling_rate
from workup_training.methods.pathway.budgets import for_budgets
from workup_training.methods.pathway.sample import Sample

_TRIES = 6  # tests tried in each state
# The information model trains on this many states per patient, up to a cap that grows with the
# number of tests.
_STATES_PER_PATIENT, _MOST_STATES, _MORE_STATES_PER_TEST = 16, 12_000, 300
_STATES_OF_FEW_TESTS = 1200  # a further cap per test, since a few tests have few subsets to learn
# The share of states drawn at random, and the rounds of rollouts that gather the rest.
_RANDOM_SHARE, _ROUNDS = 0.25, 2
_PATIENTS_PER_MASK = 60  # sharing masks makes scoring quick
_DEPTH = 16  # the most tests in a rollout
_SETTLED = 0.004  # a rollout ends once its expected Brier score is below this
_STOPPING_ROUNDS, _RIDGE = 5, 0.3


@dataclass(frozen=True)
class RolloutStep:
    """One step of many simulated work-ups. The rows marked `going` form the next step, in order."""

    patients: Ints
    done: Bools
    probabilities: Floats
    offers: Floats  # from `rank_tests`, with prices in the catalogue's currency
    going: Bools


def fit_information_model(sample: Sample, rng: np.random.Generator) -> InformationModel:
    """Learn first from random states, then also from those to which the model itself leads."""
    fit, tests = sample.fit, len(sample.rules.cost)
    most = min(_MOST_STATES + _MORE_STATES_PER_TEST * tests, _STATES_OF_FEW_TESTS * tests)
    states = int(np.clip(_STATES_PER_PATIENT * len(sample), 1000, most))
    patients = rng.integers(len(sample), size=int(_RANDOM_SHARE * states))
    masks = fit.masks.draw(len(patients) // _PATIENTS_PER_MASK + 1, rng)
    masks &= rng.random(masks.shape) < 0.7
    masks[::8] = False
    done = masks[np.arange(len(patients)) // _PATIENTS_PER_MASK] | sample.mask(sample.root)
    examples = _examples(sample, patients, done, fit.masks.weights**0.3, rng)
    hidden = 96 if len(sample) > 1000 else 48
    learner = Learner([examples[0].shape[1], hidden, hidden // 2, tests], rng)
    learner.biases[-1][:] = -3
    learner.weights[-1][:] *= 0.1
    steps = int(np.clip(states // 40, 40, 450))
    for _ in range(_ROUNDS):
        _train(learner, examples, steps, len(sample), rng)
        model = InformationModel(learner.network(), fit.layout.mask_columns)
        more = _visited_examples(sample, model, (states - len(patients)) // _ROUNDS, rng)
        examples = tuple(map(np.concatenate, zip(examples, more, strict=True)))
    _train(learner, examples, 2 * steps, len(sample), rng)
    return InformationModel(learner.network(), fit.layout.mask_columns)


def _visited_examples(
    sample: Sample, model: InformationModel, count: int, rng: np.random.Generator
) -> tuple[Floats, ...]:
    """Examples from states to which the model leads, mostly those that are still in doubt."""
    rollouts = roll_out(sample, model, count // 6, rng)
    patients = np.concatenate([step.patients for step in rollouts])
    done = np.concatenate([step.done for step in rollouts])
    probabilities = np.concatenate([step.probabilities for step in rollouts])
    keys = rng.exponential(size=len(patients)) / (impurity(probabilities)[:, 0] + 0.02)
    kept = np.argsort(keys)[:count]
    patients, done = patients[kept], done[kept]
    shown = sample.fit.shown(sample.rows[patients], done)
    return _examples(sample, patients, done, model.information(*shown, probabilities[kept]), rng)


def _examples(
    sample: Sample, patients: Ints, done: Bools, priority: Floats, rng: np.random.Generator
) -> tuple[Floats, ...]:
    """Training examples: the model's inputs, and (states, T) how far tests moved the probabilities.

    The squared movement needs no label, which keeps its noise low. For calibrated probabilities,
    its mean equals the fall in Brier score.
    """
    fit, rows = sample.fit, sample.rows[patients]
    before = fit.probabilities(rows, done)
    keys = np.where(done, np.inf, rng.exponential(size=done.shape) / priority)
    tried = np.zeros_like(done)
    np.put_along_axis(tried, keys.argsort(axis=1)[:, :_TRIES], True, axis=1)
    states, tests = np.nonzero(tried & ~done)
    wider = done[states]
    wider[np.arange(len(states)), tests] = True
    most = impurity(before)
    shares, weights = np.zeros((2, *done.shape), np.float32)
    moved = ((fit.probabilities(rows[states], wider) - before[states]) ** 2).sum(axis=1)
    shares[states, tests] = moved / most[states, 0]
    weights[states, tests] = (most / (most + 0.1))[states, 0]
    return (
        information_inputs(*fit.shown(rows, done), before, fit.layout.mask_columns),
        shares,
        weights,
    )


def _train(
    learner: Learner,
    examples: tuple[Floats, ...],
    steps: int,
    patients: int,
    rng: np.random.Generator,
) -> None:
    batch = 256
    # Without strong decay, the network overfits a small cohort.
    decay = float(np.clip(300 / patients, 0.05, 1.0))
    for step in range(steps):
        rows = rng.integers(len(examples[0]), size=batch)
        inputs, shares, weights = (part.take(rows, axis=0) for part in examples)
        predicted = 1 / (1 + np.exp(-np.clip(learner.forward(inputs), -30, 30)))
        learner.backward((predicted - shares) * weights / batch)
        learner.step(cooling_rate(5e-3, step, steps), decay)


def roll_out(
    sample: Sample, model: AnyInformation, count: int, rng: np.random.Generator
) -> list[RolloutStep]:
    """Simulate work-ups that follow the information model, with no stopping rule.

    At random, some tests are known at the start and some are refused.
    """
    fit, tests = sample.fit, len(sample.rules.cost)
    patients = np.resize(rng.permutation(len(sample)), count)
    given = rng.random((count, tests)) < rng.choice([0, 0, 1, 3], (count, 1)) / (tests + 2)
    done = given | sample.mask(sample.root)
    refused = rng.random((count, tests)) < rng.choice([0, 0.1, 0.3], (count, 1))
    rollouts: list[RolloutStep] = []
    while len(patients):
        probabilities = fit.probabilities(sample.rows[patients], done)
        information = model.information(*fit.shown(sample.rows[patients], done), probabilities)
        allowed = sample.ready(done) & ~refused
        test, offers = rank_tests(information, sample.prices(done), allowed)
        going = allowed.any(axis=1) & (impurity(probabilities)[:, 0] > _SETTLED)
        going &= len(rollouts) < _DEPTH
        rollouts.append(RolloutStep(patients, done, probabilities, offers, going))
        patients, done, refused = patients[going], done[going], refused[going]
        done[np.arange(len(done)), test[going]] = True
    return rollouts


def fit_navigator(
    sample: Sample, model: AnyInformation, rollouts: list[RolloutStep], target: Target
) -> Navigator:
    """Optimal stopping on the rollouts: regress the gain of going on, stop by it, and repeat."""
    losses, scale = target.losses, np.array([1, 1 / target.error_price])[:, None, None]
    probabilities = np.concatenate([step.probabilities for step in rollouts]).astype(float)
    offers = np.concatenate([step.offers for step in rollouts], axis=1) * scale
    going = np.concatenate([step.going for step in rollouts])
    patients = np.concatenate([step.patients for step in rollouts])
    referral = sample.referral(target)
    referral = referral if referral and referral.by_probability else None
    stop_here = answers(probabilities, losses, referral)
    errors = sample.blended_truth(probabilities, patients) @ stop_here.losses
    guess, price = stop_here.answer, offers[1, :, 0]
    unsure, stake, _ = doubt(probabilities, losses)
    here = np.flatnonzero(going)
    after = len(rollouts[0].patients) + np.arange(len(here))
    starts = np.cumsum([0, *(step.going.sum() for step in rollouts)])
    weights = (1 / (unsure + 0.1) / stake**2)[here]
    terms = onward_terms(probabilities, losses, offers, referral)[here]
    share = 1 - np.exp(-offers[0, :, :1] / impurity(probabilities))
    single = (stake * alone_terms(unsure, share)[:, 0])[here]
    if referral is not None:
        more = referral_terms(referral, probabilities, offers[0, :, :1])[here, 0]
        single = np.hstack([single, more])
    alone = _ridge(single, weights, errors[after, guess[here]] - errors[after, guess[after]])
    go_on = single @ alone > price[here] / 2
    for _ in range(_STOPPING_ROUNDS):
        end, spend = np.arange(len(guess)), np.zeros(len(guess))
        for first, last in zip(starts[-2::-1], starts[:0:-1], strict=True):
            steps = first + np.flatnonzero(go_on[first:last])
            end[here[steps]] = end[after[steps]]
            spend[here[steps]] = spend[after[steps]] + price[here[steps]]
        stop = end[after]
        gain = errors[stop, guess[here]] - errors[stop, guess[stop]] - spend[after]
        onward = _ridge(terms, weights, np.column_stack([gain, guess[stop] != guess[here]]))
        go_on = terms @ onward[:, 0] > price[here]
    return for_budgets(Navigator(model, onward, alone, referral), sample, target)


def _ridge(terms: Floats, weights: Floats, targets: Floats) -> Floats:
    weighted = (terms * weights).T
    return np.linalg.solve(weighted @ terms + _RIDGE * np.eye(terms.shape[1]), weighted @ targets)
