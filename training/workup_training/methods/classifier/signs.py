"""Finds the signs that only one diagnosis ever showed."""

import numpy as np

from workup.arrays import Bools, Floats
from workup.catalogue import with_derived
from workup.predictors import Signs
from workup.text import YES_WORDS
from workup_training.fitting import Cohort, positive_of
from workup_training.methods.classifier.members import Examples

# All four were chosen by hand.
_FEWEST_PATIENTS = 15
_BY_CHANCE = 0.05  # the significance level, with a Bonferroni correction over the answers
_CONFIDENCE = 0.999  # the sign's floor is the lower confidence limit at this level
_USUALLY = 0.9  # a finding counts as usually recorded if this share of those tested have it
_YES = (*YES_WORDS, "1", "present", "positive")


def find_signs(examples: Examples, cohort: Cohort) -> Signs | None:
    """Find signs of `positive` or, if there is none, of any diagnosis but the commonest.

    A sign of health must not overrule an alarming result.
    """
    layout, positive = examples.layout, positive_of(cohort.catalogue)
    members = np.eye(len(examples.log_prior))[examples.labels]
    if cohort.patients is not None:
        # Each patient counts once, however many visits they had.
        _, patient, visits = np.unique(cohort.patients, return_inverse=True, return_counts=True)
        members = members / visits[patient, None]
    answers = layout.answers.take(layout.discrete[layout.answers.column])
    given = answers.given(examples.scores * examples.known)
    counts, findings = given.T @ members, layout.unit[answers.column]
    patients = counts.sum(axis=1, keepdims=True)
    tested = (examples.tested.T @ members)[layout.test[answers.column]]
    by_chance = (tested / tested.sum(axis=1, keepdims=True).clip(1)) ** patients * len(patients)
    # A "yes" is informative even if nobody records the "no". Any other answer counts only if the
    # finding is nearly always recorded. Otherwise "abscess: no" would seem a sign of appendicitis,
    # if abscesses are only looked for in the ill.
    values = with_derived(cohort.values, layout.encoder.derived or ())
    recorded = ~np.isnan(values)
    is_yes = ~(given & (recorded & ~_says_yes(cohort, values))[:, findings]).any(axis=0)
    usual = (recorded.T @ members)[findings].sum(axis=1) >= _USUALLY * tested.sum(axis=1)
    diagnoses = np.arange(members.shape[1])
    wanted = diagnoses != examples.log_prior.argmax() if positive is None else diagnoses == positive
    signs = (
        (counts == patients) & (patients >= _FEWEST_PATIENTS) & (by_chance < _BY_CHANCE) & wanted
    )
    signs &= (is_yes | usual)[:, None]
    if not (found := signs.any(axis=1)).any():
        return None
    return Signs(answers.take(found), signs[found] * (1 - _CONFIDENCE) ** (1 / patients[found]))


def _says_yes(cohort: Cohort, values: Floats) -> Bools:
    """(n, F): a category named as one of `_YES`, or the number 1."""
    yes: Bools = values == 1
    for place, column in enumerate(cohort.catalogue.columns):
        if names := cohort.catalogue.finding(column).level_names:
            levels = [level for level, name in enumerate(names) if name.casefold() in _YES]
            yes[:, place] = np.isin(cohort.values[:, place], levels)
    return yes
