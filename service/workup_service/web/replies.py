"""Replies, and storing them so that a retried request is carried out once."""

import hashlib
import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Self

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response

from workup_service.callers import Caller
from workup_service.problems import MEDIA_TYPE, Problem
from workup_service.storage import Transaction

_KEY = re.compile(r"[\x20-\x7e]{1,255}")


@dataclass(frozen=True)
class Reply:
    body: bytes
    status: int = 200
    media_type: str = "application/json"
    headers: dict[str, str] = field(default_factory=dict)
    # False for a reply with patient data but no session, which erasure could not find.
    # A retry then does the work again.
    keep: bool = True
    # The error code, if the reply is a refusal, for the audit trail.
    code: str | None = None

    def response(self) -> Response:
        return Response(self.body, self.status, self.headers, self.media_type)


def json_reply(document: BaseModel, *, keep: bool = True) -> Reply:
    return Reply(document.model_dump_json().encode(), keep=keep)


def problem_reply(problem: Problem, request_id: str | None) -> Reply:
    body = problem.document(request_id)
    return Reply(body, problem.status, MEDIA_TYPE, problem.headers, code=problem.code)


@dataclass(frozen=True)
class Idempotency:
    """A request's Idempotency-Key and content, as hashes: either may hold patient data."""

    key: str
    fingerprint: str

    @classmethod
    def of(cls, request: Request, body: bytes, caller: Caller) -> Self | None:
        given = request.headers.get("idempotency-key")
        if given is None or request.method != "POST":
            return None
        key = given[1:-1] if len(given) > 1 and given[0] == given[-1] == '"' else given
        if not _KEY.fullmatch(key):
            raise Problem(
                "invalid_idempotency_key", "An Idempotency-Key is 1 to 255 ASCII characters."
            )
        scope = repr((caller.tenant, caller.name, key)).encode()
        target = repr((request.scope["path"], request.scope["query_string"])).encode()
        return cls(
            hashlib.sha256(scope).hexdigest(), hashlib.sha256(scope + target + body).hexdigest()
        )

    def replay(self, tx: Transaction, hours: float) -> Reply | None:
        """The first reply to this request, or None if the work is to be done."""
        row = tx.stored_reply
        if row is None:
            return None
        expired = _has_expired(row.at, tx, hours)
        if not expired and row.fingerprint is None:
            raise Problem("erased", "This request was carried out, and its record was erased.")
        if not expired and row.fingerprint != self.fingerprint:
            raise Problem(
                "idempotency_key_reused", "This Idempotency-Key was used for a different request."
            )
        if expired or row.body is None:
            return None
        if row.session_id is not None:
            tx.touched[row.session_id] = row.version
        if row.version in tx.in_service.withdrawn and _holds_advice(row.status, row.media_type):
            raise Problem(
                "model_withdrawn",
                "This request was carried out, but its reply holds advice from a model that has "
                f"since been withdrawn. See /sessions/{row.session_id}.",
            )
        headers = row.headers | {"Idempotent-Replayed": "true"}
        return Reply(row.body, row.status, row.media_type, headers, code=row.code or "replayed")

    def store(self, tx: Transaction, reply: Reply, hours: float) -> None:
        session_id, version = next(iter(tx.touched.items()), (None, None))
        row = {
            "key": self.key,
            "fingerprint": self.fingerprint,
            "session_id": session_id,
            "version": None if version in tx.in_service.withdrawn else version,
            "status": reply.status,
            "code": reply.code,
            "media_type": reply.media_type,
            "headers": reply.headers,
            "body": reply.body if reply.keep else None,
        }
        # If the reply is not kept, retries skip the write, or they would race to replace one row.
        old = tx.stored_reply
        if reply.keep or old is None or _has_expired(old.at, tx, hours):
            tx.store_reply(row)


def _has_expired(stored_at: datetime, tx: Transaction, hours: float) -> bool:
    return tx.now - stored_at > timedelta(hours=hours)


def _holds_advice(status: int, media_type: str) -> bool:
    return status < 300 and "json" in media_type
