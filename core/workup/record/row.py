"""Selects the results that the model reads. Sessions, extracts and the audit all use it."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum

from workup.catalogue import BOUND_CODES, Catalogue, Finding, Repeat, Take, as_number, too_old
from workup.record.observation import Observation, Source, Standing
from workup.record.order import in_order_taken, order_is_in_doubt
from workup.record.timeline import Timeline
from workup.times import WIDEST_OFFSET

_MINUTE, _DAY = timedelta(minutes=1), timedelta(days=1)
# An age from the birth date outranks a recorded age. Administrative sex ranks below any other sex.
_PRECEDENCE = {
    ("birth_date", Source.PATIENT_DETAILS): 1,
    ("sex", Source.BIRTH_SEX): -1,
    ("sex", Source.PATIENT_DETAILS): -2,
}


class Unused(StrEnum):
    """Why the model does not read a result."""

    OUTRANKED = "outranked"  # by the finding's `take`
    BEFORE_WORK_UP = "before_work_up"
    TOO_OLD = "too_old"  # by the finding's `max_age_days`
    OUTSIDE_WINDOW = "outside_window"  # a later sample that falls in no repeat's window
    UNREADABLE = "unreadable"


@dataclass(frozen=True)
class Window:
    """When a repeat's sample may be taken, both ends included."""

    not_before: datetime
    not_after: datetime


@dataclass
class Row:
    """The results that the model reads, and those that it does not, by their ids."""

    # The result read for each finding. One with no value is a blank, or was not obtained.
    used: dict[str, str] = field(default_factory=dict)
    unused: dict[str, Unused] = field(default_factory=dict)
    # For each finding, the work-up's other results. They are not read, but can stop a rule-out.
    others: dict[str, list[str]] = field(default_factory=dict)
    # Findings for which an unreadable result might have displaced the one in use.
    unreadable: list[str] = field(default_factory=list)
    # Findings for which another result might be read, if every time's zone were known.
    time_in_doubt: list[str] = field(default_factory=list)
    # The sampling window of each repeat whose earlier sample has been taken.
    windows: dict[str, Window] = field(default_factory=dict)


def row_at(
    timeline: Timeline,
    catalogue: Catalogue,
    now: datetime,
    *,
    since: datetime,
    take: Take = "last",
) -> Row:
    """Select the results to read at the time `now`, from which `max_age_days` is counted.

    Results from `since` onwards belong to the work-up. A finding chooses among them by its own
    `take`, or else by the `take` given here. If there are none, it uses the latest older result. Of
    two results with the same time, the later in the timeline counts as the later.
    """
    row, series = Row(), defaultdict[str, Timeline](dict)
    for id, each in timeline.items():
        if each.is_withdrawn:
            continue
        if each.time and too_old(catalogue.finding(each.finding), each.time, now):
            row.unused[id] = Unused.TOO_OLD
        else:
            series[catalogue.original(each.finding)][id] = each
    for name, results in series.items():
        taken = in_order_taken(results)
        _Series(name, taken, catalogue, since, row).fill(catalogue.finding(name).take or take)
    return row


def is_own(result: Observation, since: datetime) -> bool:
    """Whether a result is known to belong to the work-up, whose results begin at `since`."""
    if result.time is None:
        return False
    return result.time + _DAY > since if result.whole_day else result.time >= since


def ages_out_at(result: Observation, finding: Finding) -> datetime | None:
    """The last moment at which a result is young enough to use."""
    if result.time is None or finding.max_age_days is None:
        return None
    return result.time + timedelta(days=finding.max_age_days)


@dataclass
class _Series:
    """Fills one finding, and its repeats, from results that are in order of time."""

    name: str
    results: Timeline
    catalogue: Catalogue
    since: datetime
    row: Row

    def fill(self, take: Take) -> None:
        results, finding = self.results, self.catalogue.finding(self.name)
        left = [id for id in results if results[id].status is not Standing.UNREADABLE]
        if ours := [id for id in left if results[id].finding == self.name]:
            self.row.used[self.name] = self._choose(ours, finding, take)
            left.remove(self.row.used[self.name])
        repeats = self.catalogue.repeats_of(self.name)
        for repeat in repeats:
            left = self._fill_repeat(repeat, left, finding)
        self._set_aside(left, self.name, Unused.OUTSIDE_WINDOW if repeats else Unused.OUTRANKED)
        self._note_unreadable(take)
        if self._time_is_in_doubt(take, has_repeats=bool(repeats)):
            self.row.time_in_doubt.append(self.name)

    def _time_is_in_doubt(self, take: Take, *, has_repeats: bool) -> bool:
        used = self.results.get(self.row.used.get(self.name, ""))
        valued = [each for each in self.results.values() if each.stands and each.value is not None]
        if used is None or not any(each.time_doubt and not each.whole_day for each in valued):
            return False
        if has_repeats:
            # A repeat's window is counted from these times, so any doubt shifts the window.
            return True
        rivals = [each for each in valued if each.reading != used.reading]
        if take in ("first", "last") and any(order_is_in_doubt(used, each) for each in rivals):
            return True
        # A time with no zone may fall on either side of the work-up's start. That can change which
        # result is chosen, unless `take` is "last".
        local_times = (each.time for each in (used, *rivals) if each.has_no_zone and each.time)
        at_the_edge = any(abs(time - self.since) <= WIDEST_OFFSET for time in local_times)
        return take != "last" and bool(rivals) and at_the_edge

    def _choose(self, ids: list[str], finding: Finding, take: Take) -> str:
        if len(ids) == 1:
            return ids[0]

        def rank(result: Observation) -> tuple[bool, bool, int, bool]:
            return (
                result.value is not None,
                result.is_evidence(finding),
                _PRECEDENCE.get((finding.from_patient or "", result.source), 0),
                is_own(result, self.since),
            )

        ranks = {id: rank(self.results[id]) for id in ids}
        has_value, _, _, own = best = max(ranks.values())
        ids = [id for id in ids if ranks[id] == best]
        if take == "last" or not (own and has_value):
            return ids[-1]
        if take == "first":
            return ids[0]
        return (min if take == "lowest" else max)(ids, key=self._size)

    def _size(self, id: str) -> tuple[float, int]:
        """A sort key. Choices rank in the catalogue's order, and a bound just beyond its limit."""
        reading = self.results[id].reading
        assert reading is not None
        return as_number(self.catalogue, self.name, reading), BOUND_CODES[reading.comparator]

    def _fill_repeat(self, repeat: Repeat, left: list[str], finding: Finding) -> list[str]:
        """Fill one repeat from the unassigned results `left`, and return those that remain."""
        earlier = self.results.get(self.row.used.get(repeat.of, ""))
        start = self._clock_start(earlier)
        if start is not None:
            self.row.windows[repeat.finding] = Window(
                start + repeat.earliest * _MINUTE, start + repeat.latest * _MINUTE
            )
        fitting = [id for id in left if self._fits(self.results[id], repeat, earlier, start)]
        if fitting:
            chosen = self.row.used[repeat.finding] = self._choose(fitting, finding, "first")
            self._set_aside([id for id in fitting if id != chosen], repeat.finding)
        return [id for id in left if id not in fitting]

    def _clock_start(self, earlier: Observation | None) -> datetime | None:
        if earlier is None or earlier.value is None or earlier.whole_day:
            return None
        return earlier.time if is_own(earlier, self.since) else None

    def _fits(
        self,
        result: Observation,
        repeat: Repeat,
        earlier: Observation | None,
        start: datetime | None,
    ) -> bool:
        if result.finding == repeat.finding:
            return self._may_be(result, repeat, earlier)
        if start is None or result.observed_at is None or result.whole_day or not result.stands:
            return False
        return repeat.admits((result.observed_at - start) / _MINUTE)

    def _may_be(self, named: Observation, repeat: Repeat, earlier: Observation | None) -> bool:
        """Whether the times allow a result reported by a repeat's name to be that repeat."""
        if named.value is None or named.time is None or earlier is None or earlier.time is None:
            return True
        if not is_own(earlier, self.since):
            return False
        # A result is entered once it is back, so its sample may be older by the turnaround.
        turnaround = self.catalogue.test_of[repeat.finding].turnaround or 0
        allowance = turnaround * _MINUTE * (named.observed_at is None) + _DAY * earlier.whole_day
        if named.time - earlier.time > repeat.latest * _MINUTE + allowance:
            return False
        # A first sample with no stated time may have been taken long before it was entered.
        if earlier.observed_at is None or earlier.whole_day or named.whole_day:
            return True
        return repeat.admits(min((named.time - earlier.time) / _MINUTE, repeat.latest))

    def _set_aside(self, ids: list[str], name: str, why: Unused = Unused.OUTRANKED) -> None:
        finding = self.catalogue.finding(name)
        for id in ids:
            result = self.results[id]
            if not result.is_evidence(finding):
                continue
            # An undated result may belong to the work-up, so it is not treated as an older one.
            older = result.time is not None and not is_own(result, self.since)
            self.row.unused[id] = Unused.BEFORE_WORK_UP if older else why
            if not (older or result.value is None or finding.from_patient):
                self.row.others.setdefault(name, []).append(id)

    def _note_unreadable(self, take: Take) -> None:
        used, is_newer, matters = self.row.used.get(self.name), False, False
        for id, result in self.results.items():
            if result.status is Standing.UNREADABLE:
                self.row.unused[id] = Unused.UNREADABLE
                # Unless `take` is "last", an earlier unreadable result might have been chosen.
                matters |= is_newer or (take != "last" and is_own(result, self.since))
            is_newer |= id == used
        if matters and used is not None and self.results[used].value is not None:
            self.row.unreadable.append(self.name)
