"""Referrals, red flags and rounds, from a saved model through to each of its readers."""

import csv
import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fhir.resources.R4B.bundle import Bundle

from tests.support.cohorts import CLINIC, clinic_cohort, clinic_model
from tests.support.committee import COMMITTEE, committee_model, under
from tests.support.hospital import Chart, bundle
from tests.support.protocols import following
from tests.support.service import report, running, start
from tests.support.tables import workup
from workup import SettingsError, load_model, save_model
from workup.client import Client
from workup_training import PathwayClassifier
from workup_training.replays import replay_offline, replay_served
from workup_training.tables import Patients

COHORT = under(COMMITTEE, clinic_cohort(60, seed=3, missing=0.08))
FRAME = pd.DataFrame(COHORT.values, columns=COHORT.catalogue.columns)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("committee")
    save_model(committee_model(), root / "clinic")
    return root / "clinic"


@pytest.fixture
def service(folder, sqlite_url):
    with running(folder, sqlite_url) as client:
        yield client


def test_a_served_replay_is_the_offline_one_and_verifies(service, sqlite_url):
    model, patients = committee_model(), Patients(COHORT.values, None)
    client = Client("http://localhost", http=service)
    served = replay_served(client, "clinic", model, model.point(), patients, print)
    offline = replay_offline(model, model.point(), patients)
    for ours, theirs in zip(served, offline, strict=True):
        assert vars(ours) == vars(theirs) | {"probability": pytest.approx(theirs.probability)}
    assert {row.disposition for row in served} == {"rule_out", "rule_in", "refer"}
    assert workup("audit", "verify", "--database", sqlite_url).out.endswith("Differences: 0.\n")
    figures = client.monitoring("clinic")
    assert figures["advice"]["departed"] <= np.isnan(COHORT.values).sum()
    referred = sum(row.disposition == "refer" for row in served)
    assert figures["dispositions"]["refer"]["sessions"] == referred


def test_replay_ends_with_the_columns_of_the_features_in_use(folder, tmp_path):
    FRAME.to_csv(tmp_path / "patients.csv", index=False)
    done = workup("replay", folder, tmp_path / "patients.csv")
    rows = list(csv.DictReader(io.StringIO(done.out)))
    referred = sum(row["disposition"] == "refer" for row in rows)
    assert f"{referred} of 60 patients are referred" in done.err
    assert list(rows[0])[-4:] == ["conclusive", "disposition", "rounds", "minutes"]
    for row in rows:
        assert sum(map(int, row["rounds"].split(";"))) == len(row["tests"].split(";"))
        assert (row["conclusive"] == "false") == (row["disposition"] == "refer")


def test_monitoring_counts_red_flags_and_takes_no_referral_for_a_miss(service):
    session = start(service, observations={"age": 30, "pain": "none", "marker": 2})
    flagged = report(service, session, {"enzyme": 136})
    assert flagged["diagnosis"]["disposition"] == "refer"
    service.post(f"/sessions/{session['id']}/outcome", json={"diagnosis": "ill"})
    figures = service.get("/models/clinic/monitoring").json()
    assert figures["red_flags"] == {"Call the surgeon": 1, "A large mass": 0}
    assert figures["dispositions"]["refer"]["ill"] == 1
    assert figures["outcomes"]["sensitivity"]["value"] == 1


def test_the_estimator_gives_dispositions_and_counts_their_cost():
    labels = np.array(COHORT.catalogue.labels)[COHORT.labels]
    fitted = PathwayClassifier(CLINIC | COMMITTEE, error_price=3000).fit(FRAME, labels)
    referred = fitted.dispositions(FRAME) == "refer"
    with pytest.warns(UserWarning, match=f"{referred.sum()} of 60 patients are referred"):
        errors = np.where(referred, 600 / 3000, fitted.predict(FRAME) != labels)
    bills = fitted.spend(FRAME) + fitted.minutes(FRAME) * 30 / 60
    assert referred.any()
    assert fitted.mean_return(FRAME, labels) == pytest.approx(1 - np.mean(errors + bills / 3000))
    with pytest.raises(SettingsError, match="need 'thresholds'"):
        PathwayClassifier(error_price=10).fit(FRAME[["age"]], labels).dispositions(FRAME)


def test_the_waiting_price_can_be_given_to_train_and_needs_turnarounds(tmp_path):
    labels = np.array(COHORT.catalogue.labels)[COHORT.labels]
    FRAME.assign(diagnosis=labels).to_csv(data := tmp_path / "patients.csv", index=False)
    options = ("--waiting-price", 90, "--error-price", 300, "--no-evaluate", "--jobs", 1)

    def train(rules):
        (catalogue := tmp_path / "catalogue.json").write_text(json.dumps(CLINIC | rules))
        return workup("train", data, "--catalogue", catalogue, "--out", tmp_path / "m", *options)

    assert "needs a 'turnaround'" in train({}).err
    whole = {"findings": CLINIC["findings"] | {"marker": {"whole_number": True}}}
    assert "'marker' must be a whole number" in train(COMMITTEE | whole).err
    assert train(COMMITTEE).code == 0
    assert load_model(tmp_path / "m").catalogue.waiting_price == 90


def card_and_resources(service, observations, **opening):
    chart = Chart(service, "clinic").open(observations=observations, **opening)
    reply = service.get(f"{chart.url}/fhir").json()
    Bundle.model_validate(reply)
    [card] = chart.cards(prefetch={"patient": chart.patient(), "observations": bundle()})
    return card, [entry["resource"] for entry in reply["entry"]]


def test_a_round_is_an_order_for_each_of_its_tests(service):
    card, orders = card_and_resources(service, {"age": 50, "pain": "dull", "pregnant": "no"})
    assert card["summary"].startswith("Next tests, together: ")
    assert [each["isRecommended"] for each in card["suggestions"]] == [True] * len(orders)
    assert len({order["id"] for order in orders}) == len(orders) > 1
    assert len({order["requisition"]["value"] for order in orders}) == 1


def test_a_referral_is_no_diagnosis_on_a_card_or_in_fhir(service):
    values = {"age": 50, "pain": "dull", "enzyme": 92, "marker": 5.6, "pregnant": "no"}
    card, [assessment] = card_and_resources(service, values, unavailable=["scan"])
    assert (card["indicator"], assessment["status"]) == ("warning", "preliminary")
    assert (
        card["summary"]
        == assessment["mitigation"]
        == "Refer this patient: no diagnosis can be given"
    )
    assert assessment["meta"]["tag"] == [{"system": "urn:workup:status", "code": "inconclusive"}]
    assert first_prediction(assessment) == "Ill"
    assert assessment["prediction"][0]["probabilityDecimal"] < 0.5


def first_prediction(assessment):
    return assessment["prediction"][0]["outcome"]["text"]


def test_a_disputed_rule_out_leads_with_the_dispute_on_a_card_and_in_fhir(tmp_path, sqlite_url):
    save_model(following(), tmp_path / "clinic")
    low = {"age": 40, "pain": "none", "enzyme": 70}
    with running(tmp_path / "clinic", sqlite_url) as service:
        card, [assessment] = card_and_resources(service, low | {"size": 31, "density": 50})
        plain_card, [plain] = card_and_resources(service, low)
    assert card["indicator"] == "warning"
    assert card["summary"].startswith("Check this answer: the protocol rules out Ill")
    assert (assessment["mitigation"], first_prediction(assessment)) == (card["summary"], "Ill")
    assert (plain_card["indicator"], first_prediction(plain)) == ("info", "Well")
    assert plain["meta"]["tag"][0]["code"] == "diagnosed" and "mitigation" not in plain


def test_the_first_prediction_is_the_diagnosis_though_another_is_likelier(tmp_path, sqlite_url):
    model = clinic_model()
    cautious = replace(model.point(300), losses=np.array([[0, 30.0], [1, 0]]))
    save_model(replace(model, points=(cautious,), default_error_price=300), tmp_path / "clinic")
    known = {"age": 50, "pain": "dull", "pregnant": "no", "enzyme": 92, "marker": 5}
    known |= {"size": 22, "density": 42, "grade": 12}
    with running(tmp_path / "clinic", sqlite_url) as service:
        _, [assessment] = card_and_resources(service, known)
    assert (assessment["status"], first_prediction(assessment)) == ("final", "Ill")
    assert assessment["prediction"][0]["probabilityDecimal"] < 0.5


@pytest.mark.parametrize("age", [50, 12])
def test_a_red_flag_leads_a_card_and_a_fhir_reply_even_if_ineligible(service, age):
    card, [resource] = card_and_resources(service, {"age": age, "enzyme": 138})
    assert (card["indicator"], card["summary"]) == ("critical", "Red flag: Call the surgeon")
    said = resource.get("mitigation") or resource["issue"][0]["details"]["text"]
    assert said.startswith("Red flag: Call the surgeon")
