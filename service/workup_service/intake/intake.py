"""Takes a message into a session: which results stand, and what must change. It is pure."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from pydantic import BaseModel, Field

from workup.catalogue import (
    Codebook,
    Comparator,
    Reading,
    ResultStatus,
    Unusable,
    read_quantity,
    too_old,
)
from workup_service.intake.claims import PATIENT_KEY, Claim, claims
from workup_service.intake.conflicts import reconciled
from workup_service.intake.message import AWAITED, Message, Skipped, Subject
from workup_service.intake.versions import Ledger, Version

_VALUELESS: dict[ResultStatus, Unusable] = {
    "pending": Unusable("pending", "The result is still to come."),
    "preliminary": Unusable("preliminary", "It is not verified, so the final result is awaited."),
    "unobtainable": Unusable("not_obtained", "The sender could not obtain a value."),
    "cancelled": Unusable("cancelled", "The order was cancelled, and gave no value."),
    "retracted": Unusable("retracted", "It is retracted, and no value in use is traced to it."),
}
_NO_VALUE = Unusable("no_value", "It holds no value.")
_SUPERSEDED = Unusable("superseded", "A later or more direct result for this finding is in use.")


@dataclass(frozen=True)
class Held:
    """What the session has for a finding. No reading means that it was not obtained."""

    reading: Reading | None
    observed_at: datetime | None
    yields_to_undated: bool = True


class Used(BaseModel):
    source: str = Field(description="The place in the message.")
    finding: str
    value: int | float | str | None = Field(
        description="In the catalogue's terms. Null if the item took the finding back."
    )
    comparator: Comparator | None = Field(default=None, description="If set, `value` is a bound.")


@dataclass
class Intake:
    """The changes to make, in this order, and an account of every item."""

    ledger: Ledger
    retract: list[str] = field(default_factory=list)
    # None marks a finding that was not obtained.
    observations: dict[str, Version | None] = field(default_factory=dict)
    pending: set[str] = field(default_factory=set)
    not_pending: set[str] = field(default_factory=set)
    used: list[Used] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)


def take_in(
    message: Message,
    patient: Subject,
    held: Mapping[str, Held],
    ledger: Ledger,
    codebook: Codebook,
    now: datetime,
) -> Intake:
    intake = Intake(ledger.model_copy(deep=True))
    by_finding: dict[str, list[Claim]] = {}
    for claim in _sift(claims(message, patient, ledger, codebook, now), intake):
        by_finding.setdefault(claim.finding, []).append(claim)
    for name, claimed in by_finding.items():
        about = _sift(reconciled(claimed, codebook.catalogue), intake)
        _Finding(name, held.get(name), codebook, intake, now).settle(about, message.id)
    intake.not_pending -= intake.pending
    return intake


def _sift(items: Iterable[Claim | Skipped], intake: Intake) -> list[Claim]:
    listed = list(items)
    intake.skipped += (item for item in listed if isinstance(item, Skipped))
    return [item for item in listed if isinstance(item, Claim)]


@dataclass
class _Finding:
    """Brings one finding of the session into line with the ledger."""

    name: str
    held: Held | None
    codebook: Codebook
    intake: Intake
    now: datetime

    def settle(self, about: list[Claim], message_id: str) -> None:
        came_by_message = self._held_stands()
        if not came_by_message:
            # Someone has since corrected or retracted these by hand, so they never come back.
            for version in filter(lambda each: each.counts, self._versions()):
                version.value = None
        added = [pair for claim in about if (pair := self._add(claim, message_id))]
        withdrawn = came_by_message and not self._held_stands()
        kept = None if withdrawn or not self.held or not self.held.reading else self.held
        winner = self._winner(kept, came_by_message, {version.arrival for _, version in added})
        held_at = self.held.observed_at if self.held else None
        if withdrawn and (winner is None or _is_earlier(winner.instant, held_at)):
            self.intake.retract.append(self.name)
        if winner is not None and not self._is_held(winner):
            self.intake.observations[self.name] = winner
        if winner is None and kept is None and added:
            self._note_absence(min(version.arrival for _, version in added))
        for claim, version in added:
            self._account(claim, version, winner, withdrawn)

    def _add(self, claim: Claim, message_id: str) -> tuple[Claim, Version] | None:
        ledger = self.intake.ledger
        replaces = claim.key_is_unique and self.name in ledger.findings_with(claim.key)
        try:
            if claim.fault and not replaces and claim.version.status != "corrected":
                raise claim.fault
            version = claim.version.stamped(message_id)
            return claim, ledger.add(self.name, claim.key, version, claim.key_is_unique)
        except Unusable as why:
            self._skip(claim, claim.fault or why)
            return None

    def _winner(self, kept: Held | None, came_by_message: bool, new: set[int]) -> Version | None:
        """The latest result, if it displaces the value that is `kept`."""
        candidates = self._candidates(typed=kept is not None and not came_by_message)
        # The items of one message arrive together, so there a time beats none.
        candidates.sort(
            key=lambda each: (each.arrival in new, each.arrival in new and _dated(each))
        )
        if kept is not None:
            candidates = [
                each
                for each in candidates
                if each.arrival in new and (_dated(each) or kept.yields_to_undated)
            ]
        winner, latest = None, kept.observed_at if kept else None
        for version in candidates:
            if not _is_earlier(version.instant, latest):
                winner, latest = version, version.instant or latest
        return winner

    def _candidates(self, *, typed: bool) -> list[Version]:
        finding = self.codebook.catalogue.finding(self.name)
        details = self.intake.ledger.results.get(self.name, {}).get(PATIENT_KEY, [])
        details = [version for version in details if version.counts]
        observed = [
            version
            for version in self._versions()
            if version.counts and version not in details and not self._is_stale(version)
        ]
        # Some senders give a correction a new id, and leave the result that it corrects.
        corrected = {each.observed_at for each in observed if each.status == "corrected"} - {None}
        observed = [
            v for v in observed if v.status == "corrected" or v.observed_at not in corrected
        ]
        # The birth date beats a recorded age, but administrative sex yields to a clinical one.
        if finding.from_patient == "birth_date":
            return details or observed
        return observed if observed or typed else details

    def _is_stale(self, version: Version) -> bool:
        finding = self.codebook.catalogue.finding(self.name)
        if version.instant is None:
            return finding.max_age_days is not None
        return too_old(finding, version.instant, self.now)

    def _note_absence(self, first_arrival: int) -> None:
        """Of the orders in this message, one that is still awaited outweighs those that failed."""
        versions = self._versions()
        fresh = [each for each in versions if each.arrival >= first_arrival]
        statuses, ended = {each.status for each in fresh}, {each.order for each in fresh}
        # An order with no number cannot be told from any other.
        awaited = {each.order for each in versions if each.status in AWAITED} - {None}
        test = self.codebook.catalogue.test_of[self.name].name
        if statuses.intersection(AWAITED):
            self.intake.pending.add(test)
            if self.held is not None and self.held.reading is None:
                self.intake.retract.append(self.name)
        elif "unobtainable" in statuses:
            self.intake.observations[self.name] = None
        elif statuses != {"final"} and (None in ended or awaited <= ended):
            self.intake.not_pending.add(test)

    def _account(
        self, claim: Claim, version: Version, winner: Version | None, withdrawn: bool
    ) -> None:
        in_use = version is winner or (winner is None and not withdrawn and self._is_held(version))
        if in_use and version.counts and (reading := self._reading(version)):
            self._use(claim, reading.value, reading.comparator)
        elif version.counts:
            self._skip(claim, _SUPERSEDED)
        elif claim.fault:
            self._skip(claim, claim.fault)
        elif not withdrawn:
            self._skip(claim, _VALUELESS.get(version.status, _NO_VALUE))
        if withdrawn and not version.counts:
            self._use(claim, None, None)

    def _use(self, claim: Claim, value: float | str | None, bound: Comparator | None) -> None:
        used = Used(source=claim.source, finding=self.name, value=value, comparator=bound)
        self.intake.used.append(used)

    def _skip(self, claim: Claim, why: Unusable) -> None:
        self.intake.skipped.append(Skipped.because(claim.source, why, self.name))

    def _versions(self) -> list[Version]:
        return self.intake.ledger.versions(self.name)

    def _held_stands(self) -> bool:
        return any(version.counts and self._is_held(version) for version in self._versions())

    def _is_held(self, version: Version) -> bool:
        return (
            self.held is not None
            and version.instant in (None, self.held.observed_at)
            and self._reading(version) == self.held.reading
        )

    def _reading(self, version: Version) -> Reading | None:
        catalogue = self.codebook.catalogue
        return read_quantity(catalogue, self.name, version.value, version.unit, version.comparator)


def _dated(version: Version) -> bool:
    return version.instant is not None


def _is_earlier(instant: datetime | None, other: datetime | None) -> bool:
    return bool(instant and other and instant < other)
