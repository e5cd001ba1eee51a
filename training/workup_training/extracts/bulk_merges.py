"""Which Patient resources of a bulk export are one patient, since their records were merged."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import tzinfo
from pathlib import Path

from workup.messages import Demographics, MessageError, compare
from workup.messages.fhir import read_fhir, resource_type
from workup_training.extracts.ndjson import resources_in

_MERGED = re.compile(rb'"(replaced-by|replaces)"')
_PATIENT = re.compile(rb'"resourceType"\s*:\s*"Patient"')


def merged_ids(paths: list[Path], zone: tzinfo | None) -> dict[str, set[str]]:
    """Maps each merged Patient's id to the ids of all that patient's records."""
    latest = dict(_people(paths, _MERGED, zone))
    # A later version with no link undoes the merge.
    for id, person in _people(paths if latest else [], _PATIENT, zone):
        if id in latest and compare(person.revised_at, latest[id].revised_at) > 0:
            latest[id] = person
    records: dict[str, set[str]] = {}
    for id, person in latest.items():
        ids = {same for each in (id, *person.merged_with) for same in records.get(each, {each})}
        records |= dict.fromkeys(ids, ids)
    return records


def _people(
    paths: list[Path], holding: re.Pattern[bytes], zone: tzinfo | None
) -> Iterator[tuple[str, Demographics]]:
    for path in paths:
        for _, resource in resources_in(path, holding):
            if resource_type(resource) == "Patient":
                with suppress(MessageError):
                    person = read_fhir(resource, zone).items[0]
                    if isinstance(person, Demographics) and person.subject.ref:
                        yield person.subject.ref, person
