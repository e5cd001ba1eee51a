"""Small FHIR resources and HL7 v2 messages, and a session to send them to."""

import uuid

LOINC, UCUM, LOCAL = "http://loinc.org", "http://unitsofmeasure.org", "urn:workup:heart"
MRN = "https://general.example/mrn"
CHOLESTEROL, FASTING_GLUCOSE, SYSTOLIC, DIASTOLIC = "2093-3", "1558-6", "8480-6", "8462-4"
AFTER_AGE = [
    "sex",
    "cp",
    "trestbps",
    "blood_draw",
    "restecg",
    "exercise_ecg",
    "ca",
    "thallium_scan",
]


def concept(code, system=LOINC):
    return {"coding": [{"system": system, "code": code}]}


def quantity(value, unit, **more):
    return {"valueQuantity": {"value": value, "system": UCUM, "code": unit, **more}}


def bundle(*resources, **more):
    entries = [{"resource": resource} for resource in resources]
    return {"resourceType": "Bundle", "type": "searchset", "entry": entries, **more}


def obx(code=CHOLESTEROL, value="233", unit="mg/dL", status="F", kind="NM", at="", sub_id=""):
    name = code if "^" in code else f"{code}^Test^LN"
    return f"OBX|1|{kind}|{name}|{sub_id}|{value}|{unit}|||||{status}|||{at}"


def ordered(card):
    actions = [action for each in card.get("suggestions", ()) for action in each["actions"]]
    return {action["resource"]["code"]["coding"][0]["code"] for action in actions}


def segments(reply):
    assert reply.status_code == 200, reply.text
    return [line.split("|") for line in reply.text.split("\r") if line]


def verdict(reply):
    return segments(reply)[1][1]


def reasons(reply):
    """Why items were skipped, from a FHIR receipt or an ACK."""
    if isinstance(reply, dict):
        return [note["reason"] for note in reply["skipped"]]
    return [
        fields[5] for fields in segments(reply) if fields[0] == "ERR" and "PID" not in fields[2]
    ]


class Chart:
    """A new patient, known by a FHIR id and by a record number under two names."""

    def __init__(self, client, model="heart"):
        self.client, self.model = client, model
        self.ref, self.number = f"p-{uuid.uuid4().hex}", uuid.uuid4().hex

    def open(self, **body):
        numbers = [{"system": system, "value": self.number} for system in ("GENERAL", MRN)]
        patient = {"model": self.model, "patient_ref": self.ref, "identifiers": numbers}
        reply = self.client.post("/sessions", json=patient | body)
        assert reply.status_code == 201, reply.text
        self.url = f"/sessions/{reply.json()['id']}"
        return self

    @property
    def state(self):
        return self.client.get(self.url).json()

    @property
    def found(self):
        return self.state["observations"]

    def observe(self, **body):
        return self._json(f"{self.url}/observe", body)

    def fhir(self, resource):
        return self._json(f"{self.url}/fhir", resource)

    def patient(self, **fields):
        return {"resourceType": "Patient", "id": self.ref, **fields}

    def observation(self, code=CHOLESTEROL, value=233, unit="mg/dL", at=None, **fields):
        return {
            "resourceType": "Observation",
            "id": uuid.uuid4().hex,
            "status": "final",
            "code": concept(code) if isinstance(code, str) else code,
            "subject": {"reference": f"Patient/{self.ref}"},
            **({} if value is None else quantity(value, unit)),
            **({"effectiveDateTime": at} if at else {}),
            **fields,
        }

    def oru(self, *results, order="A1", at="", **header):
        return self.message("ORU^R01", f"OBR|1||{order}|PANEL^Panel^L|||{at}", *results, **header)

    def message(self, kind, *lines, sent="20240301120000+0000", pid=None, mode="P", sender="LAB"):
        control = uuid.uuid4().hex[:12]
        head = (
            f"MSH|^~\\&|{sender}|GENERAL|WORKUP|HEART|{sent}||{kind}|{control}|{mode}|2.5.1",
            f"PID|1||{pid or f'{self.number}^^^GENERAL^MR'}",
        )
        return "\r".join((*head, *lines)) + "\r"

    def hl7(self, message, path=None, **options):
        return self.client.post(path or f"{self.url}/hl7", content=message, **options)

    def hook(self, hook="patient-view", drafts=(), **fields):
        context = {"userId": "Practitioner/7", "patientId": self.ref, "encounterId": "e1"}
        if hook != "patient-view":
            context["draftOrders"] = bundle(*drafts)
        call = {"hook": hook, "hookInstance": str(uuid.uuid4()), "context": context}
        return call | {"prefetch": self.prefetch()} | fields

    def prefetch(self, *observations):
        patient = self.patient(birthDate="1960-02-29", gender="male")
        return {"patient": patient, "observations": bundle(*observations)}

    def order(self, code=CHOLESTEROL, **fields):
        subject = {"reference": f"Patient/{self.ref}"}
        order = {"resourceType": "ServiceRequest", "status": "draft", "intent": "order"}
        return order | {"code": concept(code), "subject": subject} | fields

    def report(self, *results, code="57698-3", **fields):
        links = [{"reference": f"Observation/{result['id']}"} for result in results]
        report = {"resourceType": "DiagnosticReport", "id": uuid.uuid4().hex, "status": "final"}
        subject = {"reference": f"Patient/{self.ref}"}
        return report | {"code": concept(code), "subject": subject, "result": links} | fields

    def cards(self, *arguments, **fields):
        return self._json(f"/cds-services/{self.model}", self.hook(*arguments, **fields))["cards"]

    def _json(self, path, body):
        reply = self.client.post(path, json=body)
        assert reply.status_code == 200, reply.text
        return reply.json()
