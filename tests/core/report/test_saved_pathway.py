"""The report says when the saved pathway is not the one that its figures describe."""

from dataclasses import replace

import pytest

from tests.core.report.test_page import text_of
from workup import load_model
from workup.bundled_files import bundled
from workup.report import render_report


def page_with(**summary):
    model = load_model(bundled("models") / "thyroid")
    point = replace(model.point(), summary=model.point().summary | summary)
    return text_of(render_report(replace(model, points=(point,))))


def test_nothing_is_said_of_a_pathway_like_those_of_the_folds():
    assert "fitted on them all, and differs" not in page_with()


@pytest.mark.parametrize(
    "summary, words",
    [
        ({"mean_cost": 40.5}, "it spends 40.50 CAD a patient, not 2"),
        ({"inconclusive": 0.1}, "it refers 10.0% of the patients, not 0.0%"),
    ],
)
def test_the_first_page_and_the_cautions_give_both_figures(summary, words):
    assert page_with(**summary).count(words) == 2
