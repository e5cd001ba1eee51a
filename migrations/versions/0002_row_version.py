"""Count the writes to each session, so that a commit can tell whether it has changed."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    column = sa.Column("row_version", sa.Integer(), nullable=False, server_default="0")
    op.add_column("sessions", column)
