"""Measures figures on several completed tables, and combines them by Rubin's rules.

Figures are any nesting of dictionaries and lists, so every table of a report is adjusted alike.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from workup.adjustment.cases import Case, World
from workup.adjustment.gaps import Gaps
from workup.intervals import Estimate, Z, estimate, limits_of

Figures = TypeVar("Figures")
# Takes one imputation under several sensitivity cases, and returns the figures for each case.
Measure = Callable[[Sequence[World]], list[Figures]]
Mapper = Callable[[Callable[[int], Any], Iterable[int]], Iterable[Any]]

_DRAWS = 10
_STUDENT = 2.262  # the 97.5th percentile of t, with one degree of freedom fewer than the draws
# A best-to-worst range is reported if it exceeds the first share of the confidence interval, or the
# second share of the figure's possible values. A narrower range only widens the interval.
_NOTABLE_RANGE, _NOTABLE_OF_ALL = 0.5, 0.1
# List items are matched across imputations by their string fields, and by these numeric ones.
_NAMING_KEYS = ("error_price", "threshold", "factor", "band", "flag", "against")


def adjusted(gaps: Gaps, measure: Measure[Figures], mapper: Mapper = map) -> Figures:
    """The figures for all patients, as if they had every test and a confirmed diagnosis.

    Each interval includes the uncertainty of the draws. Where it matters that some kind of patient
    was never tested or confirmed, an estimate has a `range`, and its `value` is the worst case.
    """
    if not gaps.exist:
        return measure([World(gaps, gaps.draw(np.random.default_rng(0), resample=False))])[0]
    first, *others = mapper(partial(_measured, gaps, measure), range(_DRAWS))
    draws = [first[Case.AS_DRAWN], *(other[Case.AS_DRAWN] for other in others)]
    figures: Figures = _pooled(draws, first)
    return figures


def _measured(gaps: Gaps, measure: Measure[Figures], number: int) -> dict[Case, Figures]:
    """One imputation's figures, by sensitivity case.

    Only the first imputation runs the extra cases, since they shift all imputations alike.
    """
    world = World(gaps, gaps.draw(np.random.default_rng(number)))
    cases = [Case.ONE_MORE_ERROR] if number == 0 else []
    if number == 0 and (gaps.never_confirmed.any() or world.never_tested.any()):
        cases += [Case.WORST, Case.BEST]
    worlds = [world, *(World(gaps, world.draw, case) for case in cases)]
    return {each.case: figures for each, figures in zip(worlds, measure(worlds), strict=True)}


def _pooled(draws: list[Any], cases: dict[Case, Any]) -> Any:
    first, cases = draws[0], {case: part for case, part in cases.items() if part is not None}
    if any(part is None for part in draws):
        return None
    if isinstance(first, list) and first and isinstance(first[0], dict):
        by_name = _pooled([*map(_named, draws)], {case: _named(v) for case, v in cases.items()})
        return list(by_name.values())
    if (
        isinstance(first, dict)
        and first.keys() == {"value", "low", "high"}
        and isinstance(first["value"], float)
    ):
        return _pooled_estimate(draws, cases)
    if isinstance(first, dict):
        return _pooled_fields(draws, cases)
    if not _is_number(first) or all(part == first for part in draws):
        return first
    return round(np.mean(draws)) if isinstance(first, int) else float(np.mean(draws))


def _pooled_fields(draws: list[dict[Any, Any]], cases: dict[Case, Any]) -> dict[Any, Any]:
    fields = {
        key: _pooled(
            [draw[key] for draw in draws if key in draw],
            {case: part.get(key) for case, part in cases.items()},
        )
        for key in draws[0]
    }
    if any(
        isinstance(field, dict) and isinstance(field.get("range"), list)
        for field in fields.values()
    ):
        # The counts beside a range must describe the same worst case as its value.
        worst = cases.get(Case.WORST, {})
        fields |= {key: worst[key] for key in fields if _is_number(worst.get(key))}
    return fields


def _named(items: list[dict[str, Any]]) -> dict[Hashable, Any]:
    named: dict[Hashable, Any] = {}
    for place, item in enumerate(items):
        name = tuple(v for key, v in item.items() if isinstance(v, str) or key in _NAMING_KEYS)
        named[(name, place) if name in named else name] = item
    return named


def _is_number(part: Any) -> bool:
    return isinstance(part, int | float) and not isinstance(part, bool)


def _pooled_estimate(draws: list[Estimate], cases: dict[Case, Estimate]) -> Estimate:
    table = np.array([(each["value"], each["low"], each["high"]) for each in draws], float)
    value, (least, most) = table[:, 0].mean(), limits_of(draws[0])
    between = table[:, 0].var(ddof=1) * (1 + 1 / len(draws)) if len(draws) > 1 else 0.0
    # How far the interval reaches below and above the value.
    reach = np.hypot(np.abs(table[:, 1:] - table[:, :1]).mean(axis=0), _STUDENT * np.sqrt(between))
    shift = {case: each["value"] - draws[0]["value"] for case, each in cases.items()}
    # Imputation can only repeat recorded errors, so widen the interval to allow for a few
    # unrecorded ones, as an interval for a rare count does.
    pull = Z**2 / 2 * np.maximum(np.array([-1, 1]) * shift.get(Case.ONE_MORE_ERROR, 0.0), 0)
    reach = pull + np.hypot(pull, reach)
    extremes = [value + shift.get(case, 0.0) for case in (Case.WORST, Case.BEST)]
    lowest, highest = np.clip([min(value, *extremes), max(value, *extremes)], least, most)
    notable = min(_NOTABLE_RANGE * np.nansum(reach), _NOTABLE_OF_ALL * (most - least))
    ranged = highest - lowest > notable + 1e-9
    value = np.clip(extremes[0], least, most) if ranged else value
    found = estimate(value)
    if not np.isnan(reach).any():
        found = estimate(value, max(lowest - reach[0], least), min(highest + reach[1], most))
    if ranged:
        found["range"] = [round(float(end), 6) for end in (lowest, highest)]
    return found
