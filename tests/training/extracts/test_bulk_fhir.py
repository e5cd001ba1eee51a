"""A FHIR bulk export: whose each result is, and what other lines take back."""

import csv
import gzip
import json

import pytest

from tests.support.tables import workup, write_csv

LOINC = "http://loinc.org"
CATALOGUE = {
    "label": "dx",
    "tests": [{"name": name, "columns": [name], "cost": 1} for name in ("age", "glucose")],
    "findings": {
        "age": {"unit": "a", "from_patient": "birth_date"},
        "glucose": {
            "unit": "mg/dL",
            "codes": [{"system": LOINC, "code": "2345-7"}],
            "not_within": [{"system": LOINC, "code": "72171-2"}],
        },
    },
}
WINDOW = ("--id", "visit", "--start", "arrived", "--within-hours", "6")


def resource(kind, id, **fields):
    return {"resourceType": kind, "id": id} | fields


def link(*names):
    return [{"reference": name} for name in names]


def stamp(day):
    return {"meta": {"lastUpdated": f"2026-03-{day:02}T00:00:00Z"}}


def glucose(id="a", value=90, at="09:00", **fields):
    return (
        resource(
            "Observation",
            id,
            status="final",
            code={"coding": [{"system": LOINC, "code": "2345-7"}]},
            subject={"reference": "Patient/1"},
            effectiveDateTime=f"2026-03-01T{at}:00Z",
            valueQuantity={"value": value, "unit": "mg/dL"},
        )
        | fields
    )


def deletion(*names):
    entries = [{"request": {"method": "DELETE", "url": name}} for name in names]
    return {"resourceType": "Bundle", "type": "transaction", "entry": entries}


def report(*results, status="final", **fields):
    return resource("DiagnosticReport", "r", status=status, result=link(*results), **fields)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Each resource is in a file of its own. The answer gains the written `rows`."""
    monkeypatch.chdir(tmp_path)

    def run(*resources, visits=("1",), catalogue=CATALOGUE):
        rows = [[visit, "2026-03-01T08:00Z", "ill"] for visit in visits]
        write_csv(tmp_path / "visits.csv", [["visit", "arrived", "dx"], *rows])
        (tmp_path / "tests.json").write_text(json.dumps(catalogue))
        files = [f"{number}.ndjson" for number in range(len(resources))]
        for name, each in zip(files, resources, strict=True):
            content = each if isinstance(each, bytes) else json.dumps(each).encode() + b"\n"
            (tmp_path / name).write_bytes(content)
        flags = (*WINDOW, "--catalogue", "tests.json", "--out", "out.csv")
        result = workup("cohort", "visits.csv", *files, *flags)
        if result.code == 0:
            result.rows = list(
                csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
            )
        return result

    return run


ERROR = {"status": "entered-in-error"}
PANEL = resource("Observation", "p", status="final", code={}, hasMember=link("Observation/a"))
TOLERANCE_TEST = {"code": {"coding": [{"system": LOINC, "code": "72171-2"}]}}
ORDERED = glucose(basedOn=link("ServiceRequest/s"))
ORDER = resource("ServiceRequest", "s", status="active", intent="order")


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("resources", "taken"),
    [
        ([glucose(), deletion("Observation/a")], "200"),
        ([glucose(**stamp(2)), deletion("https://x.example/fhir/Observation/a")], "200"),
        ([glucose(), deletion("Patient/a", "Observation/b")], "90"),
        ([glucose(), report("Observation/a"), deletion("DiagnosticReport/r")], "200"),
        ([glucose(), report("Observation/a"), report(**ERROR)], "200"),
        ([glucose(), PANEL, report("Observation/p", **ERROR)], "200"),
        ([glucose(), report(**ERROR, **stamp(2)), report("Observation/a", **stamp(3))], "90"),
        ([glucose(**stamp(2)), resource("Observation", "a", **ERROR)], "200"),
        ([glucose(**stamp(2)), glucose(at="23:00", **ERROR)], "200"),
        ([glucose(**stamp(3)), glucose(**ERROR, **stamp(2))], "90"),
        ([glucose(**stamp(2)), glucose(value=95, status="amended")], "95"),
        ([glucose(), glucose(status="corrected", subject={"reference": "Patient/2"})], "200"),
        ([ORDERED, ORDER], "90"),
        ([ORDERED, ORDER | TOLERANCE_TEST], "200"),
        ([ORDERED, ORDER | ERROR], "200"),
    ],
)
def test_another_line_reaches_its_result_in_any_order(run, resources, taken, step):
    result = run(*resources[::step], glucose("z", 200, "10:00"))
    assert result.rows[0]["glucose"] == taken


def test_an_encounter_has_its_own_patients_age(run):
    patients = [
        resource("Patient", id, birthDate=f"{year}-01-01")
        for id, year in (("1", 1990), ("2", 1940), ("3", 1950), ("72", 1980))
    ]
    result = run(
        *patients,
        glucose(encounter={"reference": "Encounter/1"}),
        resource("Encounter", "2", subject={"reference": "Patient/72"}),
        visits=("Encounter/1", "Encounter/2", "Encounter/3"),
    )
    assert [row["age"] for row in result.rows] == ["36", "46", ""]


def test_the_latest_details_of_a_patient_count(run):
    new, old = (
        resource("Patient", "1", birthDate=f"{year}-01-01", **stamp(day))
        for year, day in ((1990, 3), (1940, 2))
    )
    assert run(new, old, glucose()).rows[0]["age"] == "36"
    assert run(new, glucose(), deletion("Patient/1")).rows[0]["age"] == ""


def test_a_result_follows_a_chain_of_merges_until_one_is_undone(run):
    def linked(id, kind, other):
        return resource("Patient", id, link=[{"type": kind, "other": link(other)[0]}], **stamp(2))

    merges = (linked("1", "replaced-by", "Patient/2"), linked("3", "replaces", "Patient/2"))
    lines = (glucose(), *merges, linked("4", "seealso", "Patient/1"))
    result = run(*lines, visits="1234")
    assert [row["glucose"] for row in result.rows] == ["90", "90", "90", ""]
    result = run(resource("Patient", "1", **stamp(3)), *lines, visits="1234")
    assert [row["glucose"] for row in result.rows] == ["90", "", "", ""]


def test_an_error_file_is_reported_without_its_text(run):
    issue = {"severity": "error", "code": "incomplete", "diagnostics": "Patient Jones failed"}
    result = run(glucose(), {"resourceType": "OperationOutcome", "issue": [issue]})
    said = " ".join(result.err.split())
    assert "1.ndjson reports" in said and "incomplete" in said and "Jones" not in said


def test_a_bundle_of_resources_is_refused_by_name(run):
    result = run({"resourceType": "Bundle", "entry": [{"resource": glucose()}]})
    assert result.code == 2 and "0.ndjson, line 1: it is a Bundle" in result.err


def test_a_line_past_the_limit_is_refused(run):
    endless = (
        gzip.compress(b'{"resourceType":"Binary","data":"') + gzip.compress(b"A" * 10**6) * 999
    )
    result = run(endless)
    assert result.code == 2 and "longer than 20 MB" in result.err
