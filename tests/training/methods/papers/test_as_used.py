"""The papers' methods from the command line, across processes, and in their documentation."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.support.cohorts import clinic_cohort, fit_model
from tests.support.server import run_workup
from workup_training.fitting import Runner
from workup_training.methods import METHODS

PAGE = Path(__file__).parents[4] / "docs" / "papers.md"


@pytest.mark.slow
def test_evaluate_compares_methods_under_the_oracles_bound(tmp_path):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=150)
    table = np.c_[rng.standard_normal((150, 3)) + labels[:, None], labels]
    np.savetxt(tmp_path / "data.csv", table, "%.3g", ",", header="a,b,c,y", comments="")
    tests = [{"name": name, "columns": [name], "cost": 1} for name in "abc"]
    (tmp_path / "tests.json").write_text(json.dumps({"label": "y", "tests": tests}))
    methods = ("oracle", "paper-exact", "wang", "static-forward")
    result = run_workup(
        *("evaluate", str(tmp_path / "data.csv"), "--catalogue", str(tmp_path / "tests.json")),
        *("--error-price", "50", "--option", "alpha=0.01", "--json"),
        *(part for method in methods for part in ("--method", method)),
    )
    returns = {row["method"]: row["return"] for row in json.loads(result.stdout)}
    assert tuple(returns) == methods
    assert returns.pop("oracle") > max(returns.values())
    assert min(returns.values()) > 0.6


@pytest.mark.parametrize("method", ["paper-sampled", "coaching"])
def test_the_model_is_the_same_with_two_processes(method):
    cohort, options = clinic_cohort(150), {"nodes": "12", "rounds": "2", "lambda": "1"}
    alone, shared = (
        fit_model(cohort, (100, 1000), method, options=options, runner=Runner(jobs))
        for jobs in (1, 2)
    )
    assert alone.version == shared.version


@pytest.mark.parametrize("name", METHODS)
def test_a_method_and_its_options_are_documented(name):
    page = (PAGE.with_name("protocols.md") if name == "flowchart" else PAGE).read_text(
        encoding="utf-8"
    )
    assert all(f"`{word}`" in page for word in (name, *METHODS[name].options))
