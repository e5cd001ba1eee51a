"""A heart model with codes and units, in a service that takes hospital messages."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from tests.support.cohorts import fit_model
from tests.support.hospital import Chart
from tests.support.service import running
from workup import load_catalogue, save_model
from workup.bundled_files import bundled
from workup.catalogue import catalogue_data, parse_catalogue
from workup.model import recode
from workup_training.fitting import Cohort

# These rules fix the next test, so that no assertion rests on what a model happened to learn.
RULES = [
    {"when": {"finding": "age", "op": ">=", "value": 18}, "test": "chol"},
    {"when": {"finding": "chol", "op": ">", "value": 500}, "test": "exercise_ecg"},
]


@pytest.fixture(scope="session")
def heart_catalogue():
    return load_catalogue(bundled("models") / "heart.catalogue.yaml")


@pytest.fixture(scope="session")
def heart_model(heart_catalogue):
    """The shipped catalogue, on made-up patients whose cholesterol decides."""
    data = catalogue_data(heart_catalogue) | {"must_order": RULES}
    # With no referrals, rounds or age limits, one result of any date gives the diagnosis.
    for name in ("thresholds", "error_costs", "waiting_price"):
        data.pop(name, None)
    for test in data["tests"]:
        test.pop("turnaround", None)
    for name in data["findings"].keys() - {"age"}:
        data["findings"][name].pop("max_age_days", None)
    catalogue = parse_catalogue(data)
    rng, count = np.random.default_rng(0), 120
    labels = np.arange(count) % 2
    columns = {
        name: rng.integers(len(finding.levels), size=count)
        if finding.choices
        else rng.uniform(finding.min, finding.max, count)
        for name, finding in catalogue.findings.items()
    }
    columns |= {"age": rng.uniform(30, 80, count), "chol": rng.normal(180 + 120 * labels, 20)}
    values = np.column_stack([columns[name] for name in catalogue.columns]).astype(float)
    return fit_model(Cohort(catalogue, values, labels), [100])


@pytest.fixture(scope="session")
def heart_models(heart_model, tmp_path_factory):
    """`heart`, and `site`: the same model with one hospital's own codes and limits."""
    folder = tmp_path_factory.mktemp("heart-models")
    data = catalogue_data(heart_model.catalogue)
    findings = data["findings"]
    findings["chol"]["codes"].append({"system": "99LAB", "code": "TC"})
    findings["chol"]["conversions"]["g/dL"] = 1000
    findings["chol"]["max_age_days"] = 30
    findings["cp"]["answers"] = {"asymptomatic": [{"system": "99LAB", "code": "1"}]}
    next(test for test in data["tests"] if test["name"] == "chol")["title"] = (
        "<b>[Lipids](https://x.example)</b> " + "very " * 40
    )
    findings["age"]["title"] = "![Age](https://x.example/a.png)"
    save_model(heart_model, folder / "heart")
    save_model(recode(heart_model, parse_catalogue(data)), folder / "site")
    return folder


@pytest.fixture(scope="session")
def hospital(heart_models, tmp_path_factory):
    with running(heart_models, f"sqlite:///{tmp_path_factory.mktemp('db')}/a.db") as client:
        yield client


@pytest.fixture
def chart(hospital):
    return Chart(hospital).open()


@pytest.fixture
def site_chart(hospital):
    return Chart(hospital, "site").open()


@pytest.fixture
def mock_server():
    """A loopback server that answers from `pages`, by path, after `delay`, and keeps `requests`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append((self.path, self.headers.get("Authorization")))
            time.sleep(server.delay)
            page = server.pages.get(self.path.partition("?")[0])
            self.send_response(500 if page is None else 302 if isinstance(page, str) else 200)
            if isinstance(page, str):
                self.send_header("Location", page)
            self.end_headers()
            self.wfile.write(json.dumps(page).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pages, server.requests, server.delay = {}, [], 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
