import re

import numpy as np
import pytest

from tests.support.cohorts import clinic_cohort, plain_cohort
from workup_training.describe import reference_of
from workup_training.describe.rule_wording import rule_in_words


def test_every_patient_at_a_node_stops_or_goes_on(described):
    for point in described.points:
        nodes = point.summary["nodes"]
        assert [node["id"] for node in nodes] == list(range(len(point.policy.graph.sets)))
        assert nodes[0]["patients"] == 600
        steps = [step for node in nodes for step in node["next"]]
        for node in nodes:
            onward = sum(step["patients"] for step in node["next"])
            assert node["patients"] == node["stops"] + onward
        # Some leave the pathway, when their next test is ruled out, and may rejoin it later.
        sent = sum(step["patients"] for step in steps)
        assert sum(node["patients"] for node in nodes[1:]) <= sent
        ended = sum(node["stops"] for node in nodes)
        assert ended == pytest.approx(600 * (1 - point.summary["off_pathway"]))


def test_the_reference_bins_are_the_cohorts_own():
    cohort = clinic_cohort(missing=0.2)
    findings = reference_of(cohort)["findings"]
    enzyme, values = findings["enzyme"], cohort.values[:, 3]
    known = values[~np.isnan(values)]
    assert (enzyme["low"], enzyme["high"]) == (known.min(), known.max())
    counts, _ = np.histogram(known, [-np.inf, *enzyme["edges"], np.inf])
    assert enzyme["shares"] == pytest.approx(counts / len(known), abs=1e-5)
    assert findings["pain"]["levels"] == ["none", "dull", "sharp"]
    assert "low" not in findings["pain"]


def test_constant_rare_and_empty_findings_have_usable_bins():
    values = np.column_stack([np.ones(50), np.arange(50) == 7, np.full(50, np.nan)])
    findings = reference_of(plain_cohort(values, np.arange(50) % 2))["findings"]
    assert [finding["shares"] for finding in findings.values()] == [[1], [0.98, 0.02], [0]]


def words_for(probabilities, actions, values=None, losses=None):
    count, diagnoses = probabilities.shape
    catalogue = plain_cohort(np.zeros((diagnoses, 2)), np.arange(diagnoses)).catalogue
    values = np.full((count, 2), np.nan) if values is None else values
    losses = 1 - np.eye(diagnoses) if losses is None else np.array(losses)
    orders = [f"order {test.title or test.name}" for test in catalogue.tests]
    return rule_in_words(catalogue, losses, probabilities, np.asarray(actions), values, orders)


def binary(chances):
    return np.column_stack([1 - chances, chances])


def test_a_band_of_probabilities_is_read_back_exactly():
    chances = np.random.default_rng(0).random(2000)
    rule = words_for(binary(chances), np.select([chances < 0.25, chances < 0.7], [-1, 1], -2))
    assert rule["lines"] == [
        "If the probability of diagnosis = 1 is below 25%, stop: diagnosis = 0.",
        "If it is between 25% and 70%, order t1.",
        "If it is 70% or more, stop: diagnosis = 1.",
    ]
    assert rule["fidelity"] == 1


def test_a_last_step_states_the_real_threshold_whoever_came():
    rule = words_for(binary(np.array([0.02, 0.05])), [-1, -1], losses=[[0, 1], [4, 0]])
    assert rule["lines"] == [
        "If the probability of diagnosis = 1 is below 20%, stop: diagnosis = 0.",
        "If it is 20% or more, stop: diagnosis = 1.",
    ]
    assert rule["fidelity"] == 1
    assert words_for(np.eye(3)[[0, 0]], [-1, -1])["lines"] == ["Stop and diagnose."]


def test_two_stops_meet_at_the_real_threshold():
    chances = np.repeat([0.1, 0.6, 0.9], 20)
    rule = words_for(binary(chances), np.repeat([-1, -2, 0], 20), losses=[[0, 1], [2, 0]])
    assert rule["lines"][1].startswith("If it is between 33.3% and ")
    assert rule["fidelity"] == 1


def test_the_stated_fidelity_is_that_of_the_printed_words():
    rng = np.random.default_rng(1)
    chances = rng.random(500)
    actions = np.where(chances + rng.normal(0, 0.15, 500) < 0.4, 0, 1)
    rule = words_for(binary(chances), actions)
    [cut] = re.findall(r"below ([\d.]+)%, order t0", rule["lines"][0])
    assert len(rule["lines"]) == 2
    assert rule["agreed"] == np.sum(actions == (100 * chances >= float(cut))) < 460


def test_the_few_patients_who_get_a_test_have_their_line():
    chances = np.linspace(0, 0.5, 1000, endpoint=False)
    assert words_for(binary(chances), np.where(chances < 0.4899, -1, 1))["lines"] == [
        "If the probability of diagnosis = 1 is below 49%, stop: diagnosis = 0.",
        "If it is 49% or more, order t1.",
    ]


@pytest.mark.parametrize("seed", range(5))
def test_every_action_that_is_taken_is_in_the_words(seed):
    rng = np.random.default_rng(seed)
    chances = rng.random(400)
    actions = np.where(chances < 0.5, 0, -2)
    actions[:20], actions[20:21] = -1, 1
    text = " ".join(words_for(binary(chances), actions, rng.random((400, 2)))["lines"])
    for action in ("order t0", "order t1", "stop: diagnosis = 0", "stop: diagnosis = 1"):
        assert action in text


def test_a_finding_is_named_where_it_fits_as_well_as_the_probability():
    tsh = np.random.default_rng(0).lognormal(0.5, 1, 2000).round(1)
    values = np.column_stack([np.where(np.arange(2000) < 100, np.nan, tsh), np.full(2000, np.nan)])
    chances = np.nan_to_num(values[:, 0] / (values[:, 0] + 50), nan=0.05)
    rule = words_for(binary(chances), np.where(values[:, 0] >= 6, 1, -1), values)
    assert rule["lines"][-2:] == [
        "If t0 is below 6, stop: diagnosis = 0.",
        "If it is 6 or more, order t1.",
    ]


def test_two_findings_that_decide_together_are_both_named():
    values = np.random.default_rng(0).integers(0, 10, (600, 2)).astype(float)
    actions = np.where((values[:, 0] >= 7) & (values[:, 1] < 4), 1, -1)
    assert words_for(binary(np.where(actions > 0, 0.4, 0.1)), actions, values)["lines"] == [
        "If t0 is below 7, stop: diagnosis = 0.",
        "If t1 is 4 or more, stop: diagnosis = 0.",
        "Otherwise, order t1.",
    ]


def test_a_rule_that_follows_one_finding_names_it():
    rng = np.random.default_rng(2)
    values = np.column_stack([rng.integers(1, 9, 400), np.full(400, np.nan)])
    rule = words_for(binary(rng.random(400)), np.where(values[:, 0] < 6, -1, 1), values)
    assert rule["lines"] == [
        "If t0 is below 6, stop: diagnosis = 0.",
        "If it is 6 or more, order t1.",
    ]


def test_a_named_answer_hangs_on_its_own_probability_not_on_the_leaders():
    probabilities = np.random.default_rng(5).dirichlet([3, 0.3, 0.3], 1500)
    probabilities = probabilities[probabilities[:, 1:].max(axis=1) < 0.8]
    rule = words_for(probabilities, np.where(probabilities[:, 0] >= 0.8, -1, 1))
    assert rule["lines"] == [
        "If the probability of diagnosis = 0 is below 80%, order t1.",
        "If it is 80% or more, stop: diagnosis = 0.",
    ]


def test_with_many_diagnoses_the_leader_picks_the_test():
    probabilities = np.random.default_rng(3).dirichlet([0.4] * 3, 1500)
    leader = probabilities.argmax(axis=1)
    rule = words_for(probabilities, np.where(probabilities.max(1) >= 0.9, -1 - leader, leader == 2))
    assert rule["lines"] == [
        "If the leading diagnosis’s probability is 90% or more, stop and diagnose.",
        "If the leading diagnosis is diagnosis = 2, order t1.",
        "Otherwise, order t0.",
    ]
    assert rule["fidelity"] == 1
