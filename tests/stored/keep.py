"""Archives what this release stores, for later releases to open.

    python -m tests.stored.keep tests/stored/NAME.zip

Run it when a stored format changes. It needs PostgreSQL's programs. An archive that has been
released is never written again. Every patient in it is invented.

    catalogue.json           the catalogue of the clinic's models
    models/NAME/             model folders
    replay/NAME.csv          patients, and in NAME.json what `replay` printed at each error price
    workup.db                a SQLite database
    replies.json             what the service answered from it, and what later messages did to it
    postgresql.sql           a PostgreSQL database that was filled in the same way
    postgresql-replies.json  the same record for that one
"""

import json
import shutil
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import make_url

from tests.stored.archive import REPLIES, restored, send
from tests.stored.histories import HISTORIES
from tests.stored.keep_models import keep_models, keep_replays, run
from tests.support import postgres
from tests.support.cohorts import CLINIC
from tests.support.hospital import Chart, verdict
from tests.support.service import key_headers, report, running, start
from workup import load_model

# A database holds a copy of each model that it serves, so serving them all would swell the archive.
SERVED = ("heart", "floor", "dagger", "committee", "serial")
RESULTS = ({"pain": "dull", "pregnant": "no"}, {"enzyme": {"value": 99, "comparator": ">"}})


def keep(folder):
    (folder / "catalogue.json").write_text(json.dumps(CLINIC))
    keep_models(folder)
    keep_replays(folder)
    records = {"sqlite": fill(folder / "models", f"sqlite:///{folder / 'workup.db'}")}
    with postgres.Cluster() as cluster:
        with postgres.fresh_database(cluster.url) as url:
            records["postgresql"] = fill(folder / "models", url)
            (folder / "postgresql.sql").write_text(dump(url), "utf-8")
        for kind, server in (("sqlite", None), ("postgresql", cluster.url)):
            for trial in ("resent", "later"):
                with restored(folder, server) as url:
                    note_effects(url, records[kind], trial)
            (folder / REPLIES[kind]).write_text(json.dumps(records[kind]))
    (folder / "workup.db.lock").unlink(missing_ok=True)


def fill(models, url):
    """Use a service on this database. Returns what it then answers."""
    with running([models / name for name in SERVED], url) as client:
        headers = key_headers(client, "admin")
        client.headers.update(headers)
        sessions, retry = open_clinic_sessions(client)
        histories = {name: open_history(client, history) for name, history in HISTORIES.items()}
        charts, feedback = call_cds_hooks(client)
        sessions += [repeat_a_test(client), acknowledge_a_flag(client), merge_records(client)]
        sessions += [each["url"] for each in histories.values()] + [chart.url for chart in charts]
        withdrawal = {"version": load_model(models / "dagger").version, "reason": "Harmful."}
        post(client, "/models/dagger/withdraw", withdrawal)
        post(client, "/patients/hold", {"patient_ref": charts[0].ref})

        paths = [path + part for path in sessions for part in ("", "/events")]
        paths += ["/sessions?limit=1000", "/cds-log/calls", "/cds-log/feedback"]
        paths += [f"/models/{name}/versions" for name in SERVED]
        paths += ["/models/heart", "/models/floor"]
        paths += [f"/audit?limit=1000&until={datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"]
        replies = {path: client.get(path).raise_for_status().json() for path in paths}
        refs = [charts[0].ref, replies[histories["HL7: corrected twice"]["url"]]["patient_ref"]]
        exports = {ref: post(client, "/patients/export", {"patient_ref": ref}) for ref in refs}
    return {
        "headers": headers,
        "replies": replies,
        "exports": exports,
        "histories": histories,
        "retry": retry,
        "feedback": feedback,
        "verified": run("audit", "verify", "--database", url),
    }


def post(client, path, body):
    return client.post(path, json=body).raise_for_status().json()


def open_clinic_sessions(client):
    """The sessions' paths, and a request that has an Idempotency-Key, with its reply."""
    paths = []
    for name in ("floor", "dagger", "committee"):
        for steps in (1, 2):
            session = start(client, model=name, observations={"age": 50})
            for results in RESULTS[:steps]:
                report(client, session, results)
            paths.append(f"/sessions/{session['id']}")
            if steps == 2:
                post(client, f"{paths[-1]}/outcome", {"diagnosis": "ill"})
    for options in ({"shadow": True}, {"budget": 20}):
        session = start(client, model="committee", observations={"age": 50}, **options)
        report(client, session, {"enzyme": 140}, pending=["pain"])
        paths.append(f"/sessions/{session['id']}")
    body = {"model": "floor", "budget": 50, "observations": {"age": 50}, "unavailable": ["pain"]}
    request = {"url": "/sessions", "json": body, "headers": {"Idempotency-Key": "first"}}
    reply = client.post(**request).raise_for_status().json()
    return [*paths, f"/sessions/{reply['id']}"], {"request": request, "reply": reply}


def repeat_a_test(client):
    session = start(client, model="serial")
    for value, time in ((20, "09:00"), (35, "10:00")):
        report(client, session, {"trop": {"value": value, "observed_at": f"2024-03-01T{time}Z"}})
    post(client, f"/sessions/{session['id']}/outcome", {"diagnosis": "infarction"})
    return f"/sessions/{session['id']}"


def acknowledge_a_flag(client):
    session = start(client, model="committee", observations={"age": 50, "enzyme": 138})
    post(client, f"/sessions/{session['id']}/acknowledge", {"note": "The surgeon has seen her."})
    return f"/sessions/{session['id']}"


def merge_records(client):
    chart = Chart(client).open()
    merge = chart.message("ADT^A40", f"MRG|{chart.number}^^^GENERAL^MR", pid="S1^^^GENERAL^MR")
    assert verdict(chart.hl7(merge, "/hl7")) == "AA"
    return chart.url


def open_history(client, history):
    chart = Chart(client).open()
    archived = [step(chart) for step in history.archived]
    for request in archived:
        client.post(**request).raise_for_status()
    messages = [{"request": each} for each in archived if each["url"].endswith(("/fhir", "/hl7"))]
    later = [{"request": step(chart), "stands": stands} for step, stands in history.later]
    # The old messages come once more at the end, when they must not undo what followed them.
    again = [each | {"stands": later[-1]["stands"]} for each in messages if later]
    return {"url": chart.url, "resent": messages, "later": later + again}


def call_cds_hooks(client):
    """Two patients with sessions, and a passer-by. Returns the two, and feedback to send again."""
    # Only a test can be suggested as an order, so the bedside questions are answered first.
    bedside = {"cp": "non-anginal pain", "trestbps": 140}
    charts, passer_by = [Chart(client).open(observations=bedside) for _ in range(2)], Chart(client)
    [taken], [refused] = (chart.cards() for chart in charts)
    passer_by.cards("order-sign", [passer_by.order()])
    passer_by.cards()
    chosen = [{"id": taken["suggestions"][0]["uuid"]}]
    why = {"reason": refused["overrideReasons"][0], "userComment": "Très anxieux; 100% sûr."}
    feedback = [
        {"card": taken["uuid"], "outcome": "accepted", "acceptedSuggestions": chosen},
        {"card": refused["uuid"], "outcome": "overridden", "overrideReason": why},
    ]
    body = {"feedback": [each | {"outcomeTimestamp": "2024-03-01T10:05:31Z"} for each in feedback]}
    post(client, "/cds-services/heart/feedback", body)
    return charts, body


def dump(url):
    """Plain statements, without the settings and psql commands that vary between versions."""
    address = make_url(url).set(drivername="postgresql").render_as_string(hide_password=False)
    options = ["--dbname", address, "--column-inserts", "--no-owner", "--no-privileges"]
    text = subprocess.check_output([postgres.binaries() / "pg_dump", *options], encoding="utf-8")
    lines = text.splitlines(keepends=True)
    return "".join(line for line in lines if not line.startswith(("--", "SET ", "\\", "\n")))


def note_effects(url, record, trial):
    """Add to each of the trial's steps what this release makes of it."""
    with running([], url) as client:
        client.headers.update(record["headers"])
        for name, history in record["histories"].items():
            for step in history[trial]:
                step["effect"] = send(client, history["url"], step["request"])
                found = step["effect"]["observations"]
                assert found == step.get("stands", found), f"{name}: {found}, after {step}"


if __name__ == "__main__":
    archive = Path(sys.argv[1])
    if archive.exists():
        sys.exit(f"{archive} exists. Choose a new name.")
    with tempfile.TemporaryDirectory() as name:
        keep(Path(name))
        shutil.make_archive(str(archive.with_suffix("")), "zip", name)
