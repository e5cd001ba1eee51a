"""The console's list of episodes."""

import hashlib
from datetime import datetime

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from workup_service.storage import Transaction, WorklistFilter, worklist_page
from workup_service.web import GuardedRoute, Reader, Reply, SessionView, json_reply, session_view

router = APIRouter(route_class=GuardedRoute, include_in_schema=False)


class WorklistQuery(WorklistFilter):
    unless: str | None = Field(default=None, description="The `digest` of the page on show.")


class Worklist(BaseModel):
    now: datetime
    digest: str
    sessions: list[SessionView]
    more: bool
    total: int = Field(description="The open sessions that match, unless closed ones were asked.")
    red_flags_elsewhere: int


@router.post("/worklist", name="read_worklist", response_model=Worklist)
async def read_worklist(call: Reader, wanted: WorklistQuery) -> Response:
    """A page of the worklist. It is a POST, to keep patient searches out of proxy logs.

    An unchanged page comes with no sessions. Otherwise a board that refreshes itself would write an
    audit row for each of its patients every few seconds.
    """

    def work(tx: Transaction) -> Reply:
        page = worklist_page(tx, wanted)
        views = [session_view(session, tx) for session in page.sessions]
        content = "".join(view.model_dump_json() for view in views)
        content += f"{page.more} {page.red_flags_elsewhere}"
        digest = hashlib.sha256(content.encode()).hexdigest()
        if digest == wanted.unless:
            views = []
        tx.touched |= {view.id: view.model.version for view in views}
        worklist = Worklist(
            now=tx.now,
            digest=digest,
            sessions=views,
            more=page.more,
            total=page.total,
            red_flags_elsewhere=page.red_flags_elsewhere,
        )
        return json_reply(worklist, keep=False)

    return await call.run(work)
