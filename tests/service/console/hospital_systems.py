"""A hospital on loopback: a third-party OpenID provider, and a FHIR server with a chart page."""

import html
import json
import secrets
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import parse_qs, urlencode, urlsplit

import httpx

from tests.support.server import Process
from tests.support.tools import skip_outside_ci

_PROVIDER = Path(__file__).parent / "provider"
MRN = "urn:hospital:mrn"
STAFF = {
    "ada": {"name": "Ada Okafor", "groups": ["doctors"], "fhirUser": "Practitioner/ada"},
    "ben": {"name": "Ben Lindqvist", "groups": ["quality", "porters"]},
    "cy": {"groups": ["porters"], "fhirUser": "Practitioner/cy"},
    "portal": {"fhirUser": "Patient/p1"},
}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        answer = self.server.answer(url.path, parse_qs(url.query), token)
        is_page = isinstance(answer, str)
        self.send_response(401 if answer is None else 200)
        self.send_header("Content-Type", "text/html" if is_page else "application/fhir+json")
        self.end_headers()
        self.wfile.write((answer if is_page else json.dumps(answer)).encode())

    def log_message(self, *_):
        pass


class Hospital(ExitStack):
    def __init__(self, console_url):
        super().__init__()
        self._console_url = console_url
        self.fhir_requests, self.patients, self.observations = [], {}, {}

    def __enter__(self):
        if not (_PROVIDER / "node_modules").is_dir():
            skip_outside_ci("run `npm ci --prefix tests/service/console/provider` first")
        command = ["node", _PROVIDER / "provider.js", f"{self._console_url}/signed-in"]
        self.provider = self.enter_context(Process(command)).url
        self._http = self.enter_context(httpx.Client(base_url=self.provider, trust_env=False))
        self.scene(users=STAFF)
        server = self.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Handler))
        server.answer = self._answer
        Thread(target=server.serve_forever, args=(0.05,)).start()
        self.callback(server.shutdown)
        self.origin = f"http://127.0.0.1:{server.server_port}"
        self.fhir = f"{self.origin}/fhir"
        return self

    def scene(self, **changes):
        """Change what the provider does, and read what it has seen: see `scene` in provider.js."""
        return self._http.post("/control", json=changes).raise_for_status().json()

    def settings(self):
        issuer = {"iss": self.fhir, "client_id": "workup-in-chart"}
        return {
            "WORKUP_CONSOLE_URL": self._console_url,
            "WORKUP_OIDC_ISSUER": self.provider,
            "WORKUP_OIDC_CLIENT_ID": "workup",
            "WORKUP_OIDC_CLIENT_SECRET": "for-tests",
            "WORKUP_OIDC_ROLES": json.dumps({"doctors": "clinical", "quality": "audit"}),
            "WORKUP_SMART_ISSUERS": json.dumps([issuer]),
            "WORKUP_FRAME_ORIGINS": self.origin,
        }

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
        self.observations[patient_id] = []
        return patient_id

    def add_result(self, patient_id, loinc, value, unit, days_ago=2):
        observation = {
            "resourceType": "Observation",
            "id": secrets.token_hex(4),
            "status": "final",
            "code": {"coding": [{"system": "http://loinc.org", "code": loinc}]},
            "subject": {"reference": f"Patient/{patient_id}"},
            "effectiveDateTime": (datetime.now(UTC) - timedelta(days=days_ago)).isoformat(),
            "valueQuantity": {"value": value, "unit": unit},
        }
        self.observations[patient_id].append(observation)
        return observation

    def launch(self, patient_id, **context):
        """The parameters with which the record system opens the console."""
        launch = secrets.token_hex(8)
        self.scene(launches={launch: {"patient": patient_id} | context})
        return {"iss": self.fhir, "launch": launch}

    def chart_url(self, *framed):
        return f"{self.origin}/chart?{urlencode({'frame': framed}, doseq=True)}"

    def _answer(self, path, query, token):
        self.fhir_requests.append(path)
        if path in ("/chart", "/favicon.ico"):
            frames = (html.escape(url) for url in query.get("frame", ()))
            return "".join(f'<iframe src="{url}" width=1100 height=650></iframe>' for url in frames)
        if path == "/fhir/.well-known/smart-configuration":
            capabilities = ["launch-ehr", "context-ehr-patient", "sso-openid-connect"]
            discovered = self._http.get("/.well-known/openid-configuration").json()
            return discovered | {"capabilities": capabilities}
        if (patient_id := self.scene()["granted"].get(token)) is None:
            return None
        if path == f"/fhir/Patient/{patient_id}":
            return self.patients[patient_id]
        if path == "/fhir/Practitioner/ada":
            return {"resourceType": "Practitioner", "name": [{"text": "Dr Ada Okafor"}]}
        if query.get("patient") != [patient_id]:
            return None
        found = self.observations[patient_id] if path == "/fhir/Observation" else []
        entries = [{"resource": resource} for resource in found]
        return {"resourceType": "Bundle", "type": "searchset", "entry": entries}
