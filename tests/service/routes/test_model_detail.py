"""What the console is told of a model, to choose its controls and words."""

import numpy as np

from tests.support.cohorts import fit_model
from tests.support.service import running
from workup import save_model
from workup.catalogue import parse_catalogue
from workup_training.describe import describe
from workup_training.fitting import Cohort


def test_sex_is_no_question_of_yes_or_no_and_a_free_history_is_no_order(tmp_path, sqlite_url):
    columns = ["Sex", "patient_gender", "sex_partner", "male", "sexual_contact"]
    catalogue = {
        "label": "dx",
        "diagnoses": {"ill": {}, "well": {}},
        "tests": [
            {"name": "History", "columns": columns, "cost": 0},
            {"name": "Dipstick", "columns": ["nitrite"], "cost": 1},
        ],
        "findings": {"sex_partner": {"title": "Have you had sex with a new partner?"}},
    }
    values = np.random.default_rng(0).integers(0, 2, (80, 6)).astype(float)
    cohort = Cohort(parse_catalogue(catalogue), values, np.arange(80) % 2)
    save_model(describe(fit_model(cohort, [200]), cohort), tmp_path / "asking")
    with running(tmp_path / "asking", sqlite_url) as client:
        detail = client.get("/models/asking").json()
    assert set(detail["yes_or_no"]) == {"sex_partner", "male", "sexual_contact", "nitrite"}
    assert detail["bedside"] == ["History"]
