"""Prunes a session's ledger, so that handling a message does not slow as the history grows."""

from collections.abc import Container, Iterable
from dataclasses import replace

from workup.messages import MEMBERS_KEPT, GroupIndex, ResultGroup
from workup_service.intake.outcome import Intake
from workup_service.sessions import Ledger, ResultVersion

# A pruned result would matter only if every later one were retracted, and then the test is asked
# for again. All these limits were chosen by hand.
_DATED_RESULTS = 25
_GROUPS_OF_RESULTS, _GROUPS_THAT_MATTER, _OTHER_GROUPS = 400, 100, 20
_UNMAPPED_CODES = 100


def pruned(intake: Intake, in_timeline: Container[str]) -> Ledger:
    """The ledger within its limits. Results in the timeline stay, so corrections can find them."""
    ledger = intake.ledger
    for name in list(ledger.results):
        _forget_oldest(ledger, name, in_timeline)
    ledger.groups = _groups_to_keep(intake.groups, [each for _, _, each in ledger.entries()])
    for code in (note.code for note in intake.skipped if note.code):
        if code in ledger.unmapped or len(ledger.unmapped) < _UNMAPPED_CODES:
            ledger.unmapped[code] = ledger.unmapped.get(code, 0) + 1
    return ledger


def _forget_oldest(ledger: Ledger, name: str, in_timeline: Container[str]) -> None:
    versions = ledger.versions(name)
    dated = sorted((each.instant, each.first_arrival, each.id) for each in versions if each.instant)
    dropped = {id: at for at, _, id in dated[:-_DATED_RESULTS] if id not in in_timeline}
    if dropped:
        latest = max(dropped.values())
        ledger.forgotten[name] = max(latest, ledger.forgotten.get(name, latest))
    by_key = {
        key: kept
        for key, series in ledger.results[name].items()
        if (kept := [each for each in series if each.id not in dropped])
    }
    if by_key:
        ledger.results[name] = by_key
    else:
        del ledger.results[name]


def _groups_to_keep(index: GroupIndex, versions: list[ResultVersion]) -> tuple[ResultGroup, ...]:
    groups = index.groups
    names = {name for version in versions for name in version.names}
    places = list(range(len(groups)))
    if len(groups) > _OTHER_GROUPS:
        above = {p for each in versions for parent in each.parents for p in index.find(parent)}
        above.update(p for p in places if not names.isdisjoint(groups[p].members))
        above.update([whole for whole, part in index.links() if part in above])
        orders = [
            p for p in places if groups[p].is_order and index.codebook.tests(groups[p].codings)
        ]
        places = sorted(
            {
                *_last(above, _GROUPS_OF_RESULTS),
                *_last(index.marked, _GROUPS_THAT_MATTER),
                *_last(orders, _GROUPS_THAT_MATTER),
                *_last(places, _OTHER_GROUPS),
            }
        )
    names.update(name for place in places for name in groups[place].locator.names)
    return tuple(_with_fewer_members(groups[place], names) for place in places)


def _with_fewer_members(group: ResultGroup, known: set[str]) -> ResultGroup:
    if len(group.members) <= MEMBERS_KEPT:
        return group
    ours = [name for name in group.members if name in known]
    others = [name for name in group.members if name not in known]
    return replace(group, members=(*others[-MEMBERS_KEPT:], *ours))


def _last(places: Iterable[int], count: int) -> list[int]:
    return sorted(places)[-count:]
