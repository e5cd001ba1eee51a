"""Adds a message's results for one finding to the ledger, and updates the session's timeline."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from workup.catalogue import Unusable
from workup.messages import Skipped
from workup.record import Observation, Standing
from workup_service.intake.claims import LedgerEntry
from workup_service.intake.copies import outdated_copies
from workup_service.intake.observations import as_observation
from workup_service.intake.outcome import Intake
from workup_service.intake.versions import FindingHistory, fingerprint, stamped
from workup_service.sessions import FAR_AHEAD, ResultVersion

COPIED = Unusable("superseded", "Another copy of it was corrected or taken back.")
# A result skipped for these reasons cannot matter. Any other fault may hide a needed value.
_HARMLESS = ("too_old", "undated", "no_value")


class FindingUpdate:
    """Applies one message to one finding. `workup.record` then selects the result to read."""

    def __init__(self, name: str, intake: Intake) -> None:
        self.name, self.intake, self.timeline = name, intake, intake.session.timeline
        self.history = FindingHistory(intake.ledger, name)
        self.added: list[tuple[LedgerEntry, ResultVersion]] = []
        # The results, by id, that an order, a report or an amended copy makes unusable.
        self.excluded: dict[str, Unusable] = {}
        self._refused: list[LedgerEntry] = []

    def apply(self, about: list[LedgerEntry], message_id: str) -> None:
        for claim in about:
            self._add(claim, message_id)
        self.excluded = self._exclusions()
        # A message's items arrive together, so an undated one must not outrank a dated one.
        timeless = self.intake.whole_chart or any(
            version.counts and version.instant for _, version in self.added
        )
        received_at = None if timeless else self.intake.now
        for id, result in (*self._results(received_at), *self._unreadable(received_at)):
            old = self.timeline.get(id)
            if self.intake.session.closing and not _amends(result, old):
                continue
            if result != old and not (old and old.rejects(result)):
                self.intake.reported[id] = result

    def _add(self, claim: LedgerEntry, message_id: str) -> None:
        replaces = claim.key_is_unique and claim.key in self.history.series
        try:
            if claim.fault and not replaces and claim.version.status != "corrected":
                self._refused.append(claim)
                raise claim.fault
            new = stamped(self.history.with_known_time(claim.key, claim.version), message_id)
            # A closed session takes no new result, and warns of every amendment.
            is_closed = self.intake.session.closing is not None
            new = self.history.add(claim.key, new, claim.key_is_unique, may_guess=is_closed)
            self.added.append((claim, new))
        except Unusable as why:
            self.intake.skipped.append(Skipped.because(claim.source, claim.fault or why, self.name))

    def _exclusions(self) -> dict[str, Unusable]:
        versions, groups = self.intake.ledger.versions(self.name), self.intake.groups
        found = {each.id: why for each in versions if (why := groups.exclusion(self.name, each))}
        withdrawn = found.keys() | {each.id for each in versions if self._is_overruled(each)}
        copies = list(outdated_copies(self.history.series, withdrawn))
        # Some senders give a correction a new id, and never retract the original.
        standing = [each for each in versions if each.counts and each.id not in found]
        corrected = {each.observed_at for each in standing if each.status == "corrected"} - {None}
        copies += (v.id for v in standing if v.status != "corrected" and v.observed_at in corrected)
        return dict.fromkeys(copies, COPIED) | found

    def _is_overruled(self, version: ResultVersion) -> bool:
        old = self.timeline.get(version.id)
        return (
            old is not None and old.status is Standing.OVERRULED and old.reading == version.reading
        )

    def _results(self, received_at: datetime | None) -> Iterator[tuple[str, Observation]]:
        """Yield (id, observation) for each result in the ledger, converted for the timeline."""
        claims = {version.id: claim for claim, version in self.added}
        keyed = ((each, key) for key, series in self.history.series.items() for each in series)
        for version, key in sorted(keyed, key=lambda pair: pair[0].arrival):
            id, old, claim = version.id, self.timeline.get(version.id), claims.get(version.id)
            presumed_at = old.presumed_at if old else received_at if claim else None
            result = as_observation(self.intake.catalogue, self.name, key, version, presumed_at)
            if id not in self.excluded and version.counts:
                cancelled = self.intake.groups.above(self.name, version).cancelled
                yield id, replace(result, order_cancelled=cancelled)
            elif id not in self.excluded and claim and _hides_value(claim):
                yield id, self._as_unreadable(result)
            elif old and not old.is_withdrawn and (old.stands or claim or id in self.excluded):
                is_copy = self.excluded.get(id) is COPIED
                yield id, replace(old, status=Standing.REPLACED if is_copy else Standing.RETRACTED)

    def _unreadable(self, received_at: datetime | None) -> Iterator[tuple[str, Observation]]:
        """Timeline entries for unreadable results.

        The ledger omits them, so a resend is accepted.
        """
        for claim, version in self.added:
            old = self.timeline.get(id := self._unreadable_id(claim))
            if old and not old.is_withdrawn and _answers(claim, version, old):
                yield id, replace(old, status=Standing.REPLACED)
        # This amendment could belong to several results, and only a person can find out which.
        for version in self.history.unplaced:
            doubt = Observation(self.name, presumed_at=self.intake.now, status=Standing.UNREADABLE)
            yield f"u{version.id}", doubt
        # A laboratory's comment on a result repeats its code and its time.
        readable = {version.instant for _, version in self.added if version.counts}
        # At one instant, a correction wins.
        versions = self.intake.ledger.versions(self.name)
        readable.update(
            v.instant for v in versions if v.counts and v.status == "corrected" and v.instant
        )
        for claim in filter(_hides_value, self._refused):
            version, id = claim.version, self._unreadable_id(claim)
            result = self._as_unreadable(
                as_observation(self.intake.catalogue, self.name, claim.key, version, received_at)
            )
            is_known = id in self.timeline and self.timeline[id].observed_at == result.observed_at
            is_amended = any(
                each.status in ("corrected", "retracted")
                and each.instant in (None, version.instant)
                for each in self.history.series.get(claim.key, ())
            )
            if not (is_known or is_amended or version.instant in readable):
                yield id, result

    def _as_unreadable(self, result: Observation) -> Observation:
        if result.time is not None and result.time > self.intake.now + FAR_AHEAD:
            result = replace(result, observed_at=None, whole_day=False, presumed_at=self.intake.now)
        return replace(result, status=Standing.UNREADABLE)

    def _unreadable_id(self, claim: LedgerEntry) -> str:
        return f"u{fingerprint(repr((self.name, claim.key)))}"


def _amends(new: Observation, old: Observation | None) -> bool:
    """Whether `new` corrects or retracts `old`. A closed session accepts nothing else."""
    return old is not None and old.stands and (not new.stands or new.reading != old.reading)


def _hides_value(claim: LedgerEntry) -> bool:
    is_result = claim.version.status in ("final", "corrected")
    return is_result and claim.fault is not None and claim.fault.code not in _HARMLESS


def _answers(claim: LedgerEntry, version: ResultVersion, unreadable: Observation) -> bool:
    """Whether this version replaces the unreadable result that has the same key."""
    if version.status in ("pending", "preliminary"):
        return False
    is_other_sample = None not in (version.instant, unreadable.observed_at) and (
        version.instant != unreadable.observed_at
    )
    return claim.key_is_unique or not is_other_sample
