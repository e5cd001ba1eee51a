"""The stored merges of patient records, as one unit of work reads them."""

import secrets
from collections.abc import Callable
from datetime import datetime
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Executable, Result, select

from workup.messages import Patient, RecordMerge, any_of, whole_record
from workup_service.storage.tables import merge_patients, merges
from workup_service.storage.work.writes import NewRow

_MERGE = TypeAdapter(RecordMerge)
_LINKS = merge_patients.c
_BY_KEY = select(_LINKS.patient_key, merges.c.id, merges.c.document).join(
    merges, merges.c.id == _LINKS.merge_id
)


def load_merge(document: str) -> RecordMerge:
    return _MERGE.validate_json(document)


class KnownMerges:
    """A transaction's cache of merges, which includes those it has added but not committed."""

    def __init__(self, read: Callable[[Executable], Result[Any]]) -> None:
        self._read = read
        # By tenant and patient key, then by id.
        self._found: dict[tuple[str, str], dict[str, RecordMerge]] = {}
        self._added = 0

    def near(self, tenant: str, patient: Patient) -> dict[str, RecordMerge]:
        """The merges that share a number with any of the patient's records, oldest first."""
        near: dict[str, RecordMerge] = {}
        seen, whole = set[str](), patient
        while keys := _keys(whole) - seen:
            seen |= keys
            near = dict(sorted((near | self._under(tenant, keys)).items()))
            whole = whole_record(patient, near.values())
        return near

    def add(self, tenant: str, merge: RecordMerge, now: datetime) -> list[NewRow]:
        """The rows that store this merge. Empty if it is known with this or a later time."""
        keys = _keys(merge.prior, merge.survivor)
        copies = (each for each in self._under(tenant, keys).values() if each.at >= merge.at)
        is_known = any(
            (each.prior, each.survivor) == (merge.prior, merge.survivor) for each in copies
        )
        if is_known or not merge.retired_keys:
            return []
        self._added += 1
        id = f"{now.timestamp() * 1e6:017.0f}_{self._added:03}_{secrets.token_hex(4)}"
        for key in keys:
            self._found[tenant, key][id] = merge
        document = _MERGE.dump_json(merge).decode()
        return [
            NewRow(merges, {"id": id, "tenant": tenant, "at": now, "document": document}),
            *(
                NewRow(merge_patients, {"tenant": tenant, "patient_key": key, "merge_id": id})
                for key in keys
            ),
        ]

    def _under(self, tenant: str, keys: set[str]) -> dict[str, RecordMerge]:
        if new := [key for key in keys if (tenant, key) not in self._found]:
            rows = self._read(_BY_KEY.where(_LINKS.tenant == tenant, _LINKS.patient_key.in_(new)))
            self._found |= {(tenant, key): {} for key in new}
            for row in rows:
                self._found[tenant, row.patient_key][row.id] = load_merge(row.document)
        return {id: merge for key in keys for id, merge in self._found[tenant, key].items()}


def _keys(*patients: Patient) -> set[str]:
    """The patients' keys without FHIR ids, since a merge names records only by their numbers."""
    return Patient(None, any_of(patients).identifiers).keys
