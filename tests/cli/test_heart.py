"""The heart data, from a download to the database."""

import hashlib
import sqlite3
import threading
import zipfile
from contextlib import closing
from csv import DictReader
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from itertools import compress

import pytest

from tests.support.server import Server
from tests.support.service import running, start
from tests.support.tables import workup
from workup import load_model
from workup.bundled_files import bundled
from workup.report import pathway_warnings
from workup_training.datasets import heart_csv

INVENTED = b"50.0,1.0,4.0,0,0,?,0.0,150.0,0.0,.5,?,?,7.0,3\n41,0,2,120,210,0,0,170,0,-1,1,0,3,0\n"


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Serves the given files as a zip archive on loopback, and returns its address."""
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()

    def publish(files):
        with zipfile.ZipFile(tmp_path / "heart.zip", "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return f"http://127.0.0.1:{server.server_port}/heart.zip"

    yield publish
    server.shutdown()
    server.server_close()


def test_rows_are_converted(mirror):
    url = mirror({"processed.va.data": INVENTED})
    assert heart_csv(url, {"va": hashlib.sha256(INVENTED).hexdigest()}).splitlines()[1:] == [
        "50,1,4,,,,0,150,0,0.5,,,7,va,1",
        "41,0,2,120,210,0,0,170,0,-1,1,0,3,va,0",
    ]


@pytest.mark.parametrize(
    "name, page, message",
    [
        ("processed.cleveland.data", "heart.zip", "expected SHA-256"),
        ("other.data", "heart.zip", "has no processed.cleveland.data"),
        ("other.data", "", "not a zip archive"),
        ("other.data", "gone.zip", "answered 404"),
    ],
)
def test_a_wrong_download_writes_nothing(mirror, tmp_path, name, page, message):
    url = mirror({name: INVENTED}).replace("heart.zip", page)
    result = workup("data", "heart", "--url", url, "--out", tmp_path / "heart.csv")
    assert result.code == 2 and message in result.err
    assert not (tmp_path / "heart.csv").exists()


def test_the_real_archive_gives_the_real_cohort(mirror, shared, tmp_path):
    heart = shared / "data" / "heart"
    url = mirror({file.name: file.read_bytes() for file in (heart / "raw").iterdir()})
    workup("data", "heart", "--url", url, "--out", tmp_path / "heart.csv")
    assert (tmp_path / "heart.csv").read_bytes() == (heart / "data.csv").read_bytes()


def test_every_patient_goes_through_the_service_as_offline(shared, tmp_path):
    data, out = shared / "data" / "heart" / "data.csv", tmp_path / "models" / "heart"
    options = ("--catalogue", data.with_name("tests.json"), "--error-price", 1000, "--no-evaluate")
    assert workup("train", data, "--out", out, *options).code == 0
    with Server(out.parent, f"sqlite:///{tmp_path / 'episodes.db'}") as server:
        served = workup("replay", out, data, "--url", server.url)
    assert served.code == 0, served.err
    assert served.out == workup("replay", out, data).out and served.out.count("\n") == 921
    with closing(sqlite3.connect(tmp_path / "episodes.db")) as database:
        counts = database.execute("SELECT status, count(*) FROM sessions GROUP BY status")
        conclusive = sum(row["conclusive"] == "true" for row in DictReader(served.out.splitlines()))
        assert dict(counts) == {"diagnosed": conclusive, "inconclusive": 920 - conclusive}


def test_the_shipped_model_spends_more_only_where_errors_cost_more():
    model = load_model(bundled("models") / "heart")
    spend = [point.summary["mean_cost"] for point in model.points]
    assert spend == sorted(spend) and spend[0] < model.point().summary["mean_cost"]
    assert not any("a referral" in warning for warning in pathway_warnings(model))


@pytest.mark.parametrize("age", [40, 70])
def test_the_shipped_model_tests_a_doubtful_man_before_it_refers_him(age, tmp_path):
    bedside = {"age": age, "sex": "male", "cp": "typical angina", "trestbps": 140}
    with running([bundled("models") / "heart"], f"sqlite:///{tmp_path / 'episodes.db'}") as client:
        session = start(client, observations=bedside)
    assert 0.2 < session["probabilities"]["1"] < 0.8
    assert session["next"]["test"] in ("exercise_ecg", "ca")


def test_the_shipped_model_draws_blood_once_if_every_result_can_be_had(shared):
    data = shared / "data" / "heart" / "data.csv"
    replayed = workup("replay", bundled("models") / "heart", data)
    complete = [all(record.values()) for record in DictReader(data.read_text().splitlines())]
    for row in compress(DictReader(replayed.out.splitlines()), complete):
        rounds = [n for n, size in enumerate(row["rounds"].split(";")) for _ in range(int(size))]
        tests = zip(row["tests"].split(";"), rounds, strict=True)
        assert len({number for test, number in tests if test in ("chol", "fbs")}) <= 1, row
