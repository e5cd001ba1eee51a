"""What a launched patient's record offers to a work-up, and what a clinician's choice does."""

import pytest

from tests.service.sign_in.vendor import bearer
from tests.support.hospital import CHOLESTEROL, FASTING_GLUCOSE, SYSTOLIC


class Launch:
    def __init__(self, vendor, service):
        self.patient, self._service = vendor.admit("Ida", "Berg", "1970-01-01"), service
        self._token, self.path = bearer(vendor.launch(service, self.patient)), None

    def call(self, path, **body):
        method = "POST" if body else "GET"
        return self._service.request(method, path, json=body or None, headers=self._token)

    def offer(self, part="items"):
        offer = self.call(f"{self.path}/record" if self.path else "/chart/record?model=heart")
        return {item["name"]: item for item in offer.json()[part]}

    def choose(self, items, leave_out=()):
        ids = {name: item["id"] for name, item in items.items()}
        choice = {"leave_out": [ids.pop(name) for name in leave_out], "accept": list(ids.values())}
        if self.path:
            return self.call(f"{self.path}/record", **choice).json()
        session = self.call("/chart/sessions", model="heart", **choice).json()
        self.path = f"/sessions/{session['id']}"
        return session

    def observe(self, **body):
        return self.call(f"{self.path}/observe", **body).raise_for_status().json()


@pytest.fixture
def launch(vendor, service):
    return Launch(vendor, service)


def test_a_result_filed_while_the_offer_is_on_show_is_offered_next(vendor, launch):
    shown = launch.offer()
    vendor.add_result(launch.patient, CHOLESTEROL, 300, "mg/dL")
    assert launch.choose(shown)["observations"].keys() == {"age", "sex"}
    shown = launch.offer()
    vendor.add_result(launch.patient, SYSTOLIC, 150, "mmHg", days_ago=0)
    assert launch.choose(shown)["observations"].keys() == {"age", "sex", "chol"}
    assert launch.offer().keys() == {"trestbps"}
    assert launch.offer("left_out") == {}


def test_an_unticked_result_stays_out_until_it_is_asked_for(vendor, launch):
    vendor.add_result(launch.patient, CHOLESTEROL, 300, "mg/dL")
    glucose = vendor.add_result(launch.patient, FASTING_GLUCOSE, 150, "mg/dL")
    launch.choose(launch.offer(), leave_out=["chol", "fbs"])
    left_out = launch.offer("left_out")
    assert (launch.offer(), left_out.keys()) == ({}, {"chol", "fbs"})

    glucose["status"] = "entered-in-error"
    assert launch.choose(left_out)["code"] == "revision_mismatch"
    session = launch.choose(launch.offer("left_out"))
    assert (session["observations"]["chol"], "fbs" in session["observations"]) == (300, False)
    assert launch.offer() == launch.offer("left_out") == {}


def test_a_value_that_is_corrected_while_on_offer_is_not_accepted_unseen(vendor, launch):
    launch.choose(launch.offer())
    result = vendor.add_result(launch.patient, CHOLESTEROL, 200, "mg/dL")
    shown = launch.offer()
    result |= {"status": "corrected", "valueQuantity": {"value": 300, "unit": "mg/dL"}}
    assert "record has changed" in launch.choose(shown)["detail"]
    assert launch.choose(launch.offer())["observations"]["chol"] == 300


def test_a_withdrawal_that_is_not_accepted_stays_on_offer(vendor, launch):
    result = vendor.add_result(launch.patient, CHOLESTEROL, 200, "mg/dL")
    launch.choose(launch.offer())
    result["status"] = "entered-in-error"
    assert launch.choose(launch.offer(), leave_out=["chol"])["observations"]["chol"] == 200
    assert launch.offer()["chol"]["kind"] == "retracted"
    assert "chol" not in launch.choose(launch.offer())["observations"]


def test_the_offer_says_which_typed_value_a_result_would_replace(vendor, launch):
    launch.choose(launch.offer())
    launch.observe(observations={"chol": 180})
    vendor.add_result(launch.patient, CHOLESTEROL, 300, "mg/dL", days_ago=-0.001)
    assert launch.offer()["chol"]["replaces"]["value"] == 180


def test_a_newer_result_that_cannot_be_read_reaches_the_work_up(vendor, launch):
    vendor.add_result(launch.patient, CHOLESTEROL, 150, "mg/dL", days_ago=0.1)
    launch.choose(launch.offer())
    vendor.add_result(launch.patient, CHOLESTEROL, 300, "stones", days_ago=0)
    assert launch.offer()["chol"]["kind"] == "unreadable"
    reasons = [each["unused_because"] for each in launch.choose({})["results"]]
    assert "unreadable" in reasons and launch.offer() == {}


@pytest.mark.parametrize("seen_while_active", [True, False])
def test_an_order_that_the_record_revokes_is_advised_again(vendor, launch, seen_while_active):
    def marked():
        orders = launch.call(f"{launch.path}/orders").json()["orders"]
        return [order["test"] for order in orders if order["marked"]]

    launch.choose(launch.offer())
    vendor.add_order(launch.patient, CHOLESTEROL, days_ago=30, status="revoked")
    launch.observe(pending=["chol"])
    assert (launch.offer(), marked()) == ({}, ["chol"])
    order = vendor.add_order(launch.patient, CHOLESTEROL)
    if seen_while_active:
        assert launch.offer()["chol"]["kind"] == "ordered"
        launch.choose({})
        assert (launch.offer(), marked()) == ({}, [])
    order["status"] = "revoked"
    assert launch.offer()["chol"]["kind"] == "cancelled"
    advised = launch.choose({})["next"]
    assert (advised["test"], advised["pending"], launch.offer()) == ("chol", False, {})


def test_a_closed_work_up_is_found(launch):
    session = launch.choose(launch.offer())
    launch.call(f"{launch.path}/outcome", diagnosis="0")
    chart = launch.call("/chart").json()
    assert (chart["sessions"], [each["id"] for each in chart["closed"]]) == ([], [session["id"]])
