"""The cheapest pathway that misses no more patients than the hospital does today."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from typing import TypedDict

import numpy as np

from workup.catalogue import loss_matrix
from workup.errors import CohortError, SettingsError
from workup.intervals import Estimate
from workup.model import MissedBy, Model
from workup.wording import diagnosis_name, money, percent
from workup_training.evaluation import (
    USUAL_CARE_METHOD,
    Contender,
    Lineup,
    Outcomes,
    Played,
    Trial,
    benchmark_folds,
    contender_of,
    map_folds,
    missed_by,
    paired_difference,
    protocol_outcomes,
)
from workup_training.fitting import Cohort, Method, Target, Task, calls, positive_of
from workup_training.floor.candidates import LEAST_SETTLED, matching_targets, targets_between
from workup_training.methods import fit_model

# With fewer ill patients, nearly any pathway could match today's misses by luck. Chosen by hand.
_FEWEST_CASES = 10
_TODAY = "today"


class _Totals(TypedDict):
    """One testing strategy's totals over the held-out patients of all folds."""

    ill: int
    missed: int
    missed_by: MissedBy
    extra_misses: Estimate  # per patient, beyond those of today's practice
    cleared_share: float  # the share of the well who were ruled out
    cost: float  # the total cost, leaving out that of the misses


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
    positive = _positive(cohort)
    if cohort.catalogue.refer_to and cohort.referred is None and not task.present_protocol:
        raise SettingsError(
            f"--match-present cannot match usual care, since a table does not say who had "
            f"'{cohort.catalogue.refer_to}'. Give --present-protocol, or add that test's column."
        )
    ladders = [matching_targets(cohort, target, positive) for target in task.targets]
    today, tried = _cross_fitted(method, task, ladders)
    passed = [_as_safe(candidates) for candidates in tried]
    # The best weight lies between the last candidate that passed and the first that failed.
    between = [
        targets_between(ladder[len(safe) - 1], ladder[len(safe)])
        if 0 < len(safe) < len(ladder)
        else []
        for ladder, safe in zip(ladders, passed, strict=True)
    ]
    if any(between):
        for safe, finer in zip(passed, _cross_fitted(method, task, between)[1], strict=True):
            safe += _as_safe(finer)
    useful = ([c for c in safe if c.totals["cleared_share"] >= LEAST_SETTLED] for safe in passed)
    chosen = [min(some, key=lambda c: c.totals["cost"]) for some in useful if some]
    if not chosen:
        as_safe = [candidate.totals for safe in passed for candidate in safe]
        raise CohortError(_refusal(task, today, tried[0][0].totals, as_safe))
    if (extra := min(each.totals["cost"] for each in chosen) - today["cost"]) >= 0:
        warn(
            "No pathway that is as safe as today's practice was also cheaper. The cheapest costs "
            f"{money(cohort.catalogue, extra / len(cohort))} a patient more, in tests, referrals "
            "and false alarms, so these patients give no reason to change."
        )
    return replace(task, targets=[each.target for each in chosen])


def refuse_useless_match(model: Model) -> None:
    """Refuse a final fit that rules out almost nobody. Only the folds' fits were checked so far."""
    for point in model.points:
        shares, cleared = point.summary.get("dispositions"), point.summary.get("specificity")
        cleared = shares["rule_out"] if shares else cleared
        if cleared is not None and cleared < LEAST_SETTLED / 2:
            raise CohortError(
                f"The pathway that matched today's practice rules out only {percent(cleared)} of "
                "the patients once it is fitted on them all, and so is of no use. No model was "
                "saved. The cohort is too small, or its tests too weak, to improve on today."
            )


def _cross_fitted(
    method: Method, task: Task, ladders: list[list[Target]]
) -> tuple[_Totals, list[list[_Candidate]]]:
    """Cross-validated totals for today's practice, and for each target in each ladder."""
    wide = replace(task, targets=[target for ladder in ladders for target in ladder])
    folds = benchmark_folds(task.cohort)
    lineups = map_folds(partial(_lineup, method), wide, folds, "folds of candidates")
    totals = iter(Trial(task.cohort, lineups, folds, task.runner).adjusted(_all_totals).values())
    today = next(totals)
    return today, [[_Candidate(target, next(totals)) for target in ladder] for ladder in ladders]


def _as_safe(candidates: list[_Candidate]) -> list[_Candidate]:
    """Keep candidates until one misses more patients than today's practice.

    Any later candidate that passes may do so by luck.
    """
    return list(takewhile(lambda each: _misses_no_more(each.totals), candidates))


def _misses_no_more(totals: _Totals) -> bool:
    """Whether a candidate misses no more patients than today. A range is judged at its worst."""
    if "range" in totals["extra_misses"]:
        return totals["extra_misses"]["value"] <= 0
    # Averaging over filled gaps turns a tie into a fraction, so compare whole patients, as the
    # report does.
    return totals["missed_by"]["model_only"] <= totals["missed_by"]["today_only"]


def _positive(cohort: Cohort) -> int:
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
    return positive


def _lineup(method: Method, task: Task, held_out: Cohort) -> Lineup:
    """One fold's contenders: today's practice, and then each candidate."""
    model = fit_model(method, task)
    singles = [replace(model, points=(point,)) for point in model.points]
    today = contender_of(USUAL_CARE_METHOD, singles[0])
    if task.present_protocol:
        today = Contender(partial(protocol_outcomes, task.present_protocol, singles[0]))
    candidates = {place: contender_of(method, single) for place, single in enumerate(singles)}
    return Lineup(model.classifier, {_TODAY: today, **candidates})


def _all_totals(played: Played) -> dict[Hashable, _Totals]:
    return {name: _totals(outcomes, played[_TODAY][0]) for name, [outcomes] in played.items()}


def _totals(outcomes: Outcomes, today: Outcomes) -> _Totals:
    cohort, episodes = outcomes.cohort, outcomes.episodes
    positive = cohort.rules.positive
    ill, cleared = cohort.labels == positive, calls(episodes, positive)[1]
    of_misses = loss_matrix(cohort.catalogue)[cohort.labels, episodes.diagnosis][ill & cleared]
    lost = np.sum(1 - outcomes.returns()) - of_misses.sum()
    burden = np.sum(episodes.tests_asked @ cohort.rules.burden)
    return _Totals(
        missed=int(np.sum(ill & cleared)),
        missed_by=missed_by(outcomes, today, positive),
        ill=int(ill.sum()),
        extra_misses=paired_difference(outcomes, today, _TODAY)["misses"],
        cleared_share=float(cleared[~ill].mean()),
        cost=float(lost * outcomes.error_price + burden),
    )


def _refusal(task: Task, today: _Totals, safest: _Totals, as_safe: list[_Totals]) -> str:
    cause = f"the safest candidate missed {safest['missed']}"
    if as_safe:
        share = max(each["cleared_share"] for each in as_safe)
        cause = (
            "the candidates that missed no more refer nearly everyone or call them ill, and rule "
            f"out at most {percent(share, 0)} of the well"
        )
    if "range" in safest["extra_misses"] and not as_safe:
        cause = (
            "some kinds of patient were never tested or never confirmed, and the records allow "
            "that every candidate misses more of them"
        )
    practice = "the present protocol" if task.present_protocol else "usual care"
    return (
        f"No useful pathway is as safe as {practice}, which missed {today['missed']} of "
        f"{today['ill']} ill patients: {cause}. No model was saved. "
        "The cohort is too small, or its tests too weak, to improve on today's practice."
    )
