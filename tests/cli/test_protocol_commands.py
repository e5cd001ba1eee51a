"""Learning a flowchart, editing it, pricing the edit and saving it, as a committee would."""

import csv
import io
import json
from xml.etree import ElementTree

import pytest

from tests.support.manual import blocks
from tests.support.protocols import read
from tests.support.server import Server
from tests.support.tables import ward_rows, workup, write_ward
from workup import load_model
from workup.catalogue import parse_catalogue

ROWS = ward_rows(60)
QUICK = ("--error-price", 100, "--jobs", 1)
WRITTEN = """\
steps:
  <b>blood:
    order: [blood]
    then:
      - {when: [{finding: crp, op: ">=", value: 16}], answer: ill}
      - {answer: well}
"""


@pytest.fixture
def ward(tmp_path):
    (tmp_path / "old.yaml").write_text(WRITTEN)
    return write_ward(tmp_path, ROWS, referral_cost=20, referrals=True)


def test_an_edit_is_priced_patient_by_patient(ward, tmp_path):
    (tmp_path / "new.yaml").write_text(WRITTEN.replace("16", "12").replace("[b", "[pain, b"))
    files = ("--protocol", tmp_path / "old.yaml", "--protocol", tmp_path / "new.yaml")
    old, new = json.loads(workup("evaluate", *ward, *files, *QUICK, "--json").out)
    moved = [row[-1] for row in ROWS[1:] if row[4] and 12 <= float(row[4]) < 16]
    [change] = new["differences"]
    assert (old["differences"], change["against"]) == ([], "protocol old.yaml")
    assert change["misses"]["value"] == pytest.approx(-moved.count("ill") / 60, abs=1e-6)
    assert change["false_alarms"]["value"] == pytest.approx(moved.count("well") / 60, abs=1e-6)
    assert change["spend"] == {"value": 1, "low": 1, "high": 1}
    assert change["referrals"]["low"] < change["referrals"]["value"] == 0
    assert change["return"]["value"] == pytest.approx(new["return"] - old["return"], abs=1e-6)


def test_a_saved_protocol_is_replayed_drawn_and_reported(tmp_path):
    ward, out = write_ward(tmp_path, ROWS), tmp_path / "model"
    (tmp_path / "old.yaml").write_text(WRITTEN)
    trained = workup("train", *ward, "--protocol", tmp_path / "old.yaml", "--out", out, *QUICK)
    assert trained.code == 0, trained.err
    replayed = csv.DictReader(io.StringIO(workup("replay", out, ward[0]).out))
    assert [row["disposition"] for row in replayed] == [
        "refer" if not row[4] else "rule_in" if float(row[4]) >= 16 else "rule_out"
        for row in ROWS[1:]
    ]
    assert "If crp is at least 16: Answer ill." in workup("show", out).out
    drawing = ElementTree.fromstring(workup("show", out, "--svg").out)
    assert "<b>blood: Order blood" in drawing.find(".//*[@data-node='0']").itertext()
    assert workup("report", out, "--out", tmp_path / "report.html").code == 0
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "follows a protocol of 1 step" in page and "<b>blood" not in page
    assert workup("recode", out, *ward[1:], "--out", tmp_path / "recoded").code == 0


def test_a_learnt_flowchart_can_be_printed_and_trained_with_and_is_known_again(ward, tmp_path):
    first, second, file = tmp_path / "first", tmp_path / "second", tmp_path / "learnt.yaml"
    quick = (*QUICK, "--no-evaluate")
    learnt = workup("train", *ward, "--method", "flowchart", "--out", first, *quick)
    assert "learnt from" not in learnt.err
    file.write_text(workup("show", first, "--protocol").out, "utf-8")
    again = workup("train", *ward, "--protocol", file, "--out", second, *quick)
    assert "learnt from these same patients" in " ".join(again.err.split())
    assert load_model(second).version == load_model(first).version


@pytest.mark.parametrize(
    ("options", "message"),
    [(("--method", "flowchart"), "not both"), (("--min-sensitivity", 0.8), "as it is written")],
)
def test_an_option_that_could_do_nothing_is_refused(ward, tmp_path, options, message):
    out = ("--out", tmp_path / "model")
    result = workup("train", *ward, "--protocol", tmp_path / "old.yaml", *out, *options)
    assert result.code == 2 and message in " ".join(result.err.split())


def test_the_manuals_example_is_a_protocol():
    tests = {
        "Exam": "Migratory_Pain",
        "Blood count": "WBC_Count",
        "Ultrasound": "Appendix_Diameter",
    }
    catalogue = {
        "label": "Diagnosis",
        "diagnoses": {"appendicitis": None, "no appendicitis": None},
        "findings": {"Migratory_Pain": {"choices": {"no": 0, "yes": 1}}},
        "tests": [{"name": n, "columns": c, "cost": int(n != "Exam")} for n, c in tests.items()],
    }
    protocol = read(blocks("protocols.md", "yaml")[0], parse_catalogue(catalogue))
    assert list(protocol.steps) == ["bloods", "scan"]


@pytest.mark.slow
def test_answers_against_the_thresholds_show_wherever_a_protocol_is_measured(tmp_path):
    ward = write_ward(tmp_path, ROWS, positive="ill", thresholds={"rule_out": 0.1, "rule_in": 0.9})
    (tmp_path / "old.yaml").write_text(WRITTEN.replace("16", "25"))
    out, written = tmp_path / "models" / "ward", ("--protocol", tmp_path / "old.yaml", *QUICK)
    trained = workup("train", *ward, *written, "--out", out)
    replayed = workup("replay", out, ward[0])
    with Server(out.parent) as server:
        assert workup("replay", out, ward[0], "--url", server.url).out == replayed.out
    rows = list(csv.DictReader(io.StringIO(replayed.out)))
    assert list(rows[0])[-2:] == ["disposition", "protocol_disagrees"]
    marked = [row for row in rows if row["protocol_disagrees"] == "true"]
    assert marked and all(row["conclusive"] == "true" for row in marked)
    assert f"For {len(marked)} of 60 patients" in replayed.err
    assert f"answers {len(marked)} of 60 patients" in workup("validate", out, ward[0]).err
    evaluated = workup("evaluate", *ward, *written, "--json")
    found = json.loads(evaluated.out)[0]["protocol_disagrees"]
    assert 0 < found["wrong"] <= found["patients"]
    workup("report", out, "--out", tmp_path / "report.html")
    for text in (trained.err, evaluated.err, (tmp_path / "report.html").read_text("utf-8")):
        assert f"answers {found['patients']} of 60 patients" in text
