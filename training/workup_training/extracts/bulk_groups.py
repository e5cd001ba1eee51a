"""Finds the lines of a bulk export that withdraw a result or change what its code means.

A deletion, a retraction, an order or a report may be on any line of any file, so these are gathered
before the results are read.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, tzinfo
from pathlib import Path

from workup.catalogue import Codebook, Unusable
from workup.errors import CohortError
from workup.messages import GroupIndex, Locator, MessageError, ResultGroup, groups_among
from workup.messages.fhir import deletions_in, read_fhir, resource_type, retraction_of
from workup_training.extracts.ndjson import Resource, resources_in

_ENDINGS = ('"Bundle"', "entered-in-error", "cancelled", "revoked")
_MAY_HAVE_PARTS = re.compile(rb'"(hasMember|DiagnosticReport|ServiceRequest|Procedure)"')


@dataclass(frozen=True)
class ExportedVersion:
    """One version of an exported resource, with the fields that `GroupIndex` reads."""

    names: tuple[str, ...]
    parents: tuple[Locator, ...] = ()
    revised_at: datetime | None = None
    # An export does not say when a result was sent.
    sent_at: None = None


def groups_that_matter(paths: list[Path], codebook: Codebook, zone: tzinfo | None) -> GroupIndex:
    """Index only the orders, reports and panels that affect their results.

    An export may have millions of others.
    """
    findings = codebook.catalogue.findings.values()
    words = (*_ENDINGS, *{code.code for each in findings for code in each.not_within})
    telling = re.compile("|".join(map(re.escape, words)).encode())
    groups: list[ResultGroup] = []
    for path in paths:
        for line, resource in resources_in(path, telling):
            groups += _stated_by(resource, f"{path}, line {line}", codebook, zone)
    index = _indexed(groups, codebook)
    # Also read the groups' other versions, which may undo them or link them, and any subgroups.
    while index.marked and (further := _linked_to(index, paths, set(groups), zone)):
        groups += further
        index = _indexed(groups, codebook)
    return index


def _stated_by(
    resource: Resource, place: str, codebook: Codebook, zone: tzinfo | None
) -> list[ResultGroup]:
    if resource_type(resource) == "Bundle":
        try:
            return deletions_in(resource, zone)
        except Unusable:
            raise CohortError(
                f"{place}: it is a Bundle, and not a list of deletions. Give NDJSON, with one "
                "resource on each line."
            ) from None
    retraction = retraction_of(resource, zone)
    return [*_groups(resource, codebook, zone), *([retraction] if retraction else [])]


def _groups(resource: Resource, codebook: Codebook, zone: tzinfo | None) -> Iterator[ResultGroup]:
    with suppress(MessageError):
        items = read_fhir(resource, zone).items
        yield from (group for _, group in groups_among(items, GroupIndex((), codebook)))


def _linked_to(
    index: GroupIndex, paths: list[Path], known: set[ResultGroup], zone: tzinfo | None
) -> list[ResultGroup]:
    marked = (index.groups[place] for place in index.marked)
    names = {name for group in marked for name in (*group.locator.keys, *group.members)}
    return [
        group
        for path in paths
        for _, resource in resources_in(path, _MAY_HAVE_PARTS)
        for group in _groups(resource, index.codebook, zone)
        if any(not names.isdisjoint(each.keys) for each in (group.locator, *group.parents))
        and group not in known
    ]


def _indexed(groups: Iterable[ResultGroup], codebook: Codebook) -> GroupIndex:
    index = GroupIndex((), codebook)
    for group in groups:
        # This fails only if a hundred groups share an identifier, which is then useless.
        with suppress(Unusable):
            index.enter(group)
    return index
