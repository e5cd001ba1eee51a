"""The versions that messages have sent of each result, so that late or repeated ones do no harm.

A ledger is stored with its session, so a new field needs a default.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from pydantic import TypeAdapter

from workup.catalogue import Comparator, Reading, ResultStatus
from workup.messages import Locator, ResultGroup
from workup.times import TimeDoubt


@dataclass(frozen=True)
class ResultVersion:
    """The latest version of one result for one finding."""

    status: ResultStatus
    # The value as the message gave it.
    value: int | float | str | bool | None = None
    unit: str | None = None
    comparator: Comparator | None = None
    # The value in the catalogue's unit or categories. None for a blank.
    converted: int | float | str | None = None
    bound: Comparator | None = None
    observed_at: datetime | None = None
    released_at: datetime | None = None
    # These three fields say how precisely `instant` is known, as they do in `Observation`.
    whole_day: bool = False
    time_doubt: TimeDoubt | None = None
    taken_by: datetime | None = None
    revised_at: datetime | None = None
    sent_at: datetime | None = None
    order: str | None = None
    # The namespaces of the order number.
    namespaces: tuple[str, ...] = ()
    # The ids by which reports may refer to this result, and the orders and panels it belongs to.
    names: tuple[str, ...] = ()
    parents: tuple[Locator, ...] = ()
    # The time and value of each version so far, used to recognise a copy sent in another format.
    samples: tuple[str, ...] = ()
    # For each version so far, oldest first: a hash of its content, and a hash of its message.
    seen: dict[str, str] = field(default_factory=dict)
    follows_final: bool = False
    # The arrival numbers, within the session, of this version and of the result's first version.
    arrival: int = 0
    first_arrival: int = 0

    @property
    def id(self) -> str:
        """The result's id in the session's timeline, which all of its versions share."""
        return f"m{self.first_arrival}"

    @property
    def counts(self) -> bool:
        return self.status in ("final", "corrected") and self.value is not None

    @property
    def instant(self) -> datetime | None:
        """When it was observed or, failing that, released."""
        return self.observed_at or self.released_at

    @property
    def reading(self) -> Reading | None:
        return None if self.converted is None else Reading(self.converted, self.bound)


@dataclass
class Ledger:
    # By finding, then by the key of the result. An order may hold a series of measurements.
    results: dict[str, dict[str, list[ResultVersion]]] = field(default_factory=dict)
    arrivals: int = 0
    # By finding, the time of the latest result that was dropped to keep the ledger small.
    forgotten: dict[str, datetime] = field(default_factory=dict)
    groups: tuple[ResultGroup, ...] = ()
    # ISO 8601, and perhaps only a year or a month.
    birth_date: str | None = None
    # How many results or orders arrived under each SYSTEM|CODE that the catalogue lacks.
    unmapped: dict[str, int] = field(default_factory=dict)

    def copy(self) -> "Ledger":
        """A copy that is safe to change. The versions are immutable, so they are shared."""
        results = {
            finding: {key: list(series) for key, series in by_key.items()}
            for finding, by_key in self.results.items()
        }
        return replace(
            self, results=results, forgotten=dict(self.forgotten), unmapped=dict(self.unmapped)
        )

    def as_json(self) -> dict[str, Any]:
        return dict(_LEDGER.dump_python(self, mode="json", exclude_defaults=True))

    def versions(self, finding: str) -> list[ResultVersion]:
        """The finding's result versions, in order of arrival."""
        series = self.results.get(finding, {}).values()
        return sorted((each for kept in series for each in kept), key=lambda each: each.arrival)

    def entries(self) -> Iterator[tuple[str, str, ResultVersion]]:
        """Every version, as (finding, key, version)."""
        for finding, by_key in self.results.items():
            for key, series in by_key.items():
                yield from ((finding, key, version) for version in series)

    def findings_with(self, key: str) -> list[str]:
        return [finding for finding, by_key in self.results.items() if key in by_key]


_LEDGER = TypeAdapter(Ledger)
