"""Which model a request gets when it names none."""

import shutil

import pytest

from tests.support.service import refusal, running, start
from workup import load_model
from workup.bundled_files import bundled
from workup.errors import SettingsError
from workup_service.operations import VerifiedModel, deploy, only_model

SHIPPED = bundled("models")


def defaults(client):
    return [model["name"] for model in client.get("/models").json()["models"] if model["default"]]


def deploy_as(client, name, folder):
    def work(tx):
        tx.announce_change()
        deploy(tx, name, VerifiedModel.read(folder))

    store = client.app.state.store
    store.run_now(work, store.operator)


@pytest.mark.parametrize("upgraded", [False, True])
def test_of_the_shipped_models_it_is_heart(sqlite_url, upgraded):
    if upgraded:
        with running(SHIPPED / "heart", sqlite_url) as client:
            start(client)
    with running(SHIPPED, sqlite_url) as client:
        assert only_model(client.app.state.store, "default") == "heart"
        assert defaults(client) == ["heart"] and start(client)["model"]["name"] == "heart"
        assert client.post("/recommend", json={}).json()["model"]["name"] == "heart"
        assert start(client, model="thyroid")["model"]["name"] == "thyroid"


def test_the_setting_chooses_it(sqlite_url, monkeypatch):
    monkeypatch.setenv("WORKUP_DEFAULT_MODEL", "thyroid")
    with running(SHIPPED, sqlite_url) as client:
        assert defaults(client) == ["thyroid"] and start(client)["model"]["name"] == "thyroid"


def test_a_default_that_is_not_served_is_refused_at_the_start(sqlite_url):
    with pytest.raises(SettingsError, match=r"WORKUP_DEFAULT_MODEL: .*'hart'.*'heart'"):
        running(SHIPPED, sqlite_url, default_model="hart").__enter__()


def test_a_sites_own_heart_model_is_no_default(models, sqlite_url):
    shutil.copytree(models / "clinic", models / "heart")
    with running(models, sqlite_url) as client:
        assert refusal(client.post("/sessions")) == (422, "model_required")


def test_a_model_deployed_beside_the_shipped_ones_ends_the_default(models, sqlite_url):
    with running(SHIPPED, sqlite_url) as client:
        deploy_as(client, "clinic", models / "clinic")
        assert defaults(client) == []
        assert refusal(client.post("/sessions")) == (422, "model_required")


def test_a_newly_shipped_model_leaves_a_sites_model_of_that_name_in_service(models, sqlite_url):
    with running(SHIPPED / "heart", sqlite_url) as client:
        deploy_as(client, "thyroid", models / "clinic")
    with running(SHIPPED, sqlite_url) as client:
        served = start(client, model="thyroid")["model"]["version"]
    assert served == load_model(models / "clinic").version
