"""What each item of a message says about each of the catalogue's findings."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from workup.catalogue import (
    Absent,
    Codebook,
    CodedValue,
    Coding,
    Quantity,
    ResultStatus,
    SentValue,
    Term,
    Unusable,
    too_old,
    unit_key,
)
from workup_service.intake.groups import OTHER_CONTEXT
from workup_service.intake.message import Demographics, Item, Message, ReportedResult, Skipped
from workup_service.intake.outcome import Intake
from workup_service.intake.times import compare, completed_age
from workup_service.sessions import FAR_AHEAD, Ledger, ResultVersion

# The ledger's keys for what the patient's own details give.
PATIENT_KEY, BIRTH_SEX_KEY = "Patient", "Patient/birth-sex"
DETAILS_KEYS = {PATIENT_KEY, BIRTH_SEX_KEY}
_WITHOUT_VALUE: tuple[ResultStatus, ...] = ("pending", "unobtainable", "verified")
# HL7 v2 says "not applicable" by a code in the place of the value: of table 0353, or a null flavor.
_NOT_APPLICABLE = {Coding("HL70353", "NA"), Coding("NULLFL", "NA")}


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
    items: Iterable[Item | Claim], message: Message, stored: Ledger, intake: Intake
) -> Iterator[Claim | Skipped]:
    """`items` are about the session's patient, and `stored` is the ledger before the message."""
    for item in items:
        if isinstance(item, Skipped | Claim):
            yield item
        elif isinstance(item, Demographics):
            yield from _from_person(item, message, intake.groups.codebook, intake.now)
        elif isinstance(item, ReportedResult):
            yield from _from_result(item, message, stored, intake)


def moved_away(result: ReportedResult, ledger: Ledger) -> Iterator[Claim]:
    """A resource that was filed under this patient, and whose later version is not."""
    # A server may strip the subject from what was entered in error.
    is_elsewhere = result.subject.named or result.status == "retracted"
    if result.key and result.key_is_unique and is_elsewhere:
        version = ResultVersion(status="retracted", revised_at=result.revised_at)
        for name in ledger.findings_with(result.key):
            if _is_later(result, ledger.results[name][result.key]):
                yield Claim(result.source, name, result.key, True, version)


def _is_later(result: ReportedResult, earlier: list[ResultVersion]) -> bool:
    """By its stamp or, where the stamps do not tell, by a status that only follows another."""
    amends = result.status in ("corrected", "retracted")
    orders = (compare(result.revised_at, each.revised_at) for each in earlier)
    return any(order > 0 or (order == 0 and amends) for order in orders)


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
        given: dict[str, SentValue] = {PATIENT_KEY: person.sex}
        if finding.from_patient == "birth_date":
            given = {PATIENT_KEY: _age(person, finding.measured_unit or "", now)}
        elif person.birth_sex is not None:
            given[BIRTH_SEX_KEY] = person.birth_sex
        for key, value in given.items():
            try:
                filled = _fill(version, name, CodedValue(person.source, (), value), codebook)
                yield Claim(person.source, name, key, True, filled)
            except Unusable as why:
                if key == BIRTH_SEX_KEY or BIRTH_SEX_KEY not in given:
                    yield Skipped.because(person.source, why, name)


def _age(person: Demographics, unit: str, now: datetime) -> Quantity | Unusable:
    if isinstance(person.birth_date, Unusable):
        return person.birth_date
    if person.birth_date > now.date():
        return Unusable("in_the_future", "The birth date is in the future.")
    return Quantity(completed_age(person.birth_date, now.date(), unit_key(unit)), unit)


def _from_result(
    result: ReportedResult, message: Message, stored: Ledger, intake: Intake
) -> Iterator[Claim | Skipped]:
    codebook = intake.groups.codebook
    within = intake.groups.context_codes(result.within) | intake.groups.inherited(result).contexts
    known = stored.findings_with(result.key) if result.key and result.key_is_unique else []
    found: dict[str, list[CodedValue]] = {}
    for part in result.parts:
        is_panel = len(result.parts) > 1 and part is result.parts[0]
        if is_panel and (part.value is None or isinstance(part.value, Absent)):
            continue
        try:
            names = _findings(part, result, codebook)
        except Unusable as why:
            yield Skipped.because(part.source, why)
            continue
        meant = [name for name in names if not (within and codebook.is_ruled_out(name, within))]
        if not names:
            yield Skipped.unmapped(part.source, part.codings)
        elif not meant:
            yield Skipped.because(part.source, OTHER_CONTEXT)
        for name in meant:
            found.setdefault(name, []).append(part)
    version = ResultVersion(
        status=result.status,
        observed_at=result.observed_at,
        released_at=result.released_at,
        revised_at=result.revised_at,
        sent_at=message.sent_at,
        order=result.order,
        namespaces=result.namespaces,
        names=result.names,
        parents=result.parents,
    )
    for name, parts in found.items():
        yield _claim(result, name, _one_part(parts), version, intake)
    # What the resource gave before, and no longer gives.
    for name in (name for name in known if name not in found):
        if result.status in ("corrected", "retracted", "cancelled"):
            yield Claim(result.source, name, result.key or "", True, version)
        elif codebook.is_ruled_out(name, within) or (
            # It has a value under another code. A mere summary of the resource would have none.
            any(part.value is not None for part in result.parts)
            and _is_later(result, stored.results[name][result.key or ""])
        ):
            retracted = replace(version, status="retracted")
            yield Claim(result.source, name, result.key or "", True, retracted)


def _findings(part: CodedValue, result: ReportedResult, codebook: Codebook) -> list[str]:
    names = codebook.findings(part.codings)
    if names or len(result.parts) > 1 or result.status not in ("pending", "cancelled"):
        return names
    # A result that is still to come may bear the code of its order.
    catalogue = codebook.catalogue
    tests = (catalogue.tests[catalogue.test_index[name]] for name in codebook.tests(part.codings))
    return [column for test in tests for column in test.columns]


def _one_part(parts: list[CodedValue]) -> CodedValue:
    if all(part.value == parts[0].value for part in parts):
        return parts[0]
    return replace(parts[0], value=Unusable("ambiguous_code", "It gives this finding twice."))


def _claim(
    result: ReportedResult, name: str, part: CodedValue, version: ResultVersion, intake: Intake
) -> Claim:
    value, status, fault, codebook = part.value, result.status, None, intake.groups.codebook
    if _is_blank(name, part, codebook):
        status = "final" if status in ("unobtainable", "verified") else status
    elif isinstance(value, Absent) and status in ("preliminary", "final"):
        status = "pending" if value.for_now or status == "preliminary" else "unobtainable"
    elif status == "verified" and value is not None:
        status = "final"
    if status != version.status:
        version = replace(version, status=status)
    try:
        if result.fault and status != "retracted":
            raise result.fault
        if status not in ("retracted", "verified"):
            _check_time(version, name, intake)
        if status == "preliminary":
            # Readable or not, it says that the final result is still to come.
            with suppress(Unusable):
                version = _fill(version, name, part, codebook)
        elif status in ("retracted", "cancelled"):
            # The value that it takes back shows which copy in another format goes with it.
            with suppress(Unusable):
                version = replace(version, converted=_fill(version, name, part, codebook).converted)
        elif status not in _WITHOUT_VALUE:
            version = _fill(version, name, part, codebook)
    except Unusable as why:
        fault = why
    # With no key of its own, a result is known by its time.
    key = result.key or f"at {result.observed_at and result.observed_at.timestamp()}"
    return Claim(part.source, name, key, result.key_is_unique, version, fault)


def _check_time(version: ResultVersion, name: str, intake: Intake) -> None:
    finding, moment, now = intake.catalogue.finding(name), version.instant, intake.now
    if moment is None:
        # A recorded age with no date could be from any year. Other results only get a warning.
        if finding.max_age_days and finding.from_patient and version.status == "final":
            raise Unusable("undated", "It has no time, and the catalogue limits a result's age.")
        return
    if too_old(finding, moment, now):
        raise Unusable("too_old", f"It is more than {finding.max_age_days:g} days old.")
    ages = finding.max_age_days is None and finding.from_patient != "sex"
    if ages and intake.look_back is not None and now - moment > intake.look_back:
        raise Unusable("too_old", f"It is too old: more than {intake.look_back.days} days.")
    if moment > now + FAR_AHEAD and version.status != "pending":
        raise Unusable("in_the_future", "Its time is in the future.")


def _is_blank(name: str, part: CodedValue, codebook: Codebook) -> bool:
    """Of the reasons for having no value, only "not applicable" tells of the patient."""
    if not codebook.catalogue.finding(name).blank_is_result:
        return False
    if isinstance(part.value, Term):
        return not _NOT_APPLICABLE.isdisjoint(part.value.codings)
    return isinstance(part.value, Absent) and part.value.not_applicable


def _fill(version: ResultVersion, name: str, part: CodedValue, codebook: Codebook) -> ResultVersion:
    if _is_blank(name, part, codebook):
        return replace(version, value="not applicable")
    sent = codebook.measure(name, part)
    if sent.reading is None:
        raise Unusable("no_value", "The catalogue reads its value as not measured.")
    return replace(
        version,
        value=sent.value,
        unit=sent.unit,
        comparator=sent.comparator,
        converted=sent.reading.value,
        bound=sent.reading.comparator,
    )
