"""The demonstration's cohort: scikit-learn's copy of the Wisconsin diagnostic breast data."""

import numpy as np
from sklearn.datasets import load_breast_cancer

from workup.catalogue import parse_catalogue
from workup_training.fitting import Cohort

_SUMMARIES = ("mean {}", "{} error", "worst {}")
# Leaves 72 patients that the model has not seen, for the demonstration to work up.
_KEEP_ONE_IN = 8
# Made up, like the prices, to show each kind of rule.
_RULES = {
    "thresholds": {"rule_out": 0.02, "rule_in": 0.98},
    "referral_cost": 25,
    "waiting_price": 4,
    "red_flags": [
        {
            "when": {"finding": "worst_area", "op": ">", "value": 2000},
            "message": "Very large nuclei. Call the pathologist today",
        }
    ],
}
_INTENDED_USE = (
    "A demonstration, with made-up prices and rules. It is not validated for patient care. "
    "Data: Breast Cancer Wisconsin (Diagnostic), by Wolberg, Mangasarian and Street (CC BY 4.0)."
)


def demo_cohorts() -> tuple[Cohort, Cohort]:
    """Patients to train on, and a few others. Each trait of the cell nuclei is one test."""
    data = load_breast_cancer()
    names = list(data.feature_names)
    traits = [name.removeprefix("mean ") for name in names if name.startswith("mean ")]
    findings = {trait: [form.format(trait) for form in _SUMMARIES] for trait in traits}
    titles = [title for listed in findings.values() for title in listed]
    catalogue = parse_catalogue(
        {
            "title": "Breast mass (demonstration)",
            "label": "diagnosis",
            "positive": "malignant",
            "intended_use": _INTENDED_USE,
            **_RULES,
            "diagnoses": {str(name): name.capitalize() for name in data.target_names},
            "tests": [
                {
                    "name": _key(trait),
                    "title": trait.capitalize(),
                    "columns": [_key(title) for title in listed],
                    "cost": 1,
                    "turnaround": 30,
                }
                for trait, listed in findings.items()
            ],
            "findings": {_key(title): {"title": title.capitalize(), "min": 0} for title in titles},
        }
    )
    cohort = Cohort(catalogue, data.data[:, [names.index(title) for title in titles]], data.target)
    kept = np.arange(len(cohort)) % _KEEP_ONE_IN == 0
    return cohort.take(~kept), cohort.take(kept)


def _key(title: str) -> str:
    return title.replace(" ", "_")
