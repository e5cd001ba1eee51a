"""Reads the patient's record from a CDS call's prefetch, or from an allow-listed FHIR server."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Any, Protocol
from urllib.parse import quote

from workup.catalogue import Codebook, Unusable
from workup.errors import WorkupError
from workup.messages import Item, Message, MessageError, fhir
from workup_service.formats.fhir import is_uri

_PATIENT_ID = "{{context.patientId}}"
_RESOURCES = {
    "patient": "Patient",
    "observations": "Observation",
    "orders": "ServiceRequest",
    "reports": "DiagnosticReport",
}
# The other prefetch keys are optional, since a client may not support them.
_REQUIRED = ("patient", "observations")
# With 200 results on a page, this is years of one patient's results. Chosen by hand.
_MOST_PAGES = 10
# Epic's own codes: for results that the client may not see, and for a notice on every search.
_EPIC_WITHHELD, _EPIC_ROUTINE = "59204", "4119"


class FetchFailed(WorkupError):
    """A fetch was tried and failed, which does not mean that there is no data."""


class OutOfTime(FetchFailed):
    """The deadline has passed, here or at a gateway. The server may still be working."""


class Refused(FetchFailed):
    """The FHIR server is known not to have carried out the request."""


class AccessExpired(Refused):
    """The FHIR server no longer accepts the access token."""


class PrefetchMissing(FetchFailed):
    """A key was not sent, and fetching it failed or is not allowed."""


class RecordServer(Protocol):
    """A FHIR server that may be asked for what a call did not bring."""

    async def get(self, url: str) -> object:
        """Raises `FetchFailed`. A query with no scheme is relative to the server's base."""

    def holds(self, link: str) -> bool: ...


@dataclass(frozen=True)
class PatientRecord:
    message: Message
    # False if results are known to be missing.
    complete: bool = True
    # The server says that it left out what this client may not see.
    withheld: bool = False
    # The optional keys that were tried, and not read in full.
    unread: tuple[str, ...] = ()
    # True if every order was read, so that an order which is absent has not been placed.
    lists_orders: bool = False


@dataclass
class _Search:
    """The resources read so far from the pages of one prefetch key."""

    items: list[Item] = field(default_factory=list)
    matches: int = 0
    complete: bool = True
    withheld: bool = False


def templates(codebook: Codebook) -> dict[str, str]:
    catalogue = codebook.catalogue
    # A test's code finds a panel, such as a blood pressure, whose components are the findings.
    codes = [code for name in catalogue.columns for code in codebook.finding_codes(name)]
    codes += (code for name in catalogue.test_index for code in codebook.test_codes(name))
    codes += (code for finding in catalogue.findings.values() for code in finding.not_within)
    tokens = (f"{_token(c.system)}|{_token(c.code)}" for c in codes if is_uri(c.system))
    search = f"patient={_PATIENT_ID}&code={','.join(dict.fromkeys(tokens))}"
    # Oracle Health searches orders only by its own codes, gives 100 reports a page at most, and
    # documents no `_sort`. Every page is read, so the order of results does not matter.
    return {
        "patient": f"Patient/{_PATIENT_ID}",
        "observations": f"Observation?{search}&_count=200",
        "orders": f"ServiceRequest?patient={_PATIENT_ID}&_count=200",
        "reports": f"DiagnosticReport?{search}&_count=100",
    }


class RecordReader:
    """Reads each prefetch key once. Null means no data. A missing key is fetched, if allowed."""

    def __init__(
        self,
        prefetch: Mapping[str, Any],
        patient_id: str,
        server: RecordServer | None,
        zone: tzinfo | None,
    ) -> None:
        self._prefetch, self._server, self._zone = prefetch, server, zone
        self._patient_id = quote(patient_id, "")
        self._searches: dict[str, asyncio.Task[_Search]] = {}

    async def patient(self) -> Message:
        """Read only the Patient. Raises `FetchFailed`, as `record` does."""
        return Message(tuple((await self._search("patient", f"Patient/{_PATIENT_ID}")).items))

    async def record(self, codebook: Codebook) -> PatientRecord:
        """Read the record. Raises `FetchFailed` if a required key cannot be read."""
        queries = templates(codebook)
        wanted = [key for key in queries if key in (*_REQUIRED, *self._prefetch) or self._server]
        searches = (self._search(key, queries[key]) for key in wanted)
        found = dict(
            zip(wanted, await asyncio.gather(*searches, return_exceptions=True), strict=True)
        )
        for key in sorted(found, key=lambda key: not isinstance(found[key], PrefetchMissing)):
            error = found[key]
            if isinstance(error, BaseException) and (
                key in _REQUIRED or not isinstance(error, FetchFailed)
            ):
                raise error
        read = {key: search for key, search in found.items() if isinstance(search, _Search)}
        whole = {key for key, search in read.items() if search.complete}
        return PatientRecord(
            Message(tuple(item for search in read.values() for item in search.items)),
            complete=whole.issuperset(_REQUIRED),
            withheld=any(search.withheld for search in read.values()),
            unread=tuple(key for key in wanted if key not in (*whole, *_REQUIRED)),
            lists_orders="orders" in whole,
        )

    def _search(self, key: str, query: str) -> asyncio.Task[_Search]:
        if key not in self._searches:
            self._searches[key] = asyncio.create_task(self._read(key, query))
        return self._searches[key]

    async def _read(self, key: str, query: str) -> _Search:
        try:
            return await self._pages(key, query.replace(_PATIENT_ID, self._patient_id))
        except FetchFailed as failure:
            if key in self._prefetch:
                raise FetchFailed(f"The prefetched {key} cannot be used. {failure}") from None
            why = f"The prefetch lacks {key}. {failure} Send it, or null if there is none."
            raise PrefetchMissing(why) from failure

    async def _pages(self, key: str, query: str) -> _Search:
        search, server, page = _Search(), self._server, self._prefetch.get(key)
        if key in self._prefetch and page is None:
            return search
        try:
            link = await asyncio.to_thread(self._take, page, key, search)
        except FetchFailed:
            if server is None:
                raise FetchFailed("Its fhirServer is not in WORKUP_CDS_FHIR_SERVERS.") from None
            link = await asyncio.to_thread(self._take, await server.get(query), key, search)
        try:
            for _ in range(_MOST_PAGES - 1):
                if link is None or server is None or not server.holds(link):
                    break
                link = await asyncio.to_thread(self._take, await server.get(link), key, search)
        except OutOfTime:
            pass
        search.complete &= link is None
        return search

    def _take(self, page: object, key: str, search: _Search) -> str | None:
        """Add a page to the search, and return the link to the next. Raises `FetchFailed`."""
        kind = fhir.resource_type(page)
        try:
            if kind not in ("Bundle", _RESOURCES[key]):
                raise FetchFailed(f"The record system failed to give the {key}.")
            items = fhir.read_fhir(page, self._zone).items
            resources = [entry.resource for entry in fhir.entries_of(page)]
            outcomes = (
                each for each in resources if fhir.resource_type(each) == "OperationOutcome"
            )
            issues = [
                issue
                for each in outcomes
                for issue in fhir.parse(fhir.OperationOutcome, each).issue
            ]
            bundle = fhir.parse(fhir.Bundle, page) if kind == "Bundle" else fhir.Bundle()
        except (Unusable, MessageError):
            raise FetchFailed(f"The {key} that the record system gave cannot be read.") from None
        if any(issue.severity in ("error", "fatal") for issue in issues):
            raise FetchFailed(f"The record system failed to give the {key}.")
        codes = set().union(*map(_issue_codes, issues))
        search.items += items
        search.matches += sum(fhir.resource_type(each) == _RESOURCES[key] for each in resources)
        search.withheld |= not codes.isdisjoint(("suppressed", "forbidden", _EPIC_WITHHELD))
        cut_short = bundle.next_page is None and (bundle.total or 0) > search.matches
        search.complete &= not cut_short and codes.isdisjoint(
            ("incomplete", "too-costly", "timeout")
        )
        return bundle.next_page


def _issue_codes(issue: fhir.Issue) -> set[str | None]:
    own = {coding.code for coding in issue.details.coding}
    return set() if _EPIC_ROUTINE in own else {issue.code, *own}


def _token(text: str) -> str:
    """Escape a token for a FHIR search, and then for a URL."""
    return quote("".join(f"\\{sign}" if sign in "\\,|$" else sign for sign in text), safe=":/")
