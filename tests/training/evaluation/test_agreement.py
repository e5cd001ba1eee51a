from dataclasses import replace

from tests.support.cohorts import clinic_cohort
from workup_training.evaluation.agreement import step_agreement


def test_a_model_agrees_with_itself_at_every_step(described):
    point = described.points[1]
    patients, agreed = step_agreement(described, point, described, clinic_cohort()).T
    assert patients.tolist() == [node["patients"] for node in point.summary["nodes"]]
    assert (agreed == patients).all()


def test_a_model_that_may_not_test_agrees_only_where_the_pathway_stops(described):
    point, other = described.points[1], replace(described, max_tests=0)
    patients, agreed = step_agreement(described, point, other, clinic_cohort()).T
    root = point.summary["nodes"][0]
    assert root["stops"] <= agreed[0] < patients[0]
    assert all(agreed >= [node["stops"] for node in point.summary["nodes"]])


def test_each_patient_is_judged_by_one_fold(evaluated):
    for point, figures in zip(evaluated.points, evaluated.evaluation["points"], strict=True):
        steps = figures["step_agreement"]
        assert len(steps) == len(point.summary["nodes"])
        assert figures["patients"] / 2 < steps[0]["patients"] <= figures["patients"]
    assert 0 < sum(step["agreed"] for step in steps) < sum(step["patients"] for step in steps)
