"""The training methods. Each turns a cohort into a classifier and a policy for each price."""

from workup_training.methods.by_name import DEFAULT_METHOD, METHODS, method_named
from workup_training.methods.panel import Panel, best_panels
from workup_training.methods.unconfirmed import fit_model, with_diagnoses
from workup_training.methods.written import (
    WRITTEN_METHOD,
    origin_of,
    origin_warning,
    written_method,
)
