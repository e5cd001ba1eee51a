"""Questions that are answered by yes or no."""

from playwright.sync_api import expect

from tests.service.console.models import PLACES


def answer(within, question, choice):
    within.get_by_role("group", name=question, exact=True).get_by_label(choice, exact=True).check()


def test_questions_have_buttons_and_titles_and_the_rest_can_be_no(console):
    console.begin({"rash": 0.5, "rash_size": 0.5}, model="interview", budget=0)
    console.open_test("E_2")
    answer(console.dialog, "E_2.V_3", "Yes")
    answer(console.dialog, "E_2.V_4", "Not known")
    console.button("All the rest are no").click()
    expect(console.dialog).to_contain_text("22 of 22 filled in")
    assert console.accessibility_faults() == []
    console.redrawn_by(console.dialog.get_by_role("button", name="Save result").click)
    given = console.session["observations"]
    assert [given[name] for name in PLACES] == [0, 0, 0, 1, None, *[0] * 17]
    expect(console.field("Any other test")).not_to_contain_text("Where does it hurt?")

    console.open_test("E_1")
    answer(console.dialog, "Do you cough?", "Yes")
    console.redrawn_by(console.dialog.get_by_role("button", name="Save result").click)
    expect(console.panel("Results")).to_contain_text("Do you cough?yes")
    expect(console.panel("Probabilities")).not_to_contain_text("E_")


def test_a_question_whose_answer_is_not_known_is_not_asked_again(console):
    console.begin(model="interview", budget=0)
    console.open_test("E_1")
    answer(console.dialog, "Do you cough?", "Not known")
    console.redrawn_by(console.dialog.get_by_role("button", name="Save result").click)
    assert "E_1" in console.session["unavailable"]
