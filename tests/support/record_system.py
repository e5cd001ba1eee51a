"""A record system of our own on loopback: its patients and their FHIR server."""

import json
import secrets
import time
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qs, urlsplit

MRN = "urn:hospital:mrn"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, system = urlsplit(self.path), self.server.system
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        system.requests.append(self.path)
        answer = system.answer(url.path, parse_qs(url.query), token, body)
        time.sleep(system.delays.get(url.path, 0))
        is_page, is_status = isinstance(answer, str), isinstance(answer, int)
        # The service hangs up on a slow answer.
        with suppress(OSError):
            self.send_response(answer if is_status else 200)
            self.send_header("Content-Type", "text/html" if is_page else "application/fhir+json")
            self.end_headers()
            self.wfile.write((answer if is_page else json.dumps(answer)).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


class RecordSystem(ExitStack):
    """A subclass says, in `patient_of`, which patient an access token was granted for."""

    def __init__(self, tls=None):
        super().__init__()
        self._tls = tls
        self.requests, self.patients = [], {}
        self.resources = {"Observation": [], "ServiceRequest": [], "DocumentReference": []}
        # By path: the seconds that an answer takes, and a status to answer with instead.
        self.delays, self.refusals = {}, {}

    def __enter__(self):
        server = self.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Handler))
        server.system = self
        if self._tls:
            server.socket = self._tls.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, args=(0.02,)).start()
        self.callback(server.shutdown)
        self.origin = f"{'https' if self._tls else 'http'}://127.0.0.1:{server.server_port}"
        self.fhir = f"{self.origin}/fhir"
        return self

    def admit(self, given, family, born, **others):
        patient_id = f"p-{secrets.token_hex(4)}"
        self.patients[patient_id] = {
            "resourceType": "Patient",
            "id": patient_id,
            "identifier": [{"system": MRN, "value": f"M{patient_id[2:]}"}],
            "name": [{"use": "old", "family": "Former"}, {"given": [given], "family": family}],
            "birthDate": born,
            "gender": "female",
        } | others
        return patient_id

    def add_result(self, patient_id, loinc, value, unit, days_ago=2):
        return self._add(
            "Observation",
            patient_id,
            loinc,
            status="final",
            effectiveDateTime=(datetime.now(UTC) - timedelta(days=days_ago)).isoformat(),
            valueQuantity={"value": value, "unit": unit},
        )

    def add_order(self, patient_id, loinc, days_ago=0, status="active"):
        at = (datetime.now(UTC) - timedelta(days=days_ago)).isoformat()
        order = {"status": status, "intent": "order", "authoredOn": at}
        return self._add("ServiceRequest", patient_id, loinc, **order)

    def held(self, kind, patient_id):
        subject = {"reference": f"Patient/{patient_id}"}
        return [each for each in self.resources.get(kind, ()) if each["subject"] == subject]

    def answer(self, path, query, token, body):
        """A resource, a page, or a status alone. Like Oracle Health, it has no order's LOINC."""
        kind = path.removeprefix("/fhir/")
        if (patient_id := self.patient_of(token)) is None:
            return 401
        if path in self.refusals:
            return self.refusals[path]
        if kind == f"Patient/{patient_id}":
            return self.patients[patient_id]
        if kind == "Practitioner/ada":
            return {"resourceType": "Practitioner", "name": [{"text": "Dr Ada Okafor"}]}
        if body:
            self.resources[kind].append(json.loads(body) | {"id": secrets.token_hex(4)})
            return 201
        if query.get("patient") != [patient_id]:
            return 401
        too_many = kind == "DiagnosticReport" and int(query["_count"][0]) > 100
        if too_many or "_sort" in query or (kind == "ServiceRequest" and "code" in query):
            return 400
        entries = [{"resource": resource} for resource in self.held(kind, patient_id)]
        return {"resourceType": "Bundle", "type": "searchset", "entry": entries}

    def _add(self, kind, patient_id, loinc, **fields):
        resource = {
            "resourceType": kind,
            "id": secrets.token_hex(4),
            "code": {"coding": [{"system": "http://loinc.org", "code": loinc}]},
            "subject": {"reference": f"Patient/{patient_id}"},
        } | fields
        self.resources[kind].append(resource)
        return resource
