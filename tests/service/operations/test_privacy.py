import json
import re
from datetime import UTC, datetime

import pytest
from sqlalchemy.exc import DBAPIError

from tests.support.manual import page
from tests.support.postgres import Cluster
from tests.support.service import key_headers, refusal, report, running, sql, start
from workup.messages import ref_key
from workup_service.storage.tables import cds_cards, metadata

MRN = {"system": "urn:mrn", "value": "MRN-SECRET"}
PATIENT = {"patient_ref": "REF-SECRET"}
TRACES = ("SECRET", "123.4567")


def treat(client, headers=None):
    """Leave the patient's data in every place that holds any."""
    keyed = (headers or {}) | {"Idempotency-Key": "KEY-SECRET"}
    session = start(client, keyed, **PATIENT, identifiers=[MRN])
    report(client, session, {"enzyme": 123.4567}, keyed | {"Idempotency-Key": "2"})
    question = {"observations": {"enzyme": 123.4567}}
    client.post("/recommend", json=question, headers=keyed | {"Idempotency-Key": "3"})
    client.post("/patients/export", json=PATIENT, headers=keyed | {"Idempotency-Key": "4"})
    card = {"id": "c", "call_id": "c", "document": {"summary": "SECRET"}, "at": datetime.now(UTC)}
    owner = {"tenant": "default", "patient_key": ref_key(PATIENT["patient_ref"])}
    client.app.state.store.run_now(lambda tx: tx.insert(cds_cards, card | owner))
    return session


def traces_in(text):
    return [trace for trace in TRACES if trace in text]


def dump(client):
    return str([sql(client, f"SELECT * FROM {table}") for table in metadata.tables])


def test_the_audit_trail_tells_who_did_what_and_nothing_of_the_patient(client):
    clinician, auditor = key_headers(client), key_headers(client, "audit")
    session = treat(client, clinician)
    path = f"/sessions/{session['id']}"
    client.get("/sessions", params=PATIENT, headers=auditor)
    client.post(f"{path}/observe", json={"observations": {"SECRET": 1}}, headers=clinician)
    client.post(f"{path}/observe", json={"SECRET": 1}, headers=clinician)
    client.post(f"{path}/cancel", json={"reason": "SECRET"}, headers=auditor)
    last = client.get(path, headers={"Authorization": "Bearer SECRET"})
    client.get("/sessions/MRN-SECRET", headers=clinician)
    query = {"session_id": session["id"], "limit": 4}
    page = client.get("/audit", params=query, headers=auditor).json()
    rest = client.get("/audit", params=query | {"cursor": page["next_cursor"]}, headers=auditor)
    entries = page["entries"] + rest.json()["entries"]
    assert [(entry["action"], entry["status"]) for entry in reversed(entries)] == [
        ("create_session", 201),
        ("observe", 200),
        ("list_sessions", 200),
        ("observe", 422),
        ("observe", 422),
        ("cancel_session", 403),
        ("read_session", 401),
    ]
    assert entries[0]["request_id"] == last.headers["x-request-id"]
    assert entries[-1]["actor"] == client.get("/whoami", headers=clinician).json()["name"]
    assert entries[-1]["model_version"] == session["model"]["version"]
    refused = client.get("/audit", params=query | {"refused": True}, headers=auditor).json()
    assert refused == {"entries": entries[:4], "next_cursor": None}
    assert traces_in(str(sql(client, "SELECT * FROM audit"))) == []


def test_the_database_refuses_to_alter_the_audit_trail(client, database_url):
    sqlite = database_url.startswith("sqlite")
    wholesale = "REPLACE INTO audit SELECT * FROM audit" if sqlite else "TRUNCATE audit"
    for statement in ("UPDATE audit SET actor = 'x'", "DELETE FROM audit", wholesale):
        with pytest.raises(DBAPIError, match="append-only"):
            sql(client, statement)


def test_export_holds_everything_about_one_patient(client):
    session = treat(client)
    start(client, patient_ref="other")
    export = client.post("/patients/export", json={"identifiers": [MRN]}).json()
    [episode] = export["sessions"]
    assert episode["session"] == client.get(f"/sessions/{session['id']}").json()
    assert episode["events"][1]["observations"]["enzyme"]["value"] == 123.4567
    assert export["logs"]["cds_cards"][0]["document"] == {"summary": "SECRET"}
    assert refusal(client.post("/patients/export", json={})) == (422, "invalid_request")


def test_erasure_reaches_every_table_but_the_audit_trail(client):
    session, bystander = treat(client), start(client, patient_ref="other")
    assert traces_in(dump(client)) == list(TRACES)
    erased = client.post("/patients/erase", json={"identifiers": [MRN]}).json()
    assert (erased["erased"], erased["related"]) == ([session["id"]], [])
    assert traces_in(dump(client)) == []
    assert ref_key(PATIENT["patient_ref"]) not in dump(client)
    retry = client.post("/sessions", json=PATIENT, headers={"Idempotency-Key": "KEY-SECRET"})
    assert refusal(retry) == (410, "erased")
    assert client.get("/sessions").json()["sessions"] == [bystander]
    entries = client.get("/audit", params={"session_id": session["id"]}).json()["entries"]
    assert (entries[0]["action"], entries[-1]["action"]) == ("erase_patient", "create_session")


def test_erasure_reaches_sqlites_free_pages_and_log(models, sqlite_url, tmp_path):
    def files():
        return b"".join(path.read_bytes() for path in tmp_path.glob("workup.db*")).decode("latin-1")

    with running(models, sqlite_url) as client:
        session = treat(client)
        for age in range(20, 40):
            report(client, session, {"age": age})
            start(client)
        assert traces_in(files()) == list(TRACES)
        assert "still_to_scrub" not in client.post("/patients/erase", json=PATIENT).json()
        assert traces_in(files()) == []


def test_sessions_known_only_by_another_identifier_are_named_but_not_erased(client):
    both = start(client, **PATIENT, identifiers=[MRN])
    by_ref, named = start(client, **PATIENT), {"identifiers": [MRN]}
    assert client.post("/patients/export", json=named).json()["related"] == [by_ref["id"]]
    erasure = client.post("/patients/erase", json=named).json()
    assert (erasure["erased"], erasure["related"]) == ([both["id"]], [by_ref["id"]])
    assert client.get("/sessions").json()["sessions"] == [by_ref]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_purge_rebuilds_a_large_file_once_after_an_erasure(client, workup, monkeypatch):
    def free_pages():
        return sql(client, "PRAGMA freelist_count")[0][0]

    monkeypatch.setattr("workup_service.storage.privacy.scrubbing._QUICK_TO_REBUILD", 0)
    session = treat(client)
    for age in range(20, 40):
        report(client, session, {"age": age})
    assert "workup purge" in client.post("/patients/erase", json=PATIENT).json()["still_to_scrub"]
    assert free_pages() > 0
    assert (workup("purge")[0], free_pages()) == (0, 0)
    sql(client, "CREATE TABLE filler AS SELECT zeroblob(100000)")
    sql(client, "DROP TABLE filler")
    assert workup("purge")[0] == 0
    assert free_pages() > 0


def test_a_legal_hold_blocks_erasure_and_retention(client, workup):
    session, other = treat(client), start(client)
    assert client.post("/patients/hold", json={"identifiers": [MRN]}).json()["held"]
    assert refusal(client.post("/patients/erase", json=PATIENT)) == (409, "legal_hold")
    assert refusal(client.delete(f"/sessions/{session['id']}")) == (409, "legal_hold")
    purge = ["purge", "--close-after-days", 0, "--retention-days", 0]
    assert "erased: 1" in workup(*purge)[1]
    assert client.get(f"/sessions/{other['id']}").status_code == 404
    assert sql(client, "SELECT id FROM cds_cards") == [("c",)]
    assert client.post("/patients/release", json=PATIENT).json()["held"]
    assert not client.post("/patients/release", json={"identifiers": [MRN]}).json()["held"]
    assert "erased: 1" in workup(*purge)[1]
    assert traces_in(dump(client)) == []


def test_purge_closes_only_idle_sessions(client, workup):
    def purge(*options):
        return workup("purge", *options)[:2]

    path = f"/sessions/{start(client, {'Idempotency-Key': 'k'})['id']}"
    assert "closed: 0" in purge("--retention-days", 0)[1]
    assert "closed: 1" in purge("--close-after-days", 0, "--dry-run")[1]
    assert client.get(path).json()["status"] == "awaiting_test"
    sql(client, "UPDATE replies SET at = '2020-01-01 00:00:00.000000'")
    said = purge("--close-after-days", 0, "--retention-days", 1)[1]
    assert said == "Sessions closed: 1. Sessions erased: 0. Expired replies and log rows: 1.\n"
    assert client.get(path).json()["closed"]["reason"] == "abandoned"
    assert client.post(f"{path}/outcome", json={"diagnosis": "ill"}).status_code == 200
    assert purge("--retention-days", -1)[0] == 2
    assert client.delete(path).status_code == 200
    assert client.get(path).status_code == 404


def test_a_failure_is_logged_without_its_text(client, monkeypatch, capsys):
    def fail(*_):
        raise ValueError("SECRET")

    monkeypatch.setattr("workup.advice.advice.decide_in_round", fail)
    capsys.readouterr()
    response = client.post("/sessions", json=PATIENT, headers={"X-Request-ID": "trace-1"})
    logged = capsys.readouterr().err
    assert traces_in(logged + response.text) == []
    failure, request = map(json.loads, logged.splitlines())
    assert (failure["error"], request["status"]) == ("builtins.ValueError", 500)
    assert failure["request_id"] == request["request_id"] == "trace-1"


def test_the_manuals_steps_make_an_erasure_final_on_postgresql(models):
    def folders_with_traces():
        files = (path for path in (cluster.folder / "data").rglob("*") if path.is_file())
        return {path.parent.name for path in files if b"SECRET" in path.read_bytes()}

    [steps] = re.findall(r"```sql\n(.+?)```", page("security.md"), re.DOTALL)
    with Cluster() as cluster:
        cluster.sql("ALTER SYSTEM SET wal_recycle = off")
        cluster.sql("SELECT pg_reload_conf()")
        with running(models, cluster.url) as client:
            treat(client)
            start(client, patient_ref="other")
            cluster.sql("ANALYZE")
            assert "final" in client.post("/patients/erase", json=PATIENT).json()["still_to_scrub"]
            cluster.sql("CHECKPOINT")
            assert folders_with_traces() > {"pg_wal"}
            for statement in steps.splitlines():
                cluster.sql(statement)
            assert folders_with_traces() == set()


def numbered(*types, value="77"):
    return {"identifiers": [{"system": "G", "value": value, "type": each} for each in types]}


def test_an_erasure_that_matches_nobody_says_so(client):
    start(client, **numbered("PI", value="771"))
    refused = client.post("/patients/erase", json=numbered(None))
    assert refusal(refused) == (404, "session_not_found")
    assert "Nothing was erased" in refused.json()["detail"]


@pytest.mark.parametrize(
    ("stored", "named", "reached"),
    [
        (["PI"], None, [0]),
        ([None], "PI", [0]),
        (["MR"], "PI", []),
        (["VN"], "PI", []),
        (["PI", "MR"], None, [1]),
        ([None, "PI"], "PI", [1]),
        ([None, "MR"], "PI", []),
    ],
)
def test_an_identifier_with_no_type_matches_as_in_a_message(client, stored, named, reached):
    ids = [start(client, **numbered(each))["id"] for each in stored]
    exported = client.post("/patients/export", json=numbered(named)).json()["sessions"]
    erased = client.post("/patients/erase", json=numbered(named)).json().get("erased", [])
    assert erased == [each["session"]["id"] for each in exported] == [ids[n] for n in reached]


def test_a_number_with_no_type_erases_nobody_who_may_be_another_patient(client):
    has_record_number = numbered("PI")["identifiers"] + numbered("MR", value="5")["identifiers"]
    start(client, identifiers=has_record_number)
    assert client.post("/patients/erase", json=numbered(None)).status_code == 404
    start(client, **numbered("PI"))
    assert client.post("/patients/erase", json=numbered(None)).status_code == 422
    start(client, **numbered("PI", value="8"))
    start(client, **numbered("VN", value="8"))
    assert "PI, VN" in client.post("/patients/erase", json=numbered(None, value="8")).text
    assert len(client.get("/sessions").json()["sessions"]) == 4


def test_a_hold_with_no_type_covers_a_later_session_that_has_one(client):
    client.post("/patients/hold", json=numbered(None))
    session = start(client, **numbered("PI"))
    assert refusal(client.delete(f"/sessions/{session['id']}")) == (409, "legal_hold")
    assert client.post("/patients/release", json=numbered(None)).json()["held"] is False
