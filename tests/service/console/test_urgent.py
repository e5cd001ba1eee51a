"""Nothing urgent is hidden, and nothing typed is lost to it."""

from playwright.sync_api import expect

from tests.service.console.driver import NEEDS_MARKER
from tests.support.serial import taken


def test_a_red_flag_shows_in_an_open_dialog_and_its_text_survives(console):
    console.page.clock.install()
    session = console.begin({"age": 60, "enzyme": 60}, model="committee")
    console.button("Cancel work-up").click()
    console.field("Reason").fill("Half a sent")
    console.post(f"/sessions/{session['id']}/observe", observations=NEEDS_MARKER)
    console.page.clock.fast_forward(16_000)
    expect(console.dialog).to_contain_text("Red flag. Call the surgeon")
    expect(console.dialog).to_contain_text("New result: enzyme 150")
    expect(console.field("Reason")).to_have_value("Half a sent")
    expect(console.field("Reason")).to_be_focused()
    assert console.accessibility_faults() == []


def test_a_late_sample_raises_its_flag_and_is_not_passed_off_as_the_latest(console):
    session = console.begin({"age": 60, "enzyme": 60}, model="committee")
    console.post(f"/sessions/{session['id']}/observe", observations={"enzyme": taken(150, 120)})
    console.redrawn_by(console.return_to_tab)
    expect(console.heading).to_contain_text("Call the surgeon")
    expect(console.news).to_contain_text("not in use")
    expect(console.panel("Probabilities")).to_contain_text("leave out enzyme 150")


def test_a_correction_that_meets_a_new_result_stays_open_to_be_sent_again(console):
    console.expected_failures = [412]
    session = console.begin(NEEDS_MARKER)
    console.button("Correct: age").click()
    console.field("Age").fill("61")
    console.post(f"/sessions/{session['id']}/observe", observations={"marker": 4})
    console.button("Save correction").click()
    expect(console.dialog).to_contain_text("Your last change was not saved")
    expect(console.dialog).to_contain_text("New result: marker 4.")
    console.press("Save correction")
    assert console.session["observations"]["age"] == 61


def test_a_page_that_cannot_refresh_says_so_until_it_can(console):
    page, stale = console.page, "This page is out of date"
    page.clock.install()
    console.expected_failures = ["ERR_FAILED"]
    console.begin(NEEDS_MARKER)
    page.route("**/sessions/*", lambda route: route.abort(), times=1)
    page.clock.fast_forward(16_000)
    expect(console.alert()).to_contain_text(stale)
    console.button("Record outcome").click()
    expect(console.dialog).to_contain_text(stale)
    page.clock.fast_forward(16_000)
    expect(console.alert()).to_have_count(0)


def test_an_unsaved_result_survives_a_look_at_the_history(console):
    console.begin(NEEDS_MARKER)
    console.field("marker").fill("6")
    console.link("History").click()
    console.link("Back to the work-up").click()
    expect(console.field("marker")).to_have_value("6")
    console.begin(NEEDS_MARKER, patient_ref="the-next-patient")
    expect(console.page.get_by_role("heading", level=1)).to_have_text("the-next-patient")
    expect(console.field("marker")).to_have_value("")


def test_an_acknowledged_flag_names_who_and_when_and_leaves_the_decisions(console):
    console.begin(NEEDS_MARKER, model="committee", patient_ref="handed-over")
    console.button("Acknowledge").click()
    console.field("What was done (optional)").fill("The surgeon is coming")
    console.press("It is dealt with")
    expect(console.advice).to_contain_text("Acknowledged by a local user, ")
    expect(console.advice).to_contain_text("The surgeon is coming")
    assert console.session["closed"] is None

    console.link("Episodes").click()
    console.field("Find a patient").fill("handed-over")
    console.button("Search").click()
    expect(console.page.locator("tbody tr")).to_contain_text(["Acknowledged by"])
    console.field("Status").select_option("needs_decision")
    expect(console.page.get_by_role("main")).to_contain_text("No episodes match.")


def test_a_search_owns_up_to_the_flags_that_it_hides_and_can_be_cleared(console):
    console.post("/sessions", model="committee", observations=NEEDS_MARKER)
    console.open("/episodes")
    console.field("Find a patient").fill("nobody-has-this")
    console.button("Search").click()
    expect(console.alert()).to_contain_text("with a red flag")
    console.field("Find a patient").press("Escape")
    expect(console.page.locator("tbody tr").first).to_contain_text("Red flag")


def test_a_second_work_up_for_one_patient_asks_first(console):
    def open_ones():
        return len(console.api.get("/sessions", params={"patient_ref": "twice"}).json()["sessions"])

    console.post("/sessions", model="clinic", patient_ref="twice")
    console.open("/?model=clinic")
    console.field("Patient reference (optional)").fill("twice")
    console.button("Start work-up").click()
    expect(console.dialog).to_contain_text("already has an open work-up")
    assert console.accessibility_faults() == []
    console.button("Go back").click()
    assert open_ones() == 1
    console.button("Start work-up").click()
    console.button("Start another").click()
    expect(console.heading).to_be_visible()
    assert open_ones() == 2


def test_a_flag_that_comes_while_another_is_acknowledged_needs_a_second_press(console):
    session = console.begin(NEEDS_MARKER, model="committee")
    console.button("Acknowledge").click()
    console.post(f"/sessions/{session['id']}/observe", observations={"size": 40})
    console.return_to_tab()
    expect(console.dialog).to_contain_text("A large mass")
    console.button("It is dealt with").click()
    expect(console.dialog).to_contain_text("The advice changed while this was open.")
    assert console.session["needs_acknowledgement"]
