"""Mark the sessions of a silent trial."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("sessions", sa.Column("shadow", sa.Boolean(), nullable=False, server_default="0"))
