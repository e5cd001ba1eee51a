"""A hospital on loopback: a third-party OpenID provider, and a FHIR server with a chart page."""

import html
import json
import secrets
from pathlib import Path
from urllib.parse import urlencode

import httpx

from tests.support.record_system import RecordSystem
from tests.support.server import Process
from tests.support.tools import skip_outside_ci

_PROVIDER = Path(__file__).parent / "provider"
_FRAME = '<iframe src="{}" style="width: 100%; height: 96vh; border: 0"></iframe>'
HANDLE = "a-messaging-handle"
# The record system's half of SMART Web Messaging. It refuses the draft whose title is `refuses`.
_SCRATCHPAD = f"""<script>
  window.received = [];
  addEventListener("message", ({{ data, source, origin }}) => {{
    if (data.messagingHandle !== "{HANDLE}") return;
    const draft = data.payload.resource;
    let payload = {{ status: "403 Forbidden" }};
    if (!draft || draft.code.text !== window.refuses) {{
      const location = `ServiceRequest/${{received.push(data)}}`;
      payload = draft ? {{ status: "201 Created", location }} : {{ status: "success" }};
    }}
    source.postMessage({{ messageId: "r", responseToMessageId: data.messageId, payload }}, origin);
  }});
</script>"""
STAFF = {
    "ada": {"name": "Ada Okafor", "groups": ["doctors"], "fhirUser": "Practitioner/ada"},
    "ben": {"name": "Ben Lindqvist", "groups": ["quality", "porters"]},
    "cy": {"groups": ["porters"], "fhirUser": "Practitioner/cy"},
    "portal": {"fhirUser": "Patient/p1"},
}


class Hospital(RecordSystem):
    def __init__(self, console_url):
        super().__init__()
        self._console_url = console_url

    def __enter__(self):
        if not (_PROVIDER / "node_modules").is_dir():
            skip_outside_ci("run `npm ci --prefix tests/service/console/provider` first")
        command = ["node", _PROVIDER / "provider.js", f"{self._console_url}/signed-in"]
        self.provider = self.enter_context(Process(command)).url
        self._http = self.enter_context(httpx.Client(base_url=self.provider, trust_env=False))
        self.scene(users=STAFF)
        return super().__enter__()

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

    def launch(self, patient_id, **context):
        """The parameters with which the record system opens the console."""
        launch = secrets.token_hex(8)
        self.scene(launches={launch: {"patient": patient_id} | context})
        return {"iss": self.fhir, "launch": launch}

    def chart_url(self, *framed):
        return f"{self.origin}/chart?{urlencode({'frame': framed}, doseq=True)}"

    def patient_of(self, token):
        return self.scene()["granted"].get(token)

    def answer(self, path, query, token, body):
        if path in ("/chart", "/favicon.ico"):
            frames = (html.escape(url) for url in query.get("frame", ()))
            return _SCRATCHPAD + "".join(_FRAME.format(url) for url in frames)
        if path == "/fhir/.well-known/smart-configuration":
            capabilities = ["launch-ehr", "context-ehr-patient", "sso-openid-connect"]
            discovered = self._http.get("/.well-known/openid-configuration").json()
            return discovered | {"capabilities": capabilities}
        return super().answer(path, query, token, body)
