"""Files a note in a launched patient's record, once, however often it is asked to."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from urllib.parse import urlencode

from pydantic import AwareDatetime, BaseModel

from workup.catalogue import Unusable
from workup.messages import MessageError, fhir
from workup_service.formats import NOTE_TYPE, Note
from workup_service.formats.cds import AccessExpired, FetchFailed, OutOfTime, Refused
from workup_service.problems import unavailable
from workup_service.sessions import Filing
from workup_service.web import CLOCK_LEEWAY, Chart, FhirServer

# Chosen by hand. If a patient's notes fill more pages, a retry cannot tell if its note was filed.
_MOST_PAGES = 20
_IN_DOUBT = "The note may have been filed: the record system did not confirm it."

# Compare-and-swap of the stored filing: (expected, new). False if another request changed it.
Swap = Callable[[Filing | None, Filing | None], Awaitable[bool]]


class _Document(BaseModel):
    date: AwareDatetime | None = None


@dataclass(frozen=True)
class NoteFiler:
    """Some record systems ignore `If-None-Exist`, so a retry first looks in the record."""

    note: Note
    chart: Chart
    timeout: float
    swap: Swap

    async def file(self, earlier: Filing | None, now: datetime) -> None:
        """File the note. Raises a `Problem` unless the note is in the record afterwards."""
        if earlier and earlier.filed:
            return
        if earlier and await self._is_in_record(earlier):
            await self.swap(earlier, replace(earlier, filed=True))
            return
        attempt = Filing(now)
        if (earlier and earlier.may_still_arrive(now)) or not await self.swap(earlier, attempt):
            raise unavailable("The note is still on its way to the record. Wait a minute.")
        await self._send(attempt)

    @property
    def _server(self) -> FhirServer:
        return FhirServer.at(self.chart.server, self.chart.access_token, self.timeout)

    async def _send(self, attempt: Filing) -> None:
        document = self.note.document_reference(
            patient_id=str(self.chart.patient.ref),
            author=self.chart.practitioner,
            encounter_id=self.chart.encounter,
            now=attempt.sent_at,
        )
        try:
            await self._server.create(document, unless=self.note.condition)
        except Refused as refusal:
            await self.swap(attempt, None)
            expired = isinstance(refusal, AccessExpired)
            advice = "Open workup from the chart again." if expired else "Copy it instead."
            raise unavailable(f"The note was not filed. {refusal} {advice}") from None
        except FetchFailed as failure:
            await self.swap(attempt, replace(attempt, failed=not isinstance(failure, OutOfTime)))
            raise unavailable(_IN_DOUBT) from None
        await self.swap(attempt, replace(attempt, filed=True))

    async def _is_in_record(self, earlier: Filing) -> bool:
        """Whether the earlier attempt filed the note. Raises a `Problem` if that is not known."""
        cannot_tell = unavailable(f"{_IN_DOUBT} Look in the chart, and copy it if it is missing.")
        try:
            documents = await self._documents()
            if any(self.note.id in json.dumps(each) for each in documents):
                return True
            # The system may have dropped the id, so any note of that time could be this one.
            since = earlier.sent_at - timedelta(seconds=CLOCK_LEEWAY)
            unmarked = (each for each in documents if not Note.is_marked(json.dumps(each)))
            dates = [_Document.model_validate(each).date for each in unmarked]
        except (FetchFailed, Unusable, MessageError, ValueError):
            raise cannot_tell from None
        if any(date is None or date >= since for date in dates):
            raise cannot_tell
        return False

    async def _documents(self) -> list[object]:
        server, found = self._server, list[object]()
        search = urlencode({"patient": self.chart.patient.ref, "type": NOTE_TYPE})
        link = f"DocumentReference?{search}"
        for _ in range(_MOST_PAGES):
            page = await server.get(link)
            if fhir.resource_type(page) != "Bundle":
                break
            resources = (entry.resource for entry in fhir.entries_of(page))
            found += (each for each in resources if fhir.resource_type(each) == "DocumentReference")
            if (following := fhir.parse(fhir.Bundle, page).next_page) is None:
                return found
            if not server.holds(link := following):
                break
        raise FetchFailed("The patient's notes could not all be read.")
