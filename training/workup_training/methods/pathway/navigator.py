"""Trains the navigator: a scout for information, then a rule for when to stop."""

from dataclasses import dataclass

import numpy as np

from workup.arrays import Bools, Floats, Ints
from workup.predictors import (
    InformationModel,
    Navigator,
    alone_terms,
    doubt,
    impurity,
    information_inputs,
    onward_terms,
    rank_tests,
)
from workup_training.fitting import Learner, Target, cooling_rate
from workup_training.methods.classifier import random_masks
from workup_training.methods.pathway.sample import Sample

_TRIES = 6  # tests tried in each state
_DEPTH = 16
_SETTLED = 0.004  # a journey ends once its Brier score is below this


@dataclass(frozen=True)
class Stage:
    """One step of many journeys. Those that go on are the next stage's rows, in order."""

    patients: Ints
    done: Bools
    probabilities: Floats
    offers: Floats  # from `rank_tests`, with prices in the catalogue's currency
    going: Bools


def fit_scout(sample: Sample, rng: np.random.Generator) -> InformationModel:
    """Learn first from random states, then also from those to which the scout itself leads."""
    fit, tests = sample.fit, len(sample.rules.cost)
    states = int(np.clip(8 * len(sample), 1000, 400 * tests))
    patients = rng.integers(len(sample), size=states // 2)
    masks = random_masks(rng, len(patients) // 60 + 1, fit.appeal)
    masks &= rng.random(masks.shape) < 0.7
    masks[::8] = False
    done = masks[np.arange(len(patients)) // 60] | sample.mask(sample.root)
    lessons = _lessons(sample, patients, done, fit.appeal**0.3, rng)
    hidden = 96 if len(sample) > 1000 else 48
    learner = Learner([lessons[0].shape[1], hidden, hidden // 2, tests], rng)
    learner.biases[-1][:] = -3
    learner.weights[-1][:] *= 0.1
    steps = int(np.clip(states // 25, 100, 2000))
    _teach(learner, lessons, steps, len(sample), rng)
    scout = InformationModel(learner.network(), fit.layout.mask_columns)
    stages = journeys(sample, scout, states // 12, rng)
    patients = np.concatenate([stage.patients for stage in stages])
    done = np.concatenate([stage.done for stage in stages])
    probabilities = np.concatenate([stage.probabilities for stage in stages])
    keys = rng.exponential(size=len(patients)) / (impurity(probabilities)[:, 0] + 0.02)
    kept = np.argsort(keys)[: states // 2]
    patients, done = patients[kept], done[kept]
    hoped = scout.information(*fit.shown(sample.rows[patients], done), probabilities[kept])
    more = _lessons(sample, patients, done, hoped, rng)
    _teach(
        learner,
        tuple(map(np.concatenate, zip(lessons, more, strict=True))),
        steps,
        len(sample),
        rng,
    )
    return InformationModel(learner.network(), fit.layout.mask_columns)


def _lessons(
    sample: Sample, patients: Ints, done: Bools, leaning: Floats, rng: np.random.Generator
) -> tuple[Floats, ...]:
    """The scout's inputs, and (states, T) how far some tests moved the probabilities.

    The movement needs no label, which keeps its noise low: for honest probabilities its mean is
    the fall in Brier score.
    """
    fit, rows = sample.fit, sample.rows[patients]
    before = fit.probabilities(rows, done)
    # An empty cell moves nothing, and counts: a test that is seldom obtained is worth little.
    keys = np.where(done, np.inf, rng.exponential(size=done.shape) / leaning)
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


def _teach(
    learner: Learner,
    lessons: tuple[Floats, ...],
    steps: int,
    patients: int,
    rng: np.random.Generator,
) -> None:
    batch = 256
    # Without strong decay, a scout learns a small cohort's patients by heart.
    decay = float(np.clip(300 / patients, 0.05, 1.0))
    for step in range(steps):
        rows = rng.integers(len(lessons[0]), size=batch)
        inputs, shares, weights = (part.take(rows, axis=0) for part in lessons)
        predicted = 1 / (1 + np.exp(-np.clip(learner.forward(inputs), -30, 30)))
        learner.backward((predicted - shares) * weights / batch)
        learner.step(cooling_rate(5e-3, step, steps), decay)


def journeys(
    sample: Sample, scout: InformationModel, count: int, rng: np.random.Generator
) -> list[Stage]:
    """Follow the scout without stopping, with some tests known at the start and some refused."""
    fit, tests = sample.fit, len(sample.rules.cost)
    patients = np.resize(rng.permutation(len(sample)), count)
    given = rng.random((count, tests)) < rng.choice([0, 0, 1, 3], (count, 1)) / (tests + 2)
    done = given | sample.mask(sample.root)
    refused = rng.random((count, tests)) < rng.choice([0, 0.1, 0.3], (count, 1))
    stages: list[Stage] = []
    while len(patients):
        probabilities = fit.probabilities(sample.rows[patients], done)
        information = scout.information(*fit.shown(sample.rows[patients], done), probabilities)
        allowed = sample.ready(done) & ~refused
        test, offers = rank_tests(information, sample.prices(done), allowed)
        going = allowed.any(axis=1) & (impurity(probabilities)[:, 0] > _SETTLED)
        going &= len(stages) < _DEPTH
        stages.append(Stage(patients, done, probabilities, offers, going))
        patients, done, refused = patients[going], done[going], refused[going]
        done[np.arange(len(done)), test[going]] = True
    return stages


def fit_navigator(
    sample: Sample, scout: InformationModel, stages: list[Stage], target: Target
) -> Navigator:
    """Optimal stopping on the journeys: regress the gain of going on, stop by it, and repeat."""
    losses, scale = target.losses, np.array([1, 1 / target.error_price])[:, None, None]
    probabilities = np.concatenate([stage.probabilities for stage in stages]).astype(float)
    offers = np.concatenate([stage.offers for stage in stages], axis=1) * scale
    going = np.concatenate([stage.going for stage in stages])
    patients = np.concatenate([stage.patients for stage in stages])
    errors = sample.blended_truth(probabilities, patients) @ losses
    guess, price = (probabilities @ losses).argmin(axis=1), offers[1, :, 0]
    unsure, stake, _ = doubt(probabilities, losses)
    here = np.flatnonzero(going)
    after = len(stages[0].patients) + np.arange(len(here))
    starts = np.cumsum([0, *(stage.going.sum() for stage in stages)])
    weights = (1 / (unsure + 0.1) / stake**2)[here]
    terms = onward_terms(probabilities, losses, offers)[here]
    share = 1 - np.exp(-offers[0, :, :1] / impurity(probabilities))
    single = (stake * alone_terms(unsure, share)[:, 0])[here]
    alone = _ridge(single, weights, errors[after, guess[here]] - errors[after, guess[after]])
    go_on = single @ alone > price[here] / 2
    for _ in range(5):
        end, spend = np.arange(len(guess)), np.zeros(len(guess))
        for first, last in zip(starts[-2::-1], starts[:0:-1], strict=True):
            steps = first + np.flatnonzero(go_on[first:last])
            end[here[steps]] = end[after[steps]]
            spend[here[steps]] = spend[after[steps]] + price[here[steps]]
        stop = end[after]
        gain = errors[stop, guess[here]] - errors[stop, guess[stop]] - spend[after]
        onward = _ridge(terms, weights, np.column_stack([gain, guess[stop] != guess[here]]))
        go_on = terms @ onward[:, 0] > price[here]
    return Navigator(scout, onward, alone)


def _ridge(terms: Floats, weights: Floats, targets: Floats) -> Floats:
    weighted = (terms * weights).T
    return np.linalg.solve(weighted @ terms + 0.3 * np.eye(terms.shape[1]), weighted @ targets)
