"""The changes that a request reports, and how hand-entered values enter a session's timeline."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import cast

from workup.catalogue import Catalogue, Comparator, Reading, read_quantity
from workup.record import Observation, Original, Row, Source, Standing, Timeline, is_own
from workup_service.problems import Problem
from workup_service.sessions.identity import PatientStatus
from workup_service.sessions.ledger import Ledger

# A result dated further ahead than this is refused: no clock or time zone is off by so much.
FAR_AHEAD = timedelta(days=1)


@dataclass(frozen=True)
class Change:
    """What one request reports, with its names validated. Fields are applied in this order."""

    # Results that a clinician rejected and now accepts. `reported` holds their current versions.
    reinstate: tuple[str, ...] = ()
    # From a hospital message: new results, and new versions of those in the timeline.
    reported: Timeline = field(default_factory=dict)
    # From a clinician: findings and single results that are taken back, and values by finding.
    retract: tuple[str, ...] = ()
    retract_results: tuple[str, ...] = ()
    results: dict[str, Observation] = field(default_factory=dict)
    available: tuple[str, ...] = ()
    not_pending: tuple[str, ...] = ()
    unavailable: tuple[str, ...] = ()
    pending: tuple[str, ...] = ()
    # When given, these two replace the session's `identity` and `sources`.
    identity: PatientStatus | None = None
    sources: Ledger | None = None
    budget: float | None = None  # a new, higher budget for the session

    @property
    def reports_nothing(self) -> bool:
        return replace(self, sources=None) == Change()


def read_result(
    catalogue: Catalogue,
    name: str,
    value: object,
    unit: str | None = None,
    comparator: Comparator | None = None,
) -> Observation:
    """Check and convert one typed value, keeping the original. Raises `FindingError`."""
    reading = read_quantity(catalogue, name, value, unit, comparator)
    original = None if value is None else Original(cast(float, value), unit, comparator)
    result = as_result(name, reading, original, Source.TYPED)
    # A word that the catalogue lists under `missing` means "not obtained", and is never a blank.
    is_missing = reading is None and value is not None
    return replace(result, status=Standing.NOT_OBTAINED) if is_missing else result


def as_result(
    name: str, reading: Reading | None, original: Original | None, source: Source
) -> Observation:
    if reading is None:
        return Observation(name, original=original, source=source)
    if original and original.unit is None and original.value == reading.value:
        original = None
    return Observation(name, reading.value, reading.comparator, original=original, source=source)


@dataclass(frozen=True)
class Entry:
    """Adds one request's hand-entered values to a timeline.

    `row` is the selection of results that the clinician saw before the request.
    """

    timeline: Timeline
    row: Row
    catalogue: Catalogue
    since: datetime
    now: datetime
    revision: int

    def versions(self, change: Change) -> Timeline:
        """The result versions that the clinician's entries and retractions add or replace."""
        overruled = [id for name in change.retract for id in self._results_of(name)]
        overruled += map(self._known, change.retract_results)
        typed = {}
        for name, result in change.results.items():
            corrected = None if name in change.retract else self._corrected_by(result)
            typed[f"t{self.revision}.{self.catalogue.column_index[name]}"] = self._placed(
                result, corrected
            )
            if corrected is not None:
                overruled.append(corrected)
        rejected = {id: replace(self.timeline[id], status=Standing.OVERRULED) for id in overruled}
        return rejected | typed

    def _results_of(self, name: str) -> list[str]:
        """The ids to retract for a finding. In a series of repeats, the other samples are kept."""
        original, used = self.catalogue.original(name), self.row.used.get(name)
        in_series = bool(self.catalogue.repeats_of(original))
        return [
            id
            for id, each in self.timeline.items()
            if not each.is_withdrawn
            if id == used
            or (
                each.finding == name
                and not (in_series and name == original and each.stands and self._is_own(each))
            )
        ]

    def _known(self, id: str) -> str:
        if id not in self.timeline or self.timeline[id].is_withdrawn:
            raise Problem("unknown_result", "No result in this session's `results` has that id.")
        return id

    def _corrected_by(self, new: Observation) -> str | None:
        if new.corrects is not None:
            old = self.timeline[self._known(new.corrects)]
            if self.catalogue.original(old.finding) != self.catalogue.original(new.finding):
                raise Problem(
                    "unknown_result", f"'{new.finding}' corrects another finding's result."
                )
            if new.value is None and old.value is not None:
                raise Problem("invalid_value", "A null corrects nothing. Use `retract_results`.")
            return new.corrects
        if new.value is None:
            return None
        if new.observed_at is not None:
            return next(filter(lambda id: self._is_retyped(id, new), self.timeline), None)
        used = self.row.used.get(new.finding)
        if used is None:
            return self._unreadable_in_place_of(new.finding)
        # A new value corrects only a result of this work-up. Last month's result was not wrong.
        is_current = self._is_own(self.timeline[used])
        return used if is_current and self.timeline[used].value is not None else None

    def _unreadable_in_place_of(self, name: str) -> str | None:
        """In a series of repeats, the sample that would fill this finding if it could be read."""
        original, window = self.catalogue.original(name), self.row.windows.get(name)
        if not self.catalogue.repeats_of(original) or (window is None and name != original):
            return None
        fitting = [
            (each.observed_at, id)
            for id, each in self.timeline.items()
            if each.status is Standing.UNREADABLE and each.finding == original
            if each.observed_at and self._is_own(each)
            if window is None or window.not_before <= each.observed_at <= window.not_after
        ]
        return min(fitting)[1] if fitting else None

    def _is_retyped(self, id: str, new: Observation) -> bool:
        """Whether `new` re-enters a typed sample, or dates an undated one of the same value."""
        old = self.timeline[id]
        if not old.stands or old.source is not Source.TYPED or old.value is None:
            return False
        if old.observed_at is None:
            is_earlier = bool(new.observed_at and old.time and new.observed_at <= old.time)
            return is_earlier and (old.finding, old.reading) == (new.finding, new.reading)
        original = self.catalogue.original
        return (original(old.finding), old.observed_at) == (original(new.finding), new.observed_at)

    def _placed(self, new: Observation, corrected: str | None) -> Observation:
        if new.observed_at is not None:
            return replace(new, corrects=corrected)
        old = self.timeline.get(corrected or "")
        # Keep the corrected result's time. Dated now, a first sample would sort after later ones.
        if (
            old
            and old.time
            and (new.corrects or self.catalogue.finding(new.finding).take == "first")
        ):
            return replace(
                new,
                observed_at=old.observed_at,
                whole_day=old.whole_day,
                time_doubt=old.time_doubt,
                presumed_at=old.presumed_at,
                corrects=corrected,
            )
        return replace(new, presumed_at=self.now, corrects=corrected)

    def _is_own(self, result: Observation) -> bool:
        return result.time is None or is_own(result, self.since)


def unknown_not_blank(catalogue: Catalogue, results: dict[str, Observation]) -> list[str]:
    """Findings that a finished test left unknown, where a training table would record a blank."""
    done = {catalogue.test_of[name].name for name, each in results.items() if each.reading}
    return [
        name
        for name in catalogue.columns
        if (finding := catalogue.finding(name)).blank_is_result
        and catalogue.test_of[name].name in done
        and not (name in results and results[name].is_evidence(finding))
    ]
