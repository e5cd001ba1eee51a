"""axe-core finds no fault, by WCAG 2.2 at level AA, on any kind of screen."""

from playwright.sync_api import expect

from tests.service.console.driver import NEEDS_MARKER


def test_the_check_can_fail(console):
    console.begin(NEEDS_MARKER)
    console.field("marker").evaluate("input => input.labels[0].remove()")
    assert [fault["id"] for fault in console.accessibility_faults()] == ["label"]


def test_every_page_and_dialog(console):
    page = console.page

    def check(landmark):
        expect(landmark).to_be_visible()
        assert console.accessibility_faults() == []

    console.open()
    page.locator("[value=heart]").check()
    check(console.button("Start work-up"))
    session = console.begin(NEEDS_MARKER | {"pregnant": "yes"}, patient_ref="a11y")
    console.press("Mark as ordered")
    check(console.advice)
    console.open_test("scan")
    check(console.dialog)
    console.open("/episodes")
    check(page.get_by_role("table", name="Episodes"))
    console.open(f"/episodes/{session['id']}/history")
    check(page.locator(".timeline"))
    console.open("/models")
    check(console.link("Report of heart"))
    console.open("/models/clinic/monitoring")
    check(console.panel("Drift"))
    console.link("Report").click()
    check(page.frame_locator("iframe").get_by_role("heading", level=1))
