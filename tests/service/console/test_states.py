"""Every way in which a work-up can leave the straight road."""

import re
import shutil

from playwright.sync_api import expect

from tests.service.console.driver import NEEDS_MARKER
from tests.support.server import Server


def test_an_inconclusive_answer_is_nowhere_a_diagnosis(console):
    page = console.page
    session = console.begin(NEEDS_MARKER, budget=0, patient_ref="no-money")
    assert (session["status"], session["diagnosis"]["conclusive"]) == ("inconclusive", False)

    def check_no_diagnosis(within):
        expect(within).to_contain_text("Inconclusive")
        expect(within).not_to_contain_text(re.compile("Diagnos(is|ed)"))

    expect(console.heading).to_have_text("Inconclusive No diagnosis can be given")
    expect(console.advice).to_contain_text("budget")
    check_no_diagnosis(page.get_by_role("main"))
    console.link("History").click()
    check_no_diagnosis(page.locator(".timeline"))
    console.link("Episodes").click()
    console.find("no-money")
    check_no_diagnosis(page.get_by_role("row").filter(has_text="no-money"))
    console.post(f"/sessions/{session['id']}/outcome", diagnosis="well")
    console.link("no-money").click()
    check_no_diagnosis(console.advice)


def test_an_ineligible_patient_gets_only_the_reason_until_corrected(console):
    console.begin({"age": 6, "enzyme": 150})
    expect(console.heading).to_contain_text("Not eligible")
    expect(console.advice).to_contain_text("at least 18 years")
    for name in ("Probabilities", "Pathway", "Other tests"):
        expect(console.panel(name)).to_have_count(0)

    console.button("Correct: age").click()
    console.field("Age").fill("60")
    console.press("Save correction")
    expect(console.heading).to_have_text("Next test marker")
    expect(console.panel("Probabilities")).to_be_visible()


def test_a_patient_of_unknown_eligibility_is_asked_for_what_is_missing(console):
    console.begin(model="priced-age", budget=0)
    expect(console.heading).to_contain_text("Not eligible")
    console.field("Age").fill("12")
    console.press("Save result")
    expect(console.heading).to_have_text("Not eligible This model does not apply")

    console.button("Record outcome").click()
    console.field("Confirmed diagnosis").select_option(index=1)
    console.press("Save outcome")
    expect(console.advice).to_contain_text("Not eligible. No advice")


def test_another_test_has_this_patient_s_price_and_prerequisites(console):
    def check(test, words):
        console.open_test(test)
        expect(console.dialog).to_contain_text(words)
        console.page.keyboard.press("Escape")

    session = console.begin({"age": 60, "pregnant": "no"}, budget=0)
    check("scan", "which is not so for this patient")
    observe = f"/sessions/{session['id']}/observe"
    console.post(observe, observations={"marker": 5, "size": 20, "density": 40})
    console.post(observe, retract=["size", "density"])
    console.redrawn_by(console.return_to_tab)
    check("enzyme", "3 EUR in this work-up (list price 8 EUR)")
    check("biopsy", "CT scan must come first.")


def test_a_test_is_declined_restored_ordered_and_answered_by_the_laboratory(console):
    console.page.clock.install()
    session = console.begin(NEEDS_MARKER)
    console.press("Decline test")
    expect(console.panel("Results")).to_contain_text("Declined or unavailable")
    assert console.session["unavailable"] == ["marker"]
    console.press("Make available: marker")

    console.field("marker").fill("7")
    console.press("Mark as ordered")
    expect(console.heading).to_have_text("Waiting for the result marker")
    expect(console.field("marker")).to_have_value("7")
    console.press("Cancel order: marker")
    assert console.session["pending"] == []
    console.press("Mark as ordered")

    console.post(f"/sessions/{session['id']}/observe", observations={"marker": 6.25})
    console.redrawn_by(lambda: console.page.clock.fast_forward(16_000))
    expect(console.panel("Results")).to_contain_text("6.25")
    expect(console.news).to_contain_text("New result: marker 6.25. You had typed marker 7")
    expect(console.alert()).to_have_count(0)


def test_tests_from_one_sample_are_ordered_together(console):
    # Which tests go together is learned, so here the service's answer is given one.
    def with_companion(route):
        session = route.fetch().json()
        session["next"]["together"] = ["pain"]
        route.fulfill(json=session)

    console.page.route("**/sessions/*", with_companion, times=1)
    console.begin(NEEDS_MARKER)
    expect(console.advice).to_contain_text("same sample or visit: pain")
    console.press("Mark all as ordered")
    assert console.session["pending"] == ["pain", "marker"]


def test_a_correction_is_free_and_a_retraction_refunds_nothing(console):
    console.begin(NEEDS_MARKER)
    console.field("marker").fill("6")
    console.press("Save result")
    console.button("Correct: marker").click()
    expect(console.dialog.get_by_label("marker")).to_have_value("6")
    console.dialog.get_by_label("marker").fill("60")
    console.press("Save correction")
    expect(console.advice.get_by_role("list", name="Warnings")).to_contain_text("outside the range")
    assert console.session["observations"]["marker"] == 60

    console.button("Correct: marker").click()
    console.press("Retract result")
    expect(console.panel("Results")).to_contain_text("Retracted9 EUR")
    session = console.session
    assert (session["observations"], session["cost"]["spent"]) == (NEEDS_MARKER, 9)


def test_another_test_shows_its_rules_and_may_be_partly_obtained(console):
    console.begin(NEEDS_MARKER | {"pregnant": "yes"})
    console.field("Any other test").select_option("scan")
    console.button("Open test").click()
    expect(console.dialog).to_contain_text("Contraindicated for this patient: pregnant is yes.")
    console.dialog.get_by_label("size").fill("22")
    console.dialog.get_by_label("What I left blank was not obtained").check()
    console.redrawn_by(console.dialog.get_by_role("button", name="Save result").click)

    observations = console.session["observations"]
    assert (observations["size"], observations["density"]) == (22, None)
    expect(console.panel("Results")).to_contain_text("density: not obtained")
    expect(console.advice.get_by_role("list", name="Warnings")).to_contain_text("CT scan")


def test_a_change_made_on_a_stale_page_is_refused(console):
    console.expected_failures = [412]
    session = console.begin(NEEDS_MARKER)
    console.post(f"/sessions/{session['id']}/observe", observations={"marker": 4})
    console.field("marker").fill("9")
    console.press("Save result")
    expect(console.alert()).to_contain_text("Your last change was not saved")
    assert console.session["observations"]["marker"] == 4


def test_a_lost_reply_is_reported_and_trying_again_begins_one_work_up(console):
    def lose_reply(route):
        route.fetch()
        route.abort()

    console.expected_failures = ["ERR_FAILED"]
    console.open()
    console.page.locator("[value=clinic]").check()
    console.field("Patient reference (optional)").fill("lost-reply")
    console.page.route("**/sessions", lose_reply, times=1)
    console.button("Start work-up").click()
    expect(console.alert()).to_contain_text("The service did not answer.")
    console.button("Start work-up").click()
    begun = console.session["id"]
    found = console.api.get("/sessions", params={"patient_ref": "lost-reply"}).json()["sessions"]
    assert [session["id"] for session in found] == [begun]


def test_the_second_click_of_a_pair_does_nothing(console):
    console.begin(NEEDS_MARKER)
    # It may land after the page was drawn again, on the next test's button.
    console.button("Decline test").dispatch_event("click", {"detail": 2})
    console.press("Mark as ordered")
    session = console.session
    assert (session["unavailable"], session["pending"]) == ([], ["marker"])


def test_a_cancelled_work_up_shows_no_advice(console):
    console.begin(NEEDS_MARKER)
    console.button("Cancel work-up").click()
    console.button("Cancel it for good").click()
    expect(console.dialog).to_contain_text("Give a reason.")
    console.field("Reason").fill("Wrong patient")
    console.press("Cancel it for good")
    expect(console.advice).to_contain_text("CancelledWrong patient")
    expect(console.panel("Probabilities")).to_have_count(0)
    expect(console.page.get_by_role("main").get_by_role("button")).to_have_count(0)
    assert console.session["closed"]["reason"] == "cancelled"


def test_a_withdrawal_shows_with_its_reason_in_every_open_tab(open_tab, models, tmp_path):
    served = shutil.copytree(models / "clinic", tmp_path / "clinic")
    with Server(served) as server:
        console, reader = open_tab(server.url), open_tab(server.url)
        version = console.begin(NEEDS_MARKER)["model"]["version"]
        reader.open("/models/clinic/report")
        expect(reader.page.get_by_text("In service")).to_be_visible()
        console.post("/models/clinic/withdraw", version=version, reason="It misses sepsis")

        console.redrawn_by(console.return_to_tab)
        expect(console.advice).to_contain_text("Do not rely on its advice.")
        expect(console.advice).to_contain_text("It misses sepsis")
        expect(console.panel("Probabilities")).to_have_count(0)
        console.link("New work-up").click()
        expect(console.page.get_by_role("main")).to_contain_text("No model is in service.")

        with reader.page.expect_download() as download:
            reader.button("Download").click()
        assert "It misses sepsis" in download.value.path().read_text()
        reader.return_to_tab()
        expect(reader.page.locator(".screen-only .withdrawn")).to_contain_text("It misses sepsis")

        shutil.rmtree(served)
        shutil.copytree(models / "no-pathway", served)
        console.post("/models/clinic/activate")
        reader.open("/models/clinic/monitoring")
        expect(reader.page.get_by_role("main")).to_contain_text("no work-ups in this period")
        reader.page.get_by_role("link", name=version[:6]).click()
        expect(reader.page.locator(".tiles b").first).to_have_text("1")


def test_a_shadow_session_shows_no_advice_on_any_page(console):
    console.begin(NEEDS_MARKER, shadow=True, patient_ref="silent")
    main = console.page.get_by_role("main")
    expect(console.heading).to_have_text("Silent trial No advice is shown")
    for name in ("Probabilities", "Pathway"):
        expect(console.panel(name)).to_have_count(0)
    console.link("History").click()
    expect(console.page.locator(".timeline")).to_be_visible()
    expect(main).not_to_contain_text("Next test")
    console.post("/sessions", model="clinic")
    console.open("/models/clinic/monitoring")
    console.page.get_by_role("link", name="Silent trial (").click()
    expect(main).to_contain_text("The doctors' mean spend")
    expect(console.panel("The pathway alone")).to_contain_text("needs a test that was not done")
