"""One admitted request: runs its work with idempotency and the audit trail."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from starlette.requests import Request
from starlette.responses import Response

from workup.errors import WorkupError
from workup_service.callers import ANONYMOUS, Caller
from workup_service.problems import Problem, as_problem
from workup_service.sessions import Session
from workup_service.settings import ServiceSettings
from workup_service.storage import SESSION_ID, Connection, Store, Transaction
from workup_service.web.authentication import Authenticator, RateLimited
from workup_service.web.background import Background, Kind
from workup_service.web.console_tokens import Chart
from workup_service.web.replies import Idempotency, Reply, problem_reply

T = TypeVar("T")

Work = Callable[[Transaction], Reply]


class Call:
    def __init__(self, request: Request, action: str) -> None:
        state = request.app.state
        self.request = request
        self.action = action
        self.settings: ServiceSettings = state.settings
        self.store: Store = state.store
        self.authenticator: Authenticator = state.authenticator
        self.request_id: str = request.scope["request_id"]
        self.caller: Caller = ANONYMOUS
        # What was acted on besides sessions, such as a model's name. Never patient data.
        self.subject: str | None = None
        # Only a well-formed id reaches the audit trail: other text could be a patient's number.
        named = request.path_params.get("id", "")
        self._session_id = named if SESSION_ID.fullmatch(named) else None

    @property
    def chart(self) -> Chart | None:
        """The patient from whose chart the caller launched the console, if they did."""
        return self.request.scope.get("chart")

    async def run(self, work: Work, refusal: Callable[[Problem], Reply] | None = None) -> Response:
        """Commit the work, its audit row and its stored reply together, then answer."""
        return (await self.reply(work, refusal)).response()

    async def reply(self, work: Work, refusal: Callable[[Problem], Reply] | None = None) -> Reply:
        idempotency = Idempotency.of(self.request, await self.request.body(), self.caller)

        def refused(error: WorkupError) -> Reply:
            problem = as_problem(error)
            if problem.status == 429 or problem.status >= 500:
                raise problem
            if refusal is None:
                return problem_reply(problem, self.request_id)
            return replace(refusal(problem), code=problem.code)

        def carry_out(tx: Transaction) -> Reply:
            hours = self.settings.idempotency_hours
            if idempotency and (first := idempotency.replay(tx, hours)):
                return first
            try:
                reply = work(tx)
            except WorkupError as error:
                tx.undo()
                reply = refused(error)
            if idempotency:
                idempotency.store(tx, reply, hours)
            return reply

        def audited(tx: Transaction) -> Reply:
            self.authenticator.confirm(self.caller, tx.keys)
            try:
                reply = carry_out(tx)
            except Problem as problem:
                reply = refused(problem)
            self._audit(tx, reply.status, reply.code)
            return reply

        reply = await self._submit(audited, idempotency.key if idempotency else None)
        self.request.scope["refusal"] = reply.code
        return reply

    async def read(self, query: Callable[[Connection], T]) -> T:
        """Write the audit row, and then run a slow read-only query."""

        def audited(tx: Transaction) -> None:
            self.authenticator.confirm(self.caller, tx.keys)
            self._audit(tx, 200, None)

        await self._submit(audited)
        return await self.store.read(query)

    async def in_background(self, kind: Kind) -> Response | None:
        """Have another process answer this request. None if it is to be answered in this one."""
        background: Background | None = self.request.app.state.background
        if background is None:
            return None
        return await background.answer(kind, self.request, self.caller)

    def session(self, tx: Transaction, session_id: str) -> Session:
        """The caller's session, provided that it meets the request's If-Match."""
        session = tx.session(session_id)
        if conditions := self.request.headers.getlist("if-match"):
            tags = {tag.strip() for condition in conditions for tag in condition.split(",")}
            if tags.isdisjoint(("*", etag(session))):
                raise Problem(
                    "revision_mismatch",
                    f"The session's ETag is {etag(session)}, which If-Match does not name. "
                    "Read the session again.",
                    headers={"ETag": etag(session)},
                )
        return session

    async def refuse(self, problem: Problem) -> Problem:
        """Audit a refusal made outside `run`, and return the problem to send to the caller."""

        def audited(tx: Transaction) -> Problem:
            final = problem
            try:
                self.authenticator.confirm(self.caller, tx.keys)
            except Problem as revoked:
                final = revoked
            self._audit(tx, final.status, final.code)
            return final

        caller = self.caller
        if caller is ANONYMOUS:
            caller = replace(caller, tenant=self.settings.operator_tenant)
            try:
                self.authenticator.unknown_callers.take(
                    self.request.client.host if self.request.client else ""
                )
            except RateLimited as limited:
                problem = limited
        repeated = isinstance(problem, RateLimited) and not problem.first_this_second
        if repeated or problem.status == 503:
            return problem
        try:
            return await self.store.run(audited, caller=caller, request_id=self.request_id)
        except Problem:
            # With the database down, the request's log line is the only record.
            return problem

    def _audit(self, tx: Transaction, status: int, code: str | None) -> None:
        if not tx.touched and self._session_id is not None:
            tx.touched[self._session_id] = None
        tx.audit(self.action, status, code, self.subject)

    async def _submit(self, work: Callable[[Transaction], T], reply_key: str | None = None) -> T:
        return await self.store.run(
            work,
            caller=self.caller,
            request_id=self.request_id,
            session_id=self._session_id,
            reply_key=reply_key,
            takes_turn=self.request.method != "GET",
        )


def etag(session: Session) -> str:
    return f'"{session.revision}"'
