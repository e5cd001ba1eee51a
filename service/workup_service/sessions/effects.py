"""Records how one step changed each result, so that readers need not compare two states."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from workup.catalogue import Comparator
from workup.record import Observation, Row, Standing, Timeline, Unused


class ResultChange(StrEnum):
    NEW = "new"
    CORRECTED = "corrected"
    RETRACTED = "retracted"
    REPLACED = "replaced"  # by another copy of the same result
    NOW_USED = "now_used"  # unchanged, but the model now reads it in place of another result
    AGED_OUT = "aged_out"


@dataclass(frozen=True)
class Value:
    value: int | float | str | None
    comparator: Comparator | None


@dataclass(frozen=True)
class Effect:
    id: str
    change: ResultChange
    result: Observation
    # The finding that this result fills after the step. For a removed result, the one it filled.
    fills: str | None = None
    unused_because: Unused | None = None
    previous: Value | None = None

    @property
    def is_removal(self) -> bool:
        return self.change in (ResultChange.RETRACTED, ResultChange.REPLACED, ResultChange.AGED_OUT)


def effects(
    timeline_before: Timeline, row_before: Row, timeline: Timeline, row: Row
) -> Iterator[Effect]:
    filled, fills = ({id: name for name, id in each.used.items()} for each in (row_before, row))
    corrected = {each.corrects for id, each in timeline.items() if id not in timeline_before}
    for id, result in timeline.items():
        old = timeline_before.get(id)
        old = None if old and old.is_withdrawn else old
        if result.is_withdrawn:
            if old and id not in corrected:
                is_copy = result.status is Standing.REPLACED
                change = ResultChange.REPLACED if is_copy else ResultChange.RETRACTED
                yield Effect(id, change, old, fills=filled.get(id))
        elif result != old:
            old = old or timeline_before.get(result.corrects or "")
            yield Effect(
                id,
                ResultChange.CORRECTED if old else ResultChange.NEW,
                result,
                fills=fills.get(id),
                unused_because=row.unused.get(id),
                previous=Value(old.value, old.comparator) if old else None,
            )
        elif id in fills and fills[id] != filled.get(id):
            yield Effect(id, ResultChange.NOW_USED, result, fills=fills[id])
        elif id in filled and row.unused.get(id) is Unused.TOO_OLD:
            yield Effect(id, ResultChange.AGED_OUT, result, filled[id], Unused.TOO_OLD)
