"""One unit of work: what it reads, and the writes that it keeps for the commit."""

import re
import secrets
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, Executable, Result, Table, func, select

from workup.messages import Patient, RecordMerge, any_of, current_record, whole_record
from workup.model import Model
from workup_service.callers import Caller
from workup_service.problems import Problem
from workup_service.sessions import (
    Change,
    Event,
    Session,
    Step,
    awaits_result,
    needs_decision,
    observe,
    search_text,
    urgency,
    waiting_since,
)
from workup_service.storage.databases import Database
from workup_service.storage.tables import (
    audit,
    change_token,
    events,
    replies,
    session_patients,
    sessions,
)
from workup_service.storage.work.in_service import InServiceCache
from workup_service.storage.work.merges import KnownMerges
from workup_service.storage.work.writes import (
    Conflict,
    NewRow,
    Values,
    Writes,
    apply_writes,
    committing,
)

SESSION_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")

_SESSION, _EVENT = TypeAdapter(Session), TypeAdapter(Event)

# The most sessions with expired advice that one request refreshes. Chosen by hand, for speed.
_CATCH_UP = 100

_STORED = select(sessions.c.id, sessions.c.state, sessions.c.row_version)


def load_session(state: str) -> Session:
    return _SESSION.validate_json(state)


def load_event(document: str) -> Event:
    return _EVENT.validate_json(document)


class Transaction:
    """Reads take no lock, and writes are buffered until the commit.

    The commit fails if the keys or models have changed. If the work writes more than audit rows, it
    also fails if any session that was read has changed. Work that must exclude other work, such as
    an erasure, uses `sql` or `lock` instead.
    """

    def __init__(
        self,
        database: Database,
        cache: InServiceCache,
        caller: Caller,
        request_id: str | None,
    ) -> None:
        self.caller = caller
        self.request_id = request_id
        self.now = datetime.now(UTC)
        # For the audit trail: sessions read or changed, with their model versions.
        self.touched: dict[str, str | None] = {}
        self.touched_model: str | None = None
        self._database, self._cache = database, cache
        self._rows: dict[str, Any] = {}
        self._sessions: dict[str, Session] = {}
        self._versions_read: dict[str, int] = {}
        self._writes = Writes()
        self._merges = KnownMerges(self.read)
        # The write transaction, once one is open, and the sessions that it has locked.
        self._writer: Connection | None = None
        self._locked: set[str] = set()
        self._open = ExitStack()
        # The change token as it was read, and as this work has left it.
        self._token_read = self._token = ""

    def begin(self, session_id: str | None, reply_key: str | None) -> None:
        """Fetch this session and stored reply, and bring the keys and models up to date."""
        first = self._database.first_row(session_id, reply_key)
        current = self._cache.at(first.token, self.read)
        self.in_service, self.keys = current.models, current.keys
        self._token_read = self._token = current.token
        self.stored_reply = None
        if first.reply_key is not None:
            query = select(replies).where(replies.c.key == first.reply_key)
            self.stored_reply = self.read(query).first()
        if session_id is not None:
            self._rows[session_id] = first if first.state is not None else None

    @property
    def sql(self) -> Connection:
        """A write transaction, with buffered writes applied. On SQLite it blocks other writers."""
        if self._writer is None:
            self._writer = self._open.enter_context(self._database.writing())
        apply_writes(self._writer, self._take_writes())
        self._locked |= self._versions_read.keys()
        return self._writer

    def read(self, query: Executable) -> Result[Any]:
        """Run a query that changes nothing. It sees this work's own writes only after `sql`."""
        if self._writer is not None:
            return self.sql.execute(query)
        with self._database.engine.connect() as connection:
            return connection.execute(query).freeze()()

    def announce_change(self) -> None:
        """Call before changing keys or models. It serialises changes, and makes workers reload."""
        unchanged, token = change_token.c.token == self._token, secrets.token_hex(8)
        if not self.sql.execute(
            change_token.update().where(unchanged).values(token=token)
        ).rowcount:
            raise Conflict
        self._token = token

    def model(self, version: str) -> Model:
        return self._cache.model(self.in_service, version, self.read)

    def served(self, name: str | None) -> tuple[str, Model]:
        name, self.touched_model = self.in_service.resolve(name)
        return name, self.model(self.touched_model)

    def session(self, session_id: str) -> Session:
        """The caller's session."""
        session = self._sessions.get(session_id)
        if session is None and SESSION_ID.fullmatch(session_id):
            if session_id not in self._rows:
                self._rows[session_id] = self.read(
                    _STORED.where(sessions.c.id == session_id)
                ).first()
            row = self._rows[session_id]
            session = row and load_session(row.state)
            if row and session and session.tenant == self.caller.tenant:
                self._remember(session, row)
        if session is None or session.tenant != self.caller.tenant:
            raise Problem("session_not_found", "There is no such session.")
        self.touched[session.id] = session.version
        return session

    def lock(self, session_ids: Iterable[str]) -> list[Session]:
        """Lock these sessions until the commit, in any tenant, and return those that exist."""
        query = _STORED.where(sessions.c.id.in_(list(session_ids))).order_by(sessions.c.id)
        rows = self.sql.execute(query.with_for_update()).all()
        # A session may have changed while this waited, and its next event must not predate that.
        self.now = datetime.now(UTC)
        self._locked.update(row.id for row in rows)
        return [self._remember(load_session(row.state), row) for row in rows]

    def lock_patient(self, patient: Patient) -> None:
        """Until the commit, block any other transaction that locks this patient."""
        connection = self.sql
        for key in () if self._database.is_sqlite else sorted(patient.keys):
            connection.execute(select(func.pg_advisory_xact_lock(int(key[:15], 16))))

    def events(self, session_id: str) -> list[Event]:
        query = select(events.c.document).where(events.c.session_id == session_id)
        return [load_event(row.document) for row in self.read(query.order_by(events.c.revision))]

    def merges_near(self, patient: Patient) -> dict[str, RecordMerge]:
        """By id, the merges that share a number with one of the patient's records."""
        return self._merges.near(self.caller.tenant, patient)

    def current_record(self, patient: Patient) -> Patient:
        """The patient, with only the identifiers that have survived every merge."""
        return current_record(patient, self.merges_near(patient).values())

    def whole_record(self, patient: Patient) -> Patient:
        """The patient, with the identifiers from before any merge too. Match messages to this."""
        return whole_record(patient, self.merges_near(patient).values())

    def add_merge(self, merge: RecordMerge) -> bool:
        """Store a merge. Returns False if it was already stored."""
        rows = self._merges.add(self.caller.tenant, merge, self.now)
        self._writes.steps += rows
        return bool(rows)

    def open_sessions(self, *patients: Patient) -> list[Session]:
        """The unclosed sessions of these patients, under any of their records, oldest first."""
        withdrawn = self.in_service.withdrawn
        found = [
            each
            for each in self._linked_sessions(patients, sessions.c.status != "closed")
            if each.closing is None and each.version not in withdrawn
        ]
        self.touched |= {session.id: session.version for session in found}
        return found

    def all_sessions(self, *patients: Patient) -> list[Session]:
        """As `open_sessions`, with the closed ones too. None is marked for the audit trail."""
        return self._linked_sessions(patients)

    def apply(self, session: Session, change: Change) -> Session:
        if session.version in self.in_service.withdrawn:
            raise Problem(
                "model_withdrawn",
                "This session's model was withdrawn. Start a new session with its observations.",
            )
        step = observe(session, self.model(session.version), change, self.now)
        return session if step.event is None and step.session == session else self.save(step)

    def current(self, session: Session) -> Session:
        """The session, advised again if its advice has expired. The new advice is logged."""
        if not session.is_overtaken(self.now) or session.version in self.in_service.withdrawn:
            return session
        # Read it again, because a listing does not fetch the row version that a write checks.
        latest = self.session(session.id)
        return self.apply(latest, Change()) if latest.closing is None else latest

    def catch_up(self) -> None:
        """Refresh expired advice. Call this before a query that filters sessions by state."""
        columns, touched = sessions.c, dict(self.touched)
        overtaken = _STORED.where(
            columns.tenant == self.caller.tenant,
            columns.advice_until < self.now,
            columns.version.not_in(self.in_service.withdrawn),
        )
        rows = self.read(overtaken.order_by(columns.advice_until.desc()).limit(_CATCH_UP)).all()
        for row in rows:
            self.apply(self._remember(load_session(row.state), row), Change())
        if rows:
            self.sql  # noqa: B018  # so that this work's own queries see the changes
        self.touched = touched

    def save(self, step: Step) -> Session:
        session, event = step.session, step.event
        if event is not None and event.kind == "created":
            self._insert_session(session)
        else:
            self._writes.sessions[session.id] = _session_row(session)
        if event is not None:
            signed = replace(event, request_id=self.request_id)
            # An expiry has no actor, since the caller who happened to read the session did not
            # cause it.
            if event.kind != "expired":
                signed = replace(signed, actor=self.caller.name, actor_name=self.caller.person)
            place = {"session_id": session.id, "revision": event.revision, "at": event.at}
            self.insert(events, place | {"document": _EVENT.dump_json(signed).decode()})
        self._sessions[session.id] = session
        self.touched[session.id] = session.version
        return session

    def insert(self, table: Table, row: Values) -> None:
        self._writes.steps.append(NewRow(table, row))

    def write(self, statement: Executable) -> None:
        """Run an update or a deletion at the commit, in its place among the inserts."""
        self._writes.steps.append(statement)

    def store_reply(self, row: Values) -> None:
        """Store the reply to this request, in place of one that has expired or was not kept."""
        if (old := self.stored_reply) is not None:
            self.write(replies.delete().where(replies.c.key == old.key, replies.c.at == old.at))
        self.insert(replies, row | {"at": self.now})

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
        """Drop every write so far, and release any lock."""
        self._sessions, self._writes, self._writer, self._locked = {}, Writes(), None, set()
        self._merges = KnownMerges(self.read)
        self._open.close()
        self._token = self._token_read

    def commit(self) -> None:
        """Make the writes durable, or raise `Conflict` and write nothing."""
        writes = self._writes
        if self._writer is None and not writes.sessions:
            if not writes.steps:
                return
            if all(map(_is_audit_row, writes.steps)):
                # A read-only request succeeds even if its session has since changed or been locked.
                self._versions_read.clear()
        writes.token = self._token
        connection = self.sql
        with committing():
            connection.commit()

    def _linked_sessions(
        self, patients: Collection[Patient], *conditions: ColumnElement[bool]
    ) -> list[Session]:
        links, keys = session_patients.c, any_of(map(self.whole_record, patients)).keys
        linked = select(links.session_id).where(
            links.tenant == self.caller.tenant, links.patient_key.in_(keys)
        )
        found = (
            self._sessions.get(row.id) or self._remember(load_session(row.state), row)
            for row in self.read(_STORED.where(sessions.c.id.in_(linked), *conditions)).all()
        )
        # A typing error can give two patients one number, so check the whole identity too.
        theirs = (s for s in found if any(map(self.whole_record(s.patient).same_as, patients)))
        return sorted(theirs, key=lambda session: session.created_at)

    def _take_writes(self) -> Writes:
        writes, self._writes = self._writes, Writes()
        writes.expected = {
            session_id: version
            for session_id, version in self._versions_read.items()
            if session_id not in self._locked
        }
        return writes

    def _remember(self, session: Session, row: Any) -> Session:
        self._versions_read.setdefault(session.id, row.row_version)
        # Another request changed the session after this one began. Keep its events in time order.
        if session.updated_at > self.now:
            self.now = datetime.now(UTC)
        self._sessions[session.id] = session
        return session

    def _insert_session(self, session: Session) -> None:
        fixed = ("id", "tenant", "model", "version", "created_at", "shadow")
        self.insert(
            sessions, _session_row(session) | {name: getattr(session, name) for name in fixed}
        )
        for key in session.patient.keys:
            link = {"tenant": session.tenant, "patient_key": key, "session_id": session.id}
            self.insert(session_patients, link)


def _session_row(session: Session) -> Values:
    """The columns that change with a session."""
    return {
        "status": session.status,
        "closed_reason": session.closing and session.closing.reason,
        "closed_at": session.closing and session.closing.at,
        "updated_at": session.updated_at,
        "advice_until": None if session.closing else session.advice_until,
        "urgency": urgency(session),
        "awaiting_result": awaits_result(session),
        "needs_decision": needs_decision(session),
        "search_text": search_text(session),
        "waiting_since": waiting_since(session),
        "state": _SESSION.dump_json(session).decode(),
    }


def _is_audit_row(step: NewRow | Executable) -> bool:
    return isinstance(step, NewRow) and step.table is audit
