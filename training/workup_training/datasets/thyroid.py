"""The thyroid model's cohort. It ships in this folder, and thyroid.md says where it came from."""

from pathlib import Path

from workup import load_catalogue
from workup.bundled_files import bundled
from workup_training.fitting import Cohort
from workup_training.tables import read_cohort

THYROID_CREDIT = (
    "UCI Thyroid Disease (doi:10.24432/C5D010), licensed CC BY 4.0. Records of the Garvan "
    "Institute, Sydney, supplied by Ross Quinlan. This copy of allhypo.data is reformatted, drops "
    "some columns, and leaves an age of 455 empty."
)

_TABLE = Path(__file__).with_name("thyroid.csv")


def thyroid_csv() -> str:
    return _TABLE.read_text("utf-8")


def thyroid_cohort() -> Cohort:
    """The patients, read with the shipped model's catalogue."""
    return read_cohort(_TABLE, load_catalogue(bundled("models") / "thyroid.catalogue.yaml"))
