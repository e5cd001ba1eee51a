"""How well a method or a saved model does on patients that it has not seen."""

from workup_training.evaluation.cross_validation import (
    HeldOut,
    cross_validate,
    evaluation_rows,
    patient_returns,
)
from workup_training.evaluation.evaluator import (
    held_out_evaluation,
    self_evaluation,
    sites_left_out,
)
from workup_training.evaluation.statistics import lower_bound
from workup_training.evaluation.validation import validate_model
