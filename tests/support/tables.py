"""A small clean table with its catalogue, and the command line run in this process."""

import csv
import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest

from workup.catalogue import parse_catalogue
from workup_cli import main
from workup_training.tables import read_cohort

WARD = {
    "label": "diagnosis",
    "positive": "ill",
    "ignore": ["id"],
    "categorical": ["pain"],
    "tests": [
        {"name": "age", "columns": ["age"], "cost": 0},
        {"name": "pain", "columns": ["pain"], "cost": 1},
        {"name": "smoker", "columns": ["smoker"], "cost": 1},
        {"name": "blood", "columns": ["crp", "hämoglobin"], "cost": 7.25},
    ],
}


def ward_rows(patients=60, seed=0):
    """The header, then one list of clean cells for each patient."""
    rng = np.random.default_rng(seed)
    rows = [["id", "age", "pain", "smoker", "crp", "hämoglobin", "diagnosis"]]
    for number in range(patients):
        ill = rng.random() < 0.45
        rows.append(
            [
                f"P{number:03}",
                str(rng.integers(20, 90)),
                ["none", "dull", "très vif"][min(2, rng.integers(0, 3) + ill)],
                str(int(rng.random() < 0.3 + 0.3 * ill)),
                "" if number % 9 == 4 else f"{abs(rng.normal(12 + 9 * ill, 5)):.2f}",
                f"{rng.normal(14 - ill, 1):.1f}",
                "ill" if ill else "well",
            ]
        )
    return rows


def csv_text(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def write_csv(path, rows):
    path.write_text(csv_text(rows), encoding="utf-8")
    return path


def write_ward(folder, rows, **catalogue):
    """The arguments that `train` and `evaluate` begin with."""
    (folder / "ward.json").write_text(json.dumps(WARD | catalogue))
    return write_csv(folder / "ward.csv", rows), "--catalogue", folder / "ward.json"


def changed(rows, column, change):
    """The rows, with `change` applied to each of a column's cells."""
    at = rows[0].index(column)
    return [rows[0], *([*row[:at], change(row[at]), *row[at + 1 :]] for row in rows[1:])]


def with_cell(rows, row, column, text):
    """`row` is numbered as a spreadsheet does, where the header is 1."""
    rows = [list(cells) for cells in rows]
    rows[row - 1][rows[0].index(column)] = text
    return rows


def read_ward(path, catalogue=None, **options):
    """The cohort and its warnings, as one text."""
    warnings = []
    parsed = parse_catalogue(WARD | (catalogue or {}))
    return read_cohort(path, parsed, warn=warnings.append, **options), "\n".join(warnings)


def workup(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with (
        patch.object(sys, "argv", ["workup", *map(str, arguments)]),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as stopped,
    ):
        main()
    return SimpleNamespace(code=stopped.value.code, out=out.getvalue(), err=err.getvalue())
