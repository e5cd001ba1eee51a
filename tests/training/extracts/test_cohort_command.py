"""`workup cohort` accounts for every row, however the files were saved."""

import gzip
import json
import shlex

import numpy as np
import pandas as pd
import pytest
import yaml

from tests.support.extracts import CATALOGUE, COLUMNS, HEADER, RESULTS, VISITS, WINDOW, at, cells
from tests.support.tables import csv_text, workup, write_csv
from workup import load_catalogue
from workup_training.tables import read_cohort, stream


def test_every_row_is_accounted_for_and_the_table_trains(run):
    result = run(flags="--json")
    assert [list(row.values()) for row in result.rows] == [
        [*VISITS[1], "99", ""],
        [*VISITS[2], "", "positive"],
    ]
    account = json.loads(result.out)
    assert list(account["rows"].values()) == [2, 3, 2, 1, 2, 1, 0]
    assert account["unmapped"] == [{"code": "718-7", "rows": 1, "units": ["g/dL"], "numeric": True}]
    assert "clotted" not in result.out + result.err
    values = read_cohort("out.csv", load_catalogue("tests.json")).values
    np.testing.assert_array_equal(values, [[99, np.nan], [np.nan, 1]])


TEXT = csv_text([HEADER, *RESULTS])
COMMAS = [[cell.replace(".", ",") for cell in row] for row in RESULTS]
FRAME = pd.DataFrame(RESULTS, columns=HEADER).astype({"visit": float, "time": "datetime64[s]"})
SAVED = {
    "gzip": gzip.compress(TEXT.encode()),
    "Parquet": FRAME.to_parquet(),
    "UTF-16": csv_text([HEADER, *RESULTS], delimiter="\t").encode("utf-16"),
    "decimal commas": csv_text([["Export"], [], HEADER, *COMMAS], delimiter=";").encode(
        "utf-8-sig"
    ),
    "a closing note": f"{TEXT}(11 rows)\n".encode(),
}


@pytest.mark.parametrize("name", SAVED)
def test_large_files_are_read_alike_however_saved(run, monkeypatch, name):
    monkeypatch.setattr(stream, "_SMALL_BYTES", 300)
    assert cells(run(SAVED[name])) == ["99", ""]


@pytest.mark.parametrize(
    "results, flags, message",
    [
        (b"", "", "Every file of results is empty"),
        (RESULTS, "--value result", "no column 'result'"),
        (RESULTS, "--within-hours -1", "0 or more"),
        (RESULTS, "--out visits.csv", "one of the files to read"),
        ([["001", *at("2026-03-01 09:00")[1:]]], "", "leading zeros"),
        ([["1", "718-7", "9", "g/dL", "2026-03-01 09:00"]], "", "The commonest are: '718-7'"),
        ([at("1900-01-01 09:00")], "", "46,080 days before its visit's start"),
        ([at("2026-03-01")], "", "a date and no time"),
        ([at("")], "", "have no times"),
        ([at("2026-03-01 09:00", "2500")], "", "cannot be above 2000"),
    ],
)
def test_a_refusal_or_an_empty_cohort_names_its_cause(run, tmp_path, results, flags, message):
    result = run(results, flags)
    assert result.code == 2 and message in result.err
    assert not (tmp_path / "out.csv").exists()


def test_a_result_with_no_id_is_warned_of_and_is_no_patient(run, tmp_path):
    rows = [at("2026-03-01 09:00"), ["NA", *at("2026-03-01 08:30", "50")[1:]]]
    result = run(rows, visits=[*VISITS, ["NA", *VISITS[1][1:]]])
    assert cells(result) == ["90", "", ""] and "1 results have an empty 'visit'" in result.err
    flags = "--id visit --code code --value value --catalogue tests.json --out o.csv"
    assert workup("cohort", "results", *flags.split()).code == 0
    assert pd.read_csv("o.csv").visit.tolist() == [1]


def test_an_empty_file_among_the_results_is_passed_over(run, tmp_path):
    (tmp_path / "empty.ndjson").touch()
    result = run(flags="empty.ndjson")
    assert cells(result) == ["99", ""] and "empty.ndjson is empty" in result.err


def test_long_ids_stored_as_floats_find_their_visits(run):
    results = pd.DataFrame([[12345678901.0, *at("2026-03-01 09:00")[1:]]], columns=HEADER)
    visits = [VISITS[0], ["12345678901", *VISITS[1][1:]]]
    assert cells(run(results.to_parquet(), visits=visits)) == ["90"]


def test_one_long_table_can_hold_the_visits_and_their_window(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [[*HEADER, "arrived"], *([*row, VISITS[1][1]] for row in RESULTS[:7])]
    write_csv(tmp_path / "long.csv", [*rows, ["", *rows[1][1:]]])
    (tmp_path / "c.json").write_text(json.dumps(CATALOGUE))
    flags = f"{WINDOW} {COLUMNS} --take highest --catalogue c.json --out o.csv"
    assert workup("cohort", "long.csv", *flags.split()).code == 0
    assert pd.read_csv("o.csv").glucose.tolist() == [400]


def test_the_visits_cells_keep_their_meaning(run):
    extra = [["weight", "icd", "note"], ["70,5", "038.9", "=1+1"], ["1,250", "250.10", "+ve"]]
    result = run(visits=[row + more for row, more in zip(VISITS, extra, strict=True)])
    kept = [cells(result, name) for name in extra[0]]
    assert kept == [["70.5", "1.25"], ["038.9", "250.10"], ["'=1+1", "+ve"]]


def test_with_no_catalogue_one_is_drafted_that_gives_the_same_table(run):
    drafted = run(flags="--label dx", catalogue=None)
    draft = yaml.safe_load(drafted.out)
    assert draft["findings"]["2345-7"]["unit"] == "mg/dL" and "visit" in draft["ignore"]
    assert "Culture" in draft["categorical"]
    for test in draft["tests"]:
        test["cost"] = 1
    assert run(catalogue=draft).rows == drafted.rows
    assert cells(drafted, "718-7") == ["", "13.1"]


@pytest.mark.parametrize(
    "rows",
    [
        [
            ["record_id", "redcap_repeat_instrument", "redcap_repeat_instance", "crp", "dx"],
            *(["1", "", "", "", "ill"], ["1", "labs", "1", "5", ""], ["1", "labs", "2", "6", ""]),
            *(["2", "", "", "", "well"], ["2", "labs", "1", "7", ""]),
        ],
        [
            ["record_id", "test", "value", "dx"],
            *(["1", "crp", "5", "ill"], ["1", "hb", "9", "ill"], ["2", "crp", "7", "well"]),
        ],
    ],
    ids=["REDCap", "long"],
)
def test_the_command_that_init_gives_makes_a_table_that_it_takes(tmp_path, monkeypatch, rows):
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "my export.csv", rows)
    refusal = workup("init", "my export.csv", "--label", "dx").err
    command = shlex.split(refusal.partition("with: workup")[2].splitlines()[0])
    assert workup(*command).code == 0
    assert pd.read_csv(command[-1])[["crp", "dx"]].to_numpy().tolist() == [[5, "ill"], [7, "well"]]
    assert workup("init", command[-1], "--label", "dx").code == 0


def test_a_real_extract_agrees_with_a_pivot_in_pandas(shared, tmp_path):
    units = {"50912": "mg/dL", "50813": "mmol/L", "51301": "K/uL", "51221": "%"}
    catalogue = {
        "label": "DIAGNOSIS",
        "tests": [{"name": code, "columns": [code], "cost": 1} for code in units],
        "findings": {code: {"unit": unit} for code, unit in units.items()},
    }
    (tmp_path / "tests.json").write_text(json.dumps(catalogue))
    files = [shared / "extracts" / name for name in ("admissions.csv", "lab_events.csv")]
    flags = "--id HADM_ID --start ADMITTIME --code ITEMID --value VALUE --time CHARTTIME"
    flags += f" --unit VALUEUOM --within-hours 24 --out {tmp_path / 'out.csv'}"
    assert (
        workup("cohort", *files, "--catalogue", tmp_path / "tests.json", *flags.split()).code == 0
    )

    visits, results = (pd.read_csv(file, dtype=str) for file in files)
    both = results.merge(visits, on="HADM_ID")
    hours = (pd.to_datetime(both.CHARTTIME) - pd.to_datetime(both.ADMITTIME)) / pd.Timedelta("1h")
    both = both.assign(number=pd.to_numeric(both.VALUE, errors="coerce"))[hours.between(0, 24)]
    first = (
        both.sort_values("CHARTTIME", kind="stable").groupby(["HADM_ID", "ITEMID"]).number.first()
    )
    expected = first.unstack().reindex(visits.HADM_ID)[list(units)]
    np.testing.assert_array_equal(pd.read_csv(tmp_path / "out.csv")[list(units)], expected)
