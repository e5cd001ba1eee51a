"""What is typed reaches the service as it was meant, or is refused at its field."""

import re

import pytest
from playwright.sync_api import expect

from tests.service.console.models import GENES, MARKUP

NUMBERS = {
    "12.5": {"value": 12.5},
    " 12,5 ": {"value": 12.5},
    "0,125": {"value": 0.125},
    "−3": {"value": -3},
    ".5": {"value": 0.5},
    "1e3": {"value": 1000},
    "<5": {"value": 5, "comparator": "<"},
    "≥ 400": {"value": 400, "comparator": ">="},
}
NOT_NUMBERS = ["1,234", "1,234.5", "1 234", "12mg", "0x10", "Infinity", "1.2.3", "5-7", "<", "=<5"]
READ = """async (texts) => {
    const { readQuantity, EntryError } = await import("./console/numbers.js");
    return texts.map((text) => {
        try { return JSON.parse(JSON.stringify(readQuantity(text))); }
        catch (error) { if (error instanceof EntryError) return null; throw error; }
    });
}"""


def choose_model(console, name):
    console.open()
    console.page.locator(f"[value={name}]").check()


def check_refused(field, words):
    expect(field).to_be_focused()
    expect(field).to_have_attribute("aria-invalid", "true")
    expect(field).to_have_accessible_description(re.compile(words))


def test_numbers_are_read_one_way_or_refused(console):
    console.open()
    assert console.page.evaluate(READ, list(NUMBERS)) == list(NUMBERS.values())
    assert console.page.evaluate(READ, NOT_NUMBERS) == [None] * len(NOT_NUMBERS)


def test_units_bounds_and_measured_choices(console):
    console.expected_failures = [422]
    choose_model(console, "heart")
    start, age, budget = (
        console.button("Start work-up"),
        console.field("Age"),
        console.field("Budget (optional)"),
    )
    budget.fill("1,000")
    start.click()
    check_refused(budget, "could be 1000 or 1.000")
    budget.fill("250")
    age.fill("580")
    start.click()
    check_refused(age, "125")

    age.fill("58")
    console.field("Resting systolic blood pressure").fill(">180")
    console.field("Total cholesterol").fill("6,5")
    console.field("Unit of Total cholesterol").select_option("mmol/L")
    console.field("Or the measured value").fill("150")
    start.click()
    session = console.session
    assert session["cost"]["budget"] == 250
    assert session["observations"] == {
        "age": 58,
        "trestbps": {"value": 180, "comparator": ">"},
        "chol": pytest.approx(6.5 * 38.67),
        "fbs": "yes",
    }
    expect(console.panel("Results")).to_contain_text("6.5 mmol/L (251.355 mg/dL)")
    expect(console.advice).to_contain_text("is a bound")


def test_enter_in_the_reference_moves_on_and_starts_nothing(console):
    choose_model(console, "clinic")
    console.field("Patient reference (optional)").press_sequentially("scanned\n\n")
    expect(console.field("Age")).to_be_focused()
    console.page.keyboard.type("60\n")
    assert console.session["observations"] == {"age": 60}


def test_a_choice_made_by_a_slip_can_be_taken_back(console):
    # So small a budget keeps the test from being the advised one.
    console.begin({"age": 58}, model="heart", budget=10)
    console.field("Any other test").select_option("exercise_ecg")
    console.button("Open test").click()
    save = console.dialog.get_by_role("button", name="Save result")
    angina = console.dialog.get_by_role("group", name="Angina on exercise")
    angina.get_by_label("Yes").check()
    angina.get_by_label("Not known").check()
    console.dialog.get_by_label("Flat").check()
    console.redrawn_by(save.click)
    assert console.session["observations"] == {"age": 58, "exang": None, "slope": "flat"}


def test_a_long_form_can_be_searched_and_pasted_into(console):
    console.expected_failures = [422]
    page = console.page
    choose_model(console, "awkward")
    page.get_by_text("Paste many values").click()

    def paste(text):
        console.field("Values").fill(text)
        console.button("Fill the fields").click()

    paste("1\t2\t3")
    expect(console.alert()).to_have_text("The row has 3 values, and there are 26 findings.")
    paste("gene1 = 1\ngene99 = 2")
    expect(console.alert()).to_contain_text("Line 2")
    paste("\t".join(["other", "", *(f"{n},5" for n in range(24))]) + "\r\n")
    paste("gene3: -1\nlevel = 101")
    console.field("Find a finding").fill("gene2")
    expect(page.get_by_text("26 of 26 filled in, 5 shown")).to_be_visible()

    console.button("Start work-up").click()
    check_refused(console.field("Level"), "100")
    console.field("Level").fill("")
    console.button("Start work-up").click()
    genes = {gene: n + 0.5 for n, gene in enumerate(GENES)}
    session = console.session
    assert session["observations"] == genes | {"constructor": "other", "gene3": -1}

    ranked = sorted(session["probabilities"], key=session["probabilities"].get, reverse=True)
    rows = page.locator(".chances li").filter(visible=True)
    expect(rows).to_contain_text([label.upper() for label in ranked[:5]])
    page.get_by_text("2 less likely").click()
    expect(rows).to_have_count(7)


def test_markup_in_names_and_notes_stays_text(console):
    page = console.page

    def check_text(root, *texts):
        for text in texts:
            expect(root).to_contain_text(text)
        expect(root.locator("img, script, mark")).to_have_count(0)

    main = page.get_by_role("main")
    choose_model(console, "awkward")
    console.field("Patient reference (optional)").fill(MARKUP)
    check_text(main, f"Model {MARKUP}", f"Use {MARKUP}", f"Finding {MARKUP}", "200 <b>")
    console.button("Start work-up").click()
    console.advice.get_by_role("radio", name=MARKUP).check()
    console.press("Save result")
    check_text(page.get_by_role("heading", level=1), MARKUP)
    check_text(main, f"Test {MARKUP}", f"D0 {MARKUP}")
    check_text(page.locator(".chart"), f"Test {MARKUP}")

    console.open("/models/awkward/monitoring")
    check_text(main, "Drift", f"Finding {MARKUP}")
    console.link("Report").click()
    check_text(page.frame_locator("iframe").locator("body"), f"Use {MARKUP}")
    console.link("Episodes").click()
    console.find(MARKUP)
    console.link(MARKUP).click()
    console.button("Cancel work-up").click()
    console.field("Reason").fill(f"Note {MARKUP}")
    console.press("Cancel it for good")
    check_text(console.advice, f"Note {MARKUP}")
    console.link("History").click()
    check_text(page.locator(".timeline"), f"Note {MARKUP}", f"Finding {MARKUP}")
