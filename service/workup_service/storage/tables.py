"""The database's tables. A change here needs a migration.

Export, erasure and retention reach every table but `audit` that has a `session_id` column, and
every table that has `tenant`, `patient_key` and `at`.
"""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Column, Index, Table, Text


class Instant(sa.TypeDecorator[datetime]):
    """A time in UTC. SQLite keeps no zone, so it is put back on reading."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


# SQLite auto-increments a primary key only if its type is exactly INTEGER.
Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

metadata = sa.MetaData()

sessions = Table(
    "sessions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("version", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("closed_reason", Text),
    Column("created_at", Instant, nullable=False),
    Column("updated_at", Instant, nullable=False),
    # Retention counts from this, since a merge of two records updates even a closed session.
    Column("closed_at", Instant),
    Column("state", Text, nullable=False),
    Column("shadow", sa.Boolean, nullable=False, server_default="0"),
    # For the worklist, from the rules in sessions/attention.py.
    Column("urgency", sa.Integer, nullable=False, server_default="0"),
    Column("awaiting_result", sa.Boolean, nullable=False, server_default="0"),
    Column("needs_decision", sa.Boolean, nullable=False, server_default="0"),
    Column("search_text", Text, nullable=False, server_default=""),
    Column("waiting_since", Instant),
    Index("sessions_by_urgency", "tenant", "urgency", "id"),
    # Null unless time alone will change an open session's advice.
    Column("advice_until", Instant),
    Index("sessions_by_advice_until", "tenant", "advice_until"),
    # For optimistic locking. It rises with every write that read the session, even a write that
    # leaves the session's revision unchanged.
    Column("row_version", sa.Integer, nullable=False, server_default="0"),
    Index("sessions_by_creation", "tenant", "created_at", "id"),
    Index("sessions_by_update", "tenant", "updated_at", "id"),
    Index("sessions_by_status", "tenant", "status", "created_at", "id"),
    Index("sessions_by_model", "tenant", "model", "created_at", "id"),
)

events = Table(
    "events",
    metadata,
    Column("session_id", Text, primary_key=True),
    Column("revision", sa.Integer, primary_key=True, autoincrement=False),
    Column("at", Instant, nullable=False),
    Column("document", Text, nullable=False),
)

session_patients = Table(
    "session_patients",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("patient_key", Text, primary_key=True),
    Column("session_id", Text, primary_key=True),
    Index("session_patients_by_session", "session_id"),
)

merges = Table(
    "merges",
    metadata,
    # Ids sort in order of arrival.
    Column("id", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("at", Instant, nullable=False),
    Column("document", Text, nullable=False),
)

merge_patients = Table(
    "merge_patients",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("patient_key", Text, primary_key=True),
    Column("merge_id", Text, primary_key=True),
    Index("merge_patients_by_merge", "merge_id"),
)

replies = Table(
    "replies",
    metadata,
    # A hash of the caller and the Idempotency-Key.
    Column("key", Text, primary_key=True),
    # A hash of the request. Null once the session is erased.
    Column("fingerprint", Text),
    Column("at", Instant, nullable=False),
    Column("session_id", Text),
    Column("version", Text),
    Column("status", sa.Integer, nullable=False),
    Column("code", Text),
    Column("media_type", Text, nullable=False),
    Column("headers", sa.JSON, nullable=False),
    # Null if the reply was not kept, so that a retry computes it again, or if it was erased.
    Column("body", sa.LargeBinary),
    Index("replies_by_session", "session_id"),
)

audit = Table(
    "audit",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("at", Instant, nullable=False),
    Column("tenant", Text, nullable=False),
    Column("actor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("status", sa.Integer, nullable=False),
    Column("code", Text),
    Column("session_id", Text),
    Column("model_version", Text),
    Column("subject", Text),
    Column("request_id", Text),
    Index("audit_by_tenant", "tenant", "id"),
    Index("audit_by_session", "session_id", "id"),
)

legal_holds = Table(
    "legal_holds",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("patient_key", Text, primary_key=True),
    Column("placed_at", Instant, nullable=False),
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("name", Text, nullable=False),
    Column("tenant", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("created_at", Instant, nullable=False),
    Column("revoked_at", Instant),
)

sign_ins = Table(
    "sign_ins",
    metadata,
    Column("digest", Text, primary_key=True),
    # Who signed in, and for which patient. Only the token's holder can decrypt it.
    Column("sealed", sa.LargeBinary, nullable=False),
    Column("expires_at", Instant, nullable=False),
)

model_versions = Table(
    "model_versions",
    metadata,
    Column("version", Text, primary_key=True),
    # The manifest's hash. A new evaluation changes the manifest, but not the model's version.
    Column("checksum", Text, nullable=False),
    Column("stored_at", Instant, nullable=False),
    Column("withdrawn_at", Instant),
    Column("withdrawn_reason", Text),
    Column("manifest", sa.LargeBinary, nullable=False),
    Column("catalogue", sa.LargeBinary, nullable=False),
    Column("arrays", sa.LargeBinary, nullable=False),
)

model_names = Table(
    "model_names",
    metadata,
    Column("name", Text, primary_key=True),
    Column("version", Text, nullable=False),
    # The version last seen in the model's folder, so that a restart deploys only a changed folder.
    Column("folder_version", Text),
    Column("retired", sa.Boolean, nullable=False),
)

deployments = Table(
    "deployments",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("name", Text, nullable=False),
    Column("version", Text, nullable=False),
    Column("at", Instant, nullable=False),
    Column("rolled_back", sa.Boolean, nullable=False),
)

# One row. Its token changes with every change to keys or models, which tells workers to reload.
change_token = Table("roster_token", metadata, Column("token", Text, primary_key=True))


def _patient_log_columns() -> list[Column[Any]]:
    return [
        Column("tenant", Text, nullable=False),
        Column("patient_key", Text, nullable=False, index=True),
        Column("at", Instant, nullable=False),
        Column("session_id", Text, index=True),
        Column("document", sa.JSON, nullable=False),
    ]


cds_calls = Table(
    "cds_calls",
    metadata,
    Column("id", Text, primary_key=True),
    *_patient_log_columns(),
    Column("caller", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("model_version", Text),
    Column("hook", Text, nullable=False),
    Column("hook_instance", Text, nullable=False),
)

cds_cards = Table(
    "cds_cards",
    metadata,
    Column("id", Text, primary_key=True),
    *_patient_log_columns(),
    Column("call_id", Text, nullable=False),
)

cds_feedback = Table(
    "cds_feedback",
    metadata,
    Column("id", Serial, primary_key=True),
    *_patient_log_columns(),
    Column("card_id", Text, nullable=False),
    Column("digest", Text, nullable=False),
    sa.UniqueConstraint("card_id", "digest", name="cds_feedback_once"),
)

jwt_ids = Table(
    "jwt_ids",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("expires_at", Instant, nullable=False, index=True),
)
