"""The list of episodes, as a ward's board."""

import re

from playwright.sync_api import expect

from tests.service.console.driver import NEEDS_MARKER


def begin(console, reference, observations=NEEDS_MARKER, model="clinic", **body):
    session = console.post(
        "/sessions", model=model, patient_ref=reference, observations=observations, **body
    )
    return f"/sessions/{session['id']}"


def test_the_board_shows_who_waits_for_what_and_keeps_fresh(console):
    page, rows = console.page, console.page.locator("tbody tr")
    page.clock.install()
    begin(console, "bay-flag", model="committee")
    waiting = begin(console, "bay-waiting")
    console.post(f"{waiting}/observe", pending=["marker", "pain", "pregnant", "scan"])
    begin(console, "bay-advised")
    console.post(f"{begin(console, 'bay-gone')}/cancel", reason="A duplicate")

    console.open("/episodes")
    console.find("BAY-")
    names = rows.get_by_role("link")
    expect(names).to_have_text(["bay-flag", "bay-waiting", "bay-advised", "bay-gone"])
    expect(rows.first).to_contain_text("Red flagCall the surgeon")
    expect(rows.first).to_contain_text(re.compile(r"A clinician for\s\d"))
    expect(rows.nth(2)).to_contain_text(re.compile(r"marker: not ordered for\s\d"))
    expect(page.get_by_role("main")).to_contain_text("3 open work-ups found")
    orders = rows.nth(1).get_by_role("listitem")
    expect(orders).to_have_text(
        [f"{test} for 0 min" for test in ("marker", "pain", "pregnant", "CT scan")]
    )
    assert console.accessibility_faults() == []
    console.field("Status").select_option("needs_decision")
    expect(names).to_have_text(["bay-flag", "bay-advised"])
    console.field("Status").select_option("awaiting_result")
    expect(names).to_have_text(["bay-waiting"])

    console.post(f"{waiting}/observe", observations={"marker": 5})
    page.clock.fast_forward(16_000)
    expect(rows.get_by_role("listitem")).to_have_count(3)

    console.expected_failures = ["ERR_FAILED"]
    page.route("**/worklist", lambda route: route.abort())
    page.clock.fast_forward(16_000)
    expect(console.alert().first).to_contain_text("This page is out of date")


def test_episodes_are_paged_and_found_by_what_the_list_shows(console):
    page, rows = console.page, console.page.locator("tbody tr")
    made = [begin(console, "many") for _ in range(22)]
    console.post(f"{made[-1]}/cancel", reason="A duplicate")
    console.post("/sessions", model="clinic", identifiers=[{"system": "mrn", "value": "Ü4711"}])
    nameless = console.post("/sessions", model="clinic")

    console.open("/episodes")
    console.find("many")
    expect(rows).to_have_count(20)
    console.button("Next").click()
    expect(rows).to_have_count(2)
    page.reload()
    expect(rows).to_contain_text(["Test advised", "Cancelled"])
    expect(console.button("Next")).to_be_disabled()
    for typed, found in (
        ("ü4711", "Ü4711"),
        (f"episode {nameless['id'][-6:].upper()}", f"Episode {nameless['id'][-6:]}"),
    ):
        console.find(typed)
        expect(rows.get_by_role("link")).to_have_text([found])
