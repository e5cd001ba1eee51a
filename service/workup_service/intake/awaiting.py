"""Handles results that have no value, and so mark a test as pending, failed or cancelled."""

from dataclasses import replace
from datetime import datetime

from workup.messages import AWAITED
from workup.record import Observation, Row, Standing, Timeline
from workup_service.intake.findings import FindingUpdate
from workup_service.intake.outcome import Intake


def note_absence(update: FindingUpdate, timeline: Timeline, row: Row) -> None:
    """Update a test's state from results with no value. A pending order outranks a failed one."""
    intake = update.intake
    versions = [v for v in intake.ledger.versions(update.name) if v.id not in update.excluded]
    added = {version.id for _, version in update.added if not version.counts}
    fresh = [each for each in versions if each.id in added]
    taken_at = max((each.observed_at for each in fresh if each.observed_at), default=None)
    name = wanted_finding(intake, update.name, timeline, row, taken_at or intake.now)
    if not fresh or name is None or intake.session.closing:
        return
    statuses, ended = {each.status for each in fresh}, {each.order for each in fresh}
    # An order with no number cannot be told from any other.
    awaited = {each.order for each in versions if each.status in AWAITED} - {None}
    test = intake.catalogue.test_of[name].name
    if statuses.intersection(AWAITED):
        intake.pending.add(test)
        if (id := row.used.get(name)) and timeline[id].value is None:
            intake.reported[id] = replace(timeline[id], status=Standing.REPLACED)
    elif intake.whole_chart:
        # An old failure or cancellation in a chart must not affect today's work-up.
        return
    elif "unobtainable" in statuses:
        failed = next(each for each in fresh if each.status == "unobtainable")
        intake.reported[failed.id] = Observation(
            name, presumed_at=intake.now, status=Standing.NOT_OBTAINED
        )
    elif statuses != {"final"} and (None in ended or awaited <= ended):
        intake.not_pending.add(test)


def wanted_finding(
    intake: Intake, name: str, timeline: Timeline, row: Row, at: datetime | None
) -> str | None:
    """The finding that a sample with the code of `name`, taken or ordered at `at`, would fill.

    That is `name` until it has a result, and then its first repeat that lacks one.
    """
    catalogue = intake.catalogue

    def lacks(finding: str) -> bool:
        result = timeline.get(row.used.get(finding, ""))
        return result is None or not result.is_evidence(catalogue.finding(finding))

    if lacks(name):
        return name
    for repeat in catalogue.repeats_of(name):
        if lacks(repeat.finding) and at and (window := row.windows.get(repeat.finding)):
            earlier = timeline[row.used[repeat.of]].time
            if earlier and earlier < at <= window.not_after:
                return repeat.finding
    return None
