"""Maps a reported result, or a patient's demographics, to the catalogue's findings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date

from workup.catalogue import (
    Absent,
    Codebook,
    CodedValue,
    Coding,
    Measured,
    Quantity,
    ResultStatus,
    SentValue,
    Term,
    Unusable,
    unit_key,
)
from workup.messages.dates import completed_age
from workup.messages.group_index import OTHER_CONTEXT, GroupIndex
from workup.messages.message import Demographics, ReportedResult, Skipped
from workup.messages.specimens import is_unexpected_specimen

# The result keys for findings that come from demographics, which have no id of their own.
PATIENT_KEY, BIRTH_SEX_KEY = "Patient", "Patient/birth-sex"
DETAILS_KEYS = {PATIENT_KEY, BIRTH_SEX_KEY}
_WITHOUT_VALUE: tuple[ResultStatus, ...] = ("pending", "unobtainable", "verified")
# HL7 v2 sends "not applicable" as a coded value, from table 0353 or the null flavors.
_NOT_APPLICABLE = {Coding("HL70353", "NA"), Coding("NULLFL", "NA")}
_OTHER_SPECIMEN = Unusable(
    "other_context", "It is from another kind of specimen than the finding's name or title says."
)
_BLANK = Measured("not applicable", None, None, None)


@dataclass(frozen=True)
class Claim:
    """One version of a reported result, mapped to one catalogue finding."""

    source: str
    finding: str
    # Identifies the result, so that its corrections and its retraction can find it.
    key: str
    status: ResultStatus
    # A blank has no `reading`. For a retraction, this is the value that it takes back.
    measured: Measured | None = None
    # Why the value is unusable. An unreadable correction still retracts the earlier value.
    fault: Unusable | None = None


def claims_of(result: ReportedResult, groups: GroupIndex) -> Iterator[Claim | Skipped]:
    """Map a reported result to catalogue findings, yielding a `Claim` for each or a `Skipped`.

    `groups` holds the orders and panels that may change what the result's code means.
    """
    codebook, within = groups.codebook, groups.contexts_of(result)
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
            if result.specimen and is_unexpected_specimen(
                codebook.catalogue, name, result.specimen
            ):
                yield Skipped.because(part.source, _OTHER_SPECIMEN, name)
            else:
                found.setdefault(name, []).append(part)
    for name, parts in found.items():
        yield _claim(result, name, _one_part(parts), codebook)


def claims_of_person(
    person: Demographics, codebook: Codebook, today: date
) -> Iterator[Claim | Skipped]:
    """The patient's age on `today`, and their sex. Each message corrects the previous one."""
    wanted = {name: each for name, each in codebook.catalogue.findings.items() if each.from_patient}
    if not wanted:
        why = Unusable("unknown_code", "The catalogue takes no finding from a patient's details.")
        yield Skipped.because(person.source, why)
    for name, finding in wanted.items():
        given: dict[str, SentValue] = {PATIENT_KEY: person.sex}
        if finding.from_patient == "birth_date":
            given = {PATIENT_KEY: _age(person, finding.measured_unit or "", today)}
        elif person.birth_sex is not None:
            given[BIRTH_SEX_KEY] = person.birth_sex
        for key, value in given.items():
            try:
                measured = _measure(name, CodedValue(person.source, (), value), codebook)
                yield Claim(person.source, name, key, "corrected", measured)
            except Unusable as why:
                if key == BIRTH_SEX_KEY or BIRTH_SEX_KEY not in given:
                    yield Skipped.because(person.source, why, name)


def _age(person: Demographics, unit: str, today: date) -> Quantity | Unusable:
    if isinstance(person.birth_date, Unusable):
        return person.birth_date
    if person.birth_date > today:
        return Unusable("in_the_future", "The birth date is in the future.")
    return Quantity(completed_age(person.birth_date, today, unit_key(unit)), unit)


def _findings(part: CodedValue, result: ReportedResult, codebook: Codebook) -> list[str]:
    names = codebook.findings(part.codings)
    if names or len(result.parts) > 1 or result.status not in ("pending", "cancelled"):
        return names
    # A pending or cancelled result may be sent under its order's code instead of its own.
    catalogue = codebook.catalogue
    tests = (catalogue.tests[catalogue.test_index[name]] for name in codebook.tests(part.codings))
    return [column for test in tests for column in test.columns]


def _one_part(parts: list[CodedValue]) -> CodedValue:
    if all(part.value == parts[0].value for part in parts):
        return parts[0]
    return replace(parts[0], value=Unusable("ambiguous_code", "It gives this finding twice."))


def _claim(result: ReportedResult, name: str, part: CodedValue, codebook: Codebook) -> Claim:
    status = _status(result.status, name, part, codebook)
    # A result with no id or order number is identified by its time.
    key = result.key or f"at {result.observed_at and result.observed_at.timestamp()}"
    claim = Claim(part.source, name, key, status)
    if result.fault and status != "retracted":
        return replace(claim, fault=result.fault)
    if status in _WITHOUT_VALUE:
        return claim
    try:
        return replace(claim, measured=_measure(name, part, codebook))
    except Unusable as why:
        # A preliminary result or a retraction does not use its value, so the value may be
        # unreadable.
        return replace(claim, fault=why) if status in ("final", "corrected") else claim


def _status(sent: ResultStatus, name: str, part: CodedValue, codebook: Codebook) -> ResultStatus:
    if _is_blank(name, part, codebook):
        return "final" if sent in ("unobtainable", "verified") else sent
    if isinstance(part.value, Absent) and sent in ("preliminary", "final"):
        return "pending" if part.value.for_now or sent == "preliminary" else "unobtainable"
    return "final" if sent == "verified" and part.value is not None else sent


def _is_blank(name: str, part: CodedValue, codebook: Codebook) -> bool:
    """Whether the missing value is evidence. Only the reason "not applicable" makes it so."""
    if not codebook.catalogue.finding(name).blank_is_result:
        return False
    if isinstance(part.value, Term):
        return not _NOT_APPLICABLE.isdisjoint(part.value.codings)
    return isinstance(part.value, Absent) and part.value.not_applicable


def _measure(name: str, part: CodedValue, codebook: Codebook) -> Measured:
    if _is_blank(name, part, codebook):
        return _BLANK
    measured = codebook.measure(name, part)
    if measured.reading is None:
        raise Unusable("no_value", "The catalogue reads its value as not measured.")
    return measured
