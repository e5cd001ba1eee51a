"""Monitors whether repeated tests are done in time, and the values of derived findings."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, Field

from workup.catalogue import Catalogue, Range, Test, derived_readings
from workup.record import Unused
from workup_service.sessions import Session


class RepeatCounts(BaseModel):
    in_time: int = Field(description="Sessions with a result in the repeat's window.")
    missed: int = Field(description="It was advised or ordered, and its window passed.")
    outside_window: int = Field(description="It has no result, and a sample came that fits none.")


class DerivedValues(BaseModel):
    exact: int
    ranges: int = Field(description="Sessions in which a bound left it a range.")
    quartiles: list[float] | None = Field(description="Of the exact values.")


def repeat_counts(catalogue: Catalogue, sessions: Sequence[Session]) -> dict[str, RepeatCounts]:
    return {
        test.name: _counts(catalogue, test, sessions) for test in catalogue.tests if test.repeats
    }


def _counts(catalogue: Catalogue, test: Test, sessions: Sequence[Session]) -> RepeatCounts:
    originals = set(map(catalogue.original, test.columns))

    def has_result(session: Session) -> bool:
        results = session.results
        return any(name in results and results[name].reading for name in test.columns)

    def has_stray_sample(session: Session) -> bool:
        return any(
            why is Unused.OUTSIDE_WINDOW
            and catalogue.original(session.timeline[id].finding) in originals
            for id, why in session.row.unused.items()
        )

    without = [session for session in sessions if not has_result(session)]
    return RepeatCounts(
        in_time=len(sessions) - len(without),
        missed=sum(test.name in session.missed for session in without),
        outside_window=sum(map(has_stray_sample, without)),
    )


def derived_values(catalogue: Catalogue, sessions: Sequence[Session]) -> dict[str, DerivedValues]:
    seen: dict[str, list[Range]] = defaultdict(list)
    for session in sessions if catalogue.derived else ():
        readings = {name: result.reading for name, result in session.results.items()}
        for name, value in derived_readings(catalogue, readings).items():
            seen[name].append(value)
    return {name: _summary(seen[name]) for name in catalogue.derived}


def _summary(values: list[Range]) -> DerivedValues:
    exact = np.array([value.low for value in values if value.exact], float)
    return DerivedValues(
        exact=len(exact),
        ranges=len(values) - len(exact),
        quartiles=np.quantile(exact, (0.25, 0.5, 0.75)).round(6).tolist() if len(exact) else None,
    )
