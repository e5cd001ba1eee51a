"""Dispositions, red flags, rounds and blanks. A referral or a flag never looks like a diagnosis."""

import re

from playwright.sync_api import expect

from tests.service.console.driver import NEEDS_MARKER

ROUTINE = {"age": 50, "pain": "dull", "pregnant": "no", "enzyme": 90, "marker": 5.5}
NEITHER = re.compile("Diagnos(is|ed)|Ruled|Ill|Well")


def test_a_red_flag_leads_and_names_no_diagnosis(console):
    page = console.page
    session = console.begin(NEEDS_MARKER, model="committee", patient_ref="flagged")
    assert session["diagnosis"]["disposition"] == "refer"
    expect(console.heading).to_have_text("Red flag Call the surgeon")
    expect(page.locator(".diagnosed")).to_have_count(0)
    expect(page.locator(".page-head")).not_to_contain_text(NEITHER)
    assert console.accessibility_faults() == []
    console.link("History").click()
    expect(page.locator(".advised b")).to_have_text("Red flag: Call the surgeon")

    console.open("/models/committee/monitoring")
    expect(console.page.get_by_role("table", name="Red flags")).to_contain_text("Call the surgeon")

    console.begin({"age": 6, "enzyme": 150}, model="committee")
    expect(console.heading).to_have_text("Red flag Call the surgeon")
    expect(console.advice).to_contain_text("Not eligible")


def test_ruling_in_and_out_are_told_apart(console):
    for grade, heading in ((8, "Ruled out Ill is ruled out"), (16, "Ruled in Ill")):
        scan = {"size": 2 * grade - 2, "density": 30 + grade, "grade": grade}
        console.begin(ROUTINE | scan, model="committee")
        expect(console.heading).to_have_text(heading)


def test_a_referral_names_the_test_in_the_way_and_the_budget_can_be_raised(console):
    session = console.begin(ROUTINE, model="committee", budget=5)
    obstacle = session["diagnosis"]["unsettled_by"]
    expect(console.heading).to_have_text("Refer A clinician must decide")
    expect(console.advice).to_contain_text(obstacle["message"])
    expect(console.page.locator(".diagnosed")).to_have_count(0)
    assert console.accessibility_faults() == []

    console.advice.get_by_role("button", name="Raise budget").click()
    console.field("New budget").fill("4")
    console.button("Save budget").click()
    expect(console.dialog).to_contain_text("Give more than 5 EUR.")
    console.field("New budget").fill("500")
    console.press("Save budget")
    expect(console.heading).to_contain_text("Next test")
    console.link("History").click()
    expect(console.page.locator(".timeline")).to_contain_text("Budget raised to 500 EUR")


def test_a_round_is_shown_and_ordered_as_one(console):
    # Where the first round comes is learned, so the advice is followed until it does.
    known = {}
    while (
        not (advised := console.begin(known, model="committee")["next"])["minutes"]
        or not advised["together"]
    ):
        known |= {name: ROUTINE[name] for name in advised["findings"]}
    tests = [advised["test"], *advised["together"]]
    expect(console.heading).to_contain_text("Next tests, together")
    for test in tests:
        expect(console.heading).to_contain_text(test)
    console.press("Mark all as ordered")
    assert set(console.session["pending"]) == set(tests)
    expect(console.heading).to_contain_text("Waiting for the result")


def test_a_blank_is_reported_as_a_result_among_49_diagnoses(console):
    console.begin(model="interview")
    blank = console.field("Size of the rash: blank, as a result")
    blank.check()
    console.button("Save result").click()
    expect(console.alert()).to_contain_text("only beside a value of the same test")
    console.field("rash").fill("1")
    console.press("Save result")
    session = console.session
    assert session["observations"] == {"rash": 1, "rash_size": None}
    assert sum(session["probabilities"][f"c{n}"] for n in range(25)) > 0.8
    expect(console.panel("Results")).to_contain_text("Size of the rash: blank")
    expect(console.page.locator(".chances li").filter(visible=True)).to_have_count(5)

    console.button("Correct: Skin").click()
    expect(blank).to_be_checked()
    console.field("Size of the rash").fill("0.5")
    console.press("Save correction")
    assert console.session["observations"]["rash_size"] == 0.5
    console.button("Correct: Skin").click()
    blank.check()
    console.press("Save correction")
    assert console.session["observations"]["rash_size"] is None


def test_a_contradicting_birth_date_is_shown_and_resolved(console):
    def send(**details):
        patient = {"resourceType": "Patient", "id": "in-doubt"} | details
        console.api.post(f"/sessions/{session['id']}/fhir", json=patient)

    session = console.post("/sessions", model="heart", patient_ref="in-doubt")
    send(birthDate="1960-04-02")
    send(birthDate="1990-04-02")
    console.open("/episodes")
    console.find("in-doubt")
    console.field("Status").select_option("needs_decision")
    row = console.page.get_by_role("row").filter(has_text="in-doubt")
    expect(row).to_contain_text("Birth date contradicted")
    console.link("in-doubt").click()
    panel = console.panel("Check who this patient is")
    expect(panel).to_contain_text("birth date 2 Apr 1990, and this work-up has 2 Apr 1960")
    assert console.accessibility_faults() == []
    before = console.session["observations"]["age"]
    console.press("The message is right")
    expect(panel).to_have_count(0)
    assert console.session["observations"]["age"] == before - 30

    send(deceasedBoolean=True)
    console.redrawn_by(console.return_to_tab)
    expect(console.heading).to_have_text("No advice No test is proposed")
    console.press("The record is wrong: carry on")
    expect(console.heading).to_contain_text("Next test")
