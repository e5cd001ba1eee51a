import json
from inspect import ismodule

import numpy as np
import pytest

import workup
from tests.support.cohorts import clinic_cohort, clinic_model
from workup import ModelFileError, load_model, save_model
from workup.decision import play


@pytest.fixture
def folder(tmp_path):
    save_model(clinic_model(), tmp_path / "model")
    return tmp_path / "model"


def test_a_loaded_model_answers_exactly_as_the_trained_one(folder):
    values = clinic_cohort(300, seed=3, missing=0.2).values
    trained, loaded = clinic_model(), load_model(folder)
    assert loaded.version == trained.version
    first, second = (play(model, model.points[1], values) for model in (trained, loaded))
    assert np.array_equal(first.asked, second.asked)
    assert np.array_equal(first.probabilities, second.probabilities)


@pytest.mark.parametrize("name", ["manifest.json", "catalogue.json", "arrays.npz"])
@pytest.mark.parametrize("damage", ["missing", "empty", "halved", "flipped"])
def test_a_damaged_folder_is_refused(folder, name, damage):
    content = bytearray((folder / name).read_bytes())
    if damage == "missing":
        (folder / name).unlink()
    elif damage == "flipped":
        content[content.index(b"1", len(content) // 2)] ^= 2
        (folder / name).write_bytes(content)
    else:
        (folder / name).write_bytes(content[: 0 if damage == "empty" else len(content) // 2])
    with pytest.raises(ModelFileError, match=r"damaged|no manifest"):
        load_model(folder)


def test_a_newer_format_asks_for_an_upgrade(folder):
    (folder / "manifest.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(ModelFileError, match=r"newer format 99.*Upgrade"):
        load_model(folder)


def test_a_pickle_is_never_loaded(folder):
    np.savez(folder / "arrays.npz", harmless=np.array([{"a": 1}], dtype=object))
    with pytest.raises(ModelFileError, match="damaged"):
        load_model(folder)


def test_saving_over_a_model_keeps_the_files_beside_it(folder):
    (folder / "report.html").write_text("approved")
    save_model(clinic_model(), folder)
    assert (folder / "report.html").read_text() == "approved"
    assert [path.name for path in folder.parent.iterdir()] == ["model"]


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(ModelFileError, match="holds other files"):
        save_model(clinic_model(), tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


def test_the_public_names_are_deliberate():
    offered = {name for name, value in vars(workup).items() if not ismodule(value)}
    assert {name for name in offered if name[0] != "_"} == set(workup.__all__)
