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
    # As it was sent.
    value: int | float | str | bool | None = None
    unit: str | None = None
    comparator: Comparator | None = None
    # In the catalogue's terms, in which a blank has no value.
    converted: int | float | str | None = None
    bound: Comparator | None = None
    observed_at: datetime | None = None
    released_at: datetime | None = None
    # These three describe its `instant`, as in `Observation`.
    whole_day: bool = False
    time_doubt: TimeDoubt | None = None
    taken_by: datetime | None = None
    revised_at: datetime | None = None
    sent_at: datetime | None = None
    order: str | None = None
    # Those of its order number.
    namespaces: tuple[str, ...] = ()
    # What reports may call it, and the orders and panels that it says it is a part of.
    names: tuple[str, ...] = ()
    parents: tuple[Locator, ...] = ()
    # The time and value of each version so far, by which a copy in another format is known.
    samples: tuple[str, ...] = ()
    # A hash of the content of each version so far, the latest last, with one of its message.
    seen: dict[str, str] = field(default_factory=dict)
    follows_final: bool = False
    # The place of this version among the session's arrivals, and that of the result's first.
    arrival: int = 0
    first_arrival: int = 0

    @property
    def id(self) -> str:
        """Its id in the session's timeline. Every version of one result has the same."""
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
    # How many items came under each SYSTEM|CODE that the catalogue lacks.
    unmapped: dict[str, int] = field(default_factory=dict)

    def copy(self) -> "Ledger":
        """One that can be changed. It shares the versions, which cannot."""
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
        """In order of arrival."""
        series = self.results.get(finding, {}).values()
        return sorted((each for kept in series for each in kept), key=lambda each: each.arrival)

    def entries(self) -> Iterator[tuple[str, str, ResultVersion]]:
        """Every version, after its finding and its key."""
        for finding, by_key in self.results.items():
            for key, series in by_key.items():
                yield from ((finding, key, version) for version in series)

    def findings_with(self, key: str) -> list[str]:
        return [finding for finding, by_key in self.results.items() if key in by_key]


_LEDGER = TypeAdapter(Ledger)
