"""Works out the change that a message makes to a session, and what became of each item."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime

from pydantic import BaseModel, Field

from workup.catalogue import (
    Catalogue,
    Codebook,
    Comparator,
    ResultStatus,
    Unusable,
    read_quantity,
    too_old,
)
from workup_service.intake.claims import PATIENT_KEY, Claim, claims
from workup_service.intake.conflicts import reconciled
from workup_service.intake.message import AWAITED, Message, Skipped
from workup_service.intake.versions import add_version, stamped
from workup_service.sessions import (
    DIRECT,
    Change,
    Ledger,
    Original,
    Patient,
    Result,
    ResultVersion,
    Session,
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


class Used(BaseModel):
    source: str = Field(description="The place in the message.")
    finding: str
    value: int | float | str | None = Field(
        description="In the catalogue's terms. Null if the item took the finding back."
    )
    comparator: Comparator | None = Field(default=None, description="If set, `value` is a bound.")


@dataclass
class Intake:
    """What one message does to one session."""

    session: Session
    catalogue: Catalogue
    now: datetime
    whole_chart: bool
    ledger: Ledger
    retract: list[str] = field(default_factory=list)
    results: dict[str, Result] = field(default_factory=dict)
    pending: set[str] = field(default_factory=set)
    not_pending: set[str] = field(default_factory=set)
    used: list[Used] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    @property
    def change(self) -> Change:
        waiting = set(self.session.pending)
        return Change(
            retract=tuple(self.retract),
            results=self.results,
            not_pending=tuple(sorted((self.not_pending - self.pending) & waiting)),
            pending=tuple(sorted(self.pending - waiting)),
            sources=self.ledger,
        )

    def claims_among(self, items: Iterable[Claim | Skipped]) -> list[Claim]:
        """The rest are noted as skipped."""
        listed = list(items)
        self.skipped += (item for item in listed if isinstance(item, Skipped))
        return [item for item in listed if isinstance(item, Claim)]


def take_in(
    message: Message,
    patient: Patient,
    session: Session,
    catalogue: Catalogue,
    now: datetime,
    *,
    whole_chart: bool = False,
) -> Intake:
    """`now` is in the hospital's time zone.

    A `whole_chart` holds old results too, so only those shown to be later displace the session's.
    """
    intake = Intake(session, catalogue, now, whole_chart, session.sources.copy())
    claimed = claims(message, patient, session.sources, Codebook(session.model, catalogue), now)
    by_finding: dict[str, list[Claim]] = {}
    for claim in intake.claims_among(claimed):
        by_finding.setdefault(claim.finding, []).append(claim)
    for name, about in by_finding.items():
        about = intake.claims_among(reconciled(about, catalogue))
        _FindingUpdate(name, intake).apply(about, message.id)
    return intake


class _FindingUpdate:
    """Enters one finding's claims in the ledger, and brings the session's value into line."""

    def __init__(self, name: str, intake: Intake) -> None:
        self.name, self.intake, self.ledger = name, intake, intake.ledger
        self.finding = intake.catalogue.finding(name)
        self.held = intake.session.results.get(name)
        self.source = self.held.source if self.held else DIRECT
        self._rewrite(self._converted)
        if self.source is None:
            # Release 0.1.0 stored no source, so it is the version with the same value and time.
            giving = filter(self._gives_held, self.ledger.versions(name))
            self.source = max((each.id for each in giving), default=DIRECT)
        if self.source == DIRECT:
            # A clinician has since corrected or retracted these, so they never come back.
            self._rewrite(lambda each: replace(each, value=None) if each.counts else each)

    def apply(self, about: list[Claim], message_id: str) -> None:
        intake, held = self.intake, self.held
        added = [pair for claim in about if (pair := self._add(claim, message_id))]
        recorded = held.source if held else None
        traced = (each for each in self.ledger.versions(self.name) if recorded in (each.id, None))
        withdrawn = bool(self.source) and not any(map(self._gives_held, traced))
        kept = held if held and held.value is not None and not withdrawn else None
        winner = self._winner(kept, {version.id for _, version in added})
        result = _as_result(winner) if winner else None
        if withdrawn and (result is None or standing_result(held, result) is held):
            intake.retract.append(self.name)
        if winner and result and (withdrawn or not self._changes_nothing(winner)):
            intake.results[self.name] = result
        if winner is None and kept is None and added:
            self._note_absence(min(version.arrival for _, version in added))
        for claim, version in added:
            in_use = version is winner if winner else self._gives_held(version) and not withdrawn
            self._account(claim, version, in_use, withdrawn)

    def _rewrite(self, change: Callable[[ResultVersion], ResultVersion]) -> None:
        for series in self.ledger.results.get(self.name, {}).values():
            series[:] = map(change, series)

    def _converted(self, version: ResultVersion) -> ResultVersion:
        if version.value is None or version.converted is not None:
            return version
        sent = (version.value, version.unit, version.comparator)
        read = read_quantity(self.intake.catalogue, self.name, *sent)
        return replace(version, converted=read.value, bound=read.comparator) if read else version

    def _add(self, claim: Claim, message_id: str) -> tuple[Claim, ResultVersion] | None:
        replaces = claim.key_is_unique and claim.key in self.ledger.results.get(self.name, ())
        try:
            if claim.fault and not replaces and claim.version.status != "corrected":
                raise claim.fault
            new = stamped(claim.version, message_id)
            return claim, add_version(self.ledger, self.name, claim.key, new, claim.key_is_unique)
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
        details = self.ledger.results.get(self.name, {}).get(PATIENT_KEY, [])
        details = [version for version in details if version.counts]
        observed = [
            version
            for version in self.ledger.versions(self.name)
            if version.counts and version not in details and not self._is_stale(version)
        ]
        # Some senders give a correction a new id, and leave the result that it corrects.
        corrected = {each.observed_at for each in observed if each.status == "corrected"} - {None}
        observed = [
            v for v in observed if v.status == "corrected" or v.observed_at not in corrected
        ]
        # The birth date beats a recorded age, but administrative sex yields to a clinical one.
        if self.finding.from_patient == "birth_date":
            return details or observed
        return observed if observed or typed else details

    def _is_stale(self, version: ResultVersion) -> bool:
        if version.instant is None:
            return self.finding.max_age_days is not None
        return too_old(self.finding, version.instant, self.intake.now)

    def _gives_held(self, version: ResultVersion) -> bool:
        held = self.held
        if held is None or not version.counts or version.reading != held.reading:
            return False
        return version.instant in (None, held.observed_at or held.replaces)

    def _changes_nothing(self, winner: ResultVersion) -> bool:
        """A result that was first typed in gains a source, since its laboratory may retract it."""
        return self._gives_held(winner) and bool(self.source or self.finding.from_patient)

    def _note_absence(self, first_arrival: int) -> None:
        """Of the orders in this message, one that is still awaited outweighs those that failed."""
        intake, versions = self.intake, self.ledger.versions(self.name)
        fresh = [each for each in versions if each.arrival >= first_arrival]
        statuses, ended = {each.status for each in fresh}, {each.order for each in fresh}
        # An order with no number cannot be told from any other.
        awaited = {each.order for each in versions if each.status in AWAITED} - {None}
        test = intake.catalogue.test_of[self.name].name
        if statuses.intersection(AWAITED):
            intake.pending.add(test)
            if self.held is not None and self.held.value is None:
                intake.retract.append(self.name)
        elif "unobtainable" in statuses:
            intake.results[self.name] = Result(None, source=DIRECT)
        elif statuses != {"final"} and (None in ended or awaited <= ended):
            intake.not_pending.add(test)

    def _account(self, claim: Claim, version: ResultVersion, in_use: bool, withdrawn: bool) -> None:
        used = Used(source=claim.source, finding=self.name, value=None)
        if in_use:
            used.value, used.comparator = version.converted, version.bound
        elif version.counts:
            self._skip(claim, _SUPERSEDED)
        elif claim.fault or not withdrawn:
            self._skip(claim, claim.fault or _VALUELESS.get(version.status, _NO_VALUE))
        if in_use or (withdrawn and not version.counts):
            self.intake.used.append(used)

    def _skip(self, claim: Claim, why: Unusable) -> None:
        self.intake.skipped.append(Skipped.because(claim.source, why, self.name))


def _as_result(version: ResultVersion) -> Result:
    original = Original(version.value, version.unit, version.comparator)
    return as_result(version.reading, original, version.instant, version.id)
