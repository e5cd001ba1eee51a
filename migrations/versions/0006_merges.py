"""Store merges of patient records, and when each session was closed.

Before this revision a merge left its trace only on the sessions that it moved, so those merges are
recovered. The rule for a patient's keys is repeated here, so that the migration does the same
whatever becomes of the application's code.
"""

import hashlib
import json
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_BATCH = 1000
_INSTANT = sa.DateTime(timezone=True)

Number = dict[str, str]


def upgrade() -> None:
    merges = op.create_table(
        "merges",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("at", _INSTANT, nullable=False),
        sa.Column("document", sa.Text(), nullable=False),
    )
    links = op.create_table(
        "merge_patients",
        sa.Column("tenant", sa.Text(), primary_key=True),
        sa.Column("patient_key", sa.Text(), primary_key=True),
        sa.Column("merge_id", sa.Text(), primary_key=True),
    )
    op.create_index("merge_patients_by_merge", "merge_patients", ["merge_id"])
    op.add_column("sessions", sa.Column("closed_at", _INSTANT))
    op.execute("UPDATE sessions SET closed_at = updated_at WHERE status = 'closed'")
    _recover_merges(merges, links)


def _recover_merges(merges: sa.Table, links: sa.Table) -> None:
    sessions = sa.table("sessions", *map(sa.column, ("id", "tenant", "state")))
    events = sa.table("events", *map(sa.column, ("session_id", "revision", "document")))
    batch = sa.select(sessions).order_by(sessions.c.id).limit(_BATCH)
    connection, last = op.get_bind(), ""
    while rows := connection.execute(batch.where(sessions.c.id > last)).all():
        last = rows[-1].id
        for row in rows:
            state = json.loads(row.state)
            if not state["patient"].get("former"):
                continue
            history = sa.select(events.c.document).where(events.c.session_id == row.id)
            steps = map(json.loads, connection.scalars(history.order_by(events.c.revision)))
            times = [state["updated_at"], *(s["at"] for s in steps if s["kind"] == "merged")]
            at = datetime.fromisoformat(times[-1]).astimezone(UTC)
            merge_id, merge = (
                f"{at.timestamp() * 1e6:017.0f}_{row.id}",
                _merge(state["patient"], at),
            )
            stored = {"id": merge_id, "tenant": row.tenant, "at": at, "document": json.dumps(merge)}
            connection.execute(merges.insert(), stored)
            numbers = (*merge["prior"]["identifiers"], *merge["survivor"]["identifiers"])
            keys = {key for number in numbers for key in _keys(number)}
            connection.execute(
                links.insert(),
                [{"tenant": row.tenant, "patient_key": key, "merge_id": merge_id} for key in keys],
            )


def _merge(patient: dict[str, Any], at: datetime) -> dict[str, Any]:
    """The numbers that did not change stay with the prior record, to tell it from any other.

    A retired number may be a placeholder that other patients have too.
    """
    former, current = patient["former"], patient["identifiers"]
    changed = {(each["system"], _kind(each)) for each in former}
    unchanged = [each for each in current if (each["system"], _kind(each)) not in changed]
    return {
        "prior": {"identifiers": former + unchanged},
        "survivor": {"identifiers": current},
        "at": at.isoformat(),
    }


def _kind(number: Number) -> str:
    return number.get("type") or "MR"


def _keys(number: Number) -> set[str]:
    plain = [number["system"], number["value"]]
    spellings = [plain] if _kind(number) == "MR" else [plain, [*plain, _kind(number)]]
    return {hashlib.sha256(json.dumps(parts).encode()).hexdigest() for parts in spellings}
