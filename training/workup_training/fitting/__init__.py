"""What every training method is built from: the cohort, folds, graphs and parallel work."""

from workup_training.fitting.blanks import blank_warnings, telling_blanks
from workup_training.fitting.cohort import Cohort, data_hash, positive_of
from workup_training.fitting.derived import derived_programs, last_tests
from workup_training.fitting.folds import assign_folds
from workup_training.fitting.graph import Edge, TestSet, as_mask, as_set, build_graph, parents_first
from workup_training.fitting.method import Fitted, Method, Target, Task, as_model, play_blind
from workup_training.fitting.network import Learner, cooling_rate, side_by_side
from workup_training.fitting.regression import logistic
from workup_training.fitting.regulariser import regularise
from workup_training.fitting.routine import (
    as_in_service,
    completed,
    gaps_of,
    probabilities_of,
    rare_test_warnings,
    trust_by_numbers,
    with_drawn_diagnoses,
    with_unseen_kinds,
)
from workup_training.fitting.runner import Runner
from workup_training.fitting.scoring import calls, patient_returns
from workup_training.fitting.stopping import Stop, answers, known_after, stop_after
