"""Counts of what happened in work-ups, shared by the training summary and the evaluation."""

from typing import Literal

import numpy as np

from workup.arrays import Bools
from workup.decision import Episodes, Reason
from workup.model import RuleCount, Waiting
from workup_training.fitting import Cohort, positive_of

_TestRule = Literal["red_flag_check", "must_order", "requires", "contraindication"]


def waiting(cohort: Cohort, episodes: Episodes) -> Waiting:
    rows, steps = np.nonzero((episodes.asked >= 0) & ~cohort.rules.free[episodes.asked])
    priced = np.zeros((len(cohort), episodes.round.max(initial=0) + 1), bool)
    priced[rows, episodes.round[rows, steps]] = True
    rounds = priced.sum(axis=1)
    median, p90 = np.quantile(episodes.minutes, (0.5, 0.9), method="inverted_cdf").tolist()
    figures = Waiting(
        median_minutes=median,
        p90_minutes=p90,
        mean_rounds=round(float(rounds.mean()), 6),
        within_two_rounds=round(float(np.mean(rounds <= 2)), 6),
    )
    if cohort.minutes_available is not None:
        known, late = (
            ~np.isnan(cohort.minutes_available),
            episodes.minutes > cohort.minutes_available,
        )
        figures["too_late"] = {"answers": int(late.sum()), "patients": int(known.sum())}
        if (positive := positive_of(cohort.catalogue)) is not None:
            ill = cohort.labels == positive
            figures["too_late"]["positive_answers"] = int(late[ill].sum())
            figures["too_late"]["positive_patients"] = int(known[ill].sum())
    return figures


def rules_fired(cohort: Cohort, episodes: Episodes) -> list[RuleCount]:
    """How often each clinical rule applied, given the findings that each work-up revealed."""
    catalogue, rules = cohort.catalogue, cohort.rules
    counts = [
        RuleCount(rule="red_flag", flag=flag, patients=int(held))
        for flag, held in enumerate(episodes.flags.sum(axis=0))
    ]
    known = np.where(episodes.tests_asked[:, rules.test_of_column], cohort.values, np.nan)
    checked = [
        test
        for checks, must in zip(rules.red_flags, rules.must_exclude, strict=True)
        for check in checks
        for test in check.tests
        if must
    ]
    by_test: dict[_TestRule, tuple[list[int], Bools]] = {
        "red_flag_check": (
            [test for test in checked if not rules.root[test]],
            episodes.asked_where(episodes.reason == Reason.RED_FLAG_CHECK),
        ),
        "must_order": ([t for t, _ in rules.must_order], rules.mandated(known, cohort.bounds)),
        "requires": (
            np.flatnonzero(rules.diagnosis_requires.any(axis=0)).tolist(),
            episodes.asked_where(episodes.reason == Reason.DIAGNOSIS_REQUIRES),
        ),
        "contraindication": (
            [test for test, _ in rules.contraindications],
            rules.contraindicated(known, cohort.bounds),
        ),
    }
    return counts + [
        RuleCount(rule=rule, test=catalogue.tests[test].name, patients=int(fired[:, test].sum()))
        for rule, (tests, fired) in by_test.items()
        for test in sorted(set(tests))
    ]
