"""How a model is doing in use: figures from stored sessions, and drift from its training."""

from workup_service.monitoring.expectations import PREDICTED, Comparison, against_expected
from workup_service.monitoring.finding_drift import Drift, drift
from workup_service.monitoring.replays import Measured, PathwayAlone, measured
from workup_service.monitoring.serial_results import (
    DerivedValues,
    RepeatCounts,
    derived_values,
    repeat_counts,
)
from workup_service.monitoring.unmapped import UnmappedCode, unmapped_codes
from workup_service.monitoring.usage import UsageFigures, figures
