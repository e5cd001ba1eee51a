"""Invented heart patients whose results came by FHIR and HL7, and what is sent to them later.

The first part of each history is archived. The later part goes to the archived session, and each
of its steps states the findings that must then stand, by the rules of docs/integration.md.
"""

from dataclasses import dataclass
from functools import partial

from tests.support.hospital import (
    CHOLESTEROL,
    FASTING_GLUCOSE,
    LOCAL,
    SYSTOLIC,
    bundle,
    concept,
    obx,
    quantity,
)

ECG, SEX, BLOOD_PRESSURE = "8601-7", "76689-9", "85354-9"
HL7_STATUS = {
    "registered": "I",
    "preliminary": "P",
    "verified": "U",
    "final": "F",
    "corrected": "C",
    "cancelled": "X",
    "entered-in-error": "W",
}
WRONG = "entered-in-error"


@dataclass
class History:
    """A step is a function that takes the patient's `Chart` and gives a request."""

    archived: list
    later: list  # of (step, the observations after it)


def post(route, body):
    return lambda chart: {"url": f"{chart.url}/{route}", "json": body}


def by_hand(**observations):
    return post("observe", {"observations": observations})


def fhir(status, value=None, *, name="A", day=5, unit="mg/dL", code=CHOLESTEROL, hour=None, **more):
    """One version of the result `name`, observed on `day`, and revised at `hour` if given."""

    def request(chart):
        fields = {"id": name, "status": status} | more
        if hour:
            fields["meta"] = {"lastUpdated": f"2024-03-01T{hour:02}:00:00Z"}
        at = day and f"2024-01-{day:02}T08:00:00+01:00"
        return post("fhir", chart.observation(code, value, unit, at, **fields))(chart)

    return request


def hl7(status, value=None, *, unit="mg/dL", code=CHOLESTEROL, **order):
    return oru(obx(code, "" if value is None else value, unit, HL7_STATUS[status]), **order)


def oru(*results, name="A", day=5, hour=12):
    def request(chart):
        at, sent = f"202401{day:02}0800+0100" if day else "", f"20240301{hour:02}00+0000"
        message = chart.oru(*results, order=name, at=at, sent=sent)
        return {"url": f"{chart.url}/hl7", "content": message}

    return request


def in_either_format(result):
    final, corrected, wrong = (partial(result, status) for status in ("final", "corrected", WRONG))
    millimolar = {"unit": "mmol/L"}
    glucose = millimolar | {"code": FASTING_GLUCOSE}
    return {
        "final, to be corrected": History([final(233)], [(corrected(250), {"chol": 250})]),
        "final, to be retracted": History([final(233)], [(wrong(), {})]),
        "undated": History(
            [final(233, day=None)],
            [(corrected(250, day=None), {"chol": 250}), (wrong(day=None), {})],
        ),
        "corrected twice": History(
            [final(233, hour=1), corrected(250, hour=2), corrected(260, hour=4)],
            [
                (corrected(255, hour=3), {"chol": 260}),
                (corrected(250, hour=5), {"chol": 250}),
                (wrong(hour=6), {}),
            ],
        ),
        "three results out of order": History(
            [final(250, name="new", day=3), final(200, name="old", day=1), final(233, day=2)],
            [
                (corrected(210, name="old", day=1), {"chol": 250}),
                (wrong(name="new", day=3), {"chol": 233}),
                (wrong(day=2), {"chol": 210}),
            ],
        ),
        "two results of equal value": History(
            [final(233, name="old", day=1), final(233)],
            [(wrong(name="old", day=1), {"chol": 233}), (wrong(), {})],
        ),
        "retracted, so the one before returned": History(
            [final(200, name="old", day=1), final(250), wrong()],
            [(corrected(210, name="old", day=1), {"chol": 210}), (wrong(name="old", day=1), {})],
        ),
        "the correction came first": History(
            [corrected(250)],
            [(final(233), {"chol": 250}), (result("preliminary", 210), {"chol": 250})],
        ),
        "the retraction came first": History([wrong()], [(final(233), {})]),
        "an unreadable correction": History(
            [final(233), corrected(250, unit="furlongs")], [(corrected(250), {"chol": 250})]
        ),
        "pending": History([result("registered")], [(result("cancelled"), {})]),
        "preliminary": History(
            [result("registered"), result("preliminary", 210)], [(final(233), {"chol": 233})]
        ),
        "converted, to be corrected": History(
            [final(6.2, **millimolar)], [(corrected(6.5, **millimolar), {"chol": 251.355})]
        ),
        "converted, to be retracted": History(
            [final(2.1, name="old", day=1, unit="g/L"), final(6.2, **millimolar)],
            [(wrong(), {"chol": 210})],
        ),
        "converted and compared with a threshold": History(
            [final(7.1, **glucose)],
            [(corrected(5.0, **glucose), {"fbs": "no"}), (wrong(**glucose), {})],
        ),
        "corrected by hand": History(
            [final(233), by_hand(chol=240)],
            [
                (wrong(), {"chol": 240}),
                (final(200, name="old", day=1), {"chol": 240}),
                (final(250, name="new", day=9), {"chol": 240}),
            ],
        ),
        "corrected by hand, and an older result followed": History(
            [final(233), by_hand(chol=240), final(200, name="old", day=1)],
            [(wrong(name="old", day=1), {"chol": 240}), (wrong(), {"chol": 240})],
        ),
        "retracted by hand": History(
            [final(233), post("observe", {"retract": ["chol"]})],
            [(final(250, name="new", day=9), {"chol": 250}), (wrong(name="new", day=9), {})],
        ),
        "to be corrected by hand": History(
            [final(233)], [(by_hand(chol=240), {"chol": 240}), (wrong(), {"chol": 240})]
        ),
        "typed in, then sent": History([by_hand(chol=240), final(233)], [(wrong(), {"chol": 240})]),
        "closed with an outcome": History(
            [final(233), corrected(250), post("outcome", {"diagnosis": "1"})],
            [(wrong(), {})],
        ),
    }


def only_in_fhir():
    def patient(chart):
        return post("fhir", bundle(chart.patient(gender="male")))(chart)

    def birth_date(chart):
        return post("fhir", chart.patient(birthDate="1960-02-29"))(chart)

    pressure = {"code": BLOOD_PRESSURE}
    systolic = [{"code": concept(SYSTOLIC), **quantity(20, "kPa")}]
    female = {"valueCodeableConcept": concept("LA3-6")}
    pain = {"code": concept("cp", LOCAL), "valueString": "asymptomatic"}
    return {
        "a bound": History(
            [fhir("final", **quantity(400, "mg/dL", comparator=">"))],
            [(fhir("corrected", 450), {"chol": 450})],
        ),
        "not obtained": History(
            [fhir("final", dataAbsentReason=concept("error", "urn:reasons"))],
            [(fhir("final", 233, name="new", day=9), {"chol": 233})],
        ),
        "a panel that loses its component": History(
            [fhir("final", component=systolic, **pressure)], [(fhir("amended", **pressure), {})]
        ),
        "to be moved to another patient": History(
            [fhir("final", 233, hour=1)],
            [(fhir("final", 233, hour=2, subject={"reference": "Patient/other"}), {})],
        ),
        "an observed sex over the administrative one": History(
            [patient, fhir("final", code=SEX, **female)], [(fhir(WRONG, code=SEX), {"sex": "male"})]
        ),
        "a category": History([fhir("final", **pain)], [(fhir(WRONG, **pain), {})]),
        # It is closed, since the same birth date would give another age in a later year.
        "a birth date, then cancelled": History(
            [birth_date, post("cancel", {"reason": "Opened for the wrong patient."})], []
        ),
    }


def only_in_hl7():
    def ecg(answer, status="F", line=""):
        return obx(ECG, answer, "", status, "ST", sub_id=line)

    series = oru(obx(value=200, at="202401010800+0100"), obx(value=250, at="202401030800+0100"))
    return {
        "a bound": History([oru(obx(value=">^400", kind="SN"))], [(hl7(WRONG), {})]),
        "preliminary, to be verified": History(
            [hl7("preliminary", 6.2, unit="mmol/L")],
            [(hl7("verified", unit=""), {"chol": 239.754})],
        ),
        "deleted, to be replaced": History(
            [hl7("final", 233), oru(obx(value="", status="D"))],
            [(hl7("final", 250), {"chol": 250})],
        ),
        "a series under one order": History([series], [(hl7(WRONG, day=3), {"chol": 200})]),
        "conflicting answers in one message": History(
            [oru(ecg("normal", line="1"), ecg("ST-T abnormality", line="2"))],
            [(oru(ecg("ST-T abnormality", "C", "2")), {"restecg": "ST-T abnormality"})],
        ),
    }


def in_both_formats():
    typed = {"age": 63, "sex": "male", "cp": "asymptomatic", "trestbps": 145, "restecg": "normal"}
    typed |= {"exang": "yes", "oldpeak": 2.3, "slope": "flat", "ca": 2, "thalach": 120}
    typed |= {"thal": "reversible defect"}
    glucose = {"code": FASTING_GLUCOSE}
    return {
        "a copy in each format": History(
            [hl7("final", 233), fhir("final", 233)],
            [(fhir(WRONG), {}), (hl7(WRONG), {})],
        ),
        "diagnosed": History(
            [fhir("final", 233), hl7("final", 130, **glucose), by_hand(**typed)],
            [
                (fhir("corrected", 350), typed | {"chol": 350, "fbs": "yes"}),
                (hl7(WRONG, **glucose), typed | {"chol": 350}),
            ],
        ),
    }


HISTORIES = {
    f"{form}: {name}": history
    for form, histories in (
        ("FHIR", in_either_format(fhir) | only_in_fhir()),
        ("HL7", in_either_format(hl7) | only_in_hl7()),
        ("both", in_both_formats()),
    )
    for name, history in histories.items()
}
