"""A silent trial: advice that is logged and never shown, and the pathway judged by itself."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

from benchmarks.routine import clinic
from benchmarks.routine.estimates import DOCTORS, records_of, truth_of
from tests.support.cohorts import clinic_cohort, clinic_model, fit_model
from tests.support.hospital import Chart, obx, verdict
from tests.support.service import key_headers, meanwhile, refusal, report, running, sql, start
from tests.support.tables import workup
from workup import SettingsError
from workup.decision import play
from workup.record import Observation
from workup_service.monitoring import measured
from workup_service.operations import OutcomeRow, load_outcomes
from workup_service.sessions import Change, begin
from workup_training.replays import observations_of
from workup_training.tables import Patients

EVERYTHING = {"age": 50, "pain": 1, "enzyme": 80, "marker": 5, "size": 20, "density": 40}
ADVICE = ("next", "diagnosis", "probabilities", "stop_reason", "node")
MONITORING = "/models/clinic/monitoring"


def assert_silent(view):
    assert view["shadow"] and [view[name] for name in ADVICE] == [None] * len(ADVICE)
    assert view["status"] in ("awaiting_test", "closed")
    assert [warning["code"] for warning in view["warnings"]] == ["shadow"]
    assert not view["explanation"]["evidence"] and not view["explanation"]["alternatives"]


def test_only_an_auditor_sees_a_shadow_sessions_advice(client):
    clinician, auditor, admin = (
        key_headers(client, role) for role in ("clinical", "audit", "admin")
    )
    twin = report(client, start(client, clinician), EVERYTHING, clinician)
    session = start(client, clinician, shadow=True, patient_ref="p")
    path = f"/sessions/{session['id']}"
    once = clinician | {"Idempotency-Key": "once"}
    views = [session, *(report(client, session, EVERYTHING, once) for _ in range(2))]
    for headers in (clinician, admin):
        views.append(client.get(path, headers=headers).json())
        views += client.get("/sessions?shadow=true", headers=headers).json()["sessions"]
        events = client.get(f"{path}/events", headers=headers).json()["events"]
        assert {(event["recommendation"], event["followed"]) for event in events} == {(None, None)}
        diagnosed = client.get("/sessions?status=diagnosed", headers=headers).json()["sessions"]
        assert [each["id"] for each in diagnosed] == [twin["id"]]
        [entry] = client.get(f"{path}/fhir", headers=headers).json()["entry"]
        assert entry["resource"]["resourceType"] == "OperationOutcome"
        assert "silent trial" in str(entry)
    board = client.post("/worklist", json={}, headers=clinician).json()["sessions"]
    assert [each["id"] for each in board] == [twin["id"]]
    logged = client.get(f"{path}/events", headers=auditor).json()["events"][-1]["recommendation"]
    assert logged["probabilities"] == twin["probabilities"]
    views.append(client.post(f"{path}/outcome", json={"diagnosis": "ill"}, headers=admin).json())
    assert len(views) == 8
    for view in views:
        assert_silent(view)
    volumes = [client.get(MONITORING, headers=h).json()["volume"] for h in (clinician, auditor)]
    assert [(each["sessions"], each["in_trial"]) for each in volumes] == [(1, None), (1, 1)]
    assert refusal(client.get(f"{MONITORING}?shadow=true", headers=clinician))[0] == 403


def test_a_shadow_session_takes_messages_and_raises_no_card(heart_models, sqlite_url):
    with running(heart_models, sqlite_url) as client:
        chart = Chart(client).open(shadow=True)
        assert_silent(chart.fhir(chart.observation()))
        assert verdict(chart.hl7(chart.oru(obx("8480-6", "150", "mm[Hg]")), "/hl7")) == "AA"
        assert chart.found == {"chol": 233, "trestbps": 150}
        assert chart.cards() == chart.cards("order-sign", [chart.order()]) == []
        assert len(chart.open().cards()) == 1


def test_a_result_or_an_order_opens_one_session_where_the_site_sets_it(heart_models, database_url):
    with running(heart_models, database_url, shadow_models=["heart"]) as client:
        tested, ordered, unrelated = (Chart(client) for _ in range(3))
        results = [obx(), obx("8480-6", "150", "mm[Hg]"), obx("1558-6", "90")]
        messages = [tested.oru(each, order=f"A{n}") for n, each in enumerate(results)]
        messages += [ordered.oru(obx(value="", status="I")), unrelated.oru(obx("0000-0"))]
        with ThreadPoolExecutor(5) as pool:
            replies = list(pool.map(lambda text: client.post("/hl7", content=text), messages))
        assert {verdict(reply) for reply in replies} == {"AA"}
        client.post("/hl7", content=unrelated.oru(obx(), mode="T"))
        sessions = {
            s["identifiers"][0]["value"]: s for s in client.get("/sessions").json()["sessions"]
        }
        assert sql(client, "SELECT count(*) FROM sessions") == [(2,)]
        assert sessions[tested.number]["observations"].keys() == {"chol", "trestbps", "fbs"}
        assert sessions[tested.number]["cost"]["spent"] > 0
        assert sessions[ordered.number]["pending"]
        for view in (*sessions.values(), start(client, model="heart")):
            assert_silent(view)
        assert unrelated.cards("order-sign", [unrelated.order()]) == []
        assert refusal(client.post("/recommend", json={"model": "heart"})) == (403, "forbidden")
    assert workup("audit", "verify", "--database", database_url).code == 0


def test_opening_holds_no_lock_while_it_advises(heart_models, database_url, monkeypatch):
    trial = {"shadow_models": ["heart"]}

    def overtake():
        other.post("/hl7", content=chart.oru(obx("8480-6", "150", "mm[Hg]"), order="A2"))

    with (
        running(heart_models, database_url, **trial) as client,
        running(heart_models, database_url, **trial) as other,
    ):
        chart = Chart(client)
        meanwhile(monkeypatch, overtake, lambda case: "chol" in case.readings)
        assert verdict(chart.hl7(chart.oru(obx()), "/hl7")) == "AA"
        [session] = client.get("/sessions").json()["sessions"]
    assert session["observations"] == {"chol": 233, "trestbps": 150}


def test_a_trial_does_not_hide_an_error_from_an_ordinary_sessions_feed(heart_models, sqlite_url):
    with running(heart_models, sqlite_url, shadow_models=["site"]) as client:
        chart = Chart(client).open()
        # Only the model in the trial knows this unit.
        assert verdict(chart.hl7(chart.oru(obx(value="0.2", unit="g/dL")), "/hl7")) == "AE"
        [silent] = client.get("/sessions?shadow=true").json()["sessions"]
        assert (chart.found, silent["observations"]) == ({}, {"chol": 200})


@pytest.mark.parametrize("with_ordinary", [True, False])
def test_a_batch_with_a_contradicted_shadow_session_is_acknowledged_truthfully(
    heart_models, sqlite_url, with_ordinary
):
    with running(heart_models, sqlite_url) as client:
        charts = [Chart(client).open()] * with_ordinary
        doubted = Chart(client).open(shadow=True, observations={"age": 20})
        charts += [Chart(client).open(shadow=True), doubted, Chart(client)]
    lines = []
    for chart in charts:
        lines += [f"PID|1||{chart.number}^^^GENERAL^MR||||19500101"]
        lines += [f"OBR|1||{chart.number}|PANEL^Panel^L", obx()]
    header = doubted.oru().partition("\r")[0]
    with running(heart_models, sqlite_url, shadow_models=["heart"]) as client:
        reply = client.post("/hl7", content="\r".join([header, *lines]))
        sessions = client.get("/sessions").json()["sessions"]
    taken = sum("chol" in each["observations"] for each in sessions)
    assert (verdict(reply), taken) == (("AA", 3) if with_ordinary else ("AE", 0))
    assert sum(bool(each["identity"]["conflict"]) for each in sessions) == 1


def test_a_misspelt_trial_stops_the_start(models, sqlite_url):
    with pytest.raises(SettingsError, match="Did you mean 'clinic'"):
        running(models, sqlite_url, shadow_models=["clinc"]).__enter__()


def test_monitoring_keeps_the_pathways_own_result_apart(models, sqlite_url):
    model, cohort = clinic_model(), clinic_cohort(40, seed=3, missing=0)
    catalogue, table = model.catalogue, Patients(cohort.values, None)
    truth = play(model, model.point(), cohort.values)
    with running(models, sqlite_url) as client:
        for row, label in enumerate(cohort.labels):
            session = start(client, shadow=True)
            report(client, session, observations_of(catalogue, table, row))
            outcome = {"diagnosis": catalogue.labels[label]}
            client.post(f"/sessions/{session['id']}/outcome", json=outcome)
        start(client, shadow=True)
        figures = client.get(MONITORING).json()
        first_test = start(client)["next"]["test"]
        live = client.get(MONITORING).json()
        trial = client.get(MONITORING, params={"shadow": True}).json()
    assert (figures["shadow"], trial["pathway_alone"]) == (True, figures["pathway_alone"])
    assert (live["shadow"], live["volume"]["sessions"], live["volume"]["in_trial"]) == (
        False,
        1,
        41,
    )
    alone = figures["pathway_alone"]
    assert alone == figures["by_error_price"][0]["pathway_alone"]
    assert (alone["not_worked_out"], alone["lacking"]) == (1, {first_test: 1})
    eligible = truth.diagnosis >= 0
    assert (alone["worked_out"], alone["ineligible"]) == (eligible.sum(), (~eligible).sum())
    right = (truth.diagnosis == cohort.labels)[eligible]
    assert alone["pathway"]["outcomes"]["unadjusted"]["accuracy"]["value"] == pytest.approx(
        right.mean(), abs=1e-4
    )
    spends = [alone[arm]["mean_spend"]["value"] for arm in ("as_done", "pathway")]
    # The session with no results counts too, with drawn ones.
    assert spends[1] == pytest.approx(truth.cost[eligible].mean(), abs=1)
    assert 0 < alone["saving"]["value"] == pytest.approx(-np.diff(spends)[0], abs=1e-3)
    assert alone["as_done"]["outcomes"]["accuracy"] == figures["outcomes"]["accuracy"]


@pytest.mark.parametrize(
    ("ending", "counts"), [("unavailable", (0, 1)), ("null", (0, 1)), ("result", (1, 0))]
)
def test_an_order_that_ends_with_no_result_was_not_followed(models, sqlite_url, ending, counts):
    with running(models, sqlite_url) as client:
        session = start(client, observations={"age": 50, "pain": 1})
        advised = session["next"]
        report(client, session, pending=[advised["test"]])
        if ending == "unavailable":
            report(client, session, unavailable=[advised["test"]])
        else:
            values = EVERYTHING | {"pregnant": "no"} if ending == "result" else {}
            report(client, session, {name: values.get(name) for name in advised["findings"]})
        uptake = client.get(MONITORING).json()["advice"]
    assert (uptake["followed"], uptake["departed"]) == counts


def test_confirmed_diagnoses_are_loaded_from_a_table(client, database_url, tmp_path):
    def load(text, *options):
        (tmp_path / "truth.csv").write_text(f"Patient;Final\n{text}")
        columns = ["--model", "clinic", "--id", "Patient", "--diagnosis", "Final"]
        return workup(
            "outcomes", tmp_path / "truth.csv", *columns, *options, "--database", database_url
        )

    def outcomes():
        views = (client.get(f"/sessions/{each['id']}").json() for each in sessions)
        return [view["outcome"] and view["outcome"]["diagnosis"] for view in views]

    sessions = [start(client, shadow=True, patient_ref=ref) for ref in ("007", "twice", "twice")]
    sessions.append(start(client, identifiers=[{"system": "GENERAL", "value": "12"}]))
    for text, words in [("007;ill\n007;well\n", "Rows 2 and 3"), ("12;ill\n007;x\n", "Row 3")]:
        refused = load(text)
        assert refused.code == 2 and words in refused.err
    table = f"007;ILL\ntwice;ill\nSECRET;ill\n{sessions[2]['id']};well\n12;\n"
    assert "Recorded: 2." in load(table, "--dry-run").out
    assert outcomes() == [None] * 4
    done = load(table)
    assert done.out == "Recorded: 2. Already recorded: 0. Rows with a blank: 1.\n"
    assert "several sessions" in done.err and "Rows: " in done.err and "SECRET" not in done.err
    assert "Already recorded: 2." in load(table).out
    assert "--amend" in load("007;well\n").err
    load("12;well\n", "--system", "GENERAL")
    assert outcomes() == ["ill", None, "well", "well"]
    load("007;well\n", "--amend")
    assert outcomes()[0] == "well"


def test_a_table_does_not_override_what_is_done_while_it_is_checked(client):
    paths = [f"/sessions/{start(client, patient_ref=ref)['id']}" for ref in "abcd"]

    def rows():
        yield from (OutcomeRow(n, ref, "ill") for n, ref in enumerate("abcdda"))
        client.post(f"{paths[0]}/outcome", json={"diagnosis": "well"})
        client.post(f"{paths[1]}/cancel", json={"reason": "Opened twice."})
        client.delete(paths[2])

    assert load_outcomes(client.app.state.store, "default", "clinic", rows()) == {
        "another outcome": [0, 5],
        "no session": [1, 2],
        "recorded": [3],
        "already recorded": [4],
    }
    assert client.get(paths[0]).json()["outcome"]["diagnosis"] == "well"


def test_a_trial_counts_the_patients_for_whom_the_doctors_left_out_a_test():
    """The doctors scan, and confirm, mostly those who look ill."""
    model = fit_model(clinic.patients(900, np.random.default_rng(0))[0], (1000,))
    records = records_of(DOCTORS["Both, and follow up abnormal scans"], 1500, seed=0)
    table, sessions = Patients(records.values, None), []
    for row, label in enumerate(records.labels):
        given = observations_of(model.catalogue, table, row)
        results = {n: Observation(n, value) for n, value in given.items() if value is not None}
        session = begin(model, "m", Change(results=results), now=datetime.now(UTC), tenant="t")
        charges = tuple(replace(charge, prior=False) for charge in session.session.charges)
        outcome = ("well", "ill", None)[label]
        sessions.append(replace(session.session, charges=charges, outcome=outcome))
    alone = measured(model, sessions)[None].pathway_alone
    sensitivity, _, spend, _ = truth_of(model, 20_000)
    found = alone.pathway.outcomes.sensitivity
    assert alone.not_worked_out > 300 and found.range is None
    assert found.low < sensitivity < found.high < found.low + 0.3
    assert alone.pathway.mean_spend.value == pytest.approx(spend, abs=3)
