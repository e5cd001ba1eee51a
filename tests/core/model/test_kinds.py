"""The kinds of part that a model folder holds."""

import zipfile
from dataclasses import replace
from pathlib import Path

from workup import load_model
from workup.model import save_model
from workup.predictors import Ensemble

ARCHIVE = Path(__file__).parents[2] / "stored" / "format-1-hospital.zip"


def test_a_released_model_keeps_its_version_when_saved_again(tmp_path):
    with zipfile.ZipFile(ARCHIVE) as archive:
        archive.extractall(tmp_path, [n for n in archive.namelist() if "models/heart/" in n])
    [manifest] = tmp_path.rglob("manifest.json")
    released = load_model(manifest.parent)
    assert isinstance(released.classifier, Ensemble)
    save_model(released, tmp_path / "again")
    assert load_model(tmp_path / "again").version == released.version

    assert replace(released, evaluation=None).version == released.version
    changed = replace(released, max_tests=2)
    save_model(changed, tmp_path / "changed")
    loaded = load_model(tmp_path / "changed")
    assert (loaded.version, loaded.max_tests) == (changed.version, 2)
    assert changed.version != released.version
