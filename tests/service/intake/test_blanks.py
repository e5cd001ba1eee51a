"""A finding that was not obtained is no evidence. Only one that does not apply is a blank."""

import csv
import io
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

from tests.support.cohorts import fit_model, plain_cohort
from tests.support.hospital import Chart, bundle, concept, obx, reasons
from tests.support.service import command, running, warning_codes
from workup import save_model
from workup_service.monitoring import measured

LOCAL = "urn:workup:scan"
REASONS = "http://terminology.hl7.org/CodeSystem/data-absent-reason"
NOW = datetime.now(UTC).isoformat()


@pytest.fixture(scope="module")
def model():
    """The values are noise, and the ill nearly always have a diameter."""
    rng = np.random.default_rng(0)
    ill = rng.random(400) < 0.5
    values = rng.standard_normal((400, 2))
    values[rng.random(400) < np.where(ill, 0.05, 0.95), 1] = np.nan
    tests = [{"name": "scan", "columns": ["fluid", "diameter"], "cost": 1}]
    diameter = {"unit": "mm", "blank_is_result": True, "missing": [999]}
    findings = {"fluid": {"unit": "mm"}, "diameter": diameter}
    return fit_model(plain_cohort(values, ill, tests=tests, findings=findings), (100,))


@pytest.fixture(scope="module")
def service(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scan")
    save_model(model, folder / "scan")
    with running([folder / "scan"], url := f"sqlite:///{folder}/workup.db") as client:
        client.database = url
        yield client


@pytest.fixture
def chart(service):
    return Chart(service, "scan").open()


def fluid(chart):
    return chart.observation(concept("fluid", LOCAL), 0, "mm", NOW)


def diameter(chart, said, status="final", hour=1):
    """A version of one Observation, with a number or a reason for having none."""
    fields = {"id": "d", "status": status, "meta": {"lastUpdated": f"2024-03-01T{hour:02}:00:00Z"}}
    if isinstance(said, str):
        said, fields = None, fields | {"dataAbsentReason": concept(said, REASONS)}
    return chart.observation(concept("diameter", LOCAL), said, "mm", NOW, **fields)


def reading(state):
    """What the advice made of the diameter."""
    chance = state["probabilities"]["1"]
    return "blank" if chance < 0.2 else "measured" if chance > 0.8 else "unknown"


def test_a_missing_code_is_unknown_by_every_route(service, chart):
    sent = {"fluid": 0, "diameter": 999}
    assert reading(service.post("/recommend", json={"observations": sent}).json()) == "unknown"
    assert reading(Chart(service, "scan").open().observe(observations=sent)) == "unknown"
    assert reading(chart.fhir(bundle(fluid(chart), diameter(chart, 999)))) == "unknown"


@pytest.mark.parametrize("reason", ["error", "not-performed", "unknown", "masked", "as-text"])
def test_a_finding_that_was_not_obtained_is_no_evidence_and_is_not_asked_for(chart, reason):
    state = chart.fhir(bundle(fluid(chart), diameter(chart, reason)))
    assert (reading(state), state["next"], reasons(state)) == ("unknown", None, ["not_obtained"])
    assert state["observations"] == {"fluid": 0} and "not_obtained" in warning_codes(state)
    events = chart.client.get(f"{chart.url}/events").json()["events"]
    assert events[-1]["observations"]["diameter"]["not_measured"]
    again = {"observations": state["observations"], "unavailable": ["scan"]}
    stateless = chart.client.post("/recommend", json=again).json()
    assert (stateless["probabilities"], stateless["next"]) == (state["probabilities"], None)
    typed = chart.observe(observations={"diameter": None})
    assert (reading(typed), warning_codes(typed)) == ("blank", [])


@pytest.mark.parametrize(
    ("kind", "value", "status", "read", "asked"),
    [
        ("NM", "", "X", "unknown", False),
        ("NM", "", "N", "unknown", True),
        ("NM", "", "F", "unknown", True),
        ("CWE", "NA^Not applicable^HL70353", "F", "blank", False),
        ("CWE", "NA^^NULLFL", "X", "blank", False),
        ("CWE", "NA^^NULLFL", "P", "unknown", True),
        ("CWE", "NA^Not available^L", "F", "unknown", True),
    ],
)
def test_hl7_gives_a_blank_only_as_not_applicable(chart, kind, value, status, read, asked):
    absent = obx(f"diameter^^{LOCAL}", value, "", status, kind)
    chart.hl7(chart.oru(obx(f"fluid^^{LOCAL}", "0", "mm"), absent))
    assert (reading(chart.state), bool(chart.state["next"])) == (read, asked)


@pytest.mark.parametrize(
    ("first", "second", "status", "read"),
    [
        ("error", "not-applicable", "final", "blank"),
        ("error", "not-applicable", "corrected", "blank"),
        (1, "not-applicable", "corrected", "blank"),
        (1, "error", "corrected", "unknown"),
        ("not-applicable", "not-applicable", "final", "blank"),
        ("not-applicable", "error", "final", "unknown"),
        ("not-applicable", "error", "corrected", "unknown"),
        ("not-applicable", "not-applicable", "entered-in-error", "unknown"),
        ("not-applicable", 1, "corrected", "measured"),
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_a_blank_is_corrected_like_any_result(chart, first, second, status, read, step):
    chart.fhir(fluid(chart))
    for version in [diameter(chart, first), diameter(chart, second, status, hour=2)][::step]:
        chart.fhir(version)
    assert reading(chart.state) == read


def test_a_blank_goes_with_its_report_and_outlasts_a_failed_repeat(chart):
    blank = diameter(chart, "not-applicable")
    chart.fhir(bundle(fluid(chart), blank))
    assert reading(chart.fhir(diameter(chart, "error") | {"id": "repeat"})) == "blank"
    assert reading(chart.fhir(chart.report(blank, status="entered-in-error"))) == "unknown"


@pytest.mark.parametrize(("reason", "read"), [("error", "unknown"), ("not-applicable", "blank")])
def test_a_card_reads_the_chart_and_the_session_alike(chart, reason, read):
    results = fluid(chart), diameter(chart, reason)
    cards = chart.cards(prefetch=chart.prefetch(*results))
    chart.fhir(bundle(*results))
    cards += chart.cards()
    chance = f"{chart.state['probabilities']['1']:.0%}"
    assert reading(chart.state) == read
    for detail in (cards[0]["detail"], cards[1]["detail"]):
        assert chance in detail and ("diameter: blank" in detail) == (read == "blank")


def test_an_export_a_replay_and_an_audit_tell_the_three_apart(service, model, monkeypatch, capsys):
    ids = []
    for reason in ("not-applicable", "error", "temp-unknown"):
        chart = Chart(service, "scan").open()
        ids.append(chart.fhir(bundle(fluid(chart), diameter(chart, reason)))["id"])
        chart.cards()
    database = "--database", service.database
    rows = csv.DictReader(io.StringIO(command(monkeypatch, capsys, "export", *database)[1]))
    cells = {row["session_id"]: row["diameter"] for row in rows}
    assert [cells[each] for each in ids] == ["", "not obtained", "not obtained"]
    store = service.app.state.store
    sessions = store.run_now(lambda tx: [tx.session(each) for each in ids], store.operator)
    # Replayed, a blank is evidence and an unknown is none, as in the session.
    for session in sessions:
        session = replace(session, outcome=model.catalogue.labels[0])
        both = measured(model, [session])[None].pathway_alone
        if both.as_done.outcomes.scored:
            assert both.pathway.outcomes.confusion == both.as_done.outcomes.confusion
    assert command(monkeypatch, capsys, "audit", "verify", *database)[0] == 0


def test_a_blank_outlasts_a_preliminary_result_beside_it(chart):
    beside = fluid(chart)
    chart.fhir(diameter(chart, "not-applicable"))
    chart.fhir(beside | {"status": "preliminary"})
    assert reading(chart.fhir(beside)) == "blank"
