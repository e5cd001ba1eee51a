"""What any release stored opens whole in this one. `keep.py` makes the archives."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.service import command, report, running
from workup import load_catalogue, load_model
from workup.model.files import FORMAT_VERSION
from workup.report import render_report

ARCHIVES = sorted(Path(__file__).parent.glob("*.zip"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.stem)
def stored(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
    return tmp_path


def holds(now, then):
    """Replies may gain fields, and another processor may round differently."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == (pytest.approx(then) if isinstance(then, float) else then)


def test_the_present_model_format_is_archived():
    assert f"format-{FORMAT_VERSION}" in [path.stem for path in ARCHIVES]


def test_catalogues_and_models_open(stored):
    columns = load_catalogue(stored / "catalogue.json").columns
    models = [load_model(folder) for folder in (stored / "models").iterdir()]
    assert len(models) >= 3
    for model in models:
        assert model.catalogue.columns == columns
        assert model.version in render_report(model)


def test_sessions_read_the_same_and_go_on(stored):
    kept = json.loads((stored / "replies.json").read_text())
    with running(stored / "models", f"sqlite:///{stored / 'workup.db'}") as client:
        for path, reply in kept["replies"].items():
            assert holds(client.get(path, headers=kept["headers"]).json(), reply)
        waiting = [r for r in kept["replies"].values() if r.get("status", "closed") != "closed"]
        assert waiting
        for session in waiting:
            later = report(client, session, {"marker": 6}, kept["headers"])
            assert later["cost"]["spent"] > session["cost"]["spent"]


def test_the_stored_models_give_the_logged_advice(stored, monkeypatch, capsys):
    database = stored / "workup.db"
    code, output, _ = command(monkeypatch, capsys, "audit", "verify", "--database", database)
    assert (code, output) == (0, "Sessions: 6. Recommendations recomputed: 15. Differences: 0.\n")
