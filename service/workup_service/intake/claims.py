"""What each item of a message says about each of the catalogue's findings."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from workup.catalogue import (
    Absent,
    Codebook,
    CodedValue,
    Quantity,
    ResultStatus,
    SentValue,
    Unusable,
    too_old,
    unit_key,
)
from workup_service.intake.message import AWAITED, Demographics, Message, ReportedResult, Skipped
from workup_service.intake.times import completed_age
from workup_service.sessions import FAR_AHEAD, Ledger, Patient, ResultVersion

# The ledger's key for what the patient's own details give.
PATIENT_KEY = "Patient"
_WITHOUT_VALUE: tuple[ResultStatus, ...] = ("pending", "unobtainable", "cancelled", "retracted")


@dataclass(frozen=True)
class Claim:
    """A version of a result for one finding. `key` and `key_is_unique` are its item's."""

    source: str
    finding: str
    key: str
    key_is_unique: bool
    version: ResultVersion
    # Why it gives no value. A correction that cannot be read still withdraws what it corrects.
    fault: Unusable | None = None


def claims(
    message: Message, patient: Patient, ledger: Ledger, codebook: Codebook, now: datetime
) -> Iterator[Claim | Skipped]:
    """`now` is in the hospital's time zone, where birthdays fall."""
    for item in message.items:
        if isinstance(item, Skipped):
            yield item
        elif not item.subject.named:
            why = Unusable("no_subject", "It names no patient by id or by system and value.")
            yield Skipped.because(item.source, why)
        elif not patient.same_as(item.subject):
            why = Unusable("other_patient", "It is about another patient than this session's.")
            yield Skipped.because(item.source, why)
            if isinstance(item, ReportedResult):
                yield from _moved_away(item, ledger)
        elif isinstance(item, Demographics):
            yield from _from_person(item, message, codebook, now)
        else:
            yield from _from_report(item, message, ledger, codebook, now)


def _from_person(
    person: Demographics, message: Message, codebook: Codebook, now: datetime
) -> Iterator[Claim | Skipped]:
    # Each copy of a patient's details corrects the one before.
    version = ResultVersion(
        status="corrected", revised_at=person.revised_at, sent_at=message.sent_at
    )
    wanted = {name: each for name, each in codebook.catalogue.findings.items() if each.from_patient}
    if not wanted:
        why = Unusable("unknown_code", "The catalogue takes no finding from a patient's details.")
        yield Skipped.because(person.source, why)
    for name, finding in wanted.items():
        value: SentValue = person.sex
        if finding.from_patient == "birth_date":
            value = _age(person, finding.measured_unit or "", now)
        try:
            filled = _fill(version, name, CodedValue(person.source, (), value), codebook)
            yield Claim(person.source, name, PATIENT_KEY, True, filled)
        except Unusable as why:
            yield Skipped.because(person.source, why, name)


def _age(person: Demographics, unit: str, now: datetime) -> Quantity | Unusable:
    if isinstance(person.birth_date, Unusable):
        return person.birth_date
    if person.birth_date > now.date():
        return Unusable("in_the_future", "The birth date is in the future.")
    return Quantity(completed_age(person.birth_date, now.date(), unit_key(unit)), unit)


def _from_report(
    report: ReportedResult, message: Message, ledger: Ledger, codebook: Codebook, now: datetime
) -> Iterator[Claim | Skipped]:
    version = ResultVersion(
        status=report.status,
        observed_at=report.observed_at,
        released_at=report.released_at,
        revised_at=report.revised_at,
        sent_at=message.sent_at,
        order=report.order,
    )
    found: dict[str, list[CodedValue]] = {}
    for part in report.parts:
        try:
            for name in _findings(part, report, codebook):
                found.setdefault(name, []).append(part)
        except Unusable as why:
            yield Skipped.because(part.source, why)
    for name, parts in found.items():
        yield _claim(report, name, _one_part(parts), version, codebook, now)
    yield from _withdrawals(report, version, set(found), ledger)


def _withdrawals(
    report: ReportedResult, version: ResultVersion, given: set[str], ledger: Ledger
) -> Iterator[Claim]:
    """What the resource or order gave before, and no longer gives."""
    if report.key and report.key_is_unique:
        if report.status in ("corrected", "retracted", "cancelled"):
            for name in ledger.findings_with(report.key):
                if name not in given:
                    yield Claim(report.source, name, report.key, True, version)
    elif report.order and report.status == "cancelled":
        for name, key, old in ledger.entries():
            claimed = name in given and key == report.key
            if old.order == report.order and old.status in AWAITED and not claimed:
                cancelled = replace(version, observed_at=old.observed_at)
                yield Claim(report.source, name, key, False, cancelled)


def _moved_away(report: ReportedResult, ledger: Ledger) -> Iterator[Claim]:
    """A resource that was filed under this patient, and whose later version is not."""
    if report.key_is_unique and report.revised_at:
        version = ResultVersion(status="retracted", revised_at=report.revised_at)
        for name, key, old in ledger.entries():
            if key == report.key and old.revised_at and old.revised_at < report.revised_at:
                yield Claim(report.source, name, key, True, version)


def _findings(part: CodedValue, report: ReportedResult, codebook: Codebook) -> list[str]:
    is_panel = len(report.parts) > 1 and part is report.parts[0]
    if is_panel and (part.value is None or isinstance(part.value, Absent)):
        return []
    names = codebook.findings(part.codings)
    if not names and len(report.parts) == 1 and report.status in ("pending", "cancelled"):
        catalogue = codebook.catalogue
        tests = (
            catalogue.tests[catalogue.test_index[name]] for name in codebook.tests(part.codings)
        )
        names = [column for test in tests for column in test.columns]
    if not names:
        raise Unusable("unknown_code", "The catalogue gives its code to no finding.")
    names = [name for name in names if not codebook.is_ruled_out(name, report.within)]
    if not names:
        raise Unusable("other_context", "Within this order or panel, its code means another thing.")
    return names


def _one_part(parts: list[CodedValue]) -> CodedValue:
    if all(part.value == parts[0].value for part in parts):
        return parts[0]
    return replace(parts[0], value=Unusable("ambiguous_code", "It gives this finding twice."))


def _claim(
    report: ReportedResult,
    name: str,
    part: CodedValue,
    version: ResultVersion,
    codebook: Codebook,
    now: datetime,
) -> Claim:
    value, status, fault = part.value, report.status, None
    if isinstance(value, Absent) and status in ("preliminary", "final"):
        status = "pending" if value.for_now or status == "preliminary" else "unobtainable"
    elif status == "verified" and value is not None:
        status = "final"
    version = replace(version, status=status)
    try:
        if report.fault and status != "retracted":
            raise report.fault
        if status not in ("retracted", "verified"):
            _check_time(version, name, codebook, now)
        if status == "preliminary":
            # Readable or not, it says that the final result is still to come.
            with suppress(Unusable):
                version = _fill(version, name, part, codebook)
        elif status not in (*_WITHOUT_VALUE, "verified"):
            version = _fill(version, name, part, codebook)
    except Unusable as why:
        fault = why
    # With no key of its own, a result is known by its time.
    key = report.key or f"at {report.observed_at and report.observed_at.timestamp()}"
    return Claim(part.source, name, key, report.key_is_unique, version, fault)


def _check_time(version: ResultVersion, name: str, codebook: Codebook, now: datetime) -> None:
    finding, moment = codebook.catalogue.finding(name), version.instant
    if moment is None and finding.max_age_days and version.status == "final":
        raise Unusable("undated", "It has no time, and the catalogue limits a result's age.")
    if moment is not None and too_old(finding, moment, now):
        raise Unusable("too_old", f"It is more than {finding.max_age_days:g} days old.")
    if moment is not None and moment > now + FAR_AHEAD and version.status != "pending":
        raise Unusable("in_the_future", "Its time is in the future.")


def _fill(version: ResultVersion, name: str, part: CodedValue, codebook: Codebook) -> ResultVersion:
    sent = codebook.measure(name, part)
    if sent.reading is None:
        raise Unusable("no_value", "The catalogue reads its value as not measured.")
    version = replace(version, value=sent.value, unit=sent.unit, comparator=sent.comparator)
    return replace(version, converted=sent.reading.value, bound=sent.reading.comparator)
