"""The actions that each route and command writes to the audit trail, seen by using them.

Auditors filter by these names, and `workup purge` reads some of them back.
"""

import re
import shutil
from datetime import UTC, datetime

from tests.support.hospital import Chart, obx
from tests.support.service import running
from tests.support.tables import workup
from workup import load_model

BOOTSTRAP_KEY = "a-key-for-this-test-only-0123456789"


class Trail:
    """Notes which actions the audit trail gains with each step."""

    def __init__(self, client, database):
        self.client, self.database = client, database
        self.actions, self._last_seen = {}, 0

    def note(self, step):
        entries = self.client.get("/audit", params={"limit": 1000}).json()["entries"]
        # The newest entry is this very reading of the trail.
        new = {entry["action"] for entry in entries[1:] if entry["id"] > self._last_seen}
        self._last_seen = entries[0]["id"]
        self.actions[step] = " ".join(sorted(new))

    def call(self, route, body=None, *, content=None, **names):
        method, path = route.split()
        reply = self.client.request(method, path.format(**names), json=body, content=content)
        assert reply.is_success, f"{route}: {reply.text}"
        self.note(route)
        return reply

    def run(self, command, *arguments):
        done = workup(*command.split(), *arguments, "--database", self.database)
        assert done.code == 0, f"{command}: {done.err}"
        self.note(f"workup {command}")


def audit_actions(models, folder):
    """`models` holds the clinic's `pathway`, `dagger` and `paper-sampled`. It is left unchanged."""
    served, database = folder / "served", f"sqlite:///{folder / 'audit.db'}"
    for name in ("clinic", "spare"):
        shutil.copytree(models / "pathway", served / name)
    with running(served, database, bootstrap_key=BOOTSTRAP_KEY) as client:
        client.headers["Authorization"] = f"Bearer {BOOTSTRAP_KEY}"
        trail = Trail(client, database)
        trail.note("start with new models and a bootstrap key")
        _refuse_every_route(trail)
        _use_sessions(trail)
        _read_everything(trail)
        _administer(trail)
        _change_models(trail, models)
        shutil.rmtree(served / "spare")
        with running(served, database):
            trail.note("start without a model's folder")
    return trail.actions


def _refuse_every_route(trail):
    for path, methods in trail.client.get("/openapi.json").json()["paths"].items():
        for method in map(str.upper, methods):
            address = re.sub(r"\{\w+\}", "x", path)
            trail.client.request(method, address, headers={"Authorization": "Bearer wrong"})
            trail.note(f"{method} {path} with a wrong key")


def _use_sessions(trail):
    chart = Chart(trail.client, "clinic")
    patient = {"patient_ref": chart.ref}
    numbers = [{"system": "GENERAL", "value": chart.number}]
    body = {"model": "clinic", "identifiers": numbers, "observations": {"age": 50}} | patient
    first, second = (trail.call("POST /sessions", body).json()["id"] for _ in range(2))
    trail.call("POST /recommend", body)
    trail.call("POST /sessions/{id}/fhir", chart.observation(), id=first)
    trail.call("POST /sessions/{id}/hl7", content=chart.oru(obx()), id=first)
    trail.call("POST /hl7", content=chart.oru(obx()))
    [card] = trail.call("POST /cds-services/{name}", chart.hook(), name="clinic").json()["cards"]
    now = datetime.now(UTC).isoformat()
    feedback = [{"card": card["uuid"], "outcome": "overridden", "outcomeTimestamp": now}]
    trail.call("POST /cds-services/{name}/feedback", {"feedback": feedback}, name="clinic")
    trail.call("POST /sessions/{id}/observe", {"observations": {"pain": "dull"}}, id=first)
    trail.call("POST /sessions/{id}/fhir", chart.patient(deceasedBoolean=True), id=first)
    trail.call("POST /sessions/{id}/identity", {"correct": "session"}, id=first)
    for part in ("", "/events", "/fhir"):
        trail.call("GET /sessions/{id}" + part, id=first)
    trail.call("POST /sessions/{id}/outcome", {"diagnosis": "ill"}, id=first)
    trail.call("POST /sessions/{id}/cancel", {"reason": "A mistake."}, id=second)
    trail.call("DELETE /sessions/{id}", id=second)
    for verb in ("export", "hold", "release", "erase"):
        trail.call(f"POST /patients/{verb}", patient)


def _read_everything(trail):
    for path in ("/sessions", "/models", "/cds-services", "/cds-log/calls", "/cds-log/feedback"):
        trail.call(f"GET {path}")
    for path in ("/audit", "/whoami", "/healthz", "/readyz", "/metrics"):
        trail.call(f"GET {path}")
    for part in ("", "/versions", "/monitoring", "/report", "/flowchart"):
        trail.call("GET /models/{name}" + part, name="clinic")


def _administer(trail):
    trail.call("POST /sessions", {"model": "clinic"})
    trail.run("keys create", "ward")
    trail.run("keys list")
    trail.run("keys revoke", "ward")
    trail.run("audit verify")
    trail.run("export", "--model", "clinic")
    trail.run("purge --dry-run")
    trail.run("purge")
    trail.run("purge --close-after-days", 0)
    trail.run("purge --retention-days", 0)


def _change_models(trail, models):
    """Each version is withdrawn with a session open, since closing that is audited too."""
    version = load_model(models / "dagger").version
    trail.run("models deploy", models / "dagger", "--name", "clinic")
    trail.run("models list")
    trail.run("models rollback", "clinic")
    trail.run("models activate", "clinic", version)
    trail.call("POST /sessions", {"model": "clinic"})
    trail.run("models withdraw", "clinic", version, "--reason", "Harmful.")

    chosen = {"version": load_model(models / "paper-sampled").version}
    trail.run("models deploy", models / "paper-sampled", "--name", "clinic")
    trail.call("POST /models/{name}/rollback", name="clinic")
    trail.call("POST /models/{name}/activate", chosen, name="clinic")
    trail.call("POST /sessions", {"model": "clinic"})
    trail.call("POST /models/{name}/withdraw", chosen | {"reason": "Harmful."}, name="clinic")
