"""Completes a cohort of routine records, so that a test is valued by what it tells."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from workup.adjustment import Draw, Gaps
from workup.arrays import Bools, Floats, Ints
from workup.predictors import Classifier
from workup.wording import listed, title_of_test
from workup_training.fitting.cohort import Cohort

# A test that this many patients had is trusted by half. Tuned on routine records made from the sets
# of docs/benchmarks.md, with other draws and splits than the published ones.
_HALF_TRUSTED = 75
_POOLING = 3  # see `Gaps.draw`
_ENOUGH = 0.8  # of its worth: a test that is valued at less is named in a warning
_NAMED = 8
_CHUNK = 2048  # rows scored at once, to bound memory


def gaps_of(cohort: Cohort, folds: Ints | None = None, probabilities: Floats | None = None) -> Gaps:
    return Gaps(
        cohort.catalogue,
        cohort.rules,
        cohort.values,
        cohort.labels,
        probabilities=probabilities,
        folds=folds,
        patients=cohort.patients,
    )


def completed(cohort: Cohort, draw: Draw) -> Cohort:
    return replace(
        cohort,
        values=draw.cells(cohort.values),
        labels=draw.labels,
        bounds=None if cohort.bounds is None else draw.cells(cohort.bounds),
        unreported=None if cohort.unreported is None else draw.cells(cohort.unreported),
    )


def probabilities_of(classifier: Classifier, cohort: Cohort) -> Floats:
    """From all of each patient's recorded findings."""
    parts = map(cohort.take, np.array_split(np.arange(len(cohort)), 1 + len(cohort) // _CHUNK))
    return np.vstack([classifier.predict(classifier.encode(p.values, p.unreported)) for p in parts])


def with_drawn_diagnoses(cohort: Cohort, probabilities: Floats, seed: int) -> Cohort:
    gaps, rng = gaps_of(cohort, probabilities=probabilities), np.random.default_rng([seed, 7])
    return cohort.with_labels(gaps.diagnoses(rng, np.ones(len(cohort))))


def as_in_service(cohort: Cohort, folds: Ints | None = None) -> Cohort:
    """With every missing test drawn once. Every patient must have a diagnosis."""
    gaps = gaps_of(cohort, folds)
    if not gaps.exist:
        return cohort
    return completed(cohort, gaps.draw(np.random.default_rng(0), resample=False))


def with_drawn_tests(
    cohort: Cohort, folds: Ints, rng: np.random.Generator
) -> tuple[Cohort, Cohort]:
    """The cohort with every missing test drawn, and with only a share of them drawn.

    A classifier learns from the first. Tests are chosen on the second, in which the share grows
    with the number who had the test, since a few results can look decisive by chance.
    """
    gaps = gaps_of(cohort, folds)
    if not gaps.exist:
        return cohort, cohort
    draw = gaps.draw(rng, resample=False, pooling=_POOLING)
    # One lot for each patient keeps together the tests that are ordered together.
    trusted: Bools = rng.random((len(cohort), 1)) < _trust(gaps.had.sum(axis=0))
    own = np.arange(len(cohort))[:, None]
    partial = Draw(draw.labels, np.where(trusted[:, cohort.rules.test_of_column], draw.rows, own))
    return completed(cohort, draw), completed(cohort, partial)


def rare_test_warnings(cohort: Cohort) -> Iterator[str]:
    """Names the tests that too few patients had for their full worth to be trusted."""
    rules, had = cohort.rules, gaps_of(cohort).had.sum(axis=0)
    valued_at = 1 - (1 - had / len(cohort)) * (1 - _trust(had))
    needed = round(_HALF_TRUSTED * np.sqrt(_ENOUGH / (1 - _ENOUGH)))
    rare = [
        f"{title_of_test(cohort.catalogue, cohort.catalogue.tests[test].name)} ({had[test]} had "
        f"it, and about {needed - had[test]} more are needed)"
        for test in np.flatnonzero((valued_at < _ENOUGH) & ~rules.free & (had < needed))
    ]
    if rare:
        more = [f"{len(rare) - _NAMED} other tests"] * (len(rare) > _NAMED)
        yield (
            f"Too few patients had these tests to judge them: {listed([*rare[:_NAMED], *more])}. "
            "The pathway may order them less often than it should."
        )


def _trust(patients: Ints) -> Floats:
    trust: Floats = patients**2 / (patients**2 + _HALF_TRUSTED**2)
    return trust
