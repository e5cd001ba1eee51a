"""Imputes the gaps in routine records, so that a test's value does not depend on who had it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from workup.adjustment import Draw, Gaps, Unseen
from workup.arrays import Bools, Floats, Ints, one_hot
from workup.predictors import Classifier
from workup.wording import listed, title_of_test
from workup_training.fitting.cohort import Cohort

# A test that this many patients had gets a trust of 0.5. Tuned on routine records made from the
# sets of docs/benchmarks.md, with other draws and splits than the published ones.
_HALF_TRUSTED = 70
_ENOUGH = 0.8  # a warning names any test that is valued at less than this share of its worth
_NAMED = 8
_CHUNK = 2048  # rows scored at once, to bound memory


def gaps_of(cohort: Cohort, folds: Ints | None = None, probabilities: Floats | None = None) -> Gaps:
    context = (cohort.sites, cohort.usual_answers, cohort.referred, *cohort.groups.values())
    return Gaps(
        cohort.catalogue,
        cohort.rules,
        cohort.values,
        cohort.labels,
        probabilities=probabilities,
        folds=folds,
        patients=cohort.patients,
        context=[each for each in context if each is not None],
        unseen=cohort.unseen,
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
    """Each patient's probabilities, given all of their recorded findings."""
    parts = map(cohort.take, np.array_split(np.arange(len(cohort)), 1 + len(cohort) // _CHUNK))
    return np.vstack([classifier.predict(classifier.encode(p.values, p.unreported)) for p in parts])


def with_drawn_diagnoses(cohort: Cohort, probabilities: Floats, seed: int) -> Cohort:
    # The `--group-column` columns must not affect training, even through imputed diagnoses.
    gaps = gaps_of(replace(cohort, groups={}), probabilities=probabilities)
    return cohort.with_labels(
        gaps.diagnoses(np.random.default_rng([seed, 7]), np.ones(len(cohort)))
    )


def with_unseen_kinds(cohort: Cohort) -> Cohort:
    """Mark the subgroups in which nobody was tested or confirmed.

    This is done on the whole cohort, because one fold is too small to detect them.
    """
    base_rates = np.tile(cohort.counts / cohort.counts.sum(), (len(cohort), 1))
    gaps = gaps_of(cohort, probabilities=base_rates)
    labels = gaps.diagnoses(np.random.default_rng(0), np.ones(len(cohort)))
    return replace(cohort, unseen=Unseen(gaps.never_confirmed, gaps.never_tested(labels)))


def as_in_service(cohort: Cohort, folds: Ints | None = None) -> Cohort:
    """The cohort with every missing test imputed once. Every patient must have a diagnosis."""
    gaps = gaps_of(cohort, folds)
    if not gaps.exist:
        return cohort
    return completed(cohort, gaps.draw(np.random.default_rng(0), resample=False))


def trust_by_numbers(cohort: Cohort) -> Floats:
    """(T,): trust in each test, from 0 to 1. A few results can look decisive by chance."""
    evidence = _evidence(cohort, gaps_of(cohort).had)
    trust: Floats = evidence**2 / (evidence**2 + _HALF_TRUSTED**2)
    return trust


def rare_test_warnings(cohort: Cohort) -> Iterator[str]:
    """Names the tests that too few patients had for their full worth to be trusted."""
    had, catalogue = gaps_of(cohort).had, cohort.catalogue
    evidence, enough = _evidence(cohort, had), _HALF_TRUSTED * np.sqrt(_ENOUGH / (1 - _ENOUGH))
    valued_at = 1 - (1 - had.mean(axis=0)) * (1 - trust_by_numbers(cohort))
    [per_patient] = _evidence(cohort, np.ones((len(cohort), 1), bool)) / len(cohort)
    lacking = 10 * np.ceil((enough - evidence) / per_patient / 10)
    rare = [
        f"{title_of_test(catalogue, catalogue.tests[test].name)} ({had[:, test].sum():,} had it, "
        f"and about {lacking[test]:,.0f} more are needed)"
        for test in np.flatnonzero((valued_at < _ENOUGH) & ~cohort.rules.free)
    ]
    if rare:
        more = [f"{len(rare) - _NAMED} other tests"] * (len(rare) > _NAMED)
        yield (
            f"Too few patients had these tests to judge them: {listed([*rare[:_NAMED], *more])}. "
            "The pathway may order them less often than it should."
        )


def _evidence(cohort: Cohort, had: Bools) -> Floats:
    """(T,): each test's effective sample size, as if its patients were half ill and half well.

    A thousand results from the well say little of a test if only five are from the ill.
    """
    by_diagnosis = had.T @ one_hot(cohort.labels, len(cohort.catalogue.labels)).astype(float)
    total = by_diagnosis.sum(axis=1)
    commonest = np.maximum(by_diagnosis.max(axis=1) / total.clip(1), 0.5)
    evidence: Floats = 4 * total * commonest * (1 - commonest)
    return evidence
