"""The cheapest pathway that misses no more patients than the hospital does today."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile

import numpy as np

from workup.catalogue import loss_matrix
from workup.errors import CohortError, SettingsError
from workup.wording import diagnosis_name, money, percent
from workup_training.describe import episodes_asked
from workup_training.evaluation import (
    USUAL_CARE_METHOD,
    Outcomes,
    benchmark_folds,
    map_folds,
    outcomes_of,
    protocol_outcomes,
)
from workup_training.fitting import Cohort, Method, Target, Task, as_model, calls, positive_of
from workup_training.floor.candidates import LEAST_SETTLED, matching_targets, targets_between

# With fewer ill patients, nearly any pathway could match today's misses by luck. Chosen by hand.
_FEWEST_CASES = 10


@dataclass(frozen=True)
class _Totals:
    """What one way of testing did for held-out patients. Those of the folds are added up."""

    missed: int = 0
    well_cleared: int = 0
    cost: float = 0.0  # of everything but the misses

    def __add__(self, other: "_Totals") -> "_Totals":
        return _Totals(
            missed=self.missed + other.missed,
            well_cleared=self.well_cleared + other.well_cleared,
            cost=self.cost + other.cost,
        )


@dataclass(frozen=True)
class _Candidate:
    target: Target
    totals: _Totals


def matched_to_present(
    method: Method, task: Task, warn: Callable[[str], None] = lambda message: None
) -> Task:
    """The task with a miss weighed so that `method` misses no more than today's practice.

    That is the task's present protocol, or else usual care. Candidates that weigh a miss by steps
    are cross-fitted, so every patient judges each of them without having helped to fit it. They
    are taken from the safest down, until one misses more `positive` patients than today's practice
    did, and that last step is taken again in finer ones. The cheapest candidate before the failure
    is chosen, counting everything but the misses.

    This matches the misses that were seen. It does not prove that the true rate is no higher: the
    evaluation gives an upper limit for the difference, which benchmarks/match_present.py checks.

    Error prices with no match are left out. Raises `CohortError` if none is left.
    """
    cohort = task.cohort
    positive, cases = _cases(cohort)
    ladders = [matching_targets(cohort, target, positive) for target in task.targets]
    today, tried = _cross_fitted(method, task, ladders)
    passed = [_as_safe(candidates, today) for candidates in tried]
    # The best weight lies between the last candidate that passed and the first that failed.
    between = [
        targets_between(ladder[len(safe) - 1], ladder[len(safe)])
        if 0 < len(safe) < len(ladder)
        else []
        for ladder, safe in zip(ladders, passed, strict=True)
    ]
    if any(between):
        for safe, finer in zip(passed, _cross_fitted(method, task, between)[1], strict=True):
            safe += _as_safe(finer, today)
    least_cleared = LEAST_SETTLED * (len(cohort) - cases)
    useful = ([c for c in safe if c.totals.well_cleared >= least_cleared] for safe in passed)
    chosen = [min(some, key=lambda c: c.totals.cost) for some in useful if some]
    if not chosen:
        as_safe = [candidate.totals for safe in passed for candidate in safe]
        raise CohortError(_refusal(task, cases, today, tried[0][0].totals, as_safe))
    if (extra := min(each.totals.cost for each in chosen) - today.cost) >= 0:
        warn(
            "No pathway that is as safe as today's practice was also cheaper. The cheapest costs "
            f"{money(cohort.catalogue, extra / len(cohort))} a patient more, in tests, referrals "
            "and false alarms, so these patients give no reason to change."
        )
    return replace(task, targets=[each.target for each in chosen])


def _cross_fitted(
    method: Method, task: Task, ladders: list[list[Target]]
) -> tuple[_Totals, list[list[_Candidate]]]:
    """What today's practice did, and each target of each ladder."""
    wide = replace(task, targets=[target for ladder in ladders for target in ladder])
    folds = benchmark_folds(task.cohort)
    by_fold = map_folds(partial(_try, method), wide, folds, "folds of candidates")
    totals = (sum(parts, _Totals()) for parts in zip(*by_fold, strict=True))
    today = next(totals)
    return today, [[_Candidate(target, next(totals)) for target in ladder] for ladder in ladders]


def _as_safe(candidates: list[_Candidate], today: _Totals) -> list[_Candidate]:
    """Those before the first that misses more. A later one could pass only by luck."""
    return list(takewhile(lambda candidate: candidate.totals.missed <= today.missed, candidates))


def _cases(cohort: Cohort) -> tuple[int, int]:
    catalogue = cohort.catalogue
    if (positive := positive_of(catalogue)) is None:
        raise SettingsError(
            "--match-present needs to know which diagnosis must not be missed. "
            f"Set 'positive' in the catalogue to one of: {', '.join(catalogue.labels[:20])}."
        )
    if (cases := int(np.sum(cohort.labels == positive))) < _FEWEST_CASES:
        raise CohortError(
            f"--match-present needs at least {_FEWEST_CASES} patients with "
            f"{diagnosis_name(catalogue, str(catalogue.positive))} to compare misses on, and "
            f"there are {cases}. Add patients."
        )
    return positive, cases


def _try(method: Method, task: Task, held_out: Cohort) -> list[_Totals]:
    """Today's practice, and then each candidate."""
    model = as_model(task, method.fit(task))
    if task.present_protocol:
        one_price = replace(model, points=model.points[:1])
        [today] = protocol_outcomes(task.present_protocol, one_price, held_out)
    else:
        today = outcomes_of(USUAL_CARE_METHOD, model, model.points[0], held_out)
    candidates = (outcomes_of(method, model, point, held_out) for point in model.points)
    return [_totals(outcomes) for outcomes in (today, *candidates)]


def _totals(outcomes: Outcomes) -> _Totals:
    cohort, episodes = outcomes.cohort, outcomes.episodes
    ill, cleared = cohort.labels == cohort.rules.positive, calls(episodes, cohort.rules.positive)[1]
    of_misses = loss_matrix(cohort.catalogue)[cohort.labels, episodes.diagnosis][ill & cleared]
    lost = np.sum(1 - outcomes.returns()) - of_misses.sum()
    burden = np.sum(episodes_asked(episodes) @ cohort.rules.burden)
    return _Totals(
        missed=int(np.sum(ill & cleared)),
        well_cleared=int(np.sum(~ill & cleared)),
        cost=float(lost * outcomes.error_price + burden),
    )


def _refusal(
    task: Task, cases: int, today: _Totals, safest: _Totals, as_safe: list[_Totals]
) -> str:
    cause = f"the safest candidate missed {safest.missed}"
    if as_safe:
        share = max(each.well_cleared for each in as_safe) / max(len(task.cohort) - cases, 1)
        cause = (
            "the candidates that missed no more refer nearly everyone or call them ill, and rule "
            f"out at most {percent(share, 0)} of the well"
        )
    practice = "the present protocol" if task.present_protocol else "usual care"
    return (
        f"No useful pathway is as safe as {practice}, which missed {today.missed} of {cases} ill "
        f"patients: {cause}. No model was saved. "
        "The cohort is too small, or its tests too weak, to improve on today's practice."
    )
