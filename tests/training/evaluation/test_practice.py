"""Usual care and a present protocol as rivals, through to the business case."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.drawn_tests import REASONS, draw_records
from benchmarks.safety_floor import PRICES, QUICK
from tests.core.report.test_page import text_of
from tests.support.cohorts import task_for
from workup import CohortError, SettingsError
from workup.catalogue import parse_catalogue
from workup.protocol import load_protocol
from workup.report import business_case, render_report
from workup_training.describe import describe
from workup_training.evaluation import validate_model
from workup_training.fitting import as_model
from workup_training.tables import read_cohort

PROTOCOL = """
steps:
  only:
    order: [t0]
    then:
      - {when: [{finding: t0, op: ">", value: 0.5}], answer: ill}
      - {answer: well}
"""


@pytest.fixture(scope="module")
def hospital(tmp_path_factory):
    """A model, records whose doctors call everyone ill, and figures without and with a protocol."""
    recorded, complete = draw_records(REASONS[0], 400, seed=1)
    task = task_for(complete, (200, 1000))
    model = describe(as_model(task, QUICK.fit(task)), complete)
    vars(model)["version"] = "stand-in"  # its parts cannot be saved, and so have no hash
    # Too few patients for the plain rivals, which are not the subject here.
    cohort = replace(recorded, usual_answers=np.ones(400, int)).take(np.arange(48))
    (path := tmp_path_factory.mktemp("protocol") / "today.yaml").write_text(PROTOCOL)
    protocol = load_protocol(path, model.catalogue)
    return model, cohort, validate_model(model, cohort), validate_model(model, cohort, protocol)


def test_usual_care_is_the_recorded_tests_and_the_doctors_answer(hospital):
    _, cohort, evaluation, _ = hospital
    usual, row = evaluation["usual_care"][1], evaluation["rows"][1]
    spend = (~np.isnan(cohort.values) @ PRICES).mean()
    assert usual["mean_cost"]["value"] == pytest.approx(spend, abs=1e-5) and spend < PRICES.sum()
    assert (usual["sensitivity"]["value"], usual["specificity"]["value"]) == (1, 0)
    assert usual["difference"]["spend"]["value"] == pytest.approx(
        row["mean_cost"] - spend, abs=1e-5
    )


def test_the_business_case_scales_to_a_year_and_reprices_exactly(hospital):
    model, cohort, evaluation, _ = hospital
    case, row = business_case(model.catalogue, evaluation, 1000, 4800), evaluation["rows"][1]
    changes = {change.name: change.change["value"] for change in case.changes}
    misses = (1 - row["sensitivity"]) * cohort.labels.sum()
    assert changes["Of those, misses"] == pytest.approx(100 * misses, abs=0.1)
    savings = {name: saving["value"] for name, saving, _, _ in case.scenarios}
    usage = evaluation["points"][1]["test_usage"]["t3"]["value"]
    spared = 4800 * 60 * (np.mean(~np.isnan(cohort.values[:, 3])) - usage)
    assert savings["t3 at 2 × its price"] - savings["As measured"] == pytest.approx(spared, abs=1)
    assert [choice.spend for choice in case.alternatives] == sorted(
        c.spend for c in case.alternatives
    )
    [today] = [choice for choice in case.alternatives if choice.error_price is None]
    assert today.dominated


def test_against_a_cheap_protocol_the_page_says_that_there_is_no_saving(hospital):
    model, _, _, evaluation = hospital
    text = text_of(render_report(model, 1000, validation=evaluation, patients_per_year=5000))
    assert text.index("The business case") < text.index("The model proposes")
    assert "against the present protocol: There is no saving on tests" in text
    assert "The present protocol spends 1.00" in text and "Usual care spends" in text
    assert "business case" not in render_report(model, validation=evaluation).lower()


def test_a_business_case_needs_an_evaluation(hospital):
    with pytest.raises(SettingsError, match="without --no-evaluate"):
        render_report(hospital[0], patients_per_year=100)


def test_the_doctors_answers_are_read_and_never_guessed(tmp_path):
    catalogue = parse_catalogue(
        {"label": "y", "tests": [{"name": "t", "columns": ["t"], "cost": 1}]}
    )
    said = ["Ill", "well", "", "sprain"] * 5
    rows = [f"{n},{'ill' if n % 2 else 'well'},{answer},x" for n, answer in enumerate(said)]
    (path := tmp_path / "cohort.csv").write_text("\n".join(["t,y,said,other", *rows]))
    catalogue, warnings = catalogue.model_copy(update={"ignore": ("other", "said")}), []
    cohort = read_cohort(path, catalogue, usual_answer="said", warn=warnings.append)
    labels = cohort.catalogue.labels
    assert cohort.usual_answers[:4].tolist() == [labels.index("ill"), labels.index("well"), -1, -1]
    assert any(text.startswith("10 cells of 'said', first in row 4") for text in warnings)
    with pytest.raises(SettingsError, match="true diagnosis"):
        read_cohort(path, catalogue, usual_answer="y")
    with pytest.raises(CohortError, match="No cell of 'other'"):
        read_cohort(path, catalogue, usual_answer="other")
