"""One request's unit of work, inside a database transaction that it may share with others."""

import re
import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import (
    Connection,
    Executable,
    NestedTransaction,
    Result,
    Row,
    Table,
    bindparam,
    select,
)

from workup.model import Model
from workup_service.callers import Caller
from workup_service.problems import Problem
from workup_service.sessions import Change, Event, Patient, Session, Step, observe
from workup_service.storage.in_service import InService, ModelCache, refreshed
from workup_service.storage.tables import (
    audit,
    change_token,
    events,
    metadata,
    replies,
    session_patients,
    sessions,
)

SESSION_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")

_SESSION, _EVENT = TypeAdapter(Session), TypeAdapter(Event)

# Locking in the order of ids keeps two workers from waiting for each other.
_LOCK_SESSIONS = (
    select(sessions.c.id, sessions.c.state)
    .where(sessions.c.id.in_(bindparam("ids", expanding=True)))
    .order_by(sessions.c.id)
    .with_for_update()
)
_FIND_REPLIES = select(replies).where(replies.c.key.in_(bindparam("keys", expanding=True)))
_UPDATE_SESSION = sessions.update().where(sessions.c.id == bindparam("session"))
_INSERTS = {table: table.insert().inline() for table in metadata.tables.values()}

Write = tuple[Executable, dict[str, Any]]


def load_session(state: str) -> Session:
    return _SESSION.validate_json(state)


def load_event(document: str) -> Event:
    return _EVENT.validate_json(document)


class Batch:
    """What the requests in one database transaction share. It writes their rows together."""

    def __init__(
        self,
        connection: Connection,
        models: ModelCache,
        in_service: InService,
        session_ids: Collection[str] = (),
        reply_keys: Collection[str] = (),
    ) -> None:
        self.connection = connection
        self.models = models
        self.sessions: dict[str, Session] = {}
        self.writes: list[Write] = []
        # Sessions first: waiting for their locks may outlast a change to the rest.
        self._states = self._lock(session_ids)
        found = connection.execute(_FIND_REPLIES, {"keys": list(reply_keys)}) if reply_keys else ()
        self.replies: dict[str, Row[Any]] = {row.key: row for row in found}
        self.in_service = refreshed(connection, in_service)

    def session(self, session_id: str) -> Session | None:
        if session_id not in self.sessions:
            state = self._states.get(session_id) or self._lock([session_id]).get(session_id)
            if state is None:
                return None
            self.sessions[session_id] = load_session(state)
        return self.sessions[session_id]

    def flush(self) -> None:
        grouped: dict[tuple[Executable, tuple[str, ...]], list[dict[str, Any]]] = defaultdict(list)
        for statement, row in self.writes:
            grouped[statement, tuple(row)].append(row)
        self.writes = []
        # Updates last, since one may concern a session that this batch opened.
        for (statement, _), rows in sorted(grouped.items(), key=lambda g: g[0][0].is_update):
            self.connection.execute(statement, rows)

    def forget(self) -> None:
        """After free use of the connection, sessions are read afresh."""
        self.sessions, self._states = {}, {}

    def _lock(self, session_ids: Collection[str]) -> dict[str, str]:
        ids = [text for text in session_ids if SESSION_ID.fullmatch(text)]
        rows = self.connection.execute(_LOCK_SESSIONS, {"ids": ids}) if ids else ()
        return {row.id: row.state for row in rows}


class Transaction:
    """Reads see earlier requests' writes. Its own are kept back, so `undo` is cheap."""

    def __init__(self, batch: Batch, caller: Caller, request_id: str | None = None) -> None:
        self.caller = caller
        self.request_id = request_id
        self.now = datetime.now(UTC)
        self.in_service, self.keys = batch.in_service.models, batch.in_service.keys
        self.stored_replies = batch.replies
        # For the audit trail: sessions read or changed, with their model versions.
        self.touched: dict[str, str | None] = {}
        self.touched_model: str | None = None
        self._batch = batch
        self._saved: dict[str, Session] = {}
        self._writes: list[Write] = []
        self._savepoint: NestedTransaction | None = None

    @property
    def sql(self) -> Connection:
        """The connection, with every write so far applied."""
        batch = self._batch
        if self._savepoint is None:
            batch.flush()
            self._savepoint = batch.connection.begin_nested()
        batch.writes, self._writes, self._saved = self._writes, [], {}
        batch.flush()
        batch.forget()
        return batch.connection

    def read(self, query: Executable) -> Result[Any]:
        """Run a query that changes nothing. It need not see this unit of work's own writes."""
        return self.sql.execute(query)

    def announce_change(self) -> None:
        """Call before changing keys or models: workers then reload them, and changes take turns."""
        self.sql.execute(change_token.update().values(token=secrets.token_hex(8)))

    def model(self, version: str) -> Model:
        return self._batch.models.get(self._batch.connection, self.in_service, version)

    def served(self, name: str | None) -> tuple[str, Model]:
        name, self.touched_model = self.in_service.resolve(name)
        return name, self.model(self.touched_model)

    def session(self, session_id: str) -> Session:
        """The caller's session, locked until the commit."""
        session = self._saved.get(session_id) or self._batch.session(session_id)
        if session is None or session.tenant != self.caller.tenant:
            raise Problem("session_not_found", "There is no such session.")
        self.touched[session.id] = session.version
        return session

    def lock(self, session_ids: Iterable[str]) -> list[Session]:
        """Those of these sessions that still exist, whatever their tenant."""
        rows = self.sql.execute(_LOCK_SESSIONS, {"ids": list(session_ids)})
        found = [load_session(row.state) for row in rows]
        self._batch.sessions |= {session.id: session for session in found}
        return found

    def events(self, session_id: str) -> list[Event]:
        query = select(events.c.document).where(events.c.session_id == session_id)
        return [load_event(row.document) for row in self.read(query.order_by(events.c.revision))]

    def store_reply(self, row: dict[str, Any]) -> None:
        self.insert(replies, row | {"at": self.now})

    def drop_reply(self, stored: Row[Any]) -> None:
        self.sql.execute(
            replies.delete().where(replies.c.key == stored.key, replies.c.at == stored.at)
        )

    def open_sessions(self, patient: Patient) -> list[Session]:
        """The unclosed sessions with this reference or any of these identifiers, oldest first."""
        links = session_patients.c
        query = (
            select(links.session_id)
            .join(sessions, sessions.c.id == links.session_id)
            .where(links.tenant == self.caller.tenant, links.patient_key.in_(patient.keys))
            .where(sessions.c.status != "closed")
        )
        found = [
            session
            for session in self.lock(self.sql.scalars(query).all())
            if session.closing is None and session.version not in self.in_service.withdrawn
        ]
        self.touched |= {session.id: session.version for session in found}
        return sorted(found, key=lambda session: session.created_at)

    def apply(self, session: Session, change: Change) -> Session:
        if session.version in self.in_service.withdrawn:
            raise Problem(
                "model_withdrawn",
                "This session's model was withdrawn. Start a new session with its observations.",
            )
        step = observe(session, self.model(session.version), change, self.now)
        return session if step.event is None and step.session == session else self.save(step)

    def save(self, step: Step) -> Session:
        session, event = step.session, step.event
        row = {
            "status": session.status,
            "closed_reason": session.closing and session.closing.reason,
            "updated_at": session.updated_at,
            "state": _SESSION.dump_json(session).decode(),
        }
        if event is not None and event.kind == "created":
            self._open(session, row)
        else:
            self._writes.append((_UPDATE_SESSION, row | {"session": session.id}))
        if event is not None:
            signed = replace(event, actor=self.caller.name, request_id=self.request_id)
            place = {"session_id": session.id, "revision": event.revision, "at": event.at}
            self.insert(events, place | {"document": _EVENT.dump_json(signed).decode()})
        self._saved[session.id] = session
        self.touched[session.id] = session.version
        return session

    def insert(self, table: Table, row: dict[str, Any]) -> None:
        self._writes.append((_INSERTS[table], row))

    def audit(
        self, action: str, status: int = 200, code: str | None = None, subject: str | None = None
    ) -> None:
        """One row for each session touched, or one row if there was none."""
        touched: dict[Any, str | None] = self.touched or {None: self.touched_model}
        for session_id, version in touched.items():
            who = {"at": self.now, "tenant": self.caller.tenant, "actor": self.caller.name}
            what = {"action": action, "status": status, "code": code, "subject": subject}
            where = {"session_id": session_id, "model_version": version}
            self.insert(audit, who | what | where | {"request_id": self.request_id})

    def undo(self) -> None:
        self._saved, self._writes = {}, []
        if self._savepoint is not None:
            self._savepoint.rollback()
            self._savepoint = None
            self._batch.forget()

    def keep(self) -> None:
        """Hand what was done so far to the batch, beyond the reach of `undo`."""
        if self._savepoint is not None:
            self._savepoint.commit()
        self._batch.sessions |= self._saved
        self._batch.writes += self._writes
        self._saved, self._writes, self._savepoint = {}, [], None

    def _open(self, session: Session, row: dict[str, Any]) -> None:
        fixed = ("id", "tenant", "model", "version", "created_at")
        self.insert(sessions, row | {name: getattr(session, name) for name in fixed})
        for key in session.patient.keys:
            link = {"tenant": session.tenant, "patient_key": key, "session_id": session.id}
            self.insert(session_patients, link)
