import copy
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import func, select, update

from tests.support.hospital import CHOLESTEROL, Chart, bundle, ordered
from tests.support.service import key_headers, running
from tests.support.tables import workup
from workup_service.storage.tables import cds_calls, cds_cards, cds_feedback

WHEN = {"outcomeTimestamp": "2026-01-05T10:05:31Z"}
URL = "/cds-services/heart/feedback"


def accepted(card):
    chosen = [{"id": card["suggestions"][0]["uuid"]}]
    return {"card": card["uuid"], "outcome": "accepted", "acceptedSuggestions": chosen, **WHEN}


def overridden(card, comment="Needle phobia."):
    why = {"reason": card["overrideReasons"][3], "userComment": comment}
    return {"card": card["uuid"], "outcome": "overridden", "overrideReason": why, **WHEN}


def test_calls_and_feedback_are_logged_exported_and_erased(heart_models, database_url):
    with running(heart_models, database_url) as client:
        clinician, stranger = key_headers(client), key_headers(client, "admin", "elsewhere")
        client.headers.update(key_headers(client, "admin"))
        chart, passer_by = Chart(client).open(), Chart(client)
        cards = chart.cards() + passer_by.cards("order-sign", [passer_by.order("18752-6")])
        assert passer_by.cards() == []
        feedback = {"feedback": [accepted(cards[0]), overridden(cards[1])] * 2}
        assert client.post(URL, json=feedback, headers=stranger).json()["unknown"] == 4
        assert client.post(URL, json=feedback, headers=clinician).json()["recorded"] == 4

        calls = client.get("/cds-log/calls?limit=2").json()
        assert [call["cards"] for call in calls["calls"]] == [[card] for card in cards]
        [quiet] = client.get("/cds-log/calls", params={"cursor": calls["next_cursor"]}).json()[
            "calls"
        ]
        assert (quiet["cards"], quiet["patient_ref"]) == ([], passer_by.ref)
        page = client.get("/cds-log/feedback?limit=1").json()
        [first] = page["feedback"]
        [second] = client.get(f"/cds-log/feedback?cursor={page['next_cursor']}").json()["feedback"]
        assert (first["accepted_tests"], first["session_id"]) == (["chol"], chart.state["id"])
        assert (first["user"], first["encounter"]) == ("Practitioner/7", "e1")
        assert (second["override_code"], second["comment"]) == (
            "patient-declined",
            "Needle phobia.",
        )
        assert client.get("/cds-log/feedback", headers=clinician).status_code == 403
        assert client.get("/cds-log/feedback", headers=stranger).json()["feedback"] == []

        patient = {"patient_ref": passer_by.ref}
        assert "Needle phobia." in client.post("/patients/export", json=patient).text
        for whom in (patient, {"identifiers": chart.state["identifiers"]}):
            assert client.post("/patients/erase", json=whom).status_code == 200
        with client.app.state.store.engine.connect() as sql:
            for table in (cds_calls, cds_cards, cds_feedback):
                assert sql.scalar(select(func.count()).select_from(table)) == 0


def test_an_accepted_draft_keeps_its_button_until_the_record_lists_the_order(chart):
    chart.client.post(URL, json={"feedback": [accepted(*chart.cards())]})
    [abandoned] = chart.cards(prefetch=chart.prefetch() | {"orders": None})
    assert abandoned["summary"] == "Still to be ordered: Total cholesterol"
    assert ordered(abandoned) == {CHOLESTEROL}
    [drafted] = chart.cards(
        "order-select", [chart.order()], prefetch=chart.prefetch() | {"orders": None}
    )
    assert drafted["summary"].startswith("Already drafted") and not ordered(drafted)
    orders = bundle(chart.order(id="1", status="active"))
    [placed] = chart.cards(prefetch=chart.prefetch() | {"orders": orders})
    assert placed["summary"].startswith("Awaiting") and not ordered(placed)


def test_an_order_abandoned_at_signing_is_proposed_again_after_some_minutes(chart):
    no_orders = chart.prefetch() | {"orders": None}
    chart.cards("order-sign", [chart.order(id="1")])
    assert not ordered(*chart.cards(prefetch=no_orders))
    earlier = datetime.now(UTC) - timedelta(minutes=6)
    theirs = update(cds_calls).where(cds_calls.c.session_id == chart.state["id"])
    with chart.client.app.state.store.engine.begin() as sql:
        sql.execute(theirs.values(at=earlier))
    assert ordered(*chart.cards(prefetch=no_orders)) == {CHOLESTEROL}


def test_with_no_sight_of_orders_an_accepted_one_is_not_proposed_again_unless_overridden(chart):
    [card] = chart.cards()
    chart.client.post(URL, json={"feedback": [accepted(card)]})
    [again] = chart.cards()
    assert "suggestions" not in again and "Check that it was signed" in again["detail"]
    chart.client.post(URL, json={"feedback": [overridden(card)]})
    assert "suggestions" in chart.cards()[0]


@pytest.mark.parametrize(
    "fields", [{"outcome": "ignored"}, {"acceptedSuggestions": []}, {"outcomeTimestamp": "today"}]
)
def test_malformed_feedback_is_refused(chart, fields):
    feedback = {"feedback": [accepted(chart.cards()[0]) | fields]}
    assert chart.client.post(URL, json=feedback).status_code == 422


def test_audit_verify_recomputes_the_advice_on_cards(heart_models, database_url):
    def verified_after(change):
        document = copy.deepcopy(logged.document)
        change(document)
        with engine.begin() as connection:
            this = cds_calls.update().where(cds_calls.c.id == logged.id)
            connection.execute(this.values(document=document))
        done = workup("audit", "verify", "--database", database_url)
        return done.code, done.out + done.err

    with running(heart_models, database_url) as client:
        chart, passer_by = Chart(client).open(), Chart(client)
        assert chart.cards(prefetch=chart.prefetch(chart.observation()))
        assert passer_by.cards("order-sign", [passer_by.order("18752-6")])
        engine = client.app.state.store.engine
        with engine.connect() as connection:
            logged = connection.execute(select(cds_calls).order_by(cds_calls.c.id)).first()
        code, said = verified_after(lambda call: None)
        assert code == 0 and "CDS cards recomputed: 2." in said
        for change, words in [
            (lambda call: call["basis"]["answer"]["next"].update(test="ca"), "differs in next"),
            (lambda call: call["basis"]["case"]["readings"].pop("chol"), "probabilities"),
            (lambda call: call["cards"][0].update(summary="Go home"), "not the one that was given"),
            (lambda call: call["basis"].pop("case"), "damaged"),
        ]:
            code, said = verified_after(change)
            assert code == 1 and f"CDS call {logged.id}" in said and words in said
        assert "no logged advice to recompute: 1." in verified_after(lambda c: c.pop("basis"))[1]
