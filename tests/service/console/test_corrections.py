"""A value is corrected as it was entered, and nothing typed is lost or comes back by surprise."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.service.console.driver import NEEDS_MARKER

TAKEN_AT = "Taken at (optional)"


def days_ago(days):
    return (datetime.now(UTC) - timedelta(days=days)).replace(second=0, microsecond=0)


def observed_at(session, finding):
    return datetime.fromisoformat(session["observed_at"][finding])


def test_a_correction_reopens_in_the_unit_that_was_entered(console):
    known = {"fbs": {"value": 7.5, "unit": "mmol/L"}, "chol": {"value": 6, "unit": "mmol/l"}}
    console.begin({"age": 58} | known, model="heart")
    console.button("Correct: Fasting glucose").click()
    measured = console.dialog.get_by_label("Or the measured value", exact=True)
    expect(measured).to_have_value("7.5")
    measured.fill("17.5")
    console.press("Save correction")
    console.button("Correct: Total cholesterol").click()
    console.dialog.get_by_label("Total cholesterol", exact=True).fill("7")
    console.press("Save correction")

    session = console.session
    assert session["observations"] == {"age": 58, "fbs": "yes", "chol": pytest.approx(7 * 38.67)}
    assert session["originals"]["fbs"] == {"value": 17.5, "unit": "mmol/L", "comparator": None}
    console.link("History").click()
    entry = console.page.locator(".timeline > li").nth(1)
    expect(entry.get_by_role("heading")).to_have_text("Corrected")
    expect(entry).to_contain_text("17.5 mmol/L (yes) · corrected from yes")


def test_a_result_s_time_is_entered_kept_and_moved(open_tab):
    console = open_tab(timezone_id="Asia/Tokyo")
    session = console.begin(NEEDS_MARKER)

    def in_tokyo(time):
        return f"{time + timedelta(hours=9):%Y-%m-%dT%H:%M}"

    first, earlier = days_ago(1), days_ago(2)
    console.field("marker").fill("6")
    console.field(TAKEN_AT).fill(in_tokyo(days_ago(-1)))
    console.button("Save result").click()
    expect(console.advice).to_contain_text("This is in the future.")
    console.field(TAKEN_AT).fill(in_tokyo(first))
    console.press("Save result")
    assert observed_at(console.session, "marker") == first

    console.button("Correct: marker").click()
    console.dialog.get_by_label("marker").fill("7")
    console.press("Save correction")
    assert observed_at(console.session, "marker") == first
    console.button("Correct: marker").click()
    console.dialog.get_by_label(TAKEN_AT).fill(in_tokyo(earlier))
    console.press("Save correction")
    moved = console.session
    assert (moved["observations"]["marker"], observed_at(moved, "marker")) == (7, earlier)

    for value, days in ((8, 0.5), (9, 3)):
        dated = {"marker": {"value": value, "observed_at": days_ago(days).isoformat()}}
        console.post(f"/sessions/{session['id']}/observe", observations=dated)
    console.link("History").click()
    expect(console.page.locator(".timeline > li")).to_contain_text(
        ["6 · taken", "corrected from 6", "corrected from 7", "8 · taken", "not used"]
    )


def test_a_new_time_moves_only_the_value_that_was_changed(open_tab):
    console, first = open_tab(timezone_id="UTC"), days_ago(0.5)
    scan = {name: {"value": 20, "observed_at": first.isoformat()} for name in ("size", "density")}
    console.begin(NEEDS_MARKER | scan)
    console.button("Correct: CT scan").click()
    console.dialog.get_by_label("size").fill("22")
    console.dialog.get_by_label(TAKEN_AT).fill(f"{first + timedelta(hours=1):%Y-%m-%dT%H:%M}")
    console.press("Save correction")
    times = [observed_at(console.session, name) - first for name in ("size", "density")]
    assert times == [timedelta(hours=1), timedelta(0)]


def test_typed_values_outlive_a_result_from_the_laboratory(console):
    console.expected_failures = [412]
    session = console.begin(NEEDS_MARKER | {"pregnant": "no"})
    console.field("marker").fill("6")
    console.open_test("scan")
    console.dialog.get_by_label("size").fill("22")
    console.post(f"/sessions/{session['id']}/observe", observations={"density": 41})
    console.redrawn_by(console.dialog.get_by_role("button", name="Save result").click)

    expect(console.news).to_have_text("New result: density 41.")
    expect(console.advice.get_by_label("size")).to_have_value("22")
    # The advice has moved on to the rest of the scan, and away from what was typed for the marker.
    unsaved = console.panel("Not saved yet: marker")
    console.redrawn_by(unsaved.get_by_role("button", name="Save result").click)
    expect(unsaved).to_have_count(0)
    console.press("Save result")
    assert console.session["observations"].items() >= {"size": 22, "marker": 6}.items()


def test_abandoned_and_retracted_values_do_not_come_back(console):
    session = console.begin(NEEDS_MARKER)
    console.open_test("scan")
    console.dialog.get_by_label("size").fill("22")
    console.page.keyboard.press("Escape")
    console.open_test("scan")
    expect(console.dialog.get_by_label("size")).to_have_value("")
    console.page.keyboard.press("Escape")

    console.field("marker").fill("5")
    console.press("Decline test")
    console.press("Make available: marker")
    expect(console.field("marker")).to_have_value("")

    console.field("marker").fill("6")
    console.post(f"/sessions/{session['id']}/observe", observations={"marker": 6})
    console.redrawn_by(console.return_to_tab)
    expect(console.news).to_contain_text("You had typed marker 6, which is not saved.")
    console.button("Correct: marker").click()
    console.press("Retract result")
    expect(console.field("marker")).to_have_value("")


def test_a_result_redated_into_the_work_up_is_charged(open_tab):
    console = open_tab(timezone_id="UTC")
    console.begin(NEEDS_MARKER)
    console.field("marker").fill("6")
    console.field(TAKEN_AT).fill(f"{days_ago(0.9):%Y-%m-%dT%H:%M}")
    console.press("Save result")
    assert console.session["cost"]["spent"] == 0
    console.button("Correct: marker").click()
    console.dialog.get_by_label(TAKEN_AT).fill(f"{days_ago(0):%Y-%m-%dT%H:%M}")
    console.press("Save correction")
    assert console.session["cost"]["spent"] == 9


def test_a_result_with_only_a_date_shows_that_day_in_new_york(open_tab):
    console, day = open_tab(timezone_id="America/New_York"), days_ago(3).date()
    session = console.begin(model="heart", patient_ref="dated")
    cholesterol = {
        "resourceType": "Observation",
        "status": "final",
        "code": {"coding": [{"system": "http://loinc.org", "code": "2093-3"}]},
        "subject": {"reference": "Patient/dated"},
        "effectiveDateTime": day.isoformat(),
        "valueQuantity": {"value": 233, "unit": "mg/dL"},
    }
    console.post(f"/sessions/{session['id']}/fhir", **cholesterol)
    console.redrawn_by(console.return_to_tab)
    expect(console.panel("Results").locator(".taken")).to_have_text(
        re.compile(rf"^{day.day} \w+ {day.year}$")
    )
