"""`workup cohort` takes the right result for each visit, and accounts for every row."""

import csv
import gzip
import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest
import yaml

from tests.support.manual import page
from tests.support.tables import csv_text, workup, write_csv
from workup import load_catalogue
from workup_training.tables import read_cohort, stream

LOINC = "http://loinc.org"
CATALOGUE = {
    "label": "dx",
    "ignore": ["visit", "arrived", "decided"],
    "tests": [{"name": name, "columns": [name], "cost": 1} for name in ("glucose", "culture")],
    "findings": {
        "glucose": {
            "unit": "mg/dL",
            "conversions": {"mmol/L": 18},
            "max": 2000,
            "codes": [{"system": LOINC, "code": "2345-7"}],
            "not_within": [{"system": LOINC, "code": "72171-2"}],
        },
        "culture": {"choices": {"negative": 0, "positive": 1}},
    },
}
VISITS = [
    ["visit", "arrived", "decided", "dx"],
    ["1", "2026-03-01 08:00", "2026-03-01 10:00", "ill"],
    ["2", "2026-03-02 08:00", "", "well"],
]
HEADER = ["visit", "code", "value", "unit", "time"]
RESULTS = [
    ["1", "2345-7", "<60", "mg/dL", "2026-03-01 11:00"],
    ["1", "2345-7", "5.5", "mmol/L", "2026-03-01 09:00"],
    ["1", "2345-7", "400", "mg/dL", "2026-03-01 12:00"],
    ["1", "2345-7", "120", "mg/dL", "2026-03-01 14:00"],
    ["1", "2345-7", "900", "mg/dL", "2026-03-01 14:01"],
    ["1", "2345-7", "10", "mg/dL", "2026-03-01 07:59"],
    ["1", "2345-7", "clotted", "", "2026-03-01 08:30"],
    ["2", "2345-7", "7", "g/L", "2026-03-02 08:30"],
    ["2", "Culture", "POSITIVE", "", "2026-03-02 09:00"],
    ["2", "718-7", "13.1", "g/dL", "2026-03-02 09:00"],
    ["3", "2345-7", "80", "mg/dL", "2026-03-02 09:00"],
]
WINDOW = "--id visit --start arrived --within-hours 6"
COLUMNS = "--code code --value value --unit unit --time time"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Results are rows, or a file's bytes. The answer gains the written `rows`."""
    monkeypatch.chdir(tmp_path)

    def run(results=RESULTS, flags="", header=HEADER, visits=VISITS, catalogue=CATALOGUE):
        write_csv(tmp_path / "visits.csv", visits)
        content = results if isinstance(results, bytes) else csv_text([header, *results]).encode()
        (tmp_path / "results").write_bytes(content)
        (tmp_path / "tests.json").write_text(json.dumps(catalogue))
        given = f"{WINDOW} {COLUMNS} --out out.csv {flags}"
        given += " --catalogue tests.json" * bool(catalogue)
        result = workup("cohort", "visits.csv", "results", *shlex.split(given))
        if result.code == 0:
            result.rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
        return result

    return run


def cells(result, name="glucose"):
    assert result.code == 0, result.err
    return [row[name] for row in result.rows]


def at(time, value="90", *more):
    return ["1", "2345-7", value, "mg/dL", time, *more]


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


@pytest.mark.parametrize(
    "flags, taken",
    [
        ("--take last", "120"),
        ("--take lowest", "<60"),
        ("--take highest", "400"),
        ("--take highest --until decided", "99"),
        ("--hours-before 1", "10"),
    ],
)
def test_the_result_is_chosen_within_the_window(run, flags, taken):
    assert cells(run(flags=flags)) == [taken, ""]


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
    "time, flags, taken",
    [
        ("01/03/2026 09:00", "--time-format '%d/%m/%Y %H:%M'", "90"),
        ("01/03/2026 09:00", "--time-format '%m/%d/%Y %H:%M'", ""),
        ("1 Mar 2026 9:00 AM", "", "90"),
        ("202603010900", "", "90"),
        ("2026/03/01 09:00:00", "", "90"),
        ("2026-03-01T07:30Z", "--timezone Europe/Berlin", "90"),
        ("2026-03-01T13:30:00+00:00", "--timezone Europe/Berlin", ""),
        ("2026-03-01", "", ""),
        ("2026-03-01", "--within-hours 16", "90"),
    ],
)
def test_times_are_read(run, time, flags, taken):
    assert cells(run([at(time)], flags))[0] == taken


@pytest.mark.parametrize(
    "results, flags, message",
    [
        ([at("13/03/2026 09:00"), at("01/03/2026 09:00")], "", "row 3, --time: its day and month"),
        ([at("01.03.26 09:00")], "", "could be swapped"),
        ([at("2026-03-01T09:00:00+01:00")], "", "--timezone"),
        ([at("46082.4")], "", "--time-format"),
        ([["001", *at("2026-03-01 09:00")[1:]]], "", "leading zeros"),
        ([at("2026-03-01 09:00:00 EST")], "", "--timezone"),
        (b"", "", "Every file of results is empty"),
        (RESULTS, "--value result", "no column 'result'"),
        (RESULTS, "--within-hours -1", "0 or more"),
        (RESULTS, "--time-format %Q", "--time-format must"),
        (RESULTS, "--out visits.csv", "one of the files to read"),
    ],
)
def test_what_is_doubtful_is_refused(run, results, flags, message):
    result = run(results, flags)
    assert result.code == 2 and message in result.err


@pytest.mark.parametrize(
    "statuses, taken",
    [("P F", "2"), ("F C", "2"), ("corrected final", "1"), ("F W", ""), ("X preliminary", "")],
)
def test_statuses_mean_what_they_do_to_the_service(run, statuses, taken):
    rows = [at("2026-03-01 09:00", n, status) for n, status in enumerate(statuses.split(), 1)]
    assert cells(run(rows, header=[*HEADER, "Status"]))[0] == taken


@pytest.mark.parametrize(
    "time", ["2026-03-01 10:00:00 +01:00", "2026-03-01 10:00 +0100", "01MAR2026:09:00:00"]
)
def test_databases_write_times_in_their_own_ways(run, time):
    assert cells(run([at(time)], "--timezone UTC --within-hours 1")) == ["90", ""]


def test_a_visit_that_starts_on_a_bare_date_is_warned_of(run):
    result = run([at("2026-03-01 01:00")], visits=[VISITS[0], ["1", "2026-03-01", "", "ill"]])
    assert cells(result) == ["90"] and "1 visits have a date and no time in 'arrived'" in result.err


def test_a_unit_column_counts_without_its_option(run, monkeypatch):
    monkeypatch.setitem(globals(), "COLUMNS", COLUMNS.replace("--unit unit", ""))
    assert cells(run(RESULTS[1:2])) == ["99", ""]
    assert cells(run(RESULTS[1:2], "--unit ''")) == ["5.5", ""]


def test_an_empty_file_among_the_results_is_passed_over(run, tmp_path):
    (tmp_path / "empty.ndjson").touch()
    result = run(flags="empty.ndjson")
    assert cells(result) == ["99", ""] and "empty.ndjson is empty" in result.err


def test_long_ids_stored_as_floats_find_their_visits(run):
    results = pd.DataFrame([[12345678901.0, *at("2026-03-01 09:00")[1:]]], columns=HEADER)
    visits = [VISITS[0], ["12345678901", *VISITS[1][1:]]]
    assert cells(run(results.to_parquet(), visits=visits)) == ["90"]


@pytest.mark.parametrize("concept", ["0", "1001"])
def test_an_omop_concept_is_never_an_amount(run, concept):
    rows = [at("2026-03-01 09:00", "", concept), ["1", "culture", "", "", "2026-03-01 09:00", "0"]]
    result = run(rows, "--value value_as_concept_id", header=[*HEADER, "value_as_concept_id"])
    assert cells(result) == cells(result, "culture") == ["", ""]


def test_a_null_in_the_first_value_column_gives_way_to_the_second(run):
    rows = [at("2026-03-01 09:00", "NULL", "<40")]
    assert cells(run(rows, "--value text", header=[*HEADER, "text"])) == ["<40", ""]


def test_omop_s_measurement_table_gives_bounds_and_coded_answers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    start = pd.Timestamp("2026-03-01 08:00")
    pd.DataFrame({"visit_occurrence_id": [7], "began": [start], "dx": ["ill"]}).to_parquet("v")
    measurement = {
        "visit_occurrence_id": [7, 7, None],
        "measurement_concept_id": [3004501, 3023368, 3004501],
        "measurement_datetime": [start] * 3,
        "operator_concept_id": [4172704, None, 0],
        "value_as_number": [30.5, None, 1],
        "value_as_concept_id": [0, 9191, 0],
        "unit_source_value": ["mmol/L", None, "mmol/L"],
    }
    pd.DataFrame(measurement).to_parquet("m")
    concept = {code: [{"system": "OMOP", "code": code}] for code in (3004501, 3023368, 9191)}
    coded = {
        "glucose": {"codes": concept[3004501]},
        "culture": {"codes": concept[3023368], "answers": {"positive": concept[9191]}},
    }
    findings = {name: each | coded[name] for name, each in CATALOGUE["findings"].items()}
    (tmp_path / "c.json").write_text(json.dumps(CATALOGUE | {"findings": findings}))
    documented = re.search("`(--id visit_occurrence_id.*?)`", page("extracts.md"))[1]
    flags = f"{documented} --start began --within-hours 1 --catalogue c.json --out o.parquet"
    assert workup("cohort", "v", "m", *flags.split()).code == 0
    assert pd.read_parquet("o.parquet").iloc[0, -2:].tolist() == [">549", "positive"]


def test_one_long_table_can_hold_the_visits_and_their_window(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [[*HEADER, "arrived"], *([*row, VISITS[1][1]] for row in RESULTS[:7])]
    write_csv(tmp_path / "long.csv", [*rows, ["", *rows[1][1:]]])
    (tmp_path / "c.json").write_text(json.dumps(CATALOGUE))
    flags = f"{WINDOW} {COLUMNS} --take highest --catalogue c.json --out o.csv"
    assert workup("cohort", "long.csv", *flags.split()).code == 0
    assert pd.read_csv("o.csv").glucose.tolist() == [400]


def test_a_finding_with_no_unit_takes_only_one(run):
    catalogue = CATALOGUE | {
        "findings": {"glucose": {"codes": [{"system": LOINC, "code": "2345-7"}]}}
    }
    assert cells(run(RESULTS[:1], catalogue=catalogue)) == ["<60", ""]
    assert "are in 'g/L', 'mmol/L'" in run(catalogue=catalogue).err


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


def observation(name, hour, value, status="final", **more):
    return {
        "resourceType": "Observation",
        "id": name,
        "status": status,
        "subject": {"reference": "Patient/1"},
        "encounter": {"reference": "Encounter/e1"},
        "code": {"coding": [{"system": LOINC, "code": "2345-7"}]},
        "effectiveDateTime": f"2026-03-01T{hour:02}:00:00Z",
        "valueQuantity": {"value": value, "unit": "mmol/L"},
    } | more


def ndjson(*resources):
    return "".join(json.dumps(resource) + "\n" for resource in resources).encode()


TOLERANCE_TEST = {
    "resourceType": "DiagnosticReport",
    "status": "final",
    "code": {"coding": [{"system": LOINC, "code": "72171-2"}]},
    "result": [{"reference": "Observation/a"}],
}
REPORT = TOLERANCE_TEST | {"code": {"text": "Chemistry"}}
LATER = {"meta": {"lastUpdated": "2026-03-05T00:00:00Z"}}
BOUND = {"valueQuantity": {"value": 2, "unit": "mmol/L", "comparator": "<"}}


@pytest.mark.parametrize(
    "resources, flags, taken",
    [
        ([observation("a", 9, 5)], "", "90"),
        ([observation("a", 9, 5, **BOUND)], "", "<36"),
        ([observation("a", 9, 5, "preliminary")], "", "180"),
        ([observation("a", 9, 6, "corrected", **LATER), observation("a", 9, 5)], "", "108"),
        ([observation("a", 9, 5), observation("a", 9, 5, "entered-in-error")], "", "180"),
        ([observation("a", 9, 5, issued="2026-03-01T11:00:00Z")], "--until decided", "180"),
        ([observation("a", 9, 5, issued="2026-03-01T14:00:00Z")], "", "90"),
        ([observation("a", 9, 5, issued="2026-03-01T14:01:00Z")], "", "180"),
        ([observation("a", 9, 5), TOLERANCE_TEST], "", "180"),
        ([observation("a", 9, 5), REPORT], "", "90"),
        ([observation("a", 9, 5), REPORT | {"status": "entered-in-error"}], "", "180"),
        ([observation("a", 9, 5), REPORT | {"status": "cancelled"}], "", "180"),
        (
            [observation("a", 9, 5, code={"coding": [{"system": "urn:x", "code": "glucose"}]})],
            "",
            "180",
        ),
        ([observation("a", 9, 5, subject={"reference": "Group/1"})], "", "180"),
    ],
)
def test_fhir_is_read_as_the_service_reads_it(run, resources, flags, taken):
    result = run(gzip.compress(ndjson(*resources, observation("z", 10, 10))), f"--json {flags}")
    assert cells(result) == [taken, ""]
    assert sum(json.loads(result.out)["rows"].values()) == len(resources) + 1


BLANKS = CATALOGUE | {
    "tests": [{"name": "panel", "columns": ["glucose", "culture"], "cost": 1}],
    "findings": CATALOGUE["findings"]
    | {"glucose": CATALOGUE["findings"]["glucose"] | {"blank_is_result": True}},
}


def absent(reason):
    why = {"coding": [{"code": reason}]}
    return observation(reason, 9, 0, valueQuantity=None, dataAbsentReason=why)


def panel_of(result):
    part = {name: result[name] for name in ("code", "dataAbsentReason")}
    return observation("p", 9, 0, valueQuantity=None, code={"text": "Panel"}, component=[part])


@pytest.mark.parametrize(
    "results, cell",
    [
        ([at("2026-03-01 09:00", "")], ""),
        ([at("2026-03-01 09:00", "N/A")], ""),
        ([at("2026-03-01 09:00", "pending")], "not obtained"),
        ([at("2026-03-01 09:00", "clotted")], "not obtained"),
        ([at("2026-03-01 09:00", "clotted"), at("2026-03-01 10:00", "")], ""),
        ([at("2026-03-01 09:00", ""), at("2026-03-01 10:00")], "90"),
        (ndjson(absent("not-applicable")), ""),
        (ndjson(absent("error")), "not obtained"),
        (ndjson(panel_of(absent("error"))), "not obtained"),
        (ndjson(observation("a", 9, 5, "preliminary")), "not obtained"),
        (ndjson(observation("a", 9, 5, issued="2026-03-02T00:00:00Z")), "not obtained"),
    ],
)
def test_a_result_that_failed_does_not_pass_for_a_blank(run, results, cell):
    result = run(results, catalogue=BLANKS)
    assert cells(result) == [cell, ""]
    assert ("1 cells of 'glucose' say" in result.err) == (cell == "not obtained")


def test_results_issued_after_the_window_are_counted(run):
    result = run(ndjson(observation("a", 9, 5, issued="2026-03-02T00:00:00Z")), "--json")
    assert "1 results were taken in a visit's window and issued after it" in result.err
    assert json.loads(result.out)["rows"]["outside the window"] == 1


def test_visits_may_be_encounters_and_a_patient_gives_the_age(run):
    catalogue = CATALOGUE | {
        "tests": [*CATALOGUE["tests"], {"name": "age", "columns": ["age"], "cost": 0}],
        "findings": CATALOGUE["findings"] | {"age": {"unit": "a", "from_patient": "birth_date"}},
    }
    patient = {"resourceType": "Patient", "id": "1", "birthDate": "1976-03-02"}
    visits = [VISITS[0], ["e1", *VISITS[1][1:]]]
    result = run(ndjson(observation("a", 9, 5), patient), visits=visits, catalogue=catalogue)
    assert (cells(result), cells(result, "age")) == (["90"], ["49"])


def test_a_cut_line_of_ndjson_is_named(run):
    assert "line 2: it is no FHIR" in run(ndjson(*[observation("a", 9, 5)] * 2)[:-9]).err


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
