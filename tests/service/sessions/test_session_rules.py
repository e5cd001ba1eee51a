"""Each session rule, through HTTP. In the clinic, enzyme costs 8 (then 3) and marker 9 (then 4)."""

from datetime import UTC, datetime

import numpy as np
import pytest

from tests.support.cohorts import clinic_cohort, clinic_model
from tests.support.service import refusal, report, start, warning_codes
from workup.decision import play
from workup.record import Observation
from workup_service.sessions import Change, begin, observe

ADULT = {"age": 50}
EVERYTHING = ADULT | {"pain": "none", "pregnant": "no", "enzyme": 60, "marker": 4}
EVERYTHING |= {"size": 15, "density": 35, "grade": 9}


def at(value, time):
    return {"value": value, "observed_at": time}


@pytest.fixture
def session(api):
    return start(api, observations=ADULT, error_price=3000)


def test_sessions_match_the_offline_replay(client):
    model, values = clinic_model(), clinic_cohort(15, seed=7, missing=0.15).values
    catalogue = model.catalogue
    offline = play(model, model.point(3000), values)
    for row, patient in enumerate(values):
        known = dict(zip(catalogue.columns, patient.tolist(), strict=True))
        session, asked = start(client, error_price=3000), []
        while session["status"] == "awaiting_test":
            asked.append(catalogue.test_index[session["next"]["test"]])
            names = session["next"]["findings"]
            session = report(
                client, session, {n: None if np.isnan(known[n]) else known[n] for n in names}
            )
        assert asked == [test for test in offline.asked[row] if test >= 0]
        guess = session["diagnosis"]["best_guess"] or session["diagnosis"]
        assert guess["label"] == catalogue.labels[offline.diagnosis[row]]
        assert session["diagnosis"]["conclusive"] == offline.conclusive[row]
        assert session["cost"]["spent"] == session["diagnosis"]["cost"] == offline.cost[row]


def test_a_group_is_discounted_after_its_first_test(api, session):
    assert report(api, session, {"marker": 5})["cost"]["spent"] == 9
    assert report(api, session, {"enzyme": 80})["cost"]["spent"] == 12


def test_corrections_cost_nothing_and_retractions_refund_nothing(api, session):
    report(api, session, {"enzyme": 80})
    corrected = report(api, session, {"enzyme": 90})
    assert (corrected["observations"]["enzyme"], corrected["cost"]["spent"]) == (90, 8)
    retracted = report(api, session, retract=["enzyme"])
    assert "enzyme" not in retracted["observations"]
    assert retracted["probabilities"] == session["probabilities"]
    assert retracted["cost"]["spent"] == report(api, session, {"enzyme": 70})["cost"]["spent"] == 8


def test_results_known_at_the_start_are_free_and_earn_no_discount(api):
    session = start(api, observations=ADULT | {"enzyme": 80})
    assert session["cost"]["spent"] == report(api, session, {"enzyme": 85})["cost"]["spent"] == 0
    assert report(api, session, {"marker": 5})["cost"]["spent"] == 9


def test_results_observed_before_the_start_are_free_and_earn_no_discount(api, session):
    assert report(api, session, {"enzyme": at(80, "2020-01-01T00:00:00Z")})["cost"]["spent"] == 0
    this_second = datetime.now(UTC).isoformat(timespec="seconds")
    assert report(api, session, {"marker": at(5, this_second)})["cost"]["spent"] == 9


@pytest.mark.parametrize(
    ("taken", "pending", "spent"),
    [
        ("2026-03-01T09:30:00Z", (), 8),
        ("2026-03-01T10:30:00+01:00", (), 8),
        ("2026-03-01T09:30:40Z", (), 8),
        ("2026-03-01T09:30:20Z", (), 0),
        ("2026-03-01T09:29:00Z", ("enzyme",), 0),
        ("2026-03-01T00:00:00-05:00", ("enzyme",), 8),
        ("2026-03-01T00:00:00Z", (), 0),
        ("2026-02-28T00:00:00Z", ("enzyme",), 0),
    ],
)
def test_a_time_without_seconds_does_not_make_a_fresh_result_free(taken, pending, spent):
    model, now = clinic_model(), datetime(2026, 3, 1, 9, 30, 40, 500, UTC)
    session = begin(model, "clinic", Change(pending=pending), now=now, tenant="t").session
    change = Change(
        results={"enzyme": Observation("enzyme", 80, observed_at=datetime.fromisoformat(taken))}
    )
    assert observe(session, model, change, now).session.spent == spent


def test_the_latest_instant_wins_across_time_zones(api, session):
    report(api, session, {"enzyme": at(80, "2020-01-01T09:00:00-05:00")})
    late_arrival = report(api, session, {"enzyme": at(90, "2020-01-01T13:00:00+00:00")})
    assert late_arrival["observations"]["enzyme"] == 80
    assert "older_result_ignored" in warning_codes(late_arrival)
    same_instant = report(api, session, {"enzyme": at(95, "2020-01-01T14:00:00Z")})
    assert same_instant["observations"]["enzyme"] == 95


def test_an_old_result_cannot_overtake_an_undated_correction(api, session):
    report(api, session, {"enzyme": at(80, "2020-06-01T00:00:00Z")})
    assert report(api, session, {"enzyme": 85})["observations"]["enzyme"] == 85
    old = report(api, session, {"enzyme": at(70, "2020-01-01T00:00:00Z")})
    assert old["observations"]["enzyme"] == 85


def test_a_date_far_in_the_future_is_refused(api, session):
    body = {"observations": {"enzyme": at(70, "2999-01-01T00:00:00Z")}}
    reply = api.post(f"/sessions/{session['id']}/observe", json=body)
    assert refusal(reply) == (422, "in_the_future")


def test_a_bound_stays_a_bound_and_is_scored_at_its_limit(api, session):
    bound = {"value": 100, "comparator": ">"}
    after = report(api, session, {"enzyme": bound})
    exact = start(api, observations=ADULT | {"enzyme": 100})
    assert after["observations"]["enzyme"] == bound
    assert after["probabilities"] == exact["probabilities"]
    assert after["cost"]["spent"] == 8
    assert "bound" in warning_codes(after)


def test_omitted_findings_are_asked_for_again_free(api, session):
    after = report(api, session, {"pregnant": "no", "size": 20})
    assert [after["next"][key] for key in ("test", "findings", "cost")] == ["scan", ["density"], 0]
    assert report(api, session, {"density": 40})["cost"]["spent"] == after["cost"]["spent"] == 61


def test_a_null_finding_is_not_asked_for_again(api, session):
    after = report(api, session, {"pregnant": "no", "size": 20, "density": None})
    assert (after["next"] or {}).get("test") != "scan"
    assert after["observations"]["density"] is None
    assert after["unavailable"] == []


def test_a_null_does_not_wipe_a_value(api, session):
    report(api, session, {"enzyme": 80})
    after = report(api, session, {"enzyme": None})
    assert after["observations"]["enzyme"] == 80
    assert "value_kept" in warning_codes(after)


@pytest.mark.parametrize("by_nulls", [True, False])
def test_an_unavailable_test_is_free_until_available_again(api, session, by_nulls):
    test, findings = session["next"]["test"], session["next"]["findings"]
    body = {"observations": dict.fromkeys(findings)} if by_nulls else {"unavailable": [test]}
    after = report(api, session, **body)
    assert (after["unavailable"], after["cost"]["spent"]) == ([test], 0)
    assert (after["next"] or {}).get("test") != test
    restored = report(api, session, available=[test])
    assert (restored["unavailable"], restored["next"]) == ([], session["next"])


def test_a_group_can_be_unavailable_and_a_result_overrules_that(api, session):
    assert report(api, session, unavailable=["blood"])["unavailable"] == ["enzyme", "marker"]
    after = report(api, session, {"marker": 5})
    assert (after["unavailable"], after["cost"]["spent"]) == (["enzyme"], 9)


def test_a_test_is_pending_until_its_last_finding_comes(api, session):
    advised = session["next"]["test"]
    ordered = report(api, session, pending=[advised, "scan"])
    assert ordered["next"]["pending"]
    assert ordered["cost"]["spent"] == 0
    assert "scan" in report(api, session, {"size": 20})["pending"]
    assert "scan" not in report(api, session, {"density": 40})["pending"]
    assert report(api, session, available=[advised])["pending"] == []


@pytest.mark.parametrize(
    ("opening", "observations", "code", "spent"),
    [
        ({"budget": 5}, {"enzyme": 80}, "over_budget", 8),
        ({}, {"grade": 10}, "prerequisite_missing", 120),
        ({}, {"pregnant": "yes", "size": 20, "density": 40}, "contraindicated", 61),
    ],
)
def test_a_report_that_breaks_a_rule_is_kept_and_charged(api, opening, observations, code, spent):
    session = start(api, observations=ADULT, **opening)
    after = report(api, session, observations)
    assert after["observations"] == ADULT | observations
    assert after["cost"]["spent"] == spent
    assert code in warning_codes(after)
    assert code in warning_codes(report(api, session, {"age": 51}))


def test_a_report_within_the_rules_has_no_such_warning(api):
    session = start(api, observations=ADULT, budget=181)
    after = report(api, session, {"pregnant": "no", "size": 20, "density": 40, "grade": 10})
    assert not {"over_budget", "prerequisite_missing", "contraindicated"} & {*warning_codes(after)}


def test_a_budget_that_stops_the_work_up_makes_it_inconclusive(api):
    session = start(api, observations=ADULT, budget=0, error_price=3000)
    assert (session["stop_reason"], session["diagnosis"]["conclusive"]) == ("budget", False)


def test_a_correction_reopens_a_diagnosed_or_ineligible_session(api):
    session = start(api, observations=EVERYTHING)
    assert (session["status"], session["stop_reason"]) == ("diagnosed", "exhausted")
    child = report(api, session, {"age": 9})
    assert child["status"] == "ineligible"
    assert [child["probabilities"], child["next"], child["diagnosis"]] == [None] * 3
    reopened = report(api, session, retract=["age"])
    assert (reopened["status"], reopened["next"]["test"]) == ("awaiting_test", "age")


def test_an_outcome_closes_the_session_and_can_be_amended(api, session):
    path = f"/sessions/{session['id']}"
    closed = api.post(f"{path}/outcome", json={"diagnosis": "ill"}).json()
    assert (closed["status"], closed["next"]) == ("closed", None)
    late = api.post(f"{path}/observe", json={"observations": {"enzyme": 80}})
    assert refusal(late) == (409, "session_closed")
    assert refusal(api.post(f"{path}/cancel", json={"reason": "x"})) == (409, "session_closed")
    assert api.post(f"{path}/outcome", json={"diagnosis": "Well"}).json()["outcome"] == {
        "diagnosis": "well",
        "title": "Well",
    }
    history = api.get(f"{path}/events").json()["events"]
    assert [event["outcome"] for event in history] == [None, "ill", "well"]


def test_a_cancelled_session_takes_no_outcome(api, session):
    path = f"/sessions/{session['id']}"
    closed = api.post(f"{path}/cancel", json={"reason": "Wrong patient"}).json()
    assert (closed["status"], closed["closed"]["note"]) == ("closed", "Wrong patient")
    late = api.post(f"{path}/outcome", json={"diagnosis": "ill"})
    assert refusal(late) == (409, "session_closed")


def test_events_tell_what_was_observed_advised_and_followed(api):
    session = start(api)
    report(api, session, pending=["age"])
    report(api, session, {"age": {"value": 50, "unit": "a"}})
    report(api, session, {"age": 51})
    last = report(api, session, {"grade": 10})
    events = api.get(f"/sessions/{session['id']}/events").json()["events"]
    assert [event["followed"] for event in events] == [None, True, None, None, False]
    assert events[2]["observations"]["age"]["original"]["unit"] == "a"
    assert events[0]["recommendation"]["next"] == session["next"]
    assert events[-1]["recommendation"]["probabilities"] == last["probabilities"]
    assert {event["model_version"] for event in events} == {clinic_model().version}


def test_an_empty_report_changes_nothing(api, session):
    assert report(api, session) == session


def test_recommend_gives_a_sessions_answer_and_stores_nothing(api):
    session = start(api, observations=ADULT, budget=50, error_price=3000)
    report(api, session, {"marker": 5.5})
    session = report(api, session, {"pain": "dull"}, unavailable=["pregnant"])
    question = {key: session[key] for key in ("observations", "unavailable", "error_price")}
    answer = api.post("/recommend", json=question | {"budget": 50, "done": ["marker", "pain"]})
    assert answer.json() == {key: session[key] for key in answer.json()}
    assert api.get("/sessions?limit=1").json()["sessions"][0]["id"] == session["id"]


def test_the_order_of_json_keys_makes_no_difference(api):
    forwards, backwards = (
        api.post("/recommend", json={"observations": dict(pairs)})
        for pairs in (EVERYTHING.items(), reversed(EVERYTHING.items()))
    )
    assert (forwards.status_code, forwards.content) == (200, backwards.content)


def test_sessions_are_listed_by_page_and_filter(client):
    mrn = {"system": "urn:mrn", "value": "7"}
    ids = [start(client, patient_ref=f"p{n % 2}")["id"] for n in range(5)]
    ids.append(start(client, identifiers=[mrn])["id"])
    changed = report(client, {"id": ids[0]}, EVERYTHING)
    report(client, {"id": ids[3]}, ADULT)

    def listed(**query):
        page = client.get("/sessions", params=query | {"limit": 2}).json()
        rest = listed(**query | {"cursor": page["next_cursor"]}) if page["next_cursor"] else []
        return [session["id"] for session in page["sessions"]] + rest

    assert listed() == listed(model="clinic") == ids[::-1]
    assert listed(patient_ref="p0") == listed(patient="p0") == [ids[4], ids[2], ids[0]]
    assert listed(identifier="urn:mrn|7") == [ids[5]]
    assert listed(identifier="urn:other|7") == listed(model="other") == []
    assert listed(status="diagnosed") == [ids[0]]
    assert listed(updated_since=changed["updated_at"]) == [ids[0], ids[3]]
    assert listed(updated_since="2020-01-01T00:00:00+05:00")[-3:] == [ids[5], ids[0], ids[3]]
    assert refusal(client.get("/sessions?patient_id=p0")) == (422, "invalid_request")
    assert refusal(client.get("/sessions?patient=p0&patient=p1")) == (422, "contradiction")
    assert "next_cursor" in client.get("/sessions?cursor=2").json()["detail"]


@pytest.mark.parametrize(
    ("opening", "observations", "code", "undoing"),
    [
        ({"budget": 5}, {"enzyme": 80}, "over_budget", {"budget": 8}),
        ({}, {"grade": 10}, "prerequisite_missing", {"observations": {"size": 20}}),
        ({}, {"grade": 10}, "prerequisite_missing", {"retract": ["grade"]}),
        (
            {},
            {"pregnant": "yes", "size": 20},
            "contraindicated",
            {"observations": {"pregnant": "no"}},
        ),
    ],
)
def test_a_warning_goes_when_its_cause_does(api, opening, observations, code, undoing):
    session = start(api, observations=ADULT, **opening)
    assert code in warning_codes(report(api, session, observations))
    assert code not in warning_codes(report(api, session, **undoing))


def test_raising_the_budget_reopens_the_work_up(api):
    session = start(api, observations=ADULT, budget=0, error_price=3000)
    assert session["stop_reason"] == "budget"
    raised = report(api, session, budget=100)
    assert (raised["status"], raised["cost"]["budget"]) == ("awaiting_test", 100)
    events = api.get(f"/sessions/{session['id']}/events").json()["events"]
    assert [event["budget"] for event in events] == [None, 100]
    for other in (session, start(api)):
        lowered = api.post(f"/sessions/{other['id']}/observe", json={"budget": 99})
        assert refusal(lowered) == (422, "invalid_value")
