"""Chooses the members that suit a cohort, and fits them in folds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from workup.arrays import Bools, Floats, Ints
from workup.predictors import Ensemble, Member, NetworkAverage
from workup_training.fitting import Cohort, Task, assign_folds, completed, gaps_of, side_by_side
from workup_training.methods.classifier.counts import counted_information, fit_counts, fit_logistic
from workup_training.methods.classifier.cross_fit import CrossFit, scores_of
from workup_training.methods.classifier.gaps import fill_gaps, gap_evidence
from workup_training.methods.classifier.layout import fit_layout
from workup_training.methods.classifier.length import training_length
from workup_training.methods.classifier.masks import Masks, likely_masks
from workup_training.methods.classifier.members import (
    Examples,
    fit_discriminant,
    fit_mixture,
    fit_network,
)
from workup_training.methods.classifier.signs import find_signs
from workup_training.methods.classifier.trees import fit_trees, mean_of_trees
from workup_training.methods.classifier.trust import with_trusted_tests
from workup_training.methods.classifier.weighing import HeldOutEvidence, member_weights

_FOLDS = 5
# Limits for fitting the members' weights: rows, rows × diagnoses, and masks per patient.
_WEIGHING_ROWS, _WEIGHING_CELLS, _MASKS_PER_PATIENT = 24_000, 400_000, 40
# A catalogue is an interview if it has at least this many priced tests, and at least this share of
# their findings have only a few possible answers.
_INTERVIEW_TESTS, _INTERVIEW_SHARE = 30, 0.7
# The discriminant solves a linear system for each subset of scores. It is skipped, as too slow,
# above this many patients or this many scores from free tests.
_DISCRIMINANT_PATIENTS, _DISCRIMINANT_FREE_SCORES = 3000, 80
# Trees take time in proportion to scores × diagnoses, and gain little with many of either.
_TREE_DIAGNOSES, _TREE_CELLS = 12, 800
_TREE_PATIENTS = 100  # trees need at least this many patients


@dataclass(frozen=True)
class _Recipe:
    """How one member is made."""

    fit: Callable[[Examples, np.random.Generator], Member]
    usual_weight: float  # a small cohort's weights are shrunk towards these
    # Combines the folds' members into the served one. If None, the member is refitted on everyone.
    join: Callable[[Sequence[Any]], Member] | None = None


def _mean_of_networks(parts: Sequence[NetworkAverage]) -> NetworkAverage:
    return NetworkAverage(side_by_side([part.networks for part in parts]))


def _recipes(examples: Examples, length: float) -> list[_Recipe]:
    """The members that suit the cohort's shape."""
    layout, patients, diagnoses = examples.layout, len(examples.labels), len(examples.log_prior)
    free, discrete = examples.masks.root[layout.test].sum(), _priced_discrete(examples).sum()
    interview, recipes = _is_interview(examples), []
    if not interview:
        if patients <= _DISCRIMINANT_PATIENTS and free <= _DISCRIMINANT_FREE_SCORES:
            recipes.append(_Recipe(fit_discriminant, 0.3))
        recipes.append(_Recipe(fit_mixture, 0.15))
    recipes.append(_Recipe(partial(fit_network, length=length), 0.35, _mean_of_networks))
    cells = len(layout.common_columns) * (diagnoses - 1)
    if diagnoses <= _TREE_DIAGNOSES and cells <= _TREE_CELLS and patients >= _TREE_PATIENTS:
        recipes.append(_Recipe(fit_trees, 0.2, mean_of_trees))
    # Only the logistic and counting members read the rare answers of a wide table.
    if free:
        recipes.append(_Recipe(fit_logistic, 0.5 * interview))
    if discrete:
        recipes.append(_Recipe(fit_counts, 0.5 * interview))
    return recipes


def _priced_discrete(examples: Examples) -> Bools:
    """For each finding of a priced test, whether it has only a few answers."""
    first = examples.layout.mask_columns
    return examples.layout.discrete[first[~examples.masks.root[examples.layout.test[first]]]]


def _is_interview(examples: Examples) -> bool:
    discrete = _priced_discrete(examples)
    many = min((~examples.masks.root).sum(), len(discrete)) >= _INTERVIEW_TESTS
    return bool(many and discrete.mean() >= _INTERVIEW_SHARE)


def fit_classifier(task: Task) -> CrossFit:
    task.progress("Fitting the classifier")
    with threadpool_limits(1):
        return _cross_fit(task)


def _cross_fit(task: Task) -> CrossFit:
    cohort, rng = task.cohort, np.random.default_rng([task.seed, 0])
    fold = assign_folds(cohort, _FOLDS, task.seed + 1)
    missing = gaps_of(cohort, fold)
    draw = missing.draw(rng, resample=False, cautious=True)
    everyone = _examples(cohort, completed(cohort, draw), rng)
    layout, known = everyone.layout, everyone.known
    recipes = _recipes(everyone, training_length(everyone, fold == 0, task.seed))
    work = partial(_fit_fold, everyone, recipes, fold, task.seed)
    by_fold = list(task.runner.for_one_fit(len(cohort)).map(work, range(_FOLDS)))
    unweighed = Ensemble(
        layout.encoder,
        everyone.log_prior,
        members=(),
        mask_columns=layout.common_mask_columns,
        weights=np.zeros(0),
        common=layout.common,
        blanks=layout.blanks,
    )
    gaps = gap_evidence(known[:, layout.mask_columns], cohort.labels, len(everyone.log_prior))
    counted = None
    if _is_interview(everyone):
        counted = counted_information(fit_counts(everyone, rng), everyone)
    filled = everyone.scores * known
    fit = CrossFit(
        unweighed, cohort, layout, by_fold, fold, filled, known, gaps, everyone.masks, counted
    )
    # The members are weighed on recorded results only.
    weights = _weights(fit, np.array([recipe.usual_weight for recipe in recipes]), rng)
    # If no member is useful, keep the first with weight 0, so that the model gives the base rates.
    kept = np.flatnonzero(weights.any(axis=0)).tolist() or [0]
    members = tuple(
        join([members[place] for members in by_fold])
        if (join := recipes[place].join)
        else recipes[place].fit(everyone, rng)
        for place in kept
    )
    signs = None
    if counted is None and weights.any():
        signs = find_signs(everyone, cohort)
    fit = replace(
        fit,
        served=replace(unweighed, members=members, weights=weights.take(kept, axis=1), signs=signs),
        by_fold=[tuple(members[place] for place in kept) for members in by_fold],
    )
    return with_trusted_tests(fit, draw, rng) if missing.exist else fit


def _examples(cohort: Cohort, complete: Cohort, rng: np.random.Generator) -> Examples:
    layout = fit_layout(cohort, rng)
    scores = scores_of(layout, complete)
    counts = np.bincount(cohort.labels, minlength=len(cohort.catalogue.labels)) + 0.5
    prior, rules = counts / counts.sum(), cohort.rules
    tested, present = rules.tests_with(~np.isnan(cohort.values)), ~np.isnan(scores)
    known = present & layout.revealed(tested)
    examples = Examples(
        scores=fill_gaps(scores, cohort.labels, layout, rng),
        known=known,
        drawn=present & ~known,
        tested=tested,
        labels=cohort.labels,
        log_prior=np.log(prior),
        layout=layout,
        masks=Masks(np.ones(len(rules.cost)), rules.root),
    )
    return replace(
        examples, masks=likely_masks(rules, layout, fit_discriminant(examples, rng), prior)
    )


def _fit_fold(
    everyone: Examples, recipes: Sequence[_Recipe], fold: Ints, seed: int, held_out: int
) -> tuple[Member, ...]:
    rng = np.random.default_rng([seed, 1, held_out])
    examples = everyone.take(fold != held_out, rng)
    return tuple(recipe.fit(examples, rng) for recipe in recipes)


def _weights(fit: CrossFit, usual: Floats, rng: np.random.Generator) -> Floats:
    log_prior, labels = fit.served.log_prior, fit.cohort.labels
    size = min(_WEIGHING_ROWS, _WEIGHING_CELLS // len(log_prior), _MASKS_PER_PATIENT * len(labels))
    rows = np.resize(rng.permutation(len(labels)), size)
    # Rows share masks, which makes scoring them quick.
    masks = fit.masks.draw(min(size, 200), rng)
    evidence, counts = fit.evidence(rows, masks[np.arange(size) * len(masks) // size])
    held = HeldOutEvidence(evidence, counts, rows, labels[rows], log_prior, fit.gap_evidence[rows])
    free = np.median(fit.known[:, fit.masks.root[fit.layout.test]].sum(axis=1))
    return member_weights(held, usual, int(free), fit.known.shape[1])
