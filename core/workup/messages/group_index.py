"""An index of known orders, reports and panels, and the state that their results inherit.

A group's "place" is its position in the index. Its "mark" is what it passes down to its results: a
cancellation, a deletion or a context code.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property, reduce
from typing import Protocol

from workup.catalogue import Codebook, Coding, Unusable
from workup.messages.dates import compare
from workup.messages.groups import GroupStatus, Locator, ResultGroup
from workup.messages.message import Message, ReportedGroup, ReportedResult

# When two versions have no timestamps, the one with the more advanced status is the later.
_PROGRESS: dict[GroupStatus | None, int] = {None: -1, "ordered": 0, "completed": 1}
_ENDED = 2
# Each new group is compared with all that share its number. The limit was chosen by hand.
_MOST_UNDER_ONE_NAME = 100
# How many members of a group's earlier versions are remembered. Chosen by hand.
MEMBERS_KEPT = 200
_NEVER, _ALWAYS = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)

OTHER_CONTEXT = Unusable(
    "other_context", "Within this order or panel, its code means another thing."
)
_WITHDRAWN = Unusable("retracted", "Its order was cancelled, or its report was entered in error.")
_DELETED = Unusable("retracted", "It or its report was deleted.")


class Linked(Protocol):
    """The fields of a result that link it to its orders and reports."""

    @property
    def names(self) -> tuple[str, ...]: ...

    @property
    def parents(self) -> tuple[Locator, ...]: ...


class SentVersion(Linked, Protocol):
    """One version of a result, with when it was sent and when its sender last changed it."""

    @property
    def sent_at(self) -> datetime | None: ...

    @property
    def revised_at(self) -> datetime | None: ...


@dataclass(frozen=True)
class Inherited:
    """The context codes and statuses that a result inherits from its orders and reports."""

    # Only codes that some finding's `not_within` lists.
    contexts: frozenset[Coding] = frozenset()
    withdrawn_at: datetime = _NEVER
    deleted_at: datetime = _NEVER
    # An order above the result was cancelled, even if the result is still usable.
    cancelled: bool = False

    @property
    def is_taken_back(self) -> bool:
        return max(self.withdrawn_at, self.deleted_at) > _NEVER

    def __or__(self, other: "Inherited") -> "Inherited":
        return Inherited(
            self.contexts | other.contexts,
            max(self.withdrawn_at, other.withdrawn_at),
            max(self.deleted_at, other.deleted_at),
            self.cancelled or other.cancelled,
        )


_NOTHING = Inherited()


class GroupIndex:
    """Groups, looked up by name. Enter every group before asking what a result inherits."""

    def __init__(self, groups: Iterable[ResultGroup], codebook: Codebook) -> None:
        self.codebook = codebook
        self.groups: list[ResultGroup] = []
        self._places: dict[str, set[int]] = defaultdict(set)
        for group in groups:
            self._put(len(self.groups), group)

    def enter(self, new: ResultGroup) -> None:
        """Add an order or report, or update a known one at its index. Raises `Unusable`."""
        if any(len(self._places[key]) >= _MOST_UNDER_ONE_NAME for key in new.locator.keys):
            raise Unusable("too_many", f"{_MOST_UNDER_ONE_NAME} orders already have its number.")
        known = False
        for place in self.find(new.locator):
            old = self.groups[place]
            if not _is_one_group(old, new):
                continue
            known |= bool(old.locator.codes) == bool(new.locator.codes)
            if old.locator.codes or not new.locator.codes:
                self._put(place, _succeed(old, new))
            elif not _is_later(new, old):
                # A cancellation with no code covers every test under its number.
                new = replace(new, status=old.status, revised_at=old.revised_at)
        if not known:
            self._put(len(self.groups), new)

    def find(self, locator: Locator) -> list[int]:
        places = {place for key in locator.keys for place in self._places.get(key, ())}
        return sorted(place for place in places if self.groups[place].locator.same_as(locator))

    def context_codes(self, codings: Iterable[Coding]) -> frozenset[Coding]:
        """Those of `codings` that some finding lists under `not_within`."""
        return frozenset(
            coding
            for coding in codings
            if any(self.codebook.is_ruled_out(name, [coding]) for name in self._particular)
        )

    def contexts_of(self, result: ReportedResult) -> frozenset[Coding]:
        """The `not_within` codes of the orders and panels that a result belongs to."""
        return self.context_codes(result.within) | self.inherited(result).contexts

    def inherited(self, result: Linked) -> Inherited:
        if not self.marked:
            return _NOTHING
        named = (place for parent in result.parents for place in self.find(parent))
        marks = [self.marked[place] for place in named if place in self.marked]
        marks += (self._listed[name] for name in result.names if name in self._listed)
        return reduce(Inherited.__or__, marks, _NOTHING)

    def above(self, finding: str, version: SentVersion) -> Inherited:
        """What a result inherits, including from orders that share only its order number."""
        beside = self._under_its_number(finding, version)
        return reduce(Inherited.__or__, beside, self.inherited(version))

    def exclusion(self, finding: str, version: SentVersion) -> Unusable | None:
        """Why a result's orders or reports make it unusable, or None if they do not."""
        above = self.above(finding, version)
        if above is _NOTHING:
            return None
        # A laboratory may report after a cancellation, and a server may restore what it deleted.
        if above.withdrawn_at > _NEVER and compare(version.sent_at, above.withdrawn_at) <= 0:
            return _WITHDRAWN
        if above.deleted_at > _NEVER and compare(version.revised_at, above.deleted_at) <= 0:
            return _DELETED
        return OTHER_CONTEXT if self.codebook.is_ruled_out(finding, above.contexts) else None

    def _under_its_number(self, finding: str, version: SentVersion) -> Iterator[Inherited]:
        """What a result inherits from orders that have its number but another code.

        A laboratory often reports under its own codes, and not those that were ordered.
        """
        test = self.codebook.catalogue.test_of[finding].name

        def is_for_it(place: int) -> bool:
            return test in self.codebook.tests(self.groups[place].codings)

        for own in (each for each in version.parents if each.codes and self.marked):
            # Several tests may share a number, so prefer an order that names this very test.
            apart = any(map(is_for_it, self.find(own)))
            for place in self.marked.keys() & self.find(replace(own, codes=())):
                if not apart and is_for_it(place):
                    yield self.marked[place]
                elif not apart or (own.filler and self.groups[place].locator.filler):
                    yield Inherited(self.marked[place].contexts)

    @cached_property
    def marked(self) -> dict[int, Inherited]:
        """The state that each group passes to its results, by the group's index.

        It includes what the group inherits from its parents. Links may be deep or cyclic.
        """
        own = ((place, self._own_mark(group)) for place, group in enumerate(self.groups))
        marked = {place: mark for place, mark in own if mark != _NOTHING}
        below: dict[int, list[int]] = defaultdict(list)
        for whole, part in self.links() if marked else ():
            below[whole].append(part)
        # Propagate the latest states first, so that few are propagated twice.
        waiting = sorted(marked, key=lambda p: (marked[p].withdrawn_at, marked[p].deleted_at))
        while waiting:
            whole = waiting.pop()
            for part in below[whole]:
                before = marked.get(part, _NOTHING)
                if (after := before | marked[whole]) != before:
                    marked[part] = after
                    waiting.append(part)
        return marked

    def links(self) -> Iterator[tuple[int, int]]:
        """Yield (parent's index, child's index) for every direct link between groups."""
        for place, group in enumerate(self.groups):
            yield from ((whole, place) for parent in group.parents for whole in self.find(parent))
            for name in group.members:
                yield from ((place, part) for part in self._places.get(name, ()))
            if group.is_order:
                # A report often carries its order's number, and no other link to it.
                for part in self.find(group.locator):
                    report = self.groups[part]
                    if _is_report(report) and not any(map(self.find, report.parents)):
                        yield place, part

    @cached_property
    def _listed(self) -> dict[str, Inherited]:
        listed: dict[str, Inherited] = {}
        for place, mark in self.marked.items():
            for name in self.groups[place].members:
                listed[name] = listed[name] | mark if name in listed else mark
        return listed

    @cached_property
    def _particular(self) -> list[str]:
        findings = self.codebook.catalogue.findings
        return list(
            {each.not_within: name for name, each in findings.items() if each.not_within}.values()
        )

    def _own_mark(self, group: ResultGroup) -> Inherited:
        at = group.revised_at or _ALWAYS
        return Inherited(
            self.context_codes(group.codings),
            at if group.status == "withdrawn" else _NEVER,
            at if group.status == "deleted" else _NEVER,
            group.status == "withdrawn" or group.completed_after_cancellation,
        )

    def _put(self, place: int, group: ResultGroup) -> None:
        self.groups[place : place + 1] = [group]
        for key in group.locator.keys:
            self._places[key].add(place)


def groups_among(items: Sequence[object], index: GroupIndex) -> Iterator[tuple[str, ResultGroup]]:
    """Yield (source, group). An Observation is a group too, if other results may belong to it."""
    yield from ((item.source, item.group) for item in items if isinstance(item, ReportedGroup))
    results = [item for item in items if isinstance(item, ReportedResult)]
    named = {key for result in results for parent in result.parents for key in parent.keys}
    for each in results:
        codings = each.parts[0].codings
        is_whole = each.members or not named.isdisjoint(each.names) or index.context_codes(codings)
        if each.names and is_whole:
            withdrawn = each.status == "retracted" and bool(each.members)
            status: GroupStatus = "withdrawn" if withdrawn else "completed"
            panel = ResultGroup(Locator(each.names), codings, status, each.parents, each.members)
            yield each.source, replace(panel, revised_at=each.revised_at)


def _is_one_group(old: ResultGroup, new: ResultGroup) -> bool:
    """Whether these are versions of one group, and not different groups that share a number."""
    if old.locator.resource and new.locator.resource:
        return old.locator.resource in new.locator.names
    by_number = old.is_order or new.is_order or not (old.locator.names and new.locator.names)
    return not by_number or _is_report(old) == _is_report(new)


def _is_report(group: ResultGroup) -> bool:
    """Whether the group is a FHIR report, procedure or panel, as opposed to an order."""
    name = group.locator.resource
    return bool(name and not name.startswith("ServiceRequest/"))


def _is_later(new: ResultGroup, old: ResultGroup) -> bool:
    if new.status is None or old.status is None:
        return new.status is not None
    step = _PROGRESS.get(new.status, _ENDED) - _PROGRESS.get(old.status, _ENDED)
    return (compare(new.revised_at, old.revised_at) or step) >= 0


def _succeed(old: ResultGroup, new: ResultGroup) -> ResultGroup:
    """Merge two versions of a group. Links are kept, since a status update may omit them."""
    latest = new if _is_later(new, old) else old
    cancelled = any(each.is_order and each.status == "withdrawn" for each in (old, new))
    cancelled |= old.completed_after_cancellation
    ours, theirs = old.locator, new.locator
    names = ours.names if len(ours.names) > len(theirs.names) else theirs.names
    return replace(
        old,
        locator=Locator(
            names, ours.placer or theirs.placer, ours.filler or theirs.filler, ours.codes
        ),
        codings=new.codings or old.codings,
        status=latest.status,
        parents=new.parents or old.parents,
        members=tuple(dict.fromkeys((*old.members[-MEMBERS_KEPT:], *new.members)))
        if new.members
        else old.members,
        is_order=old.is_order or new.is_order,
        ordered_at=old.ordered_at or new.ordered_at,
        scheduled_at=new.scheduled_at or old.scheduled_at,
        revised_at=latest.revised_at,
        received_at=old.received_at if latest.status == old.status else new.received_at,
        completed_after_cancellation=cancelled and latest.status == "completed",
    )


def results_in(message: Message, codebook: Codebook) -> Iterator[ReportedResult]:
    """For use with no session: each result, with what it inherits from its orders and reports."""
    index = GroupIndex((), codebook)
    for _, group in groups_among(message.items, index):
        with suppress(Unusable):
            index.enter(group)
    for item in message.items:
        if isinstance(item, ReportedResult):
            above = index.inherited(item)
            status = "retracted" if above.is_taken_back else item.status
            yield replace(item, status=status, within=(*item.within, *above.contexts))
