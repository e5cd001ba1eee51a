"""Flattens nested FHIR Bundles, within size limits, keeping each resource's latest version."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from workup.catalogue import Unusable
from workup.messages import MessageError
from workup.messages.fhir.references import target
from workup.messages.fhir.shapes import Bundle, Entry, Resource, parse, resource_type
from workup.times import read_time

# Size limits. 2 MB of the smallest real Observations have about 7,000 resources and 60,000
# elements.
_MOST_RESOURCES, _MOST_ELEMENTS = 10_000, 100_000


def require_modest_size(data: object) -> None:
    """Refuse JSON with too many elements, which is slow to read even within the byte limit."""
    waiting, elements, resources = [data], 0, 0
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            inner = [each for each in value.values() if isinstance(each, dict | list)]
            for name in ("entry", "contained", "component"):
                resources += len(listed) if isinstance(listed := value.get(name), list) else 0
        else:
            inner = value if isinstance(value, list) else []
        elements += len(inner)
        if elements > _MOST_ELEMENTS or resources > _MOST_RESOURCES:
            raise MessageError(
                f"A message may have {_MOST_RESOURCES:,} entries and components, and "
                f"{_MOST_ELEMENTS:,} JSON objects and list items. Send it in parts."
            )
        waiting += inner


def entries_of(data: object) -> Iterator[Entry]:
    """The resource itself or, for a Bundle, all that it holds. Raises `Unusable`."""
    waiting = [Entry(resource=data)]
    while waiting:
        entry = waiting.pop()
        if resource_type(entry.resource) == "Bundle":
            bundle = parse(Bundle, entry.resource)
            listed = _last_versions(bundle) if bundle.type == "history" else bundle.entry
            waiting += reversed(listed)
        else:
            yield entry


def deleted_name(entry: Entry) -> str | None:
    """The name of the resource that this entry deletes, or None."""
    status, method = entry.response.status or "", (entry.request.method or "").upper()
    if status.startswith("410") or (method == "DELETE" and not status.startswith(("4", "5"))):
        return _name(entry)
    return None


def _last_versions(history: Bundle) -> list[Entry]:
    """The latest version of each resource: by timestamp if all have one, else the first listed."""
    versions: dict[object, list[Entry]] = defaultdict(list)
    for place, entry in enumerate(history.entry):
        versions[_name(entry) or place].append(entry)
    last = []
    for listed in versions.values():
        times = [time for entry in listed if (time := _modified(entry))]
        last.append(listed[times.index(max(times)) if len(times) == len(listed) else 0])
    return last


def _name(entry: Entry) -> str | None:
    resource = entry.resource
    if isinstance(resource, dict) and isinstance(resource.get("id"), str):
        return f"{resource_type(resource)}/{resource['id']}"
    names = (target(url) for url in (entry.request.url, entry.full_url) if url)
    return next((name for name in names if "/" in name or "|" in name), None)


def _modified(entry: Entry) -> datetime | None:
    with suppress(Unusable):
        stamp = entry.response.last_modified or parse(Resource, entry.resource).meta.last_updated
        return read_time(stamp or "", None).stamp
    return None
