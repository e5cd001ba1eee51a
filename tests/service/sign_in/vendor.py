"""A provider and record system that a test can make behave as a vendor documents."""

import time
from urllib.parse import parse_qsl, urlsplit

from joserfc.jwk import ECKey

from tests.support.record_system import RecordSystem
from tests.support.tokens import signed_token

_KEY = ECKey.generate_key("P-256", {"kid": "k"})


class Vendor(RecordSystem):
    def reset(self):
        """Changes to its SMART configuration, ID token and token reply. None leaves a field out."""
        self.configuration, self.claims, self.context = {}, {}, {}
        self.delays, self.refusals = {}, {}
        return self

    @property
    def issuer(self):
        return f"{self.origin}/tenants/t"

    def settings(self, **issuer):
        return {
            "console_url": "http://localhost",
            "oidc_issuer": self.issuer,
            "oidc_client_id": "workup",
            "oidc_roles": {"doctors": "clinical"},
            "smart_issuers": [{"iss": self.fhir, "client_id": "workup"} | issuer],
        }

    def sign_in(self, client, alter=lambda secret: secret, **start):
        """Play the browser's part, and return the service's last reply."""
        started = client.post("/sign-in/start", json=start)
        if not started.is_success:
            return started
        self.asked = dict(parse_qsl(urlsplit(started.json()["url"]).query))
        proof = {"secret": alter(started.json()["secret"]), "state": self.asked["state"]}
        return client.post("/sign-in/finish", json=proof | {"code": "c", "iss": start.get("iss")})

    def launch(self, client, patient_id=None):
        self.context["patient"] = patient_id or self.admit("Ida", "Berg", "1970-01-01")
        return self.sign_in(client, iss=self.fhir, launch="l")

    def patient_of(self, token):
        return token if token in self.patients else None

    def answer(self, path, query, token, body):
        if "/.well-known/" in path:
            endpoints = {"authorization_endpoint": "auth", "token_endpoint": "token"}
            given = {name: f"{self.origin}/{end}" for name, end in endpoints.items()}
            given |= {"issuer": self.issuer, "jwks_uri": f"{self.origin}/keys"}
            given |= self.configuration if "smart" in path else {}
            return {name: value for name, value in given.items() if value}
        if path == "/keys":
            return {"keys": [{"kty": "of a later standard"}, _KEY.as_dict(private=False)]}
        if path != "/token":
            return super().answer(path, query, token, body)
        now = int(time.time())
        claims = {"iss": self.issuer, "sub": "s1", "aud": "workup", "iat": now, "exp": now + 300}
        claims |= {"nonce": self.asked["nonce"], "auth_time": now, "groups": ["doctors"]}
        claims |= {"fhirUser": "Practitioner/ada"} | self.claims
        id_token = signed_token(claims, _KEY, "ES256", kid="k")
        return {"access_token": self.context.get("patient"), "id_token": id_token} | self.context


def bearer(reply):
    assert reply.is_success, reply.text
    return {"Authorization": f"Bearer {reply.json()['token']}"}
