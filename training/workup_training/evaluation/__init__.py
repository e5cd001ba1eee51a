"""How well a method or a saved model does on patients that it has not seen."""

from workup_training.evaluation.cross_validation import benchmark_folds, map_folds
from workup_training.evaluation.differences import missed_by, paired_difference
from workup_training.evaluation.evaluator import (
    compared_evaluations,
    cross_validated_evaluation,
    held_out_evaluation,
)
from workup_training.evaluation.figures import main_figures
from workup_training.evaluation.other_cohort import (
    cohort_warnings,
    has_learnt_from,
    known_hashes,
    patients_hash,
    shares_out_of_range,
)
from workup_training.evaluation.outcomes import (
    Outcomes,
    outcomes_of,
    protocol_disagreements,
)
from workup_training.evaluation.practice import protocol_outcomes
from workup_training.evaluation.statistics import lower_bound
from workup_training.evaluation.trial import (
    MODEL,
    Contender,
    Lineup,
    Played,
    Trial,
    contender_of,
    cross_validated_outcomes,
    cross_validated_trial,
    lineup_of,
)
from workup_training.evaluation.usual_care import USUAL_CARE, USUAL_CARE_METHOD
from workup_training.evaluation.validation import validate_model
