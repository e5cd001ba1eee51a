"""What any release stored opens whole in this one. `keep.py` makes the archives."""

import fnmatch
import json
import re
import shutil
import zipfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.stored.archive import REPLIES, read_json, restored, send
from tests.support.service import report, running, sql
from tests.support.tables import workup
from workup import load_catalogue, load_model, save_model
from workup.model.kinds import KINDS
from workup.model.upgrades import FORMAT_VERSION, upgraded

ARCHIVES = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.zip"))}
# The first archive has only models, a SQLite file and the replies about its sessions.
FIRST = "format-1"
FIRST_VERIFIED = "Sessions: 6. Recommendations recomputed: 15. Differences: 0.\n"
METADATA = ("training", "evaluation", "reference", "summaries")
# Pregnant patients, for whom release 0.2.0 turned `conclusive` round: the scan was not needed by
# the first, at 98%, and was by the second, at 52%.
BEFORE_MENDS = "format-1-hospital"
MENDED_ROWS = {(BEFORE_MENDS, "floor", "49"), (BEFORE_MENDS, "dagger", "67")}
# The histories that end otherwise since release 0.3.0, with the cholesterol that then stands.
ENDINGS = {
    "corrected by hand": 240,  # a laboratory's result from years before no longer replaces it
    "closed with an outcome": None,  # a retraction reaches a closed session
}
# Sent again, these add to the session's `results`: one that cannot be read, and a second copy.
NOW_LISTED = ("HL7: conflicting answers in one message", "both: a copy in each format")
# A laboratory's result from years before had replaced a typed value, which is now read again.
TYPED_AGAIN = ("FHIR: typed in, then sent", "HL7: typed in, then sent")
# These were written before release 0.3.0, whose engine and rules for results are still in use.
OLDER_ENGINE = (FIRST, BEFORE_MENDS, "release-0.2.0")
LATER = [name for name in ARCHIVES if name != FIRST]
LATER_DATABASES = [f"{name}/{kind}" for name in LATER for kind in REPLIES]

every_archive = pytest.mark.parametrize("stored", ARCHIVES, indirect=True)
every_database = pytest.mark.parametrize(
    "database", [f"{FIRST}/sqlite", *LATER_DATABASES], indirect=True
)
later_databases = pytest.mark.parametrize("database", LATER_DATABASES, indirect=True)


@pytest.fixture
def stored(request, tmp_path):
    shutil.unpack_archive(ARCHIVES[request.param], tmp_path / request.param)
    return tmp_path / request.param


@pytest.fixture
def database(request, tmp_path):
    name, kind = request.param.split("/")
    shutil.unpack_archive(ARCHIVES[name], tmp_path)
    server = request.getfixturevalue("postgres_server") if kind == "postgresql" else None
    with restored(tmp_path, server) as url:
        yield SimpleNamespace(
            name=name, url=url, folder=tmp_path, kept=read_json(tmp_path / REPLIES[kind])
        )


@contextmanager
def serving(database, models=()):
    """With no model folders, the service has only the models that the database holds."""
    with running(list(models), database.url) as client:
        client.headers.update(database.kept["headers"])
        yield client


def differences(now, then, place=""):
    """Replies may gain fields, and another processor may round differently."""
    if isinstance(then, dict) and isinstance(now, dict):
        then = as_now_shown(then)
        found = [f"{place} > {key}: is gone" for key in then if key not in now]
        pairs = [(key, now[key], then[key]) for key in then if key in now]
    elif isinstance(then, list) and isinstance(now, list) and len(now) == len(then):
        found, pairs = [], zip(range(len(now)), now, then, strict=True)
    else:
        same = now == then or (isinstance(then, float) and now == pytest.approx(then))
        return [] if same else [f"{place}: was {then!r}, and is {now!r}"]
    for key, new, old in pairs:
        found += differences(new, old, f"{place} > {key}")
    return found


def as_now_shown(then):
    """Since release 0.3.0, an answer that is no diagnosis keeps its best guess apart."""
    end = then.get("diagnosis")
    if not isinstance(end, dict) or end.get("conclusive", True) or "best_guess" in end:
        return then
    guess = {name: end[name] for name in ("label", "title", "probability")}
    status = "inconclusive" if then["status"] == "diagnosed" else then["status"]
    return then | {
        "status": status,
        "diagnosis": end | dict.fromkeys(guess) | {"best_guess": guess},
    }


def typed_again(database):
    """Release 0.1.0 did not record that a value was typed, so it cannot come back into use."""
    histories = database.kept["histories"] if database.name == "release-0.2.0" else {}
    return {name: history for name, history in histories.items() if name in TYPED_AGAIN}


def verify(database):
    assert workup("migrate", "--database", database.url).code == 0
    done = workup("audit", "verify", "--database", database.url)
    assert done.code == 0, done.out + done.err
    return done.out


def test_the_comparison_allows_only_new_fields_and_rounding():
    then = {"cost": 1.0, "tests": [{"name": "scan"}]}
    assert differences({"cost": 1 + 1e-12, "tests": [{"name": "scan", "new": 1}]}, then) == []
    assert len(differences({"cost": 1.001, "tests": [{}]}, then)) == 2
    assert len(differences({"cost": None, "tests": []}, then)) == 2


def test_every_kind_of_part_and_every_older_format_is_archived():
    kinds, formats = set(), {FORMAT_VERSION}
    for path in ARCHIVES.values():
        with zipfile.ZipFile(path) as archive:
            for name in fnmatch.filter(archive.namelist(), "models/*/manifest.json"):
                manifest = json.loads(archive.read(name))
                formats.add(manifest["format_version"])
                parts = upgraded(manifest["decisions"], manifest["format_version"])
                kinds.update(re.findall(r'"kind": "(\w+)"', json.dumps(parts)))
    assert (KINDS.keys() - kinds, formats) == (set(), set(range(1, FORMAT_VERSION + 1)))


@every_archive
def test_catalogues_and_models_open_whole(stored):
    columns = load_catalogue(stored / "catalogue.json").columns
    assert columns == load_model(stored / "models" / "dagger").catalogue.columns
    folders = list((stored / "models").iterdir())
    assert len(folders) >= 3
    for folder in folders:
        model, manifest = load_model(folder), read_json(folder / "manifest.json")
        assert model.version == manifest["version"]
        save_model(model, stored / "saved")
        about = {part: manifest[part] for part in METADATA}
        assert differences(read_json(stored / "saved" / "manifest.json"), about) == []
        assert load_model(stored / "saved").version == model.version
        assert workup("report", folder, "--out", stored / "report.html").code == 0
        assert model.version in (stored / "report.html").read_text("utf-8")
        assert workup("show", folder).code == 0


@pytest.mark.parametrize("stored", LATER, indirect=True)
def test_replay_prints_the_same(stored):
    for model in (stored / "models").iterdir():
        data = stored / "replay" / f"{model.name}.csv"
        for price, printed in read_json(data.with_suffix(".json")).items():
            now = workup("replay", model, data, "--error-price", price).out
            for new, old in zip(now.splitlines(), printed.splitlines(), strict=True):
                mended = (stored.name, model.name, old.partition(",")[0]) in MENDED_ROWS
                assert (new != old) == mended, model.name
                assert new.rpartition(",")[0] == old.rpartition(",")[0], model.name


@every_database
def test_sessions_read_the_same_and_go_on(database):
    changed = tuple(history["url"] for history in typed_again(database).values())
    replies = {p: r for p, r in database.kept["replies"].items() if not p.startswith(changed)}
    with serving(database, [database.folder / "models"]) as client:
        for url in changed:
            results = client.get(url).json()["results"][-2:]
            assert [(each["value"], each["used"]) for each in results] == [
                (233, False),
                (240, True),
            ]
        now = {path: client.get(path).json() for path in replies}
        for page in (*now.values(), *replies.values()):
            if isinstance(listed := page.get("sessions"), list):
                listed[:] = [each for each in listed if f"/sessions/{each['id']}" not in changed]
        assert differences(now, replies) == []
        waiting = [r for r in replies.values() if r.get("status", "closed") != "closed"]
        in_clinic = [session for session in waiting if session["model"]["name"] != "heart"]
        assert in_clinic
        for session in in_clinic:
            later = report(client, session, {"marker": 6})
            assert later["cost"]["spent"] > session["cost"]["spent"]


@every_database
def test_all_logged_advice_is_checked_and_consistent(database):
    then = database.kept.get("verified", FIRST_VERIFIED)
    if database.name in OLDER_ENGINE:
        older = "recomputed: 0. From an older engine, checked for consistency:"
        then = then.replace("recomputed:", older)
    assert verify(database) == then


@later_databases
def test_exports_holds_and_retries_outlast_the_release(database):
    kept = database.kept
    with serving(database) as client:
        for ref, export in kept["exports"].items():
            now = client.post("/patients/export", json={"patient_ref": ref}).json()
            assert differences(now, export) == []
        [held] = [ref for ref, export in kept["exports"].items() if export["held"]]
        assert client.post("/patients/erase", json={"patient_ref": held}).status_code == 409

        # A stored reply expires within days, and the archive is older than that.
        sql(client, "UPDATE replies SET at = CURRENT_TIMESTAMP")
        assert client.post(**kept["retry"]["request"]).json() == kept["retry"]["reply"]

        receipt = client.post("/cds-services/heart/feedback", json=kept["feedback"]).json()
        assert receipt == {"recorded": 2, "unknown": 0}
        assert len(client.get("/cds-log/feedback").json()["feedback"]) == 2


@pytest.mark.parametrize("database", [f"{name}/sqlite" for name in LATER], indirect=True)
def test_an_archived_message_sent_again_changes_nothing(database):
    """One database is enough here, since the next test sends them again on both."""
    with serving(database) as client:
        changed = typed_again(database)
        histories = {n: h for n, h in database.kept["histories"].items() if n not in changed}
        assert unexpected_effects(client, histories, "resent") == []
        paths = [history["url"] for name, history in histories.items() if name not in NOW_LISTED]
        before = {path: database.kept["replies"][path] for path in paths}
        assert differences({path: client.get(path).json() for path in paths}, before) == []


@later_databases
def test_archived_results_can_be_corrected_and_retracted(database):
    """`histories.py` has the messages, and says what must stand after each."""
    with serving(database) as client:
        histories = dict(database.kept["histories"])
        if database.name in OLDER_ENGINE:
            check_and_remove_new_endings(client, histories, 240 if typed_again(database) else None)
        assert unexpected_effects(client, histories, "later") == []
    assert verify(database).endswith("Differences: 0.\n")


def check_and_remove_new_endings(client, histories, typed):
    # Release 0.1.0 kept a result whose copy in the other format was retracted.
    copies = histories.pop("both: a copy in each format")
    assert send(client, copies["url"], copies["later"][0]["request"])["observations"] == {}
    for ending, chol in (ENDINGS | {"typed in, then sent": typed}).items():
        for history in (histories.pop(f"{form}: {ending}") for form in ("FHIR", "HL7")):
            sent = [send(client, history["url"], step["request"]) for step in history["later"]]
            assert sent[-1]["observations"].get("chol") == chol


def unexpected_effects(client, histories, trial):
    found = []
    for name, history in histories.items():
        for number, step in enumerate(history[trial], 1):
            effect, place = send(client, history["url"], step["request"]), f"{name}, step {number}"
            # A result that is not used now raises the revision too.
            found += differences(effect | {"revision": 0}, step["effect"] | {"revision": 0}, place)
            # Here a new key is no harmless addition: it is a finding that should not stand.
            for part in ("observations", "originals", "observed_at"):
                extra = effect[part].keys() - step["effect"][part].keys()
                found += [f"{place} > {part}: now has {finding}" for finding in extra]
    return found
