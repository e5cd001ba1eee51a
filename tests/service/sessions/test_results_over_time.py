"""Several results for one finding, repeats, the passing of time, and acknowledgement."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.hospital import Chart, obx, reasons, verdict
from tests.support.repeated_troponin import TROPONIN, UNITS, WHITE_CELLS, serial_model
from tests.support.service import refusal, running, warning_codes
from workup import save_model
from workup.client import Client
from workup_service.operations import cohort_rows, verify
from workup_service.storage import SessionSelection
from workup_service.storage.work import transaction

WELL = {"wbc": 9, "trop": 6, "trop_2": 6}
DAY = 24 * 60


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serial")
    save_model(serial_model(), folder / "serial")
    with running([folder / "serial"], f"sqlite:///{folder}/workup.db") as client:
        yield client
        assert verify(client.app.state.store).differences == []


@pytest.fixture
def chart(service):
    return Chart(service, "serial").open()


@pytest.fixture
def wait(monkeypatch):
    """Moves the service's clock on by some minutes."""

    class Later(datetime):
        ahead = timedelta()

        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + cls.ahead

    def wait(minutes):
        Later.ahead += timedelta(minutes=minutes)

    monkeypatch.setattr(transaction, "datetime", Later)
    return wait


def minutes(ahead):
    return datetime.now(UTC) + timedelta(minutes=ahead)


def at(value, ahead):
    return {"value": value, "observed_at": minutes(ahead).isoformat()}


def lab(chart, code, value, ahead, **fields):
    unit = fields.pop("unit", UNITS[code])
    return chart.fhir(chart.observation(code, value, unit, minutes(ahead).isoformat(), **fields))


def listed(state, finding):
    ours = (each for each in state["results"] if each["finding"].startswith(finding))
    return [(each["value"], each["unused_because"] or each["finding"]) for each in ours]


def disposition(state):
    return state["diagnosis"] and state["diagnosis"]["disposition"]


def board(chart, status):
    page = chart.client.post("/worklist", json={"search": chart.ref, "status": status}).json()
    return page["sessions"]


def last_event(chart):
    return chart.client.get(f"{chart.url}/events").json()["events"][-1]


@pytest.mark.parametrize("step", [1, -1])
def test_a_red_flag_stays_until_its_own_result_is_retracted(chart, step):
    assert disposition(chart.observe(observations={"trop": 6, "trop_2": 6})) is None
    for value, ahead in [(19.6, -120), (9, -1)][::step]:
        state = chart.observe(observations={"wbc": at(value, ahead)})
    assert listed(state, "wbc") == [(19.6, "outranked"), (9, "wbc")]
    assert disposition(state) == "refer" and "red_flag" in warning_codes(state)
    state = chart.observe(retract_results=[state["results"][0]["id"]])
    assert (disposition(state), listed(state, "wbc")) == ("rule_out", [(9, "wbc")])


@pytest.mark.parametrize(("ahead", "why"), [(-120, "outranked"), (-DAY - 5, "before_work_up")])
def test_an_earlier_laboratory_result_never_replaces_a_typed_value(chart, ahead, why):
    chart.observe(observations={"wbc": 21})
    state = lab(chart, WHITE_CELLS, 9, ahead)
    assert listed(state, "wbc") == [(9, why), (21, "wbc")]
    assert reasons(state) == ["superseded"]


def test_a_result_from_before_the_work_up_raises_no_flag_beside_one_of_its_own(chart):
    chart.observe(observations=WELL)
    assert disposition(lab(chart, WHITE_CELLS, 25, -DAY - 5)) == "rule_out"


def test_a_value_with_no_time_is_a_correction(chart):
    lab(chart, WHITE_CELLS, 19.6, -30)
    state = chart.observe(observations=WELL)
    assert (disposition(state), listed(state, "wbc")) == ("rule_out", [(9, "wbc")])
    [wbc] = [each for each in last_event(chart)["results"] if each["finding"] == "wbc"]
    assert (wbc["change"], wbc["previous"]["value"]) == ("corrected", 19.6)


def test_one_of_several_results_is_corrected_and_keeps_its_time(chart):
    lab(chart, WHITE_CELLS, 19.6, -120)
    [first, _] = lab(chart, WHITE_CELLS, 9, -30)["results"]
    state = chart.observe(observations={"wbc": {"value": 9.6, "corrects": first["id"]}})
    assert listed(state, "wbc") == [(9.6, "outranked"), (9, "wbc")]
    assert state["results"][0]["observed_at"] == first["observed_at"]
    for body in (
        {"retract_results": [first["id"]]},
        {"observations": {"trop": {"value": 5, "corrects": state["results"][0]["id"]}}},
    ):
        assert refusal(chart.client.post(f"{chart.url}/observe", json=body))[1] == "unknown_result"


def test_the_catalogues_take_binds_a_session(chart):
    for value, ahead in ((2, -60), (3, -40), (1, -20)):
        state = chart.observe(observations={"lactate": at(value, ahead)})
    assert state["observations"] == {"lactate": 3}


@pytest.mark.parametrize("mend", ["resent", "retracted", "typed", "dismissed"])
def test_a_newer_result_that_cannot_be_read_stops_a_rule_out(chart, mend):
    chart.observe(observations=WELL | {"wbc": at(9, -60)})
    unreadable = chart.observation(WHITE_CELLS, 30, "furlongs", minutes(-5).isoformat())
    state = chart.fhir(unreadable)
    assert (disposition(state), listed(state, "wbc")[-1]) == ("refer", (None, "unreadable"))
    if mend == "resent":
        chart.fhir(unreadable | chart.observation(WHITE_CELLS, 8, "10*9/L", id=unreadable["id"]))
    elif mend == "retracted":
        chart.fhir(unreadable | {"status": "entered-in-error"})
    elif mend == "typed":
        chart.observe(observations={"wbc": 8})
    else:
        chart.observe(retract_results=[state["results"][1]["id"]])
    assert disposition(chart.state if mend == "resent" else chart.fhir(unreadable)) == "rule_out"


def test_an_unreadable_result_is_pointed_out_while_tests_go_on(chart):
    assert warning_codes(lab(chart, WHITE_CELLS, 30, -5, unit="furlongs")) == ["unreadable_result"]
    assert warning_codes(lab(chart, WHITE_CELLS, 9, -60)) == ["unreadable_result"]
    assert warning_codes(lab(chart, WHITE_CELLS, 9, -1)) == []


def test_a_repeat_of_a_test_that_failed_has_not_lapsed(chart):
    assert chart.observe(observations={"trop": None})["unavailable"] == ["Troponin"]


def test_a_corrected_date_is_charged(chart):
    [result] = chart.observe(observations={"wbc": at(9, -DAY)})["results"]
    assert chart.state["cost"]["spent"] == 0
    state = chart.observe(observations={"wbc": at(9, 0) | {"corrects": result["id"]}})
    assert state["cost"]["charges"] == [{"test": "Blood count", "cost": 3, "prior": False}]


def test_a_date_with_no_time_stays_a_date(chart):
    today = datetime.now(UTC).date().isoformat()
    [result] = chart.fhir(chart.observation(WHITE_CELLS, 9, "10*9/L", today))["results"]
    assert result["observed_on"] == today


def test_a_repeat_is_asked_for_with_its_window_and_filled_by_its_time(chart):
    chart.observe(observations={"wbc": 9})
    state = lab(chart, TROPONIN, 6, 0)
    taken, wanted = datetime.fromisoformat(state["observed_at"]["trop"]), state["next"]
    window = [datetime.fromisoformat(wanted[end]) - taken for end in ("not_before", "not_after")]
    assert (wanted["test"], window) == ("Second troponin", [timedelta(minutes=n) for n in (50, 90)])
    early = lab(chart, TROPONIN, 7, 20)
    assert (reasons(early), early["next"]["test"]) == (["outside_window"], "Second troponin")
    assert "outside_window" in warning_codes(early)
    state = lab(chart, TROPONIN, 36, 60)
    assert listed(state, "trop") == [(6, "trop"), (7, "outside_window"), (36, "trop_2")]
    assert [used["finding"] for used in state["used"]] == ["trop_2"]
    assert (state["derived"], state["cost"]["spent"], state["repeats"]) == ({"rise": 30}, 26, [])


def test_the_repeat_of_a_test_that_gave_nothing_is_barred_and_has_not_lapsed(chart):
    state = chart.observe(observations={"wbc": 9, "trop": None})
    assert state["next"] is None and state["repeats"] == []
    assert "Second troponin" not in state["unavailable"]


@pytest.mark.parametrize(
    ("later", "timed", "fills"),
    [
        (1, False, True),
        (130, False, True),
        (140, False, False),
        (89, True, True),
        (95, True, False),
    ],
)
def test_a_repeat_by_name_is_too_late_even_if_the_first_had_no_time(
    chart, wait, later, timed, fills
):
    chart.observe(observations={"wbc": 9, "trop": 6})
    wait(later)
    state = chart.observe(observations={"trop_2": at(6, later) if timed else 6})
    assert listed(state, "trop")[-1] == (6, "trop_2" if fills else "outside_window")
    assert (disposition(state) == "rule_out") == fills


def test_a_bound_gives_a_range(chart):
    state = chart.observe(observations={"trop": {"value": 5, "comparator": "<"}, "trop_2": 7})
    assert state["derived"]["rise"]["low"] == 2


def test_correcting_the_first_sample_leaves_the_second_in_its_place(chart):
    lab(chart, TROPONIN, 6, -70)
    lab(chart, TROPONIN, 8, -10)
    assert chart.observe(observations={"trop": 5})["observations"] == {"trop": 5, "trop_2": 8}
    assert chart.observe(retract=["trop_2"])["observations"] == {"trop": 5}


def test_a_further_order_or_preliminary_result_is_the_repeats(chart):
    lab(chart, TROPONIN, 6, -60)
    order = chart.order(TROPONIN, id="o", status="active")
    assert chart.fhir(order)["pending"] == ["Second troponin"]
    assert chart.fhir(order | {"status": "revoked"})["pending"] == []
    assert lab(chart, TROPONIN, 7, 0, status="preliminary")["pending"] == ["Second troponin"]


def test_an_older_result_starts_no_clock(chart):
    state = lab(chart, TROPONIN, 6, -2 * DAY)
    assert (state["unavailable"], state["repeats"]) == (["Second troponin"], [])
    assert [each["test"] for each in lab(chart, TROPONIN, 6, 0)["repeats"]] == ["Second troponin"]


@pytest.mark.parametrize(("pending", "lapse"), [([], 91), (["Second troponin"], 136)])
def test_a_repeat_lapses_with_its_window_and_a_late_result_still_fills_it(
    chart, wait, pending, lapse
):
    before = chart.observe(observations={"wbc": 9, "trop": at(6, 0)}, pending=pending)
    wait(lapse - 5)
    assert (chart.state["revision"], chart.state["next"]) == (before["revision"], before["next"])
    wait(5)
    [shown] = board(chart, "inconclusive")
    assert (shown["unavailable"], shown["pending"]) == (["Second troponin"], [])
    assert (last_event(chart)["kind"], last_event(chart)["actor"]) == ("expired", None)
    assert disposition(lab(chart, TROPONIN, 6, 80)) == "rule_out"


@pytest.mark.parametrize("route", ["", "/fhir", "card", "list"])
def test_no_read_shows_advice_from_a_result_that_has_aged_out(chart, wait, route):
    state = chart.observe(observations=WELL | {"wbc": at(9, 10 - 2 * DAY)})
    assert (disposition(state), state["cost"]["spent"]) == ("rule_out", 23)
    wait(11)
    if route == "card":
        assert "Blood count" in chart.cards()[0]["summary"]
    elif route == "list":
        query = {"patient_ref": chart.ref, "status": "awaiting_test"}
        assert len(chart.client.get("/sessions", params=query).json()["sessions"]) == 1
    else:
        reply = chart.client.get(chart.url + route)
        assert "Blood count" in reply.text and reply.headers["etag"] == '"3"'
    state = chart.state
    assert (state["next"]["test"], state["next"]["cost"]) == ("Blood count", 3)
    assert (listed(state, "wbc"), warning_codes(state)) == ([(9, "too_old")], ["result_too_old"])


@pytest.mark.parametrize("route", ["/hl7", None])
def test_a_retraction_after_the_outcome_is_recorded(chart, route):
    def send(status, value="9", order="A1"):
        result = obx(WHITE_CELLS, value, "10*9/L", status, at=taken)
        return chart.hl7(chart.oru(result, order=order), route)

    taken = f"{minutes(-5):%Y%m%d%H%M%z}"
    send("F")
    chart.observe(observations={"trop": 6, "trop_2": 6})
    closed = chart.client.post(f"{chart.url}/outcome", json={"diagnosis": "well"}).json()
    send("F", "30", "B")
    assert chart.state == closed
    assert verdict(send("W")) == "AA"
    state = chart.state
    assert "wbc" not in state["observations"] and warning_codes(state) == ["changed_after_closing"]
    assert (state["status"], state["diagnosis"]) == ("closed", closed["diagnosis"])
    assert (last_event(chart)["kind"], last_event(chart)["retract"]) == ("amended", ["wbc"])


def test_an_acknowledged_flag_leaves_the_decisions_until_a_new_one_comes(chart):
    client, id = Client("http://localhost", http=chart.client), chart.state["id"]
    assert refusal(chart.client.post(f"{chart.url}/acknowledge")) == (409, "nothing_to_acknowledge")
    assert lab(chart, WHITE_CELLS, 19.6, -60)["needs_acknowledgement"]
    assert len(board(chart, "needs_decision")) == 1
    seen = client.acknowledge(id, "The surgeon is coming.")
    assert (seen.acknowledgement.actor, seen.status) == ("local", "inconclusive")
    assert (last_event(chart)["reason"], board(chart, "needs_decision")) == (
        seen.acknowledgement.note,
        [],
    )
    assert not chart.observe(observations={"trop": 6})["needs_acknowledgement"]
    state = lab(chart, WHITE_CELLS, 24, -5)
    assert (state["needs_acknowledgement"], state["acknowledgement"]) == (True, None)
    assert [result.used for result in client.session(id).results] == [False, True, True]
    assert client.record_outcome(id, "ill").status == "closed"


def test_a_new_sample_with_the_acknowledged_value_is_a_new_flag(chart):
    chart.observe(observations={"wbc": 19.6})
    chart.client.post(f"{chart.url}/acknowledge")
    assert not lab(chart, WHITE_CELLS, 19.6, -60)["needs_acknowledgement"]  # the typed one's copy
    assert not lab(chart, WHITE_CELLS, 9, -30)["needs_acknowledgement"]
    assert lab(chart, WHITE_CELLS, 19.6, -5)["needs_acknowledgement"]


def test_a_red_flag_outlasts_its_results_age_limit_until_it_is_acknowledged(chart, wait):
    lab(chart, WHITE_CELLS, 19.6, 60 - DAY)
    chart.observe(observations=WELL | {"wbc": at(9, 0)})
    wait(DAY + 65)
    state = chart.state
    assert listed(state, "wbc") == [(19.6, "too_old"), (9, "wbc")]
    assert (state["stop_reason"], state["needs_acknowledgement"]) == ("red_flag", True)
    assert disposition(chart.client.post(f"{chart.url}/acknowledge").json()) == "rule_out"


def test_a_rule_out_that_aged_before_its_outcome_is_monitored_and_exported(chart, wait):
    def missed():
        report = chart.client.get("/models/serial/monitoring", params={"shadow": False}).json()
        return report["dispositions"]["rule_out"]["ill"]

    before = missed()
    chart.observe(observations=WELL)
    wait(3 * DAY)
    assert chart.state["next"]["test"] == "Blood count"
    closed = chart.client.post(f"{chart.url}/outcome", json={"diagnosis": "ill"}).json()
    assert missed() == before + 1
    store, ours = chart.client.app.state.store, SessionSelection("default", "serial")
    header, *rows = cohort_rows(store, ours, confirmed_only=True, warn=pytest.fail)
    [row] = [dict(zip(header, row, strict=True)) for row in rows if closed["id"] in row]
    assert row["wbc"] == "9"


def test_a_retraction_after_a_late_outcome_ages_no_other_result(chart, wait):
    chart.observe(observations=WELL)
    wait(3 * DAY)
    chart.client.post(f"{chart.url}/outcome", json={"diagnosis": "ill"})
    state = chart.observe(retract=["trop_2"])
    assert state["observations"] == {"wbc": 9, "trop": 6}
    assert [warning["finding"] for warning in state["warnings"]] == ["trop_2"]


def test_a_rise_in_a_sample_after_the_repeat_stops_a_rule_out(chart):
    chart.observe(observations={"wbc": 9})
    for ahead in (-200, -140, -70):
        state = lab(chart, TROPONIN, 6, ahead)
    assert disposition(state) == "rule_out"
    state = lab(chart, TROPONIN, 40, -5)
    assert (disposition(state), state["stop_reason"]) == ("refer", "results_disagree")
    assert warning_codes(state).count("results_disagree") == 1


def test_a_telephoned_repeat_goes_when_the_laboratory_retracts_it(chart):
    lab(chart, TROPONIN, 6, -100)
    chart.observe(observations={"trop_2": 7})
    sent = chart.observation(TROPONIN, 7, "ng/L", minutes(-40).isoformat())
    assert listed(chart.fhir(sent), "trop") == [(6, "trop"), (7, "trop_2")]
    assert listed(chart.fhir(sent | {"status": "entered-in-error"}), "trop") == [(6, "trop")]


@pytest.mark.parametrize(("name", "good", "bad"), [("trop_2", -70, -10), ("trop", None, -70)])
def test_a_typed_value_takes_the_place_of_a_sample_that_could_not_be_read(chart, name, good, bad):
    if good:
        lab(chart, TROPONIN, 6, good)
    unreadable = lab(chart, TROPONIN, 6, bad, unit="furlongs")["results"][-1]
    state = chart.observe(observations={name: 6})
    assert state["observed_at"][name] == unreadable["observed_at"]
    assert "unreadable_result" not in warning_codes(state)


def test_a_silent_trial_has_nothing_to_acknowledge(service):
    chart = Chart(service, "serial").open(shadow=True, observations={"wbc": 25})
    assert not chart.state["needs_acknowledgement"]
    assert refusal(service.post(f"{chart.url}/acknowledge")) == (409, "nothing_to_acknowledge")
