"""A saved model's figures on other patients."""

from collections.abc import Iterator

import numpy as np

from workup.errors import CohortError
from workup.model import Evaluation, Model
from workup.wording import counted, percent
from workup_training.describe import reference_of
from workup_training.evaluation.evaluator import external_evaluation
from workup_training.fitting import Cohort, data_hash

# A finding this often outside the training range is probably in another unit. Chosen by hand.
_OUT_OF_RANGE_SHARE = 0.25
_NAMED_SITES = 5


def validate_model(model: Model, cohort: Cohort) -> Evaluation:
    """The evaluation of the eligible patients, with warnings about what could mislead."""
    eligible = cohort.take(model.rules.eligible(cohort.values, cohort.bounds))
    if not len(eligible):
        raise CohortError("No patient in this table meets the catalogue's eligibility rules.")
    warnings = [*_overlap(model, cohort, eligible), *_out_of_range(model, eligible)]
    if left_out := len(cohort) - len(eligible):
        warnings.append(f"The figures leave out {counted(left_out, 'ineligible patient')}.")
    return {**external_evaluation(model, eligible), "ineligible": left_out, "warnings": warnings}


def _overlap(model: Model, cohort: Cohort, eligible: Cohort) -> Iterator[str]:
    """The whole training cohort is recognised in any order or file format; a part of it is not."""
    same_file = data_hash(cohort) == model.training.get("data_hash")
    if same_file or reference_of(eligible)["findings"] == model.reference.get("findings"):
        yield (
            "These are the patients that the model was trained on. The figures flatter it, "
            "and are no validation."
        )
    elif eligible.sites is not None:
        known = model.reference.get("sites", {})
        if shared := [f"“{site}”" for site in np.unique(eligible.sites) if site in known]:
            yield (
                f"The model was trained on patients from {', '.join(shared[:_NAMED_SITES])}, so "
                "this is no test of a new hospital. Make sure that no patient is in both tables."
            )


def _out_of_range(model: Model, cohort: Cohort) -> Iterator[str]:
    for column, seen in model.reference.get("findings", {}).items():
        values = cohort.values[:, model.catalogue.column_index[column]]
        values = values[~np.isnan(values)]
        if "low" in seen and len(values):
            share = float(np.mean((values < seen["low"]) | (values > seen["high"])))
            if share >= _OUT_OF_RANGE_SHARE:
                yield (
                    f"{percent(share, 0)} of the values of '{column}' lie outside the training "
                    "range. Check its unit."
                )
