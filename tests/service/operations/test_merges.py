"""A merge is a fact about the patient: results, cards, holds, erasure and polling all follow it."""

from datetime import UTC, datetime, timedelta
from itertools import permutations

import pytest

from tests.support.hospital import Chart, obx, verdict
from tests.support.service import key_headers, refusal, running, sql, start
from workup_service.operations import purge

WOMAN = {"age": 45, "sex": "female", "trestbps": 120}


class Hospital:
    """Names each record by a letter, within one patient of the tests."""

    def __init__(self, client, headers=None):
        self.client, self.headers, self.chart = client, headers, Chart(client)

    def number(self, record):
        return f"{record}-{self.chart.number}"

    def named(self, record):
        return {"identifiers": [{"system": "GENERAL", "value": self.number(record)}]}

    def open(self, record, **body):
        return start(self.client, self.headers, model="heart", **self.named(record), **body)["id"]

    def session(self, id):
        return self.client.get(f"/sessions/{id}", headers=self.headers).json()

    def send(self, message):
        assert verdict(self.client.post("/hl7", content=message, headers=self.headers)) == "AA"

    def merge(self, prior, survivor, hour=12):
        pid, mrg = (f"{self.number(each)}^^^GENERAL^MR" for each in (survivor, prior))
        sent = f"20240301{hour:02}00+0000"
        self.send(self.chart.message("ADT^A40", f"MRG|{mrg}", pid=pid, sent=sent))

    def result(self, record, value):
        pid = f"{self.number(record)}^^^GENERAL^MR"
        self.send(self.chart.oru(obx(value=value), order=value, pid=pid))

    def ask(self, right, record):
        return self.client.post(f"/patients/{right}", json=self.named(record), headers=self.headers)

    def listed(self, record, **filters):
        filters["identifier"] = f"GENERAL|{self.number(record)}"
        return [
            each["id"] for each in self.client.get("/sessions", params=filters).json()["sessions"]
        ]


@pytest.fixture
def hospital(heart_models, database_url):
    with running(heart_models, database_url, retention_days=30) as client:
        yield Hospital(client)


def test_a_result_under_any_number_arrives_whatever_came_first(hospital):
    for steps in permutations(["AB", "BC", "open"]):
        for opened in "AC":
            patient = Hospital(hospital.client)
            for step in steps:
                if step == "open":
                    id = patient.open(opened)
                else:
                    patient.merge(*step)
            assert patient.session(id)["identifiers"] == patient.named("C")["identifiers"]
            for value, record in enumerate("ABC", 201):
                patient.result(record, value)
                assert patient.session(id)["observations"] == {"chol": value}
                assert patient.listed(record) == [id]


def test_a_merge_that_is_reversed_ends_at_the_later_survivor(hospital):
    id = hospital.open("A")
    hospital.merge("A", "B", hour=9)
    hospital.merge("B", "A", hour=10)
    hospital.merge("A", "B", hour=9)
    assert hospital.session(id)["identifiers"] == hospital.named("A")["identifiers"]
    assert sql(hospital.client, "SELECT count(*) FROM merges") == [(2,)]


def test_a_merge_stays_in_its_tenant(hospital):
    ours, theirs = (
        Hospital(hospital.client, key_headers(hospital.client, "admin", tenant)) for tenant in "xy"
    )
    theirs.chart = ours.chart
    id = theirs.open("B")
    ours.merge("A", "B")
    theirs.result("A", 201)
    assert theirs.session(id)["observations"] == {}
    assert theirs.ask("export", "B").json()["merges"] == []
    theirs.ask("erase", "B")
    assert len(ours.ask("export", "B").json()["merges"]) == 1


@pytest.mark.parametrize(("held", "erased"), ["AC", "CA", "AX"])
def test_a_hold_covers_every_record_of_the_patient(hospital, held, erased):
    id = hospital.open("C")
    hospital.ask("hold", held)
    for pair in ("AB", "XC", "BC"):
        hospital.merge(*pair)
    assert refusal(hospital.ask("erase", erased)) == (409, "legal_hold")
    assert refusal(hospital.client.delete(f"/sessions/{id}")) == (409, "legal_hold")
    assert hospital.ask("release", held).json()["held"] is False
    assert hospital.ask("erase", erased).json()["erased"] == [id]


def test_erasure_takes_the_patients_merges_and_no_others(hospital):
    for pair in ("AB", "BC", "XY"):
        hospital.merge(*pair)
    assert len(hospital.ask("export", "B").json()["merges"]) == 2
    hospital.ask("erase", "B")
    [(document,)] = sql(hospital.client, "SELECT document FROM merges")
    assert hospital.number("X") in document
    assert sql(hospital.client, "SELECT count(*) FROM merge_patients") == [(2,)]


def test_polling_lists_a_closed_session_that_a_merge_moved(hospital):
    id = hospital.open("A")
    hospital.client.post(f"/sessions/{id}/outcome", json={"diagnosis": "0"})
    since = datetime.now(UTC).isoformat()
    assert hospital.listed("A", updated_since=since) == []
    hospital.merge("A", "B")
    assert hospital.listed("B", updated_since=since) == [id]


def test_retention_counts_from_the_closing_and_keeps_the_merges_in_use(hospital, monkeypatch):
    closed, held = hospital.open("A"), hospital.open("I")
    for id in (closed, held):
        hospital.client.post(f"/sessions/{id}/outcome", json={"diagnosis": "0"})
    cutoff = datetime.now(UTC)
    hospital.open("Z")
    hospital.ask("hold", "H")
    for pair in ("AB", "HI", "XY", "YZ"):
        hospital.merge(*pair)
    state = hospital.client.app.state

    def purged(before):
        days = (datetime.now(UTC) - before) / timedelta(days=1)
        purge(state.store, state.settings.model_copy(update={"retention_days": days}))
        return [len(hospital.ask("export", each).json()["merges"]) for each in "BIZ"]

    assert purged(cutoff) == [1, 1, 2]
    assert (hospital.listed("B"), hospital.listed("I")) == ([], [held])
    assert purged(datetime.now(UTC)) == [0, 1, 2]


def test_two_open_work_ups_are_shown_as_two(hospital):
    def cards():
        patient = hospital.chart.patient(identifier=hospital.named("B")["identifiers"])
        return hospital.chart.cards(prefetch={"patient": patient, "observations": None})

    hospital.open("A", observations=WOMAN | {"cp": "atypical angina"})
    hospital.open("B", observations=WOMAN | {"cp": "asymptomatic", "ca": 3, "oldpeak": 3})
    [before] = cards()
    hospital.merge("A", "B")
    warning, *advice = cards()
    assert (warning["indicator"], "2 open work-ups" in warning["summary"]) == ("warning", True)
    assert len({card["summary"] for card in advice}) == 2
    assert before["summary"] in {card["summary"] for card in advice}
    assert len(hospital.listed("A")) == len(hospital.listed("B")) == 2


def test_the_most_urgent_card_is_first_and_is_never_cut(hospital):
    ill = {"age": 65, "sex": "male", "trestbps": 160, "cp": "asymptomatic", "ca": 3, "oldpeak": 3}
    ill |= {"chol": 280, "restecg": "normal"}
    hospital.open(
        "B",
        observations=ill
        | {"thal": "reversible defect", "thalach": 110, "exang": "yes", "slope": "flat"},
    )

    def cards():
        patient = {"resourceType": "Patient", "id": hospital.chart.ref}
        patient["identifier"] = hospital.named("B")["identifiers"]
        found = hospital.chart.cards(prefetch={"patient": patient, "observations": None})
        return [card["summary"] for card in found]

    [urgent] = cards()
    assert "Likely diagnosis" in urgent or "Ruled in" in urgent
    for _ in range(5):
        hospital.open("B")
    _, first, *others = cards()
    assert (first, len(others), urgent in others) == (urgent, 4, False)


@pytest.mark.parametrize("field", ["search", "patient"])
def test_the_worklist_finds_a_patient_by_a_retired_number(hospital, field):
    ids = {hospital.open(record) for record in "AC"}
    hospital.open("Z")
    for pair in ("AB", "BC"):
        hospital.merge(*pair)
    for record in "ABC":
        page = hospital.client.post("/worklist", json={field: hospital.number(record).lower()})
        assert {each["id"] for each in page.json()["sessions"]} == ids


@pytest.mark.parametrize("chain", [["AB"], ["AB", "BD"], ["XA", "AB"]])
def test_a_session_follows_the_merge_that_overrules_its_own(hospital, chain):
    moved, stays, other = (hospital.open(record) for record in (chain[0][0], "B", "C"))
    for pair in chain:
        hospital.merge(*pair, hour=9)
    hospital.merge("A", "C", hour=10)
    hospital.merge("A", "B", hour=9)
    assert hospital.session(moved)["identifiers"] == hospital.named("C")["identifiers"]
    doubted = [hospital.session(id)["identity"]["merge_undone"] for id in (moved, stays, other)]
    assert doubted == [True, True, False]
    assert "another patient's" in hospital.session(stays)["warnings"][0]["message"]
    for record, value, held in (
        ("A", 201, [201, None]),
        ("B", 202, [201, 202]),
        ("C", 203, [203, 202]),
    ):
        hospital.result(record, value)
        assert [hospital.session(id)["observations"].get("chol") for id in (moved, stays)] == held
    assert hospital.listed("B") == [stays]
    hospital.ask("hold", "A")
    assert refusal(hospital.ask("erase", "C")) == (409, "legal_hold")
    hospital.ask("release", "A")
    assert hospital.ask("erase", "B").json()["erased"] == [stays]
