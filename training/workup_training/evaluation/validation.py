"""A saved model's figures on other patients."""

from workup.errors import CohortError
from workup.model import Evaluation, Model
from workup.protocol import Protocol
from workup_training.evaluation.evaluator import external_evaluation
from workup_training.evaluation.other_cohort import cohort_warnings, shifted_findings
from workup_training.fitting import Cohort
from workup_training.methods import origin_warning


def validate_model(
    model: Model, cohort: Cohort, present_protocol: Protocol | None = None
) -> Evaluation:
    """The evaluation of the eligible patients, with warnings about what could mislead."""
    eligible = cohort.take(model.rules.eligible(cohort.values, cohort.bounds))
    if not len(eligible):
        raise CohortError("No patient in this table meets the catalogue's eligibility rules.")
    if not eligible.confirmed.any():
        raise CohortError("No eligible patient in this table has a confirmed diagnosis.")
    warnings = cohort_warnings(model, cohort, eligible)
    if present_protocol and (learnt := origin_warning(present_protocol, eligible)):
        warnings.append(learnt)
    return {
        **external_evaluation(model, eligible, present_protocol),
        "ineligible": len(cohort) - len(eligible),
        "shifted": shifted_findings(model, eligible),
        "warnings": warnings,
    }
