import json
import shutil
from dataclasses import replace
from functools import partial

import pytest

from tests.support.cohorts import clinic_model
from tests.support.service import refusal, report, running, sql, start, warning_codes
from workup import ModelFileError, load_model, save_model
from workup_service.operations import withdraw


@pytest.fixture
def old():
    return clinic_model(0).version


@pytest.fixture
def new():
    return clinic_model(1).version


@pytest.fixture
def upgrade_folder(models, versions):
    return partial(shutil.copytree, versions[1], models / "clinic", dirs_exist_ok=True)


def served(client):
    return start(client)["model"]["version"]


def test_a_model_is_described_for_a_console(api):
    model = api.get("/models/clinic").json()
    assert api.get("/models").json()["models"][0].items() <= model.items()
    assert [pathway["error_price"] for pathway in model["pathways"]] == model["error_prices"]
    assert model["catalogue"]["findings"]["pain"]["choices"]["dull"] == "1"
    assert refusal(api.get("/models/clinik")) == (404, "model_not_found")


def test_a_new_version_and_its_rollback_reach_every_worker_and_survive_restarts(
    client, models, database_url, upgrade_folder, old, new
):
    waiting = start(client)
    with running(models, database_url) as other:
        upgrade_folder()
        assert other.post("/models/clinic/activate").status_code == 200
        assert served(client) == new
        assert report(client, waiting, {"age": 50})["model"]["version"] == old
        assert client.get("/models/clinic", params={"version": old}).json()["version"] == old
        states = other.post("/models/clinic/rollback").json()["versions"]
    assert [(v["version"], v["state"]) for v in states] == [
        (old, "in_service"),
        (new, "rolled_back"),
    ]
    assert served(client) == old
    assert refusal(client.post("/models/clinic/rollback")) == (409, "no_earlier_version")
    with running(models, database_url) as restarted:
        assert served(restarted) == old
        restarted.post("/models/clinic/activate", json={"version": new})
    assert served(client) == new


def test_a_restart_serves_a_new_folder_and_finishes_old_sessions(
    client, models, database_url, upgrade_folder, old, new
):
    waiting, twin = start(client), start(client)
    expected = report(client, twin, {"age": 50})["probabilities"]
    upgrade_folder()
    with running(models, database_url) as restarted:
        assert served(restarted) == new
    shutil.rmtree(models)
    with running(models, database_url) as restarted:
        after = report(restarted, waiting, {"age": 50})
    assert (after["model"]["version"], after["probabilities"]) == (old, expected)


def test_a_name_whose_folder_is_gone_takes_no_new_sessions(models, sqlite_url, versions):
    shutil.copytree(versions[1], models / "second")
    with running(models, sqlite_url) as client:
        assert refusal(client.post("/sessions")) == (422, "model_required")
        waiting = start(client, model="second")
    shutil.rmtree(models / "second")
    with running(models, sqlite_url) as client:
        assert start(client)["model"]["name"] == "clinic"
        assert report(client, waiting, {"age": 50})["model"] == waiting["model"]


def test_a_damaged_model_never_displaces_a_good_one(models, sqlite_url, upgrade_folder, old):
    with running(models, sqlite_url) as client:
        upgrade_folder()
        (models / "clinic" / "arrays.npz").write_bytes(b"PK")
        assert refusal(client.post("/models/clinic/activate")) == (422, "invalid_model")
    with running(models, sqlite_url) as client:
        assert served(client) == old
    with pytest.raises(ModelFileError, match="damaged"):
        running(models, f"{sqlite_url}.new").__enter__()


def test_withdrawal_stops_advice_everywhere_and_for_good(client, models, database_url, old):
    once, why = {"Idempotency-Key": "k"}, {"version": old, "reason": "Misses the ill."}
    path = f"/sessions/{start(client, once, observations={'age': 50})['id']}"
    with running(models, database_url) as other:
        assert other.post("/models/clinic/withdraw", json=why).status_code == 200
    [session] = client.get("/sessions?status=closed").json()["sessions"]
    assert [session["next"], session["diagnosis"], session["probabilities"]] == [None] * 3
    assert (warning_codes(session), session["observations"]) == (["model_withdrawn"], {"age": 50})
    with running(models, database_url) as restarted:
        for response in (
            restarted.post(f"{path}/observe", json={"pending": ["scan"]}),
            restarted.post("/sessions", json={"observations": {"age": 50}}, headers=once),
            restarted.post("/sessions"),
            restarted.post("/recommend"),
            restarted.post("/models/clinic/activate"),
        ):
            assert refusal(response) == (409, "model_withdrawn")
    assert client.post(f"{path}/outcome", json={"diagnosis": "ill"}).status_code == 200
    kinds = [event["kind"] for event in client.get(f"{path}/events").json()["events"]]
    assert kinds == ["created", "withdrawn", "outcome"]


def test_advice_stops_before_the_sessions_are_closed(client, old):
    session = start(client)
    client.app.state.store.run_now(lambda tx: withdraw(tx, "clinic", old, "Harmful."))
    seen = client.get(f"/sessions/{session['id']}").json()
    assert (seen["revision"], seen["status"], seen["next"]) == (1, "closed", None)


def test_commands_change_a_running_service(client, workup, versions, old, new):
    assert workup("models", "deploy", versions[1], "--name", "clinic")[0] == 0
    assert served(client) == new
    code, _, said = workup("models", "withdraw", "clinic", new, "--reason", "Harmful.")
    assert (code, "closed: 1" in said, "Roll back" in said) == (0, True, True)
    assert workup("models", "rollback", "clinic")[0] == 0
    assert served(client) == old
    assert "withdrawn" in workup("models", "list")[1]
    for mistake in (["activate", "clinic", new], ["rollback", "clinik"], ["deploy", "nowhere"]):
        assert workup("models", *mistake)[0] == 2


@pytest.mark.parametrize(
    ("tampering", "words"),
    [
        (r"UPDATE events SET document = replace(document, '\:81,', '\:181,')", "2 differs in"),
        (r"UPDATE events SET document = replace(document, '\:8.0,', '\:1.0,')", "charges"),
        (r"UPDATE sessions SET state = replace(state, '\:81,', '\:181,')", "state differs"),
        ("DELETE FROM events WHERE revision = 2", "do not match"),
        ("UPDATE events SET document = 'x'", "damaged"),
        ("DELETE FROM model_versions", "cannot be recomputed"),
    ],
)
@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_verify_finds_what_was_altered(client, workup, tampering, words):
    session = start(client, observations={"age": 50})
    report(client, session, {"enzyme": 81})
    code, said, _ = workup("audit", "verify")
    assert (code, "recomputed: 2" in said) == (0, True)
    sql(client, tampering)
    code, said, _ = workup("audit", "verify")
    assert (code, session["id"] in said, words in said) == (1, True, True)


def logged_warnings(capsys):
    lines = map(json.loads, capsys.readouterr().err.splitlines())
    warnings = (line for line in lines if line["level"] == "warning" and "model" in line)
    return [(line["event"], line["model"]) for line in warnings]


def test_a_second_servers_changes_are_warned_of_and_audited(models, versions, sqlite_url, capsys):
    others = models.with_name("others")
    shutil.copytree(versions[0], models / "spare")
    for name in ("clinic", "extra"):
        shutil.copytree(versions[1], others / name)
    with running(models, sqlite_url) as first:
        assert logged_warnings(capsys) == []
        with running(others, sqlite_url):
            assert logged_warnings(capsys) == [
                ("model_replaced", "clinic"),
                ("model_added", "extra"),
                ("model_retired", "spare"),
            ]
        first.get("/models")
        assert logged_warnings(capsys) == [
            ("model_changed", n) for n in ("clinic", "extra", "spare")
        ]
        with running(models, sqlite_url):
            assert ("model_restored", "spare") in logged_warnings(capsys)
        entries = first.get("/audit").json()["entries"]
    assert [(e["action"], e["subject"]) for e in reversed(entries) if e["subject"]][2:] == [
        ("activate_model", "clinic"),
        ("activate_model", "extra"),
        ("retire_model", "spare"),
        ("activate_model", "clinic"),
        ("activate_model", "spare"),
        ("retire_model", "extra"),
    ]


def test_no_model_in_service_is_ever_read_twice(versions, sqlite_url, tmp_path, monkeypatch):
    model = load_model(versions[0])
    for number in range(34):
        titled = model.catalogue.model_copy(update={"title": f"Clinic {number}"})
        save_model(replace(model, catalogue=titled), tmp_path / "many" / f"clinic-{number}")
    with running(tmp_path / "many", sqlite_url) as client:
        monkeypatch.delattr("workup_service.storage.work.in_service.model_from_files")
        assert len({each["version"] for each in client.get("/models").json()["models"]}) == 34
