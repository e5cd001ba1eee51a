from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from fhir.resources.R4B.servicerequest import ServiceRequest

from tests.support.hospital import (
    AFTER_AGE,
    CHOLESTEROL,
    LOCAL,
    LOINC,
    Chart,
    bundle,
    concept,
    ordered,
    quantity,
)
from tests.support.service import key_headers, running
from workup import save_model
from workup.catalogue import catalogue_data, parse_catalogue
from workup.model import recode

FAILURE = {"resourceType": "OperationOutcome", "issue": [{"severity": "error", "code": "timeout"}]}


def leaves(data):
    children = list(data.values()) if isinstance(data, dict) else data
    if not (isinstance(children, list) and children):
        return [data]
    return [leaf for child in children for leaf in leaves(child)]


def test_discovery_has_one_service_per_model_with_its_codes(hospital):
    services = hospital.get("/cds-services").json()["services"]
    hooks = ("patient-view", "order-select", "order-sign")
    assert [(s["id"], s["hook"]) for s in services] == [
        (name + suffix * f"-{hook}", hook)
        for name in ("heart", "site")
        for suffix in (0, 1)
        for hook in hooks
    ]
    prefetch = services[-1]["prefetch"]
    assert list(prefetch) == ["patient", "observations", "orders", "reports"]
    assert prefetch["patient"] == "Patient/{{context.patientId}}"
    assert all(f"{LOINC}|{code}," in prefetch["observations"] for code in (CHOLESTEROL, "85354-9"))
    assert "99LAB" not in prefetch["observations"]


def test_the_card_is_an_order_with_its_reason_price_and_override_reasons(chart):
    before = chart.state
    [card] = chart.cards()
    assert card["summary"] == "Next test: Total cholesterol (7.27 CAD)"
    assert (card["indicator"], card["selectionBehavior"]) == ("info", "any")
    assert all(reason["display"] for reason in card["overrideReasons"])
    assert "Sex: male" in card["detail"] and "not validated for patient care" in card["detail"]
    [action] = card["suggestions"][0]["actions"]
    order = ServiceRequest.model_validate(action["resource"])
    assert (action["type"], order.status, order.intent) == ("create", "draft", "proposal")
    assert (order.subject.reference, order.code.coding[0].code) == (
        f"Patient/{chart.ref}",
        CHOLESTEROL,
    )
    assert card["detail"].startswith(order.reasonCode[0].text)
    assert not [leaf for leaf in leaves(card) if leaf in (None, "", [], {})]
    assert chart.state == before


def test_a_result_in_the_record_gives_the_diagnosis(chart):
    result = chart.observation(value=None, **quantity(400, "mg/dL", comparator=">"))
    [card] = chart.cards(prefetch=chart.prefetch(result))
    assert card["summary"].startswith("Likely diagnosis: Coronary artery disease")
    assert "Total cholesterol: > 400 mg/dL" in card["detail"]
    assert "suggestions" not in card


def test_a_diagnosis_that_is_a_bare_code_is_named_with_its_column(heart_model, tmp_path):
    untitled = catalogue_data(heart_model.catalogue) | {"diagnoses": {"0": {}, "1": {}}}
    save_model(recode(heart_model, parse_catalogue(untitled)), tmp_path / "models" / "heart")
    with running(tmp_path / "models", f"sqlite:///{tmp_path}/a.db") as client:
        chart = Chart(client).open()
        [card] = chart.cards(prefetch=chart.prefetch(chart.observation(value=400)))
    assert card["summary"].startswith("Likely diagnosis: disease = 1 (")
    assert "- disease = 0: " in card["detail"]


def test_an_inconclusive_answer_is_not_presented_as_a_diagnosis(hospital):
    [card] = Chart(hospital).open(unavailable=AFTER_AGE).cards()
    assert card["summary"].startswith("Inconclusive") and card["indicator"] == "warning"


def test_a_well_persons_chart_raises_no_card(hospital):
    chart = Chart(hospital)
    Chart(hospital).open()
    assert chart.cards(prefetch=chart.prefetch(chart.observation(value=400))) == []
    assert chart.cards(prefetch={"patient": None}) == []
    drafts = [
        chart.order("2089-1"),
        chart.order(status="revoked"),
        chart.order(doNotPerform=True),
        chart.order(subject={"reference": "Patient/other"}),
        {"resourceType": "MedicationRequest"},
    ]
    assert chart.cards("order-sign", drafts) == []
    chart.open(model="site")
    assert chart.cards() == []
    hospital.post(f"{chart.open().url}/outcome", json={"diagnosis": "0"})
    assert chart.cards() == []


def test_a_session_is_also_found_by_the_patients_identifier(hospital):
    chart = Chart(hospital).open(patient_ref=None)
    prefetch = chart.prefetch()
    prefetch["patient"]["identifier"] = chart.state["identifiers"]
    assert ordered(*chart.cards(prefetch=prefetch)) == {CHOLESTEROL}


def test_a_patient_reading_their_own_chart_gets_no_card(chart):
    assert chart.cards(context={"userId": f"Patient/{chart.ref}", "patientId": chart.ref}) == []


@pytest.mark.parametrize("hook", ["order-select", "order-sign"])
def test_drafting_one_of_the_models_tests_brings_advice(hospital, hook):
    chart = Chart(hospital)
    assert ordered(*chart.cards(hook, [chart.order("18752-6")])) == {CHOLESTEROL}


@pytest.mark.parametrize("code", [CHOLESTEROL, "14647-2", "57698-3"])
def test_a_drafted_test_is_never_proposed(chart, code):
    [card] = chart.cards("order-select", [chart.order(code)])
    assert card["summary"].startswith("Already drafted") and not ordered(card)


def test_a_test_marked_as_ordered_keeps_its_button_until_the_record_shows_the_order(chart):
    chart.observe(pending=["chol"])
    old = chart.order(status="completed", authoredOn="2024-01-01")
    [card] = chart.cards(prefetch=chart.prefetch() | {"orders": bundle(old)})
    assert card["summary"] == "Still to be ordered: Total cholesterol"
    assert ordered(card) == {CHOLESTEROL}
    waiting = chart.observation(value=None, status="registered")
    earlier = chart.observation(value=None, status="cancelled")
    [by_result] = chart.cards(prefetch=chart.prefetch(waiting, earlier))
    order = chart.order(id="o1", status="active")
    [by_order] = chart.cards(prefetch=chart.prefetch() | {"orders": bundle(order)})
    chart.fhir(order)
    for card in (by_result, by_order, *chart.cards()):
        assert card["summary"].startswith("Awaiting") and not ordered(card)


def test_a_bedside_question_is_no_order(heart_model, tmp_path):
    data = catalogue_data(heart_model.catalogue)
    rules = [{"when": {"finding": "age", "op": ">=", "value": 18}, "test": "cp"}]
    asking = replace(heart_model, catalogue=parse_catalogue(data | {"must_order": rules}))
    save_model(asking, tmp_path / "models" / "heart")
    with running(tmp_path / "models", f"sqlite:///{tmp_path}/a.db") as client:
        chart = Chart(client).open()
        [card] = chart.cards()
    assert "Chest pain" in card["summary"] and "bedside" in card["summary"] and not ordered(card)
    assert card["links"][0]["url"].endswith(chart.url.replace("/sessions", "/#/episodes"))


def test_a_test_reported_in_part_is_not_ordered_again(chart):
    part = chart.observation(concept("oldpeak", LOCAL), 2, "mm")
    [card] = chart.cards(prefetch=chart.prefetch(chart.observation(value=600), part))
    assert card["summary"].startswith("Still to report from Exercise ECG") and not ordered(card)


def test_a_child_gets_no_advice_and_the_card_says_why(hospital):
    chart = Chart(hospital)
    child = {"patient": chart.patient(birthDate=f"{datetime.now(UTC).year - 9}-01-01")}
    [card] = chart.cards("order-sign", [chart.order()], prefetch=chart.prefetch() | child)
    assert "not eligible" in card["summary"] and "18" in card["detail"]
    assert "%" not in card["detail"] and not ordered(card)


def test_the_card_shows_what_was_rejected_and_uses_nobody_elses_result(chart):
    foreign = chart.observation(value=377, subject={"reference": "Patient/other"})
    failed = chart.observation(value=None, dataAbsentReason=concept("error", "urn:reasons"))
    [card] = chart.cards(prefetch=chart.prefetch(foreign, failed, chart.observation(unit="st")))
    assert ordered(card) == {CHOLESTEROL}
    assert "another patient" in card["detail"]
    assert "unknown unit" in card["detail"] and "377 " not in card["detail"]


def test_an_old_result_in_the_record_does_not_displace_one_typed_in(chart):
    chart.observe(observations={"chol": 300})
    [card] = chart.cards(prefetch=chart.prefetch(chart.observation(value=150, at="2018-11-05")))
    assert "Total cholesterol: 300 mg/dL" in card["detail"]


def test_titles_stay_text_and_the_summary_stays_short(site_chart):
    [card] = site_chart.cards()
    assert len(card["summary"]) < 140
    assert "<b>" not in card["detail"].replace("\\<", "") and "](https://" not in card["detail"]


def test_null_absent_and_failed_prefetch_mean_three_things(chart):
    patient = {"patient": chart.prefetch()["patient"]}
    assert ordered(*chart.cards(prefetch=patient | {"observations": None})) == {CHOLESTEROL}
    reply = chart.client.post("/cds-services/heart", json=chart.hook(prefetch=patient))
    assert (reply.status_code, reply.json()["code"]) == (412, "prefetch_missing")
    for failed in (FAILURE, bundle(FAILURE), "oops"):
        [card] = chart.cards(prefetch=patient | {"observations": failed})
        assert "failed" in card["summary"] and card["indicator"] == "warning" and not ordered(card)


def test_a_server_that_is_not_allow_listed_is_never_contacted(chart, mock_server):
    server = {"fhirServer": mock_server.url, "fhirAuthorization": {"access_token": "secret"}}
    reply = chart.client.post("/cds-services/heart", json=chart.hook(prefetch={}, **server))
    assert reply.status_code == 412
    paged = bundle(link=[{"relation": "next", "url": f"{mock_server.url}/page2"}])
    [card] = chart.cards(prefetch=chart.prefetch() | {"observations": paged}, **server)
    assert card["summary"].startswith("Incomplete record") and not ordered(card)
    assert mock_server.requests == []


def test_an_allow_listed_server_fills_the_gaps(heart_models, mock_server, tmp_path):
    base, pages = f"{mock_server.url}/r4", mock_server.pages
    server = {"prefetch": {}, "fhirServer": base, "fhirAuthorization": {"access_token": "secret"}}
    with running(heart_models, f"sqlite:///{tmp_path}/a.db", cds_fhir_servers=base) as client:
        chart = Chart(client).open()

        def summary(next_page):
            pages["/r4/Observation"] = bundle(link=[{"relation": "next", "url": next_page}])
            return chart.cards(**server)[0]["summary"]

        pages[f"/r4/Patient/{chart.ref}"] = chart.prefetch()["patient"]
        pages["/r4/page2"] = pages["/r4x/page2"] = bundle(chart.observation(value=350))
        pages["/r4/moved"] = f"{mock_server.url}/r4x/page2"
        assert summary(f"{base}/page2").startswith("Likely diagnosis")
        assert {token for _, token in mock_server.requests} == {"Bearer secret"}
        for link in (f"{base}x/page2", f"{base}/../r4x/page2", f"{base}/Observation"):
            assert summary(link).startswith("Incomplete record")
        for link in (f"{base}/moved", f"{base}/broken"):
            paged = {"observations": bundle(link=[{"relation": "next", "url": link}])}
            assert "failed" in chart.cards(**server | {"prefetch": paged})[0]["summary"]
        assert not [path for path, _ in mock_server.requests if "r4x" in path]
        assert "secret" not in client.get("/cds-log/calls").text


@pytest.mark.parametrize(
    ("fields", "name", "status"),
    [
        ({}, "lungs", 404),
        ({"hook": "encounter-start"}, "heart", 422),
        ({"hook": "order-sign"}, "heart", 422),
        ({"context": {"userId": "Practitioner/7"}}, "heart", 422),
        ({"context": {"userId": "Practitioner/7", "patientId": "Patient/1"}}, "heart", 422),
    ],
)
def test_bad_calls(chart, fields, name, status):
    reply = chart.client.post(f"/cds-services/{name}", json=chart.hook() | fields)
    assert (reply.status_code, reply.headers["content-type"]) == (
        status,
        "application/problem+json",
    )


def test_cards_keep_to_epics_rules(hospital):
    cards = [
        card
        for known in ({"age": 60}, {"age": 60, "chol": 250}, {"age": 9})
        for card in Chart(hospital)
        .open(observations=known)
        .cards(prefetch={"patient": None, "observations": None})
    ]
    assert {card["source"]["topic"]["code"] for card in cards} == {"workupheart"}
    assert {card["selectionBehavior"] for card in cards if "suggestions" in card} == {"any"}
    assert {len(each["actions"]) for card in cards for each in card.get("suggestions", ())} == {1}


def test_each_hook_has_an_id_of_its_own_that_takes_feedback(chart):
    url = "/cds-services/heart-order-select"
    [card] = chart.client.post(url, json=chart.hook("order-select")).json()["cards"]
    entry = {"card": card["uuid"], "outcome": "overridden", "outcomeTimestamp": "2026-01-01T00:00Z"}
    assert chart.client.post(f"{url}/feedback", json={"feedback": [entry]}).json()["recorded"] == 1
    assert chart.client.post("/cds-services/lungs-order-sign", json=chart.hook()).status_code == 404


def test_a_long_patient_id_is_still_a_reference(hospital):
    chart = Chart(hospital)
    chart.ref *= 3
    [card] = chart.open().cards()
    subject = {"reference": f"Patient/{chart.ref}"}
    assert card["suggestions"][0]["actions"][0]["resource"]["subject"] == subject
    assert hospital.get(f"{chart.url}/fhir").json()["entry"][0]["resource"]["subject"] == subject


def test_with_no_session_a_question_is_no_order_and_a_link_starts_the_work_up(
    heart_model, tmp_path
):
    data = catalogue_data(heart_model.catalogue)
    next(test for test in data["tests"] if test["name"] == "chol")["delayed"] = False
    save_model(recode(heart_model, parse_catalogue(data)), tmp_path / "models" / "heart")
    public = {"cds_public_url": "https://workup.example"}
    with running(tmp_path / "models", f"sqlite:///{tmp_path}/a.db", **public) as client:
        chart = Chart(client)
        [card] = chart.cards("order-sign", [chart.order("18752-6")])
        assert card["summary"].startswith("Start a work-up") and not ordered(card)
        link = f"https://workup.example/#/?model=heart&card={card['uuid']}"
        assert card["links"][0]["url"] == link
        assert client.get(f"/cards/{card['uuid']}").json() == {
            "patient_ref": chart.ref,
            "identifiers": [],
        }
        assert ordered(*chart.open().cards()) == {CHOLESTEROL}
        stranger = key_headers(client, tenant="other")
        assert client.get(f"/cards/{card['uuid']}", headers=stranger).status_code == 404


def test_a_card_dates_its_results_and_leaves_out_ancient_ones(chart):
    day = (datetime.now(UTC) - timedelta(days=400)).date().isoformat()
    results = chart.observation(at="1994-03-01"), chart.observation("8480-6", 135, "mm[Hg]", day)
    [card] = chart.cards(prefetch=chart.prefetch(*results, chart.observation("1558-6")))
    assert ordered(card) == {CHOLESTEROL} and "Total cholesterol: It is too old" in card["detail"]
    assert f"135 mmHg ({day})" in card["detail"] and "yes (no date)" in card["detail"]


@pytest.mark.parametrize(
    ("issue", "start", "orders"),
    [
        ({"code": "suppressed"}, "Results were withheld", True),
        (
            {"code": "processing", "details": concept("59204", "urn:epic")},
            "Results were withheld",
            True,
        ),
        ({"code": "incomplete"}, "Incomplete record", False),
        ({"code": "suppressed", "details": concept("4119", "urn:epic")}, "Next test", True),
        ({"code": "informational"}, "Next test", True),
    ],
)
def test_a_card_says_what_the_search_left_out(chart, issue, start, orders):
    outcome = {"resourceType": "OperationOutcome", "issue": [{"severity": "warning"} | issue]}
    [card] = chart.cards(prefetch=chart.prefetch(outcome))
    assert card["summary"].startswith(start) and bool(ordered(card)) == orders
    assert (card["indicator"] == "info") == (start == "Next test")


def test_a_search_with_fewer_results_than_its_total_is_incomplete(chart):
    [card] = chart.cards(prefetch=chart.prefetch() | {"observations": bundle(total=3)})
    assert card["summary"].startswith("Incomplete record")


@pytest.fixture
def fetching(heart_models, mock_server, tmp_path):
    """A chart whose session has only a record number, and a call that brings no prefetch."""
    settings = {"cds_fhir_servers": mock_server.url, "cds_fetch_timeout": 1}
    with running(heart_models, f"sqlite:///{tmp_path}/a.db", **settings) as client:
        chart = Chart(client).open(patient_ref=None)
        patient = chart.prefetch()["patient"] | {"identifier": chart.state["identifiers"]}
        mock_server.pages |= {f"/Patient/{chart.ref}": patient, "/Observation": bundle()}
        yield chart, {"prefetch": None, "fhirServer": mock_server.url}


def test_an_absent_key_is_fetched_or_else_refused(fetching, mock_server):
    chart, call = fetching
    [card] = chart.cards(**call)
    assert ordered(card) == {CHOLESTEROL} and "orders could not all be read" in card["detail"]
    mock_server.pages["/ServiceRequest"] = bundle(chart.order(status="active"))
    assert chart.cards(**call)[0]["summary"].startswith("Awaiting")
    replies = [chart.client.post("/cds-services/heart", json=chart.hook(prefetch=None))]
    for path in ("/Observation", f"/Patient/{chart.ref}"):
        del mock_server.pages[path]
        replies.append(chart.client.post("/cds-services/heart", json=chart.hook(**call)))
    assert {(each.status_code, each.json()["code"]) for each in replies} == {
        (412, "prefetch_missing")
    }


def test_all_fetching_shares_one_deadline(fetching, mock_server):
    chart, call = fetching
    endless = bundle(link=[{"relation": "next", "url": f"{mock_server.url}/more"}])
    mock_server.pages["/more"], mock_server.delay = endless, 0.4
    prefetch = {"patient": mock_server.pages[f"/Patient/{chart.ref}"], "observations": endless}
    [card] = chart.cards(**call | {"prefetch": prefetch | {"orders": None, "reports": None}})
    assert card["summary"].startswith("Incomplete record") and len(mock_server.requests) <= 3
