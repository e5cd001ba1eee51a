"""What a model records of how it was made: its settings, its patients and the time."""

from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from typing import cast

from workup.model import TrainingRecord
from workup_training.evaluation import patients_hash
from workup_training.fitting import Cohort, data_hash
from workup_training.settings import TrainingSettings


def training_record(
    *,
    method: str,
    settings: TrainingSettings,
    cohort: Cohort,
    eligible: Cohort,
    data_file: str | None,
    warnings: list[str],
    earlier_cohorts: Sequence[str] = (),
) -> TrainingRecord:
    """`earlier_cohorts` holds the hashes of the tables that an adapted model learnt from before."""
    facts = TrainingRecord(
        method=method,
        patients=len(eligible),
        ineligible=len(cohort) - len(eligible),
        unconfirmed=int((~eligible.confirmed).sum()),
        data_file=data_file,
        data_hash=data_hash(cohort),
        cohort_hashes=[*earlier_cohorts, patients_hash(eligible)],
        trained_at=datetime.now(UTC).isoformat(timespec="seconds"),
        workup_version=version("workup"),
        warnings=warnings,
    )
    return cast(TrainingRecord, settings.recorded() | facts)
