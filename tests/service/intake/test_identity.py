"""Whose result it is: identifier types, birth dates, deaths and merges."""

from datetime import UTC, datetime

import pytest

from tests.support.hospital import (
    CHOLESTEROL,
    MRN,
    Chart,
    bundle,
    concept,
    obx,
    ordered,
    reasons,
    verdict,
)
from tests.support.service import command, running

BIRTH_SEX = "http://hl7.org/fhir/us/core/StructureDefinition/us-core-birthsex"


def born(age):
    return f"{datetime.now(UTC).year - age}0101"


def details(chart, birth_date, sex="M", rest=""):
    return f"{chart.number}^^^GENERAL^MR||||{birth_date}|{sex}{rest}"


def resolve(chart, correct):
    return chart.client.post(f"{chart.url}/identity", json={"correct": correct})


def merge(chart, prior, survivor, path="/hl7", **header):
    lines = chart.message(
        "ADT^A40", f"MRG|{prior}^^^GENERAL^MR", pid=f"{survivor}^^^GENERAL^MR", **header
    )
    return chart.hl7(lines, path)


@pytest.mark.parametrize(
    ("pid", "matches"),
    [
        *((f"other^^^GENERAL^MR~N^^^GENERAL^{kind}", False) for kind in ("PI", "PT", "an", "")),
        *(
            (f"other^^^GENERAL^{kind}~N^^^GENERAL^PI", False)
            for kind in ("mr", "MRN", "MR&&HL70203")
        ),
        ("other^^^General&1.2.3&ISO^MR~N^^^GENERAL^PI", False),
        ("other^^^&1.2.3&ISO^MR~N^^^GENERAL&1.2.3&ISO^PI", False),
        ("other^^^GENERAL^PI~N^^^GENERAL^MR", True),
        ("other^^^ELSEWHERE^MR~N^^^GENERAL^PI", True),
        ("N^^^GENERAL^AN", True),
    ],
)
def test_an_identifier_with_no_type_is_the_record_number_if_there_is_one(chart, pid, matches):
    chart.hl7(chart.oru(obx(), pid=pid.replace("N^^^G", f"{chart.number}^^^G")), "/hl7")
    assert chart.found == ({"chol": 233} if matches else {})


@pytest.mark.parametrize("record", [concept("MR", "urn:0203"), {"text": "Medical record number"}])
def test_types_count_in_fhir_too(hospital, record):
    chart = Chart(hospital).open(patient_ref=None)
    for ours, theirs, found in (
        ({"text": "PI"}, record, {}),
        (record, {"text": "PI"}, {"chol": 233}),
    ):
        numbers = [{"value": chart.number, "type": ours}, {"value": "other", "type": theirs}]
        patient = chart.patient(identifier=[each | {"system": MRN} for each in numbers])
        assert chart.fhir(bundle(patient, chart.observation()))["observations"] == found


def test_a_typed_identifier_is_not_another_patients_equal_record_number(hospital):
    internal = Chart(hospital)
    number = {"system": "GENERAL", "value": internal.number}
    internal.open(patient_ref=None, identifiers=[number | {"type": "pi"}])
    assert internal.state["identifiers"] == [number | {"type": "PI"}]
    internal.hl7(internal.oru(obx(value="400")), "/hl7")
    assert internal.found == {}
    internal.hl7(internal.oru(obx(), pid=f"9^^^GENERAL^MR~{internal.number}^^^GENERAL^PI"), "/hl7")
    assert internal.found == {"chol": 233}


def test_a_site_can_name_the_authority_to_assume(heart_models, sqlite_url):
    with running(heart_models, sqlite_url, hl7_default_authority="GENERAL") as client:
        chart = Chart(client).open()
        for pid, found in (("^^^ELSEWHERE", {}), ("^^^^PI~9^^^^MR", {}), ("", {"chol": 233})):
            chart.hl7(chart.oru(obx(), pid=chart.number + pid), "/hl7")
            assert chart.found == found


@pytest.mark.parametrize("other", [born(60)[:-1] + "2", born(30), born(61)[:4]])
def test_a_contradicting_birth_date_is_refused_and_shown_until_resolved(chart, other):
    chart.hl7(chart.oru(pid=details(chart, born(60))))
    message = chart.oru(obx(), pid=details(chart, other, "F"))
    replies = [chart.hl7(message, "/hl7") for _ in range(2)]
    assert {(verdict(each), *reasons(each)) for each in replies} == {("AE", "identity_conflict")}
    state = chart.state
    assert (state["observations"], state["revision"]) == ({"age": 60, "sex": "male"}, 3)
    assert state["identity"]["conflict"]["message_birth_date"].replace("-", "") == other
    assert state["warnings"][0]["code"] == "identity_conflict"
    assert resolve(chart, "session").json()["identity"]["conflict"] is None
    assert resolve(chart, "session").json()["code"] == "no_conflict"
    assert verdict(chart.hl7(message)) == "AE"
    state = resolve(chart, "message").json()
    assert "identity_conflict" not in [each["code"] for each in state["warnings"]]
    assert (state["observations"].get("age") == 30) == (other == born(30))
    assert verdict(chart.hl7(message)) == "AA"
    assert chart.found.items() >= {"sex": "female", "chol": 233}.items()


def test_a_typed_age_is_checked_too_but_may_be_a_birthday_out(hospital):
    chart = Chart(hospital).open(observations={"age": 63})
    young = chart.patient(birthDate=f"{born(36)[:4]}-01-01", gender="female")
    reply = hospital.post(f"{chart.url}/fhir", json=bundle(young, chart.observation()))
    assert (reply.status_code, reply.json()["code"]) == (409, "identity_conflict")
    assert chart.found == {"age": 63} and chart.state["identity"]["conflict"]
    [card] = chart.cards(prefetch={"patient": young, "observations": None})
    assert "birth date contradicts" in card["summary"] and not ordered(card)
    chart.observe(observations={"age": 35})
    state = chart.fhir(young)
    assert (state["observations"]["age"], state["identity"]["conflict"]) == (36, None)


def test_a_conflict_with_one_session_keeps_the_message_from_the_others(hospital):
    chart = Chart(hospital)
    unknown_age = chart.open().url
    chart.open(observations={"age": 63}).hl7(chart.oru(obx(), pid=details(chart, born(30))), "/hl7")
    assert hospital.get(unknown_age).json()["observations"] == {}


def test_birth_sex_outranks_gender_whatever_comes_later(chart):
    chart.fhir(chart.patient(gender="female"))
    chart.fhir(chart.patient(gender="female", extension=[{"url": BIRTH_SEX, "valueCode": "UNK"}]))
    assert chart.found == {"sex": "female"}
    chart.fhir(chart.patient(gender="female", extension=[{"url": BIRTH_SEX, "valueCode": "M"}]))
    chart.fhir(chart.patient(gender="other"))
    chart.hl7(chart.oru(pid=details(chart, "", "F")))
    assert chart.found == {"sex": "male"}


@pytest.mark.parametrize(
    ("fields", "word"),
    [
        ({"deceasedDateTime": "2024-11-02"}, "died"),
        ({"deceasedBoolean": True}, "died"),
        ({"active": False}, "merged"),
        ({"link": [{"type": "replaced-by", "other": {"reference": "Patient/new"}}]}, "merged"),
    ],
)
def test_a_dead_or_merged_patient_gets_no_order(chart, fields, word):
    alive = chart.prefetch()["patient"] | {"deceasedBoolean": False, "link": [{"type": "replaces"}]}
    assert ordered(*chart.cards(prefetch={"patient": alive, "observations": None})) == {CHOLESTEROL}
    [card] = chart.cards(prefetch={"patient": alive | fields, "observations": None})
    assert word in card["summary"] and not ordered(card)
    state = chart.fhir(alive | fields)
    assert (state["status"], state["next"]) == ("ineligible", None)
    [entry] = chart.client.get(f"{chart.url}/fhir").json()["entry"]
    assert word in entry["resource"]["issue"][0]["details"]["text"]
    assert chart.fhir(alive)["next"] is None
    assert resolve(chart, "session").json()["next"]["test"] == "chol"


@pytest.mark.parametrize("rest", ["|" * 21 + "20240101", "|" * 22 + "Y"])
def test_a_death_in_the_pid_segment(chart, rest):
    chart.hl7(chart.oru(pid=details(chart, born(60), rest=rest)))
    assert (chart.state["next"], chart.state["identity"]["deceased"]) == (None, True)


def test_a_merge_carries_sessions_over_and_is_audited(
    heart_models, database_url, monkeypatch, capsys
):
    with running(heart_models, database_url) as client:
        chart, bystander = Chart(client), Chart(client).open()
        closed = chart.open().url
        client.post(f"{closed}/outcome", json={"diagnosis": "1"})
        chart.open().fhir(chart.patient(active=False))
        assert verdict(merge(chart, chart.number, "B", mode="T")) == "AR"
        assert chart.state["former_identifiers"] == []
        for prior, survivor in ((chart.number, "B"), ("B", "C"), (chart.number, "B")):
            assert verdict(merge(chart, prior, survivor)) == "AA"
        state = chart.state
        assert state["identifiers"][0] == {"system": "GENERAL", "value": "C"} and state["next"]
        [entry] = client.get(f"{chart.url}/fhir").json()["entry"]
        assert "reference" not in entry["resource"]["subject"]
        for number, value in (("C", 250), (chart.number, 260)):
            chart.hl7(
                chart.oru(obx(value=value), order=value, pid=f"{number}^^^GENERAL^MR"), "/hl7"
            )
            assert (chart.found, bystander.state["revision"]) == ({"chol": value}, 1)
        rows = client.get("/audit", params={"action": "merge_patient"}).json()["entries"]
        ids = sorted(url.rpartition("/")[2] for url in (closed, chart.url))
        assert sorted(row["session_id"] for row in rows) == sorted(ids * 2)
        chart.hl7(chart.oru(pid=details(chart, born(60), rest="|" * 22 + "Y")))
        chart.hl7(chart.oru(pid=details(chart, born(30))))
        resolve(chart, "message")
        assert command(monkeypatch, capsys, "audit", "verify", "--database", database_url)[0] == 0
        survivor = {"identifiers": [{"system": "GENERAL", "value": "C"}]}
        assert sorted(client.post("/patients/erase", json=survivor).json()["erased"]) == ids


def test_a_merge_needs_both_records_and_the_right_type_of_number(chart):
    assert verdict(chart.hl7(chart.message("ADT^A40"), "/hl7")) == "AE"
    assert verdict(merge(chart, "stranger", "another", f"{chart.url}/hl7")) == "AE"
    merge(chart, f"{chart.number}^^^GENERAL^PI~stranger", "another")
    assert chart.state["revision"] == 1


@pytest.mark.parametrize("kind", ["PI", "AN"])
def test_a_merge_of_another_patients_equal_internal_number_moves_nothing(chart, kind):
    before = chart.state["identifiers"]
    survivor = f"other^^^GENERAL^MR~9^^^GENERAL^{kind}"
    prior = f"MRG|{chart.number}^^^GENERAL^{kind}"
    chart.hl7(chart.message("ADT^A40", prior, pid=survivor), "/hl7")
    assert chart.state["identifiers"] == before


def test_the_retired_chart_gets_no_order_after_a_merge(chart):
    merge(chart, chart.number, f"new-{chart.number}")
    retired = chart.patient(birthDate="1960-02-29", link=[{"type": "replaced-by"}])
    [card] = chart.cards(prefetch={"patient": retired, "observations": None})
    assert not ordered(card) and "merged" in card["detail"]


@pytest.mark.parametrize("digits", [4, 6])
def test_a_partial_birth_date_can_contradict_an_age(chart, digits):
    chart.observe(observations={"age": 65})
    for age, code, found in ((35, "AE", {}), (66, "AA", {"chol": 233})):
        reply = chart.hl7(chart.oru(obx(), pid=details(chart, born(age)[:digits], "")))
        assert (verdict(reply), chart.found) == (code, {"age": 65} | found)


def test_a_contained_patients_birth_date_is_checked(chart):
    chart.observe(observations={"age": 65})
    numbers = [{"system": MRN, "value": chart.number}]
    other = chart.patient(id="p", identifier=numbers, birthDate="2001-01-01")
    result = chart.observation(contained=[other], subject={"reference": "#p"})
    assert chart.client.post(f"{chart.url}/fhir", json=result).status_code == 409
    assert chart.found == {"age": 65}
