"""No write may overlap a checkpoint: SQLite before 3.51.3 can then lose the write."""

import subprocess
import sys

import pytest

from workup_service.settings import load_settings
from workup_service.storage.databases import open_database

OTHER_PROCESS = """
import sys
from workup_service.settings import load_settings
from workup_service.storage.databases import open_database
database = open_database(load_settings(database=sys.argv[1], database_timeout=0.05))
"""


@pytest.mark.parametrize(
    "action", ["with database.writing(): pass", "database.scrub(rebuild=False, seconds=0)"]
)
def test_other_processes_wait_while_a_commit_may_be_checkpointing(sqlite_url, tmp_path, action):
    (tmp_path / "link.db").symlink_to("workup.db")
    other = [sys.executable, "-c", OTHER_PROCESS + action, tmp_path / "link.db"]
    database = open_database(load_settings(database=sqlite_url))
    database.migrate()
    with database.writing() as connection:
        # SQLite's own write lock is now free, as it is during a commit's checkpoint.
        connection.commit()
        assert "keeps it locked" in subprocess.run(other, capture_output=True, text=True).stderr
    assert subprocess.run(other).returncode == 0
    database.close()
