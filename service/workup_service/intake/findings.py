"""Enters a message's claims for one finding in the ledger, and finds the value that stands."""

from dataclasses import replace

from workup.catalogue import ResultStatus, Unusable, too_old
from workup.messages import AWAITED, BIRTH_SEX_KEY, DETAILS_KEYS, PATIENT_KEY, GroupIndex, Skipped
from workup_service.intake.claims import LedgerEntry
from workup_service.intake.copies import outdated_copies
from workup_service.intake.outcome import Intake, Used
from workup_service.intake.versions import FindingHistory, stamped
from workup_service.sessions import (
    DIRECT,
    Original,
    Result,
    ResultVersion,
    as_result,
    standing_result,
)

_VALUELESS: dict[ResultStatus, Unusable] = {
    "pending": Unusable("pending", "The result is still to come."),
    "preliminary": Unusable("preliminary", "It is not verified, so the final result is awaited."),
    "unobtainable": Unusable("not_obtained", "The sender could not obtain a value."),
    "cancelled": Unusable("cancelled", "The order was cancelled, and gave no value."),
    "retracted": Unusable("retracted", "It is retracted, and no value in use is traced to it."),
}
_NO_VALUE = Unusable("no_value", "It holds no value.")
_SUPERSEDED = Unusable("superseded", "A later or more direct result for this finding is in use.")
_OVERRULED = Unusable("overruled", "A clinician has corrected or retracted this result.")
_RESULT_STANDS = Unusable(
    "result_stands", "Its result was sent after this cancellation, and stays in use."
)
_OUTDATED = Unusable("superseded", "Its copy in another format was corrected or taken back.")


class FindingUpdate:
    def __init__(self, name: str, intake: Intake, earlier: GroupIndex) -> None:
        """`earlier` holds the groups as they were before this message."""
        self.name, self.intake, self.ledger = name, intake, intake.ledger
        self.finding = intake.catalogue.finding(name)
        self.history = FindingHistory(self.ledger, name)
        self.excluded = self._exclusions(earlier)
        self.held = intake.session.results.get(name)
        self.source = self.held.source if self.held else DIRECT
        if self.source is None:
            # Release 0.1.0 stored no source, so it is the version with the same value and time.
            giving = filter(self._gives_held, self.ledger.versions(name))
            self.source = max((each.id for each in giving), default=DIRECT)
        if self.source == DIRECT:
            # These would be in use, had a clinician not corrected or retracted them since.
            for series in self.history.series.values():
                series[:] = (
                    replace(each, value=None, overruled=True) if self._counts(each) else each
                    for each in series
                )

    def apply(
        self, about: list[LedgerEntry], message_id: str, group_sources: dict[int, str]
    ) -> None:
        intake, held, was_excluded = self.intake, self.held, set(self.excluded)
        added = [pair for claim in about if (pair := self._add(claim, message_id))]
        self.excluded = self._exclusions(intake.groups)
        recorded = held.source if held else None
        traced = (each for each in self.ledger.versions(self.name) if recorded in (each.id, None))
        withdrawn = bool(self.source) and not any(map(self._gives_held, traced))
        kept = held if held and held.is_evidence(self.finding) and not withdrawn else None
        restored = was_excluded - self.excluded.keys()
        winner = self._winner(kept, {version.id for _, version in added} | restored)
        result = _as_result(winner) if winner else None
        if withdrawn and (result is None or standing_result(held, result) is held):
            intake.retract.append(self.name)
        if winner and result and (withdrawn or not self._changes_nothing(winner)):
            intake.results[self.name] = result
        fresh = [each for _, each in added if not each.overruled and each.id not in self.excluded]
        if winner is None and kept is None and fresh:
            self._note_absence(min(version.arrival for version in fresh))
        accounted = len(intake.used)
        for claim, version in added:
            in_use = version is winner if winner else self._gives_held(version) and not withdrawn
            self._account(claim, version, in_use, withdrawn)
        if (
            accounted == len(intake.used)
            and (withdrawn or self.name in intake.results)
            and group_sources
        ):
            self._account_for_group(winner, withdrawn, group_sources)
        if standing := intake.results.get(self.name, kept):
            self._note_cancellation(standing, group_sources)

    def _exclusions(self, groups: GroupIndex) -> dict[int, Unusable]:
        """By id, the results that are kept from use by their groups or by their copies."""
        versions = self.ledger.versions(self.name)
        found = {each.id: why for each in versions if (why := groups.exclusion(self.name, each))}
        return dict.fromkeys(outdated_copies(self.history.series, found), _OUTDATED) | found

    def _add(self, claim: LedgerEntry, message_id: str) -> tuple[LedgerEntry, ResultVersion] | None:
        replaces = claim.key_is_unique and claim.key in self.history.series
        try:
            if claim.fault and not replaces and claim.version.status != "corrected":
                raise claim.fault
            new = stamped(claim.version, message_id)
            return claim, self.history.add(claim.key, new, claim.key_is_unique)
        except Unusable as why:
            self._skip(claim, claim.fault or why)
            return None

    def _winner(self, kept: Result | None, new: set[int]) -> ResultVersion | None:
        """The version that stands, unless the value that is `kept` does."""
        candidates = self._candidates(typed=kept is not None and not self.source)
        # The items of one message arrive together, so there a time beats none.
        candidates.sort(key=lambda each: (each.id in new, each.id in new and bool(each.instant)))
        if kept is not None:
            candidates = [each for each in candidates if each.id in new]
        if kept is not None and self.intake.whole_chart:
            kept = replace(kept, replaces=kept.replaces or self.intake.session.created_at)
            candidates = [each for each in candidates if each.instant or self.finding.from_patient]
        winner, standing = None, kept
        for version in candidates:
            if (later := standing_result(standing, _as_result(version))) is not standing:
                winner, standing = version, later
        return winner

    def _candidates(self, *, typed: bool) -> list[ResultVersion]:
        series = self.history.series
        birth_sex, details = (
            [each for each in series.get(key, ()) if each.counts]
            for key in (BIRTH_SEX_KEY, PATIENT_KEY)
        )
        observed = [
            each
            for key in series.keys() - DETAILS_KEYS
            for each in series[key]
            if self._counts(each) and not self._is_stale(each)
        ]
        observed.sort(key=lambda each: each.arrival)
        # Some senders give a correction a new id, and leave the result that it corrects.
        corrected = {each.observed_at for each in observed if each.status == "corrected"} - {None}
        observed = [
            v for v in observed if v.status == "corrected" or v.observed_at not in corrected
        ]
        # The birth date beats a recorded age, but administrative sex yields to any other.
        if self.finding.from_patient == "birth_date":
            return details or observed
        return observed if observed or typed else birth_sex or details

    def _counts(self, version: ResultVersion) -> bool:
        return version.counts and version.id not in self.excluded

    def _is_stale(self, version: ResultVersion) -> bool:
        if version.instant is None:
            return bool(self.finding.max_age_days and self.finding.from_patient)
        return too_old(self.finding, version.instant, self.intake.now)

    def _gives_held(self, version: ResultVersion) -> bool:
        held = self.held
        if held is None or not self._counts(version) or version.reading != held.reading:
            return False
        return version.instant in (None, held.observed_at or held.replaces)

    def _changes_nothing(self, winner: ResultVersion) -> bool:
        """A result that was first typed in gains a source, since its laboratory may retract it."""
        return self._gives_held(winner) and bool(self.source or self.finding.from_patient)

    def _note_absence(self, first_arrival: int) -> None:
        """Of the orders in this message, one that is still awaited outweighs those that failed."""
        intake = self.intake
        versions = [
            each for each in self.ledger.versions(self.name) if each.id not in self.excluded
        ]
        fresh = [each for each in versions if each.arrival >= first_arrival]
        statuses, ended = {each.status for each in fresh}, {each.order for each in fresh}
        # An order with no number cannot be told from any other.
        awaited = {each.order for each in versions if each.status in AWAITED} - {None}
        test = intake.catalogue.test_of[self.name].name
        if statuses.intersection(AWAITED):
            intake.pending.add(test)
            if self.held is not None and self.held.value is None:
                intake.retract.append(self.name)
        elif intake.whole_chart:
            # That a test once failed or was cancelled says nothing of today's.
            return
        elif "unobtainable" in statuses:
            intake.results[self.name] = Result(None, source=DIRECT, not_measured=True)
        elif statuses != {"final"} and (None in ended or awaited <= ended):
            intake.not_pending.add(test)

    def _note_cancellation(self, standing: Result, sources: dict[int, str]) -> None:
        """A result that was sent after its order's cancellation stands, and says so."""
        groups = self.intake.groups
        ours = (each for each in self.ledger.versions(self.name) if each.id == standing.source)
        cancelled = any(groups.above(self.name, each).cancelled for each in ours)
        if cancelled == standing.order_cancelled:
            return
        if cancelled and sources and self.name not in self.intake.results:
            note = Skipped.because(self._marking_source(sources), _RESULT_STANDS, self.name)
            self.intake.skipped.append(note)
        self.intake.results[self.name] = replace(standing, order_cancelled=cancelled)

    def _account(
        self, claim: LedgerEntry, version: ResultVersion, in_use: bool, withdrawn: bool
    ) -> None:
        if in_use:
            self._use(claim.source, version)
        elif version.overruled:
            self._skip(claim, _OVERRULED)
        elif version.counts:
            self._skip(claim, self.excluded.get(version.id, _SUPERSEDED))
        elif claim.fault or not withdrawn:
            self._skip(claim, claim.fault or _VALUELESS.get(version.status, _NO_VALUE))
        if withdrawn and not version.counts:
            self._use(claim.source, None)

    def _account_for_group(
        self, winner: ResultVersion | None, withdrawn: bool, sources: dict[int, str]
    ) -> None:
        """No result in the message changed the value, so an order or a report did."""
        if withdrawn or winner:
            self._use(self._marking_source(sources), None if withdrawn else winner)

    def _marking_source(self, sources: dict[int, str]) -> str:
        marked = [sources[place] for place in sources if place in self.intake.groups.marked]
        return next(iter(marked or sources.values()))

    def _use(self, source: str, version: ResultVersion | None) -> None:
        value, bound = (version.converted, version.bound) if version else (None, None)
        self.intake.used.append(
            Used(source=source, finding=self.name, value=value, comparator=bound)
        )

    def _skip(self, claim: LedgerEntry, why: Unusable) -> None:
        self.intake.skipped.append(Skipped.because(claim.source, why, self.name))


def _as_result(version: ResultVersion) -> Result:
    reading = version.reading
    original = Original(version.value, version.unit, version.comparator) if reading else None
    return as_result(reading, original, version.instant, version.id)
