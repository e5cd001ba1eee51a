"""Converts a result in the ledger to an observation in the session's timeline."""

from dataclasses import replace
from datetime import datetime

from workup.catalogue import Catalogue
from workup.messages import BIRTH_SEX_KEY, PATIENT_KEY
from workup.record import Observation, Original, Source
from workup_service.sessions import ResultVersion, as_result

_SOURCES = {PATIENT_KEY: Source.PATIENT_DETAILS, BIRTH_SEX_KEY: Source.BIRTH_SEX}


def as_observation(
    catalogue: Catalogue, name: str, key: str, version: ResultVersion, presumed_at: datetime | None
) -> Observation:
    """Convert a ledger result. `presumed_at` is its sample time if its message gave none."""
    reading, source = version.reading, _SOURCES.get(key, Source.MESSAGE)
    original = Original(version.value, version.unit, version.comparator) if reading else None
    result = as_result(name, reading, original, source)
    if source is not Source.MESSAGE:
        return result
    # A result's release time is too late to tell which repeat its sample belongs to.
    taken_at = version.observed_at if catalogue.repeats_of(name) else version.instant
    if taken_at is not None or not version.whole_day:
        result = replace(result, time_doubt=version.time_doubt, taken_by=version.taken_by)
    if taken_at is None:
        return replace(result, presumed_at=version.released_at or presumed_at)
    return replace(result, observed_at=taken_at, whole_day=version.whole_day)
