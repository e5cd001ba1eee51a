"""Dispositions, red flags and rounds, from the counts through to the page."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from tests.core.report.test_page import boxes_of, text_of
from tests.support.cohorts import clinic_cohort
from tests.support.committee import COMMITTEE, clinic_model_under, committee_model, under
from workup.catalogue import loss_matrix
from workup.decision import REFER, RULE_IN, RULE_OUT, play
from workup.report import draw_flowchart, pathway_warnings, render_report
from workup_training.describe import describe
from workup_training.evaluation import validate_model


@cache
def committee():
    """The described model, other patients, their episodes, and the validation on them."""
    model = describe(committee_model(), under(COMMITTEE, clinic_cohort()))
    cohort = under(COMMITTEE, clinic_cohort(300, seed=7))
    return model, cohort, play(model, model.point(), cohort.values), validate_model(model, cohort)


def test_a_referral_is_no_miss_but_costs_its_price_and_so_does_waiting():
    _, cohort, episodes, validation = committee()
    [figures], ill = validation["points"], cohort.labels == 0
    out, into, referred = (episodes.disposition == code for code in (RULE_OUT, RULE_IN, REFER))
    assert min(out.sum(), into.sum(), (referred & ill).sum()) > 0
    counts = [(group["patients"], group["cases"]) for group in figures["dispositions"].values()]
    assert counts == [
        (rows.sum(), (rows & cases).sum())
        for rows, cases in ((out, ill), (into, ~ill), (referred, ill))
    ]
    assert figures["sensitivity"]["value"] == pytest.approx(1 - out[ill].mean(), abs=1e-6)
    assert figures["specificity"]["value"] == pytest.approx(1 - into[~ill].mean(), abs=1e-6)
    bill = episodes.spend + 600 * referred + 30 * episodes.minutes / 60
    returns = 1 - (out & ill) - (into & ~ill) - bill / 3000
    assert validation["rows"][0]["return"] == pytest.approx(returns.mean())
    assert np.mean(episodes.minutes <= figures["waiting"]["p90_minutes"]) >= 0.9
    assert np.mean(episodes.minutes < figures["waiting"]["p90_minutes"]) < 0.9


def test_every_rule_is_counted():
    _, cohort, _, validation = committee()
    fired = {
        (count["rule"], count.get("test", count.get("flag"))): count["patients"]
        for count in validation["points"][0]["rules_fired"]
    }
    enzyme = cohort.values[:, cohort.catalogue.column_index["enzyme"]]
    assert 0 < fired["red_flag", 0] <= (enzyme > 135).sum()
    assert fired["must_order", "pain"] == len(cohort)
    assert {
        ("red_flag_check", "enzyme"),
        ("requires", "marker"),
        ("contraindication", "scan"),
    } < set(fired)


def test_the_page_leads_with_who_is_ruled_out_ruled_in_and_referred():
    model, _, _, validation = committee()
    [figures], text = validation["points"], text_of(render_report(model, validation=validation))
    out = figures["dispositions"]["rule_out"]
    assert f"{out['cases']} of {out['patients']} w" in text
    assert text.index("Ruled out") < text.index("Referred") < text.index("Sensitivity")
    for words in (
        "A referral counts as 600",
        "Minutes to an answer",
        "Red flag “Call the surgeon”",
    ):
        assert words in text
    assert "Logistic regression on its best fixed panel" in text
    assert "Clinical rules" in text_of(render_report(model))


def test_a_referral_is_never_drawn_or_worded_as_a_diagnosis():
    model = committee()[0]
    nodes = model.point().summary["nodes"]
    for node in nodes:
        assert sum(node["diagnoses"].values()) + node["referred"] == node["stops"]
        onward = sum(edge["patients"] for edge in node["next"])
        assert (
            node["stops"] + onward + node.get("navigator", {}).get("patients", 0)
            == node["patients"]
        )
    words = " ".join(line for node in nodes if node["rule"] for line in node["rule"]["lines"])
    assert "rule out Ill at 5% or less, rule it in at 90% or more" in words
    assert " together" in words and "red flag" in words and "stop: " not in words
    drawing = draw_flowchart(model)
    assert all(
        part in text_of(drawing) for part in ("Referred", "Ruled out", "red flag", " + ", "min)")
    )
    assert len(boxes_of(drawing)) == len(nodes)


def test_training_warns_when_most_patients_are_referred_untested():
    model = committee()[0]
    assert not any("untested" in warning for warning in pathway_warnings(model))
    rules = {"thresholds": COMMITTEE["thresholds"], "referral_cost": 1}
    cohort = under(rules, clinic_cohort())
    idle = describe(replace(clinic_model_under(rules), max_tests=0), cohort)
    assert any("most patients are referred untested" in text for text in pathway_warnings(idle))


@pytest.mark.parametrize(("share", "warned"), [(0.5, False), (1.0, False), (1.5, True)])
def test_training_warns_when_a_referral_costs_more_than_an_error(share, warned):
    model = committee()[0]
    losses = loss_matrix(model.catalogue)
    cost = share * min(model.error_prices) * losses[losses > 0].min()
    model = replace(model, catalogue=model.catalogue.model_copy(update={"referral_cost": cost}))
    assert any("more than a wrong diagnosis" in text for text in pathway_warnings(model)) == warned
