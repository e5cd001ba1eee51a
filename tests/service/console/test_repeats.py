"""A patient's results over time: further samples, repeats and what is derived from them."""

from datetime import datetime

from playwright.sync_api import expect

from tests.support.serial import taken


def typed_time(minutes_ago):
    return f"{datetime.fromisoformat(taken(0, minutes_ago)['observed_at']):%Y-%m-%dT%H:%M}"


def test_a_further_sample_is_added_beside_the_first_and_the_flag_stays(open_tab):
    console = open_tab(timezone_id="UTC")
    console.begin({"age": 60, "enzyme": taken(150, 120)}, model="committee")
    console.button("Add result: enzyme").click()
    console.dialog.get_by_label("enzyme").fill("60")
    console.button("Save result").click()
    expect(console.dialog).to_contain_text("Give the time of the sample.")
    console.field("Taken at").fill(typed_time(5))
    console.press("Save result")

    expect(console.heading).to_contain_text("Call the surgeon")
    samples = console.panel("Results").locator("li", has_text="enzyme").locator(".sample")
    expect(samples).to_contain_text(["150 U/LNot used: another result counts", "60 U/L In use"])
    assert console.accessibility_faults() == []

    samples.first.get_by_role("button").click()
    console.press("Retract result")
    expect(console.advice).not_to_contain_text("Call the surgeon")
    assert console.session["observations"]["enzyme"] == 60
    console.link("History").click()
    expect(console.page.locator(".timeline")).to_contain_text("retracted")
    expect(console.page.locator(".timeline")).not_to_contain_text("orrected")


def test_a_repeat_says_when_to_take_it_and_gives_the_derived_finding(open_tab):
    console = open_tab(timezone_id="UTC")
    console.begin({"trop": taken(30, 60)}, model="serial")
    expect(console.advice).to_contain_text("Due now: take the sample by")
    expect(console.advice).to_contain_text("ng/L")
    console.field("Second troponin").fill("45")
    console.field("Taken at (optional)").fill(typed_time(2))
    console.press("Save result")
    expect(console.panel("Results")).to_contain_text("Rise15 ng/L")
    console.open("/models/serial/monitoring")
    expect(console.panel("Repeated tests")).to_contain_text("Second troponin")
    expect(console.panel("Derived findings")).to_contain_text("15 ng/L")


def test_the_board_says_when_a_repeat_is_due_or_overdue(console):
    for reference, minutes_ago in (("rep-early", 10), ("rep-due", 60), ("rep-late", 60)):
        known = {"trop": taken(30, minutes_ago)}
        late = console.post("/sessions", model="serial", patient_ref=reference, observations=known)
    redated = {"trop": taken(30, 200) | {"corrects": late["results"][0]["id"]}}
    console.post(f"/sessions/{late['id']}/observe", observations=redated)
    console.open("/episodes")
    console.field("Model").select_option("serial")
    for reference, words in (("early", "Not yet due"), ("due", "Due now"), ("late", "Overdue")):
        expect(console.page.locator("tr", has_text=f"rep-{reference}")).to_contain_text(words)


def test_a_protocols_answer_that_the_model_disputes_leads_with_that(console):
    console.begin({"trop": 55}, model="serial")
    expect(console.heading).to_contain_text("the model disagrees")
