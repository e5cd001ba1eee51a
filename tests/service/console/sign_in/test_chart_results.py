"""The results and orders that a launched console takes from the patient's record."""

from datetime import datetime

from playwright.sync_api import expect

from tests.service.console.sign_in.steps import (
    BEDSIDE,
    BORN,
    CHOLESTEROL,
    GLUCOSE,
    PRESSURE,
    launch,
)
from tests.support.record_system import MRN


def test_a_launch_offers_the_record_starts_a_work_up_and_resumes_it(console, hospital, server):
    page, banner = console.page, console.panel("Patient")
    patient = hospital.admit("Ngozi", "Müller", "1961-03-09")
    cholesterol = hospital.add_result(patient, CHOLESTEROL, 6.5, "mmol/L")
    hospital.add_result(patient, GLUCOSE, 150, "mg/dL")
    launch(console, hospital, patient)
    expect(banner).to_contain_text("Ngozi MüllerBorn9 Mar 1961")
    record = console.panel("Results in the record")
    taken = datetime.fromisoformat(cholesterol["effectiveDateTime"]).astimezone()
    expect(record.locator("li").filter(has_text="6.5 mmol/L")).to_contain_text(f"{taken:%Y, %H:%M}")
    assert console.accessibility_faults() == []
    record.get_by_label("Fasting glucose").uncheck()
    console.button("Start work-up").click()

    session = console.session
    assert session["observations"].keys() == {"age", "sex", "chol"}
    assert (session["patient_ref"], session["cost"]["spent"]) == (patient, 0)
    assert session["identifiers"][0]["system"] == MRN
    page.mouse.wheel(0, 2000)
    expect(banner).to_be_in_viewport()

    hospital.add_result(patient, PRESSURE, 150, "mmHg", days_ago=0)
    cholesterol["status"] = "entered-in-error"
    launch(console, hospital, patient, "cy")
    news = console.panel("New in the record")
    expect(news.locator("li")).to_contain_text(["150 mmHg", "taken back in the record"])
    expect(news).not_to_contain_text("glucose")
    assert console.session["revision"] == 1
    console.press("Accept what is ticked")
    resumed = console.session
    assert resumed["id"] == session["id"]
    assert resumed["observations"].keys() == {"age", "sex", "trestbps"}
    console.link("History").click()
    expect(page.locator(".timeline > li")).to_contain_text(["Dr Ada Okafor", "smart:cy"])
    assert not any(word in server.log for word in (patient, "Ngozi", *hospital.scene()["granted"]))


def test_only_what_was_shown_is_accepted_and_a_failed_read_says_so(console, hospital):
    console.expected_failures += [412, 503]
    patient = hospital.admit("Ida", "Berg", "1970-01-01")
    cholesterol = hospital.add_result(patient, CHOLESTEROL, 200, "mg/dL")
    launch(console, hospital, patient)
    record = console.panel("Results in the record")
    expect(record).to_contain_text("200 mg/dL")
    cholesterol["valueQuantity"]["value"] = 300
    console.button("Start work-up").click()
    expect(console.alert()).to_contain_text("The record has changed since it was shown.")
    expect(record).to_contain_text("300 mg/dL")

    hospital.scene(granted={})
    console.page.reload()
    expect(record).to_contain_text("The record could not be read")
    console.button("Start work-up").click()
    assert console.session["observations"] == {}


def test_the_chart_s_doubts_about_its_patient_reach_the_work_up(console, hospital):
    launch(console, hospital, hospital.admit("Old", "Gone", "1930-01-01", deceasedBoolean=True))
    expect(console.panel("Results in the record")).to_contain_text("has died")
    console.button("Start work-up").click()
    expect(console.heading).to_have_text("No advice No test is proposed")

    patient = hospital.admit("Wrong", "Age", "2000-01-01")
    console.post("/sessions", model="heart", patient_ref=patient, observations={"age": 80})
    launch(console, hospital, patient)
    expect(console.panel("New in the record")).to_contain_text("may be another patient's")
    console.press("Note this on the work-up")
    console.press("The message is right")
    expect(console.panel("New in the record")).to_contain_text("Sex: female")


def test_an_open_work_up_follows_the_record(console, hospital):
    patient = hospital.admit("Olga", "Open", BORN)
    known = BEDSIDE | {"exang": "no", "oldpeak": 0, "slope": "upsloping"}
    console.post("/sessions", model="heart", patient_ref=patient, observations=known)
    console.expected_failures += [412]
    order = hospital.add_order(patient, CHOLESTEROL)
    launch(console, hospital, patient)
    expect(console.news).to_contain_text("Ordered: Total cholesterol")
    assert console.session["pending"] == ["chol"]
    order["status"] = "revoked"
    console.return_to_tab()
    expect(console.news).to_contain_text("Order cancelled: Total cholesterol")
    assert console.session["pending"] == []

    news = console.panel("New in the record")
    pressure = hospital.add_result(patient, PRESSURE, 170, "mmHg", days_ago=-0.001)
    hospital.add_result(patient, GLUCOSE, 150, "mg/dL")
    console.return_to_tab()
    expect(news).to_contain_text("in place of the typed 140")
    news.get_by_label("Fasting glucose").uncheck()
    pressure |= {"status": "corrected", "valueQuantity": {"value": 175, "unit": "mmHg"}}
    console.button("Accept what is ticked").click()
    expect(news).to_contain_text("175 mmHg")
    expect(news.get_by_label("Fasting glucose")).not_to_be_checked()
    assert console.accessibility_faults() == []
    console.press("Accept what is ticked")
    assert console.session["observations"]["trestbps"] == 175

    console.page.get_by_text("1 result in the record left out").click()
    console.redrawn_by(console.page.get_by_role("button", name="after all").click)
    assert console.session["observations"]["fbs"] == "yes"
