"""Warnings about a session's results, which are added to the warnings of the advice."""

from collections.abc import Iterable, Iterator

from workup.advice import Answer, Caution
from workup.catalogue import Catalogue
from workup.record import Source, Unused, is_own
from workup_service.sessions.effects import Effect, ResultChange
from workup_service.sessions.results import Change, unknown_not_blank
from workup_service.sessions.session import Session

_WORDS = {
    "nothing_to_retract": "had no value to retract",
    "value_kept": "keeps its earlier value. Retract it to remove it",
    "older_result_ignored": "was just reported from an earlier sample. The model still reads the "
    "later one",
    "undated_result_replaced": "replaced a result that had no time",
    "not_obtained": "was not obtained, so it counts as unknown and not as blank",
    "order_cancelled": "came after its order was cancelled. Retract it, or confirm it by entering "
    "it again",
    "time_in_doubt": "has a result whose time lacks a zone, or is near a change of the clocks. "
    "Check in the record when its samples were taken",
    "result_too_old": "has passed its age limit, and is no longer used",
    "unreadable_result": "has a result that could not be read. Look it up and enter it, or "
    "retract it",
    "outside_window": "has a sample outside the window of every repeat, which is not used",
    "changed_after_closing": "was corrected or retracted after the work-up closed. The answer "
    "shown rests on its earlier value",
}


def caution(code: str, name: str) -> Caution:
    return Caution(code=code, finding=name, message=f"'{name}' {_WORDS[code]}.")


def step_cautions(
    before: Session, after: Session, change: Change, effects: Iterable[Effect]
) -> Iterator[Caution]:
    """Warnings about this one change. They are not repeated after the next change."""
    held, results = before.results, after.results
    for name in change.retract:
        if name not in held and name not in change.results:
            yield caution("nothing_to_retract", name)
    for name, typed in change.results.items():
        if typed.value is None and name in results and results[name].value is not None:
            yield caution("value_kept", name)
    for effect in effects:
        new, name = effect.result, effect.fills or effect.result.finding
        if effect.change is not ResultChange.NEW or not new.observed_at or name not in results:
            continue
        old, standing = held.get(name), results[name].time
        if effect.fills and old and old.reading not in (None, new.reading) and not old.observed_at:
            yield caution("undated_result_replaced", name)
        elif name in change.results and standing and standing > new.observed_at:
            yield caution("older_result_ignored", name)


def unread_cautions(session: Session, answer: Answer) -> Iterator[Caution]:
    """Warn of unreadable results. The advice names only those that made it withhold an answer."""
    row, warned = session.row, {w.finding for w in answer.warnings if w.code == "unreadable_result"}
    valued = {name for name, result in session.results.items() if result.reading}
    unread = (session.timeline[id] for id, why in row.unused.items() if why is Unused.UNREADABLE)
    lacking = (each.finding for each in unread if is_own(each, session.since))
    for name in dict.fromkeys((*row.unreadable, *(name for name in lacking if name not in valued))):
        if name not in warned:
            yield caution("unreadable_result", name)


def lasting_cautions(catalogue: Catalogue, session: Session) -> Iterator[Caution]:
    """Warnings that are repeated at every step, for as long as the result is in the session."""
    results = session.results
    for name, result in results.items():
        if result.order_cancelled:
            yield caution("order_cancelled", name)
        if result.not_measured and name in unknown_not_blank(catalogue, results):
            yield caution("not_obtained", name)
        if result.source is Source.MESSAGE and result.stands and result.observed_at is None:
            finding = catalogue.finding(name)
            if finding.max_age_days and not finding.from_patient:
                limit = f"{finding.max_age_days:g} days"
                why = f"'{name}' came with no date. Check that it is from the last {limit}."
                yield Caution(code="undated_result", finding=name, message=why)
    yield from (caution("time_in_doubt", name) for name in session.row.time_in_doubt)
    unused = {(why, session.timeline[id].finding): None for id, why in session.row.unused.items()}
    for why, name in unused:
        if why is Unused.TOO_OLD and name not in results:
            yield caution("result_too_old", name)
        elif why is Unused.OUTSIDE_WINDOW:
            yield caution("outside_window", name)
