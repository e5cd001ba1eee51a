"""The record that a CDS call brings, or that is fetched for it from an allow-listed server."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any, Protocol
from urllib.parse import quote

from workup.catalogue import Codebook, Unusable
from workup.errors import WorkupError
from workup_service.formats import fhir
from workup_service.formats.fhir import entries_of, is_uri, parse, read_fhir, resource_type
from workup_service.intake import Message
from workup_service.problems import Problem

_PATIENT_ID = "{{context.patientId}}"
_EXPECTED = {"patient": ("Patient", "Bundle"), "observations": ("Bundle", "Observation")}
# With 200 results on a page, this is years of one patient's results. Chosen by hand.
_MOST_PAGES = 10


class FetchFailed(WorkupError):
    """A fetch was tried and failed, which does not mean that there is no data."""


@dataclass(frozen=True)
class PatientRecord:
    message: Message
    complete: bool


class RecordServer(Protocol):
    """A FHIR server that may be asked for what a call did not bring."""

    def get(self, url: str) -> object:
        """Raises `FetchFailed`. A query with no scheme is relative to the server's base."""

    def holds(self, link: str) -> bool: ...


def templates(codebook: Codebook) -> dict[str, str]:
    catalogue = codebook.catalogue
    # A test's code finds a panel, such as a blood pressure, whose components are the findings.
    codes = [code for name in catalogue.columns for code in codebook.finding_codes(name)]
    codes += (code for name in catalogue.test_index for code in codebook.test_codes(name))
    tokens = (f"{_token(code.system)}|{_token(code.code)}" for code in codes if is_uri(code.system))
    listed = ",".join(dict.fromkeys(tokens))
    return {
        "patient": f"Patient/{_PATIENT_ID}",
        "observations": f"Observation?patient={_PATIENT_ID}&code={listed}&_sort=-date&_count=200",
    }


def gather(
    prefetch: Mapping[str, Any],
    patient_id: str,
    codebook: Codebook,
    server: RecordServer | None,
    zone: tzinfo,
) -> PatientRecord:
    """Null is no data. An absent key is fetched or refused. A failure raises `FetchFailed`."""
    queries = templates(codebook)
    if server is None and (absent := [key for key in queries if key not in prefetch]):
        raise Problem(
            "prefetch_missing",
            f"The prefetch lacks {' and '.join(absent)}. Send null if there is no such data, "
            "or have the operator add the fhirServer to WORKUP_CDS_FHIR_SERVERS.",
        )
    resources: list[object] = []
    complete = True
    for key, query in queries.items():
        page = prefetch.get(key)
        if key in prefetch and page is None:
            continue
        if server is not None and not _is_answer(page, key):
            page = server.get(query.replace(_PATIENT_ID, quote(patient_id, "")))
        pages, whole = _pages(page, key, server)
        resources += pages
        complete &= whole
    whole_record = {"resourceType": "Bundle", "entry": [{"resource": each} for each in resources]}
    return PatientRecord(read_fhir(whole_record, zone), complete)


def _pages(page: object, key: str, server: RecordServer | None) -> tuple[list[object], bool]:
    pages = []
    while True:
        if not _is_answer(page, key):
            raise FetchFailed(f"The record system failed to give the {key}.")
        pages.append(page)
        link = parse(fhir.Bundle, page).next_page if resource_type(page) == "Bundle" else None
        if link is None:
            return pages, True
        if server is None or not server.holds(link) or len(pages) == _MOST_PAGES:
            return pages, False
        page = server.get(link)


def _is_answer(page: object, key: str) -> bool:
    try:
        return resource_type(page) in _EXPECTED[key] and not any(
            issue.severity in ("error", "fatal")
            for entry in entries_of(page)
            if resource_type(entry.resource) == "OperationOutcome"
            for issue in parse(fhir.OperationOutcome, entry.resource).issue
        )
    except Unusable:
        return False


def _token(text: str) -> str:
    """Escaped for a FHIR search, and then for a URL."""
    return quote("".join(f"\\{sign}" if sign in "\\,|$" else sign for sign in text), safe=":/")
