"""Archives sessions that release 0.1.0 advised in a way that a mend has since corrected.

    PYTHONPATH=RELEASE/policy:RELEASE/training:RELEASE/service:RELEASE/cli:RELEASE \\
        python -P keep.py before-mends.zip

RELEASE is a checkout of commit 18bd8f1, whose own test support this uses. The archive holds only
workup.db, which has its models in it. Every patient is invented. It is never written again.
"""

import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np

from tests.support.cohorts import fit_model, plain_cohort
from tests.support.service import report, running, start
from workup import save_model

# The `floor` model of this archive is 98% sure of this pregnant patient without the scan.
HOSPITAL = Path(__file__).parents[1] / "format-1-hospital.zip"
PREGNANT = {
    "age": 61.0,
    "pain": 2.0,
    "pregnant": 1.0,
    "enzyme": 124.0,
    "marker": 6.26,
    "size": None,
    "density": None,
    "grade": 15.43,
}


def weak(patients, seed):
    """Three tests, of which one alone settles little."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=patients)
    return plain_cohort((rng.standard_normal((patients, 3)) + labels[:, None]).round(2), labels)


def chained(patients, seed):
    """A cheap test that another requires, and a decisive one that takes the whole budget."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=patients)
    values = rng.standard_normal((patients, 3)) + np.outer(labels, [0.7, 0.5, 3.5])
    tests = [{"name": f"t{i}", "columns": [f"t{i}"], "cost": c} for i, c in enumerate((1, 1, 20))]
    tests[1]["requires"] = ["t0"]
    return plain_cohort(values.round(2), labels, tests=tests)


def work_up(client, findings, **opening):
    session = start(client, **opening)
    while session["next"]:
        session = report(client, session, {n: findings[n] for n in session["next"]["findings"]})


def keep(folder):
    with zipfile.ZipFile(HOSPITAL) as archive:
        archive.extractall(folder, [n for n in archive.namelist() if "models/floor/" in n])
    save_model(fit_model(weak(400, 0), (300,), max_tests=1), folder / "models" / "limited")
    save_model(fit_model(chained(500, 0), (300,)), folder / "models" / "chained")
    with running(folder / "models", f"sqlite:///{folder / 'workup.db'}") as client:
        work_up(client, PREGNANT, model="floor")
        work_up(client, {"t0": 0.4, "t1": 0.6, "t2": 0.5}, model="limited")
        work_up(client, {"t0": 0.4, "t1": 0.2, "t2": 3.1}, model="chained", budget=20)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        keep(Path(name))
        with zipfile.ZipFile(sys.argv[1], "x", zipfile.ZIP_DEFLATED) as archive:
            archive.write(Path(name, "workup.db"), "workup.db")
