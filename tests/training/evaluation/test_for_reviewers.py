"""What a reviewer asks for: other columns, a table with fewer tests, and scales for a rare risk."""

import numpy as np
import pytest

from benchmarks.match_present import Setting, draw_task
from benchmarks.safety_floor import QUICK
from tests.core.report.test_page import text_of
from workup import CohortError, SettingsError
from workup.decision import RULE_OUT
from workup.report import render_report
from workup.report.first_page import benefit_of_practice
from workup_training.describe import describe
from workup_training.evaluation import evaluator, validate_model
from workup_training.fitting import as_model
from workup_training.tables import read_cohort

TASK = draw_task(Setting(600, 0.04, 0.05), 0)
VALUES, ILL = TASK.cohort.values, TASK.cohort.labels == 1
WARD, HURT = np.where(np.arange(600) % 3, "east", "west"), ILL | (np.arange(600) % 10 == 0)
SCANNED = (WARD == "west") | ILL


@pytest.fixture(scope="module")
def model():
    model = describe(as_model(TASK, QUICK.fit(TASK)), TASK.cohort)
    vars(model)["version"] = "stand-in"  # its parts cannot be saved, and so have no hash
    return model


@pytest.fixture(autouse=True)
def no_rivals(monkeypatch):
    monkeypatch.setattr(evaluator, "_FEWEST_FOR_RIVALS", 10**6)


def read(folder, model, tests=("t0", "t1", "t2", "t3"), **options):
    columns = dict(zip(tests, VALUES.T.round(6), strict=False)) | {
        "diagnosis": np.where(ILL, "ill", "well"),
        "scan": np.where(SCANNED, "done", ""),
        "ward": WARD,
        "hurt": np.where(HURT, "Yes", "no"),
    }
    rows = [columns, *zip(*columns.values(), strict=True)]
    (path := folder / "later.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    return read_cohort(path, model.catalogue, trained=True, **options)


def test_groups_and_other_outcomes_are_counted_for_the_model_and_for_today(model, tmp_path):
    cohort = read(tmp_path, model, group_columns=["ward"], also_outcomes=["hurt"])
    evaluation = validate_model(model, cohort)
    [row], [usual] = evaluation["rows"], evaluation["usual_care"]
    cleared = QUICK.play(model, model.point(), cohort).disposition == RULE_OUT
    assert row["other_outcomes"] == [
        {"column": "hurt", "patients": HURT.sum(), "ruled_out": (HURT & cleared).sum()}
    ]
    assert usual["other_outcomes"][0]["ruled_out"] == (HURT & ~SCANNED).sum()
    assert {group["group"]: group["patients"] for group in row["groups"]} == {
        "east": 400,
        "west": 200,
    }
    assert usual["groups"][1]["dispositions"]["refer"]["share"]["value"] == 1
    text = text_of(render_report(model, validation=evaluation))
    assert "west, with usual care" in text and f"Of the {HURT.sum()} patients with “hurt”" in text


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"group_columns": ["t0"]}, SettingsError, "the catalogue learns from"),
        ({"group_columns": ["wart"]}, CohortError, "Did you mean 'ward'"),
        ({"also_outcomes": ["ward"]}, CohortError, "yes and no"),
    ],
)
def test_an_unsuitable_column_is_refused(model, tmp_path, options, error, words):
    with pytest.raises(error, match=words):
        read(tmp_path, model, **options)


def test_a_test_that_the_table_lacks_is_unavailable_and_is_named(model, tmp_path):
    cohort = read(tmp_path, model, tests=("t0", "t1", "t2"), may_lack_tests=True)
    assert np.isnan(cohort.values[:, 3]).all()
    assert any("no result of t3" in text for text in validate_model(model, cohort)["warnings"])
    with pytest.raises(CohortError, match="Did you mean 't3x'"):
        read(tmp_path, model, tests=("t0", "t1", "t2", "t3x"), may_lack_tests=True)


def test_a_rare_diagnosis_gets_small_thresholds_and_the_present_rule_beside_them(model):
    evaluation = validate_model(model, TASK.cohort, TASK.present_protocol)
    [figures], [today] = evaluation["points"], evaluation["protocol"]
    assert figures["net_benefit"][0]["threshold"] == 0.001
    assert sum(band["stated"] < 0.03 for band in figures["calibration"]["bins"]) >= 3
    referred = VALUES[:, 2] > float(TASK.present_protocol.steps["t2"].then[0].when[0].value[0])
    expected = np.mean(referred & ILL) - np.mean(referred & ~ILL) * 0.01 / 0.99
    assert benefit_of_practice(today, 0.01) == pytest.approx(expected, abs=1e-5)
    page = render_report(model, validation=evaluation)
    assert "Flow of participants" in page and ">Today</text>" in page
