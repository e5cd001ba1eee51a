"""Runs `workup cohort` on a small extract."""

import csv
import json
import shlex

import pytest

from tests.support.extracts import (
    CATALOGUE,
    COLUMNS,
    HEADER,
    RESULTS,
    VISITS,
    WINDOW,
)
from tests.support.tables import csv_text, workup, write_csv


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Results are rows, or a file's bytes. The answer gains the written `rows`."""
    monkeypatch.chdir(tmp_path)

    def run(
        results=RESULTS,
        flags="",
        header=HEADER,
        visits=VISITS,
        catalogue=CATALOGUE,
        columns=COLUMNS,
    ):
        write_csv(tmp_path / "visits.csv", visits)
        content = results if isinstance(results, bytes) else csv_text([header, *results]).encode()
        (tmp_path / "results").write_bytes(content)
        (tmp_path / "tests.json").write_text(json.dumps(catalogue))
        given = f"{WINDOW} {columns} --out out.csv {flags}"
        given += " --catalogue tests.json" * bool(catalogue)
        result = workup("cohort", "visits.csv", "results", *shlex.split(given))
        if result.code == 0:
            result.rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
        return result

    return run
