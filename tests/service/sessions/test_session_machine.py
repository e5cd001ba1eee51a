"""Any sequence of requests, against a ledger that is kept independently of the service."""

import uuid

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.support.cohorts import CLINIC
from tests.support.service import start
from workup_service.operations import verify

TESTS = {test["name"]: test for test in CLINIC["tests"]}
TEST_OF = {column: name for name, test in TESTS.items() for column in test["columns"]}
VALUES = {
    "age": [12, 40, 70, 55],
    "pain": ["none", "sharp"],
    "pregnant": ["no", "yes"],
    "enzyme": [60, 150],
    "marker": [4.0, 6.5],
    "size": [15, 28],
    "density": [35, 48],
    "grade": [9.5, 14.5],
}
findings = st.sampled_from(list(VALUES))
tests = st.sampled_from(list(TESTS))
results = findings.flatmap(lambda name: st.tuples(st.just(name), st.sampled_from(VALUES[name])))


class Sessions(RuleBasedStateMachine):
    def __init__(self, client):
        super().__init__()
        self.client = client
        self.last = None

    @initialize(known=st.lists(results, max_size=2), budget=st.sampled_from([None, 0, 10, 75]))
    def begin(self, known, budget):
        self.values, self.budget = {"age": 50} | dict(known), budget
        self.free, self.paid = {TEST_OF[name] for name in self.values}, []
        self.spent, self.revision, self.closed = 0, 1, False
        self.session = start(self.client, observations=self.values, budget=budget, error_price=3000)
        self.path = f"/sessions/{self.session['id']}"

    def post(self, route, body, *, valid=True):
        request = {"json": body, "headers": {"Idempotency-Key": uuid.uuid4().hex}}
        response = self.client.post(f"{self.path}/{route}", **request)
        self.last = (route, request, response)
        amends = any(name in self.values for name in body.get("retract", ()))
        accepted = valid and (amends or not (self.closed and route == "observe"))
        assert response.status_code in ((200,) if accepted else (409, 422))
        if accepted:
            self.revision += 1
            self.session = response.json()
        return accepted

    def price(self, name):
        if name in self.free or name in self.paid:
            return 0
        test = TESTS[name]
        grouped = "group" in test and any("group" in TESTS[other] for other in self.paid)
        return test["discounted_cost"] if grouped else test["cost"]

    @rule(result=results)
    def observe(self, result):
        name, value = result
        if self.post("observe", {"observations": {name: value}}):
            self.values[name] = value
            self.spent += self.price(TEST_OF[name])
            if TEST_OF[name] not in self.free:
                self.paid.append(TEST_OF[name])

    @precondition(lambda self: self.session["next"])
    @rule(high=st.booleans())
    def follow_the_advice(self, high):
        name = self.session["next"]["findings"][0]
        self.observe((name, VALUES[name][high]))

    @rule(name=findings)
    def fail_to_obtain(self, name):
        self.post("observe", {"observations": {name: None}})

    @rule(name=findings)
    def retract(self, name):
        if self.post("observe", {"retract": [name]}):
            self.values.pop(name, None)

    @rule(field=st.sampled_from(["unavailable", "available", "pending"]), test=tests)
    def mark(self, field, test):
        self.post("observe", {field: [test]})

    @rule(result=results)
    def send_a_bad_value_beside_a_good_one(self, result):
        self.post("observe", {"observations": dict([result], enzyme=-1)}, valid=False)

    @precondition(lambda self: self.last)
    @rule()
    def retry(self):
        route, request, first = self.last
        again = self.client.post(f"{self.path}/{route}", **request)
        assert (again.status_code, again.content) == (first.status_code, first.content)

    @precondition(lambda self: self.revision > 8)
    @rule(diagnosis=st.sampled_from(["ill", "well"]))
    def confirm(self, diagnosis):
        self.closed = self.post("outcome", {"diagnosis": diagnosis})

    @invariant()
    def the_session_matches_the_ledger(self):
        session = self.client.get(self.path).json()
        assert session == self.session
        assert {k: v for k, v in session["observations"].items() if v is not None} == self.values
        assert (session["revision"], session["cost"]["spent"]) == (self.revision, self.spent)
        assert (session["status"] == "closed") == self.closed
        assert (session["status"] == "awaiting_test") == (session["next"] is not None)
        assert not {*session["pending"]} & {*session["unavailable"]}
        if self.values.get("age", 18) < 18:
            assert session["probabilities"] is session["next"] is session["diagnosis"] is None

    @precondition(lambda self: self.session["next"])
    @invariant()
    def the_advice_keeps_the_rules(self):
        advised = self.session["next"]
        assert advised["cost"] == self.price(advised["test"])
        assert advised["test"] not in self.session["unavailable"]
        assert advised["findings"]
        assert not {*advised["findings"]} & {*self.session["observations"]}
        if self.budget is not None and advised["cost"] > 0:
            assert self.spent + advised["cost"] <= self.budget
        if advised["test"] == "scan":
            assert self.values.get("pregnant") != "yes"
        if advised["test"] == "biopsy":
            assert {"size", "density"} & {*self.values}


def test_sessions_keep_their_rules_whatever_is_sent(client):
    limits = settings(max_examples=15, stateful_step_count=25)
    run_state_machine_as_test(lambda: Sessions(client), settings=limits)
    verification = verify(client.app.state.store)
    assert verification.recommendations.recomputed > 50
    assert verification.differences == []
