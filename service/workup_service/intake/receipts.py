"""Tells a message's sender what became of each of its results."""

from workup.catalogue import ResultStatus, Unusable
from workup.messages import Skipped
from workup.record import Row, Standing, Timeline, Unused
from workup_service.intake.claims import LedgerEntry
from workup_service.intake.findings import FindingUpdate
from workup_service.intake.outcome import Used
from workup_service.sessions import ResultVersion

_VALUELESS: dict[ResultStatus, Unusable] = {
    "pending": Unusable("pending", "The result is still to come."),
    "preliminary": Unusable("preliminary", "It is not verified, so the final result is awaited."),
    "unobtainable": Unusable("not_obtained", "The sender could not obtain a value."),
    "cancelled": Unusable("cancelled", "The order was cancelled, and gave no value."),
    "retracted": Unusable("retracted", "It is retracted, and no value in use is traced to it."),
}
_NO_VALUE = Unusable("no_value", "It holds no value.")
_SUPERSEDED = Unusable("superseded", "Another result for this finding is in use.")
_OUTSIDE_WINDOW = Unusable("outside_window", "Its sample is outside the window of every repeat.")
_CLOSED = Unusable("session_closed", "The session is closed, and takes no new result.")
_OVERRULED = Unusable("overruled", "A clinician has corrected or retracted this result.")
_RESULT_STANDS = Unusable(
    "result_stands", "Its result was sent after this cancellation, and stays in use."
)


class Receipt:
    """Lists one finding's results as used or skipped, given the session after the message."""

    def __init__(self, update: FindingUpdate, timeline: Timeline, row: Row) -> None:
        self.update, self.intake, self.timeline, self.row = update, update.intake, timeline, row
        catalogue, session = self.intake.catalogue, self.intake.session
        series = [update.name, *(each.finding for each in catalogue.repeats_of(update.name))]
        self.fills = {row.used[name]: name for name in series if name in row.used}
        # The findings whose result in use this message corrected or took back.
        self.withdrawn = [
            name
            for name in series
            if (id := session.row.used.get(name)) in self.intake.reported
            and session.timeline[id].stands
            and (
                not (new := self.intake.reported[id]).stands
                or new.reading != session.timeline[id].reading
            )
        ]

    def write(self, group_sources: dict[int, str]) -> None:
        """Fill in the receipt. `group_sources` locates each order or report in the message."""
        accounted = len(self.intake.used)
        for claim, version in self.update.added:
            self._account(claim, version)
        if group_sources and accounted == len(self.intake.used):
            self._account_for_group(group_sources)

    def _account(self, claim: LedgerEntry, version: ResultVersion) -> None:
        id, result = version.id, self.timeline.get(version.id)
        if not version.counts:
            if claim.fault or not self.withdrawn:
                self._skip(claim.source, claim.fault or _VALUELESS.get(version.status, _NO_VALUE))
            for name in self.withdrawn:
                self._use(claim.source, name, None)
        elif id in self.fills:
            self._use(claim.source, self.fills[id], id)
        elif result is None and self.intake.session.closing:
            self._skip(claim.source, _CLOSED)
        elif result is not None and result.status is Standing.OVERRULED:
            self._skip(claim.source, _OVERRULED)
        elif self.row.unused.get(id) is Unused.OUTSIDE_WINDOW:
            self._skip(claim.source, _OUTSIDE_WINDOW)
        else:
            self._skip(claim.source, self.update.excluded.get(id, _SUPERSEDED))

    def _account_for_group(self, sources: dict[int, str]) -> None:
        """Attribute a change to an order or report, when no result in the message caused it."""
        marked = [sources[place] for place in sources if place in self.intake.groups.marked]
        source, before = next(iter(marked or sources.values())), self.intake.session
        for name in self.withdrawn:
            self._use(source, name, None)
        for id, name in self.fills.items():
            if id not in self.intake.reported or name in self.withdrawn:
                continue
            if before.row.used.get(name) != id:
                self._use(source, name, id)
            elif self.timeline[id].order_cancelled:
                self._skip(source, _RESULT_STANDS)

    def _use(self, source: str, name: str, id: str | None) -> None:
        result = self.timeline.get(id or "")
        value, bound = (result.value, result.comparator) if result else (None, None)
        self.intake.used.append(Used(source=source, finding=name, value=value, comparator=bound))

    def _skip(self, source: str, why: Unusable) -> None:
        self.intake.skipped.append(Skipped.because(source, why, self.update.name))
