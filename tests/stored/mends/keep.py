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


def screened(patients, seed):
    """Three cheap tests, and a decisive scan that t2 and the free question t3 screen for."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=patients)
    values = rng.standard_normal((patients, 5)) + np.outer(labels, [1.8, 1.8, 0.6, 0, 3.5])
    values[:, 3] = rng.random(patients) < 0.1
    tests = [
        {"name": f"t{i}", "columns": [f"t{i}"], "cost": c} for i, c in enumerate((2, 2, 1, 0, 60))
    ]
    tests[4]["contraindicated_if"] = [
        {"finding": "t2", "op": ">", "value": 4},
        {"finding": "t3", "op": "==", "value": 1},
    ]
    return plain_cohort(values.round(2), labels, tests=tests)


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


def work_up(client, cohort, row, known=None, **opening):
    session = start(client, observations=known or {}, **opening)
    findings = dict(zip(cohort.catalogue.columns, cohort.values[row].tolist(), strict=True))
    while session["next"]:
        report_ = {name: findings[name] for name in session["next"]["findings"]}
        session = report(client, session, report_)


def keep(folder):
    models = {
        "screened": fit_model(screened(500, 0), (1000,)),
        "limited": fit_model(weak(400, 0), (300,), max_tests=1),
        "chained": fit_model(chained(500, 0), (300,)),
    }
    for name, model in models.items():
        save_model(model, folder / "models" / name)
    with running(folder / "models", f"sqlite:///{folder / 'workup.db'}") as client:
        for row in range(12):
            work_up(client, screened(12, 1), row, {"t3": 1}, model="screened")
        for row in range(4):
            work_up(client, weak(4, 1), row, model="limited")
            work_up(client, chained(4, 1), row, model="chained", budget=20)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        keep(Path(name))
        with zipfile.ZipFile(sys.argv[1], "x", zipfile.ZIP_DEFLATED) as archive:
            archive.write(Path(name, "workup.db"), "workup.db")
