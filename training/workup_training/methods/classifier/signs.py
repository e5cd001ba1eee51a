"""Finds the signs that only one diagnosis ever showed."""

import numpy as np

from workup.predictors import Signs
from workup_training.methods.classifier.members import Examples

# All three were chosen by hand.
_FEWEST_PATIENTS = 15
_BY_CHANCE = 0.05  # that any of the answers is so one-sided
_CONFIDENCE = 0.999  # of the lower limit on the diagnosis's share, which is the floor


def find_signs(examples: Examples, positive: int | None) -> Signs | None:
    """Only signs of `positive`, or without one, of any diagnosis but the commonest.

    A sign of health must not overrule an alarming result.
    """
    layout, members = examples.layout, np.eye(len(examples.log_prior))[examples.labels]
    answers = layout.answers.take(layout.discrete[layout.answers.column])
    counts = answers.given(examples.scores * examples.known).T @ members
    tested = (examples.tested.T @ members)[layout.test[answers.column]]
    patients = counts.sum(axis=1, keepdims=True)
    by_chance = (tested / tested.sum(axis=1, keepdims=True).clip(1)) ** patients * len(patients)
    diagnoses = np.arange(members.shape[1])
    wanted = diagnoses != examples.log_prior.argmax() if positive is None else diagnoses == positive
    signs = (
        (counts == patients) & (patients >= _FEWEST_PATIENTS) & (by_chance < _BY_CHANCE) & wanted
    )
    if not (found := signs.any(axis=1)).any():
        return None
    return Signs(answers.take(found), signs[found] * (1 - _CONFIDENCE) ** (1 / patients[found]))
