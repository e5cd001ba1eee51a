"""Keeps a ledger readable and small, so that a message's cost does not grow with its history."""

from collections.abc import Iterable
from dataclasses import replace

from workup.catalogue import Catalogue, read_quantity
from workup.messages import MEMBERS_KEPT, GroupIndex, Locator, OrderNumber, ResultGroup
from workup_service.intake.copies import sampled
from workup_service.intake.outcome import Intake
from workup_service.sessions import Ledger, ResultVersion

# All of these were chosen by hand. An older result matters only once every later one is taken
# back, and without it the test is asked for again.
_DATED_RESULTS = 25
_GROUPS_OF_RESULTS, _GROUPS_THAT_MATTER, _OTHER_GROUPS = 400, 100, 20
_UNMAPPED_CODES = 100


def upgraded(ledger: Ledger, catalogue: Catalogue) -> Ledger:
    """With what release 0.1.0 did not store: converted values, samples and links."""
    if all(version.first_arrival for _, _, version in ledger.entries()):
        return ledger
    ledger = ledger.copy()
    for name, by_key in ledger.results.items():
        for key, series in by_key.items():
            series[:] = (
                v if v.first_arrival else _upgrade(v, name, key, catalogue) for v in series
            )
    return ledger


def pruned(intake: Intake) -> Ledger:
    ledger = intake.ledger
    for name in list(ledger.results):
        standing = intake.results.get(name) or intake.session.results.get(name)
        _forget_oldest(ledger, name, standing.source if standing else None)
    ledger.groups = _groups_to_keep(intake.groups, [each for _, _, each in ledger.entries()])
    for code in (note.code for note in intake.skipped if note.code):
        if code in ledger.unmapped or len(ledger.unmapped) < _UNMAPPED_CODES:
            ledger.unmapped[code] = ledger.unmapped.get(code, 0) + 1
    return ledger


def _upgrade(version: ResultVersion, name: str, key: str, catalogue: Catalogue) -> ResultVersion:
    version = replace(version, first_arrival=version.arrival)
    if read := read_quantity(catalogue, name, version.value, version.unit, version.comparator):
        version = sampled(replace(version, converted=read.value, bound=read.comparator))
    if key.startswith("Observation/"):
        return replace(version, names=(key,))
    # An HL7 key is APPLICATION|FACILITY|NUMBER|SUB-ID, and an order's is …|PLACER|CODE.
    if version.order is None or key.count("|") != 3 or version.order.count("|") != 3:
        return version
    sender, number, _ = key.rsplit("|", 2)
    _, placed, code = version.order.rsplit("|", 2)
    placer, filler = OrderNumber(placed), OrderNumber(number, sender=sender)
    # Where the two are equal, the message had only one of them, and which one is unknown.
    pairs = [(placer, None), (None, filler)] if placed == number else [(placer, filler)]
    codes = (code,) if code else ()
    return replace(version, parents=tuple(Locator((), *pair, codes) for pair in pairs))


def _forget_oldest(ledger: Ledger, name: str, in_use: int | None) -> None:
    versions = ledger.versions(name)
    dated = sorted(
        (each.instant, each.id) for each in versions if each.instant and each.id != in_use
    )
    dropped = {number for _, number in dated[:-_DATED_RESULTS]}
    if dropped:
        latest = dated[-_DATED_RESULTS - 1][0]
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
