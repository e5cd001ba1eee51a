"""From an empty form to a confirmed diagnosis: by mouse, by keyboard and on a tablet."""

import math
import re

import pytest
from playwright.sync_api import expect

from tests.service.console.driver import NEEDS_MARKER, shown_chance

PATIENT = {
    "age": 58,
    "sex": "male",
    "cp": "asymptomatic",
    "trestbps": 140,
    "chol": 260,
    "fbs": "no",
    "restecg": "normal",
    "exang": "yes",
    "oldpeak": 1.6,
    "slope": "flat",
    "ca": 1,
    "thalach": 130,
    "thal": "reversible defect",
}
TOO_SMALL = """() => [...document.querySelectorAll("button, select, .button, [type=text]")]
    .filter((control) => control.id !== "skip" && control.checkVisibility())
    .filter((control) => control.getBoundingClientRect().height < 44)
    .map((control) => control.outerHTML)"""


def enter(console, finding, value):
    if finding["choices"]:
        group = console.advice.locator("fieldset").filter(has_text=finding["title"])
        group.get_by_role("radio", name=re.compile(f"^{value}$", re.I)).check()
    else:
        console.advice.get_by_label(finding["title"], exact=True).fill(str(value))


def check_against_service(console, titles):
    session = console.session
    expect(console.advice).to_contain_text(session["explanation"]["summary"])
    for label, probability in session["probabilities"].items():
        row = console.page.locator(".chances li").filter(has_text=titles[label]["title"])
        expect(row.locator("b")).to_have_text(shown_chance(probability))
    here = console.page.locator(".chart .here")
    if session["on_pathway"]:
        expect(here).to_have_attribute("data-node", str(session["node"]))
    else:
        expect(here).to_have_count(0)
    runners_up = console.page.get_by_role("table", name="Runners-up").get_by_role("button")
    expect(runners_up).to_have_text([a["title"] for a in session["explanation"]["alternatives"]])
    return session


def test_a_heart_patient_from_the_form_to_the_outcome(console):
    page, model = console.page, console.api.get("/models/heart").json()
    findings, titles = model["catalogue"]["findings"], model["catalogue"]["diagnoses"]
    page.goto(console.url)
    page.get_by_role("radio", name="Coronary artery disease").check()
    console.field("Patient reference (optional)").fill("journey-1")
    page.locator("[name=error_price]").last.check()
    console.field("Age").fill("58")
    console.button("Start work-up").click()

    session = check_against_service(console, titles)
    assert session["error_price"] == model["error_prices"][-1]
    assert (session["observations"], session["cost"]["spent"]) == ({"age": 58}, 0)
    expect(page.get_by_role("heading", level=1)).to_have_text("journey-1")
    expect(page.get_by_role("main")).to_contain_text(model["intended_use"])
    while wanted := session["next"]:
        expect(console.heading).to_contain_text(re.compile(f"^Next test.* {wanted['title']}"))
        for name in wanted["findings"]:
            enter(console, findings[name], PATIENT[name])
        console.press("Save result")
        session = check_against_service(console, titles)

    assert len(session["observations"]) > 1
    assert session["observations"].items() <= PATIENT.items()
    expect(console.heading).to_have_text(f"Ruled in {session['diagnosis']['title']}")
    cost = f"{session['cost']['spent']:.2f}".removesuffix(".00")
    expect(console.advice).to_contain_text(f"Cost of this work-up{cost} CAD")

    console.button("Record outcome").click()
    console.button("Save outcome").click()
    expect(console.dialog).to_contain_text("Choose the diagnosis.")
    console.field("Confirmed diagnosis").select_option(label="Coronary artery disease")
    console.press("Save outcome")
    expect(console.heading).to_contain_text("Confirmed: Coronary artery disease")
    expect(page.get_by_role("button", name="Correct")).to_have_count(0)
    closed = console.session
    assert closed["outcome"]["diagnosis"] == "1"

    console.link("History").click()
    expect(page.locator(".timeline > li")).to_have_count(closed["revision"])
    assert not any("journey-1" in url for url in [*console.requests, page.title()])


def test_the_explanation_weighs_findings_and_shows_the_move(console):
    before = console.begin({"age": 60, "enzyme": 150, "pain": "none"})
    console.field("marker").fill("8")
    console.press("Save result")

    session = console.session
    now, then = (int(100 * s["probabilities"]["ill"] + 0.5) for s in (session, before))
    moved = console.page.locator(".chances li").first.locator("small")
    expect(moved).to_have_text(re.compile(f"^up {now - then} point" if now > then else "^$"))
    weighty = [e for e in session["explanation"]["evidence"] if e["weight"] > 0.05]
    assert {item["favours"] for item in weighty} == {"ill", "well"}
    for item in weighty:
        heading, sign = ("For Ill", 1) if item["favours"] == "ill" else ("Against Ill", -1)
        side = console.page.locator(".evidence > div").filter(has_text=heading)
        odds = side.get_by_role("listitem").filter(has_text=item["title"]).locator("small")
        shown = float(odds.inner_text().rpartition("×")[2])
        expected = min(max(math.exp(sign * item["weight"]), 0.01), 100)
        assert shown == pytest.approx(expected, rel=0.05, abs=0.005)


def test_the_flowchart_shows_the_way_and_the_rule(console):
    console.begin(error_price=3000)
    console.field("Age").fill("60")
    console.press("Save result")
    session = console.session
    nodes = console.api.get("/models/clinic").json()["pathways"][1]["nodes"]
    node = next(node for node in nodes if node["id"] == session["node"])
    onward = next(step for step in node["next"] if step["test"] == session["next"]["test"])
    expect(console.page.locator(".node.onward")).to_have_attribute("data-node", str(onward["node"]))

    console.page.get_by_text("The rule at this step").click()
    expect(console.page.locator(".rule li")).to_have_text(node["rule"]["lines"])
    console.button("Enlarge").click()
    expect(console.dialog.locator(".node")).to_have_count(len(nodes))
    expect(console.dialog.locator(".node.here")).to_be_in_viewport()


def test_the_keyboard_alone_is_enough(console):
    page, keys = console.page, console.page.keyboard
    console.open()
    expect(page.get_by_role("heading", level=1)).to_be_focused()
    keys.press("Tab")
    keys.press("ArrowDown")
    expect(page.locator("[value=clinic]")).to_be_checked()
    console.tab_to(console.field("Age"))
    keys.type("60")
    console.tab_to(console.field("enzyme"))
    keys.type("150\n")

    console.tab_to(console.field("marker"))
    console.redrawn_by(lambda: keys.type("6.5\n"))
    expect(console.heading).to_be_focused()
    expect(page.locator("#announcer")).to_contain_text(re.compile("Next test: |Diagnosis: "))

    correct = console.button("Correct: age")
    console.tab_to(correct)
    keys.press("Enter")
    expect(console.dialog.get_by_label("Age", exact=True)).to_be_focused()
    keys.press("Escape")
    expect(correct).to_be_focused()
    assert correct.evaluate("button => getComputedStyle(button).outlineStyle") == "solid"
    keys.press("Enter")
    keys.press("ControlOrMeta+a")
    console.redrawn_by(lambda: keys.type("61\n"))
    assert console.session["observations"] == {"age": 61, "enzyme": 150, "marker": 6.5}


@pytest.mark.parametrize(("width", "height"), [(768, 1024), (1024, 768)])
def test_a_tablet_fits_every_page_and_takes_taps(open_tab, width, height):
    console = open_tab(viewport={"width": width, "height": height}, has_touch=True, is_mobile=True)
    page = console.page

    def check_fit(landmark):
        expect(landmark).to_be_visible()
        assert page.evaluate("() => document.documentElement.scrollWidth") <= width
        assert page.evaluate(TOO_SMALL) == []

    session = console.begin(NEEDS_MARKER, patient_ref="a-long-reference" * 12)
    check_fit(console.advice)
    console.field("marker").fill("6")
    console.redrawn_by(console.button("Save result").tap)
    assert console.session["observations"]["marker"] == 6

    console.open(f"/episodes/{session['id']}/history")
    check_fit(page.locator(".timeline"))
    console.link("Episodes").tap()
    check_fit(page.get_by_role("table", name="Episodes"))
    console.open("/models/clinic/monitoring")
    check_fit(console.panel("Drift"))
    console.link("New work-up").tap()
    page.locator("[value=heart]").tap()
    check_fit(console.button("Start work-up"))


def test_a_phone_has_room_for_the_results_the_flowchart_and_the_board(open_tab):
    console = open_tab(viewport={"width": 375, "height": 740}, has_touch=True, is_mobile=True)
    known = {name: PATIENT[name] for name in ("age", "sex", "cp", "trestbps")}
    console.begin(known, model="heart", patient_ref="by-phone")
    name = console.panel("Results").get_by_text("Resting blood pressure", exact=True)
    assert name.bounding_box()["height"] < 60
    small = console.panel("Pathway").locator(".chart").bounding_box()["width"]
    console.button("Enlarge").tap()
    assert console.dialog.locator(".chart").bounding_box()["width"] > 1.1 * small
    console.open("/episodes")
    console.field("Find a patient").fill("by-phone")
    console.redrawn_by(console.button("Search").tap, console.page.locator(".listing > *").first)
    expect(console.link("by-phone")).to_be_visible()
    for cell in console.page.get_by_role("row").filter(has_text="by-phone").locator("td").all():
        box = cell.bounding_box()
        assert box is None or box["x"] + box["width"] <= 375
