"""Turns a message's results into entries for the session's ledger, one for each finding."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from workup.catalogue import Unusable, too_old
from workup.messages import (
    Claim,
    Demographics,
    Item,
    Message,
    ReportedResult,
    Skipped,
    claims_of,
    claims_of_person,
    compare,
)
from workup.times import Precision, TimeDoubt
from workup_service.intake.outcome import Intake
from workup_service.sessions import FAR_AHEAD, Ledger, ResultVersion


@dataclass(frozen=True)
class LedgerEntry:
    """One version of a result for one finding. The key fields are as in `ReportedResult`."""

    source: str
    finding: str
    key: str
    key_is_unique: bool
    version: ResultVersion
    # Why the value is unusable. An unreadable correction still retracts the earlier value.
    fault: Unusable | None = None


def claims(
    items: Iterable[Item | LedgerEntry], message: Message, stored: Ledger, intake: Intake
) -> Iterator[LedgerEntry | Skipped]:
    """Convert a message's items to ledger entries, or to `Skipped` with the reason.

    `items` are about the session's patient, and `stored` is the ledger before the message.
    """
    for item in items:
        if isinstance(item, Skipped | LedgerEntry):
            yield item
        elif isinstance(item, Demographics):
            yield from _from_person(item, message, intake)
        elif isinstance(item, ReportedResult):
            yield from _from_result(item, message, stored, intake)


def moved_away(result: ReportedResult, ledger: Ledger) -> Iterator[LedgerEntry]:
    """Retractions for a resource whose later version no longer names this patient."""
    # A server may remove the subject from a resource that was entered in error, so a retraction
    # counts even if it names no patient.
    is_elsewhere = result.subject.named or result.status == "retracted"
    if result.key and result.key_is_unique and is_elsewhere:
        version = ResultVersion(status="retracted", revised_at=result.revised_at)
        for name in ledger.findings_with(result.key):
            if _is_later(result, ledger.results[name][result.key]):
                yield LedgerEntry(result.source, name, result.key, True, version)


def _is_later(result: ReportedResult, earlier: list[ResultVersion]) -> bool:
    """Whether `result` is the later version: by timestamp or, on a tie, by being an amendment."""
    amends = result.status in ("corrected", "retracted")
    orders = (compare(result.revised_at, each.revised_at) for each in earlier)
    return any(order > 0 or (order == 0 and amends) for order in orders)


def _from_person(
    person: Demographics, message: Message, intake: Intake
) -> Iterator[LedgerEntry | Skipped]:
    version = ResultVersion(
        status="corrected", revised_at=person.revised_at, sent_at=message.sent_at
    )
    for claim in claims_of_person(person, intake.groups.codebook, intake.now.date()):
        if isinstance(claim, Skipped):
            yield claim
        else:
            yield LedgerEntry(claim.source, claim.finding, claim.key, True, _filled(version, claim))


def _from_result(
    result: ReportedResult, message: Message, stored: Ledger, intake: Intake
) -> Iterator[LedgerEntry | Skipped]:
    version = ResultVersion(
        status=result.status,
        observed_at=result.observed_at,
        released_at=result.released_at,
        whole_day=result.time_precision < Precision.CLOCK,
        time_doubt=result.time_doubt,
        taken_by=_taken_by(result, message, intake.now),
        revised_at=result.revised_at,
        sent_at=message.sent_at,
        order=result.order,
        namespaces=result.namespaces,
        names=result.names,
        parents=result.parents,
    )
    found = set()
    for claim in claims_of(result, intake.groups):
        if isinstance(claim, Skipped):
            yield claim
        else:
            found.add(claim.finding)
            yield _entry(result, claim, replace(version, status=claim.status), intake)
    known = stored.findings_with(result.key) if result.key and result.key_is_unique else []
    # These are the findings that an earlier version of the resource gave, and this one does not.
    for name in (name for name in known if name not in found):
        if result.status in ("corrected", "retracted", "cancelled"):
            yield LedgerEntry(result.source, name, result.key or "", True, version)
        elif intake.groups.codebook.is_ruled_out(name, intake.groups.contexts_of(result)) or (
            # The resource was recoded, so retract its old finding. A summary copy has no value,
            # and must not retract.
            any(part.value is not None for part in result.parts)
            and _is_later(result, stored.results[name][result.key or ""])
        ):
            retracted = replace(version, status="retracted")
            yield LedgerEntry(result.source, name, result.key or "", True, retracted)


def _taken_by(result: ReportedResult, message: Message, now: datetime) -> datetime | None:
    """Estimate when a result with no time zone was taken.

    Its time and the message's time are on the same clock, so their difference is its age.
    """
    taken = result.observed_at or result.released_at
    if taken is None or result.time_doubt is not TimeDoubt.NO_ZONE:
        return None
    age = (message.sent_at or taken) - taken
    # A nonsensical age must not reach back before the year 1.
    return now - min(max(age, timedelta()), timedelta(days=365))


def _entry(
    result: ReportedResult, claim: Claim, version: ResultVersion, intake: Intake
) -> LedgerEntry:
    fault = claim.fault
    try:
        if not result.fault and claim.status not in ("retracted", "verified"):
            _check_time(version, claim.finding, intake)
        version = _filled(version, claim)
    except Unusable as why:
        fault = why
    return LedgerEntry(claim.source, claim.finding, claim.key, result.key_is_unique, version, fault)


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


def _filled(version: ResultVersion, claim: Claim) -> ResultVersion:
    if (sent := claim.measured) is None:
        return version
    converted, bound = (
        (sent.reading.value, sent.reading.comparator) if sent.reading else (None, None)
    )
    if claim.status in ("retracted", "cancelled"):
        # The retracted value is kept, to find this result's copy in the other message format.
        return replace(version, converted=converted)
    return replace(
        version,
        value=sent.value,
        unit=sent.unit,
        comparator=sent.comparator,
        converted=converted,
        bound=bound,
    )
