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

import numpy as np
from sqlalchemy import make_url

from tests.stored.archive import REPLIES, restored, send
from tests.stored.histories import HISTORIES
from tests.support import postgres
from tests.support.cohorts import CLINIC, clinic_cohort
from tests.support.hospital import Chart
from tests.support.service import key_headers, report, running, start
from tests.support.tables import workup, write_csv
from workup import load_model

HEART = Path(__file__).parents[2] / "models" / "heart"
THREE_DIAGNOSES = CLINIC | {"diagnoses": CLINIC["diagnoses"] | {"grave": "Gravely ill"}}
# A long, smooth run of findings is read as a curve, which a model stores in a part of its own.
SAMPLES = [f"sample{number}" for number in range(32)]
WAVEFORM = {"label": "diagnosis", "tests": [{"name": "trace", "columns": SAMPLES, "cost": 5}]}
# A database holds a copy of each model that it serves, so serving them all would swell the archive.
SERVED = ("heart", "floor", "dagger")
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


def run(*arguments):
    done = workup(*arguments)
    assert done.code == 0, done.err
    return done.out


def keep_models(folder):
    quick = "--error-price 3000 --no-evaluate"
    floors = "--error-price 3000 --min-sensitivity 0.8 --min-specificity 0.6"
    small = "--error-price 1000 --max-nodes 8"
    trained = {
        "floor": (CLINIC, clinic_rows(400), floors),
        "three-diagnoses": (THREE_DIAGNOSES, clinic_rows(200, some_are_grave=True), small),
        "waveform": (WAVEFORM, waveform_rows(150), quick),
        "paper-sampled": (CLINIC, clinic_rows(150), f"{quick} --method paper-sampled"),
        "dagger": (CLINIC, clinic_rows(150), f"{quick} --method dagger"),
    }
    shutil.copytree(HEART, folder / "models" / "heart")
    with tempfile.TemporaryDirectory() as scratch:
        data, catalogue_file = Path(scratch, "patients.csv"), Path(scratch, "catalogue.json")
        for name, (catalogue, rows, options) in trained.items():
            write_csv(data, rows)
            catalogue_file.write_text(json.dumps(catalogue))
            out = folder / "models" / name
            run("train", data, "--catalogue", catalogue_file, "--out", out, *options.split())


def waveform_rows(patients, seed=0):
    rng, rows = np.random.default_rng(seed), [[*SAMPLES, "diagnosis"]]
    for ill in rng.random(patients) < 0.4:
        wave = np.sin(np.arange(len(SAMPLES)) * (0.3 + 0.05 * ill) + rng.uniform(0, 6))
        rows.append([*rng.normal(wave, 0.3).round(1), "ill" if ill else "well"])
    return rows


def clinic_rows(patients, some_are_grave=False, **options):
    cohort = clinic_cohort(patients, **options)
    rows = [[*cohort.catalogue.columns, "diagnosis"]]
    for values, label in zip(cohort.values, cohort.labels, strict=True):
        diagnosis = cohort.catalogue.labels[label]
        if some_are_grave and diagnosis == "ill" and values[-1] > 14:
            diagnosis = "grave"
        rows.append(["" if np.isnan(value) else f"{value:g}" for value in values] + [diagnosis])
    return rows


def heart_rows(patients):
    rng = np.random.default_rng(0)
    ranges = {"age": (30, 78), "sex": (0, 1), "cp": (1, 4), "trestbps": (100, 180)}
    ranges |= {"chol": (150, 350), "fbs": (0, 1), "restecg": (0, 2), "exang": (0, 1)}
    ranges |= {"oldpeak": (0, 4), "slope": (1, 3), "ca": (0, 3), "thalach": (90, 190)}
    columns = {name: rng.integers(low, high + 1, patients) for name, (low, high) in ranges.items()}
    columns["thal"] = rng.choice([3, 6, 7], patients)
    cells = np.column_stack(list(columns.values())).astype(str)
    cells[:, 1:][rng.random(cells[:, 1:].shape) < 0.1] = ""
    return [list(columns), *cells.tolist()]


def keep_replays(folder):
    """Gaps lead patients off the pathway, and a child is ineligible."""
    heart, clinic = heart_rows(80), clinic_rows(80, seed=1, missing=0.1)
    heart[1][0] = clinic[1][0] = "12"
    own = {"heart": heart, "waveform": waveform_rows(20, seed=1)}
    (folder / "replay").mkdir()
    for model in (folder / "models").iterdir():
        data = write_csv(folder / "replay" / f"{model.name}.csv", own.get(model.name, clinic))
        printed = {
            price: run("replay", model, data, "--error-price", price)
            for price in load_model(model).error_prices
        }
        data.with_suffix(".json").write_text(json.dumps(printed))


def fill(models, url):
    """Use a service on this database. Returns what it then answers."""
    with running([models / name for name in SERVED], url) as client:
        headers = key_headers(client, "admin")
        client.headers.update(headers)
        sessions, retry = open_clinic_sessions(client)
        histories = {name: open_history(client, history) for name, history in HISTORIES.items()}
        charts, feedback = call_cds_hooks(client)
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
    for name in ("floor", "dagger"):
        for steps in (1, 2):
            session = start(client, model=name, observations={"age": 50})
            for results in RESULTS[:steps]:
                report(client, session, results)
            paths.append(f"/sessions/{session['id']}")
            if steps == 2:
                post(client, f"{paths[-1]}/outcome", {"diagnosis": "ill"})
    body = {"model": "floor", "budget": 50, "observations": {"age": 50}, "unavailable": ["pain"]}
    request = {"url": "/sessions", "json": body, "headers": {"Idempotency-Key": "first"}}
    reply = client.post(**request).raise_for_status().json()
    return [*paths, f"/sessions/{reply['id']}"], {"request": request, "reply": reply}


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
    charts, passer_by = [Chart(client).open(), Chart(client).open()], Chart(client)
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
