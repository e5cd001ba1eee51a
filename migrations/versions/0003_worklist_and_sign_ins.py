"""Add the console's sign-ins, and the columns by which the worklist sorts, filters and searches.

The rules are repeated here as they apply to sessions stored before this revision, so that the
migration does the same whatever becomes of the application's code.
"""

import json
import unicodedata
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_BATCH = 1000


def upgrade() -> None:
    op.create_table(
        "sign_ins",
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
    )
    added: list[sa.Column[Any]] = [
        sa.Column("urgency", sa.Integer(), nullable=False, server_default="0"),
        sa.Column("awaiting_result", sa.Boolean(), nullable=False, server_default="0"),
        sa.Column("needs_decision", sa.Boolean(), nullable=False, server_default="0"),
        sa.Column("search_text", sa.Text(), nullable=False, server_default=""),
    ]
    for column in added:
        op.add_column("sessions", column)
    names = ("id", "state", *(column.name for column in added))
    sessions = sa.table("sessions", *map(sa.column, names))
    batch = sa.select(sessions.c.id, sessions.c.state).order_by(sessions.c.id).limit(_BATCH)
    update = sessions.update().where(sessions.c.id == sa.bindparam("session"))
    connection, last = op.get_bind(), ""
    while rows := connection.execute(batch.where(sessions.c.id > last)).all():
        connection.execute(update, [_columns(json.loads(row.state)) for row in rows])
        last = rows[-1].id
    op.create_index("sessions_by_urgency", "sessions", ["tenant", "urgency", "id"])


def _columns(session: dict[str, Any]) -> dict[str, Any]:
    patient, answer, is_open = session["patient"], session["answer"], session["closing"] is None
    names = [f"{each['system']}|{each['value']}" for each in patient["identifiers"]]
    names += filter(None, [patient["ref"]])
    shown = "\n".join(names) or f"Episode {session['id'][-6:]}"
    awaiting = is_open and bool(session["pending"])
    advised, diagnosis = answer["next"], answer["diagnosis"]
    undecided = not advised["pending"] if advised else diagnosis and not diagnosis["conclusive"]
    return {
        "session": session["id"],
        "urgency": (2 if awaiting or undecided else 1) if is_open else 0,
        "awaiting_result": awaiting,
        "needs_decision": is_open and bool(undecided),
        "search_text": unicodedata.normalize("NFKC", shown).casefold(),
    }
