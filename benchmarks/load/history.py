"""Fills a database with a long history, by copying its real sessions under new ids.

Each copy has its own events, audit rows, patient link and stored replies.
"""

import math
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa

from workup_service.storage.tables import (
    Instant,
    audit,
    events,
    replies,
    session_patients,
    sessions,
)

_copies = sa.Table(
    "copies",
    sa.MetaData(),
    sa.Column("prefix", sa.Text),
    sa.Column("at", Instant),
    prefixes=["TEMPORARY"],
)


def fill(database_url: str, wanted_events: int) -> int:
    """Returns how many events the database then holds."""
    engine = sa.create_engine(database_url, poolclass=sa.NullPool)
    count = sa.select(sa.func.count()).select_from(events)
    with engine.begin() as connection:
        if engine.dialect.name == "sqlite":
            connection.exec_driver_sql("PRAGMA cache_size = -1000000")
        copies = math.ceil(wanted_events / connection.execute(count).scalar_one()) - 1
        first = datetime.now(UTC) - timedelta(hours=copies + 1)
        _copies.create(connection)
        connection.execute(
            _copies.insert(),
            [{"prefix": f"{n:08x}", "at": first + timedelta(hours=n)} for n in range(copies)],
        )
        for table in (sessions, events, session_patients, audit, replies):
            connection.execute(_copy(table))
        stored = connection.execute(count).scalar_one()
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        # Finish what a database would have done long ago, so that it is not done while timed.
        if engine.dialect.name == "postgresql":
            connection.exec_driver_sql("VACUUM ANALYZE")
            connection.exec_driver_sql("CHECKPOINT")
        else:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    return stored


def _copy(table: sa.Table) -> sa.Insert:
    owner = sessions.c.id if table is sessions else table.c.session_id
    # Ids begin with their time, so a small prefix sorts a copy before every real session.
    new_id = _copies.c.prefix + sa.func.substr(owner, 9)

    def copied(column: sa.Column[Any]) -> sa.ColumnElement[Any]:
        if column is owner:
            return new_id
        if column is sessions.c.state:
            return sa.func.replace(column, owner, new_id)
        if column.name in ("key", "patient_key"):
            # Hashes, which new rows must fall between all over the index.
            return sa.func.substr(column, 1, 3, type_=sa.Text) + _copies.c.prefix + column
        return _copies.c.at if isinstance(column.type, Instant) else column

    columns = [column for column in table.c if column is not audit.c.id]
    rows = sa.select(*map(copied, columns)).select_from(_copies.join(table, owner.is_not(None)))
    return table.insert().from_select(columns, rows)
