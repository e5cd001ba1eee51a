from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.hospital import (
    CHOLESTEROL,
    DIASTOLIC,
    FASTING_GLUCOSE,
    LOCAL,
    LOINC,
    MRN,
    SYSTOLIC,
    Chart,
    bundle,
    concept,
    quantity,
    reasons,
)
from workup.messages import completed_age


@pytest.mark.parametrize(
    ("code", "unit"),
    [
        (concept("2089-1"), "mg/dL"),  # LDL
        (concept("2085-9"), "mg/dL"),  # HDL
        (concept("2345-7"), "mg/dL"),  # glucose, not said to be fasting
        (concept("8867-4"), "/min"),  # a pulse
        (concept("89273-7"), "/min"),  # any rate during exercise
        (concept(CHOLESTEROL, "https://other.example/codes"), "mg/dL"),
        ({"coding": [{"code": CHOLESTEROL}], "text": "Total cholesterol"}, "mg/dL"),
    ],
)
def test_a_similar_test_is_not_ours(chart, code, unit):
    receipt = chart.fhir(chart.observation(code, 150, unit))
    assert (receipt["observations"], receipt["revision"]) == ({}, 1)
    assert reasons(receipt) == ["unknown_code"]


def test_a_result_is_converted_charged_and_accounted_for(chart):
    receipt = chart.fhir(chart.observation("14647-2", 6.2, "mmol/L", id="c1"))
    assert receipt["observations"] == {"chol": 239.754}
    assert receipt["originals"]["chol"]["unit"] == "mmol/L"
    assert receipt["cost"]["spent"] == 7.27
    assert receipt["used"] == [
        {"source": "Observation/c1", "finding": "chol", "value": 239.754, "comparator": None}
    ]


def test_the_unit_decides_and_not_the_code_or_the_display_text(chart):
    value = quantity(6.2, "mmol/L")
    value["valueQuantity"]["unit"] = "mg/dL"
    assert chart.fhir(chart.observation(**value))["observations"] == {"chol": 239.754}


@pytest.mark.parametrize("step", [1, -1])
def test_blood_pressure_components_come_in_any_order(chart, step):
    parts = [
        {"code": concept(SYSTOLIC), **quantity(135, "mm[Hg]")},
        {"code": concept(DIASTOLIC), **quantity(85, "mm[Hg]")},
    ]
    panel = chart.observation("85354-9", None, component=parts[::step])
    assert chart.fhir(panel)["observations"] == {"trestbps": 135}


def test_our_code_may_be_the_second_coding(chart):
    code = {"coding": [{"system": "urn:x", "code": "TC"}, {"system": LOINC, "code": CHOLESTEROL}]}
    assert chart.fhir(chart.observation(code))["observations"] == {"chol": 233}


@pytest.mark.parametrize(("value", "expected"), [(6.66, "no"), (6.67, "yes")])
def test_the_fasting_threshold_is_not_rounded(chart, value, expected):
    receipt = chart.fhir(chart.observation("14771-0", value, "mmol/L"))
    assert receipt["observations"] == {"fbs": expected}


@pytest.mark.parametrize(
    "value", [quantity(400, "mg/dL", comparator=">"), {"valueString": ">400 mg/dL"}]
)
def test_a_bound_stays_a_bound_and_may_settle_a_threshold(chart, value):
    both = (chart.observation(code, None, **value) for code in (CHOLESTEROL, FASTING_GLUCOSE))
    receipt = chart.fhir(bundle(*both))
    assert receipt["observations"] == {"chol": {"value": 400, "comparator": ">"}, "fbs": "yes"}
    assert receipt["used"][0]["comparator"] == ">"


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        (quantity(233, "furlongs"), "unknown_unit"),
        ({"valueQuantity": {"value": 233}}, "missing_unit"),
        ({"valueInteger": 233}, "missing_unit"),
        (quantity(233, "mmol/L"), "impossible_value"),
        (quantity(None, "mg/dL"), "wrong_type"),
        (quantity(True, "mg/dL"), "wrong_type"),
        (quantity(233, "mg/dL", comparator="ad"), "unsupported_value"),
        ({"valueString": "6,2 mmol/L"}, "wrong_type"),
        ({"valueString": "200-240 mg/dL"}, "wrong_type"),
        ({"valueString": "haemolysed"}, "wrong_type"),
        ({"valueRange": {"low": {"value": 200}}}, "unsupported_value"),
        ({}, "no_value"),
        ({"valueQuantity": 233}, "malformed"),
        (quantity(233, "mg/dL") | {"status": "unknown"}, "unknown_status"),
        (quantity(233, "mg/dL") | {"effectiveDateTime": "03/01/2024"}, "invalid_time"),
        (quantity(233, "mg/dL") | {"effectiveDateTime": "2999-01-01"}, "in_the_future"),
        (quantity(233, "mg/dL") | {"modifierExtension": [{"url": "urn:x"}]}, "modifier_extension"),
        (quantity(233, "mg/dL") | {"focus": [{"reference": "Patient/baby"}]}, "other_patient"),
    ],
)
def test_one_unusable_value_is_skipped_and_the_rest_count(chart, fields, reason):
    good = chart.observation(SYSTOLIC, 135, "mm[Hg]")
    receipt = chart.fhir(bundle(chart.observation(value=None, **fields), good))
    assert (receipt["observations"], reasons(receipt)) == ({"trestbps": 135}, [reason])


def test_codes_that_name_two_findings_give_neither(chart):
    code = {"coding": [{"system": LOINC, "code": each} for each in (CHOLESTEROL, FASTING_GLUCOSE)]}
    receipt = chart.fhir(chart.observation(code))
    assert (receipt["observations"], reasons(receipt)) == ({}, ["ambiguous_code"])


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("cp", {"valueString": "Asymptomatic"}, "asymptomatic"),
        ("cp", {"valueInteger": 4}, "asymptomatic"),
        ("cp", {"valueCodeableConcept": {"text": "atypical angina"}}, "atypical angina"),
        ("cp", {"valueCodeableConcept": concept("1", "urn:another-numbering")}, None),
        ("cp", {"valueCodeableConcept": {"text": "not asymptomatic"}}, None),
        ("exang", {"valueBoolean": False}, "no"),
        ("exang", {"valueCodeableConcept": concept("373066001", "http://snomed.info/sct")}, "yes"),
        ("ca", {"valueInteger": 0}, 0),
    ],
)
def test_answers(chart, name, value, expected):
    receipt = chart.fhir(chart.observation(concept(name, LOCAL), None, **value))
    assert receipt["observations"].get(name) == expected


def test_another_patients_result_is_never_used(chart):
    subjects = [
        {"reference": "Patient/other"},
        {"reference": f"Patient/{chart.ref}x"},
        {"reference": f"Group/{chart.ref}"},
        {"reference": f"urn:uuid:{chart.ref}"},
        {"identifier": {"system": "https://elsewhere.example/mrn", "value": chart.number}},
        {"identifier": {"value": chart.number}},
        {"reference": "Patient/other", "identifier": {"system": MRN, "value": chart.number}},
        {"reference": f"Patient/{chart.ref}", "identifier": {"system": MRN, "value": "other"}},
        {},
    ]
    stranger = chart.patient(id="other", birthDate="1950-01-01", gender="male")
    receipt = chart.fhir(bundle(stranger, *(chart.observation(subject=each) for each in subjects)))
    assert (receipt["observations"], len(receipt["skipped"])) == ({}, len(subjects) + 1)
    assert set(reasons(receipt)) == {"other_patient", "no_subject"}


@pytest.mark.parametrize(
    "form", ["https://ehr.example/r4/Patient/{}", "Patient/{}/_history/3", "urn:uuid:1"]
)
def test_forms_of_a_reference(chart, form):
    result = chart.observation(subject={"reference": form.format(chart.ref)})
    entries = [{"resource": result}, {"fullUrl": "urn:uuid:1", "resource": chart.patient()}]
    assert chart.fhir(bundle(entry=entries))["observations"] == {"chol": 233}


@pytest.mark.parametrize("place", ["subject", "bundle", "contained"])
def test_an_identifier_finds_a_session_with_no_patient_ref(hospital, place):
    chart = Chart(hospital).open(patient_ref=None)
    number = {"system": MRN, "value": chart.number}
    patient = chart.patient(identifier=[number])
    resource = {
        "subject": chart.observation(subject={"identifier": number}),
        "bundle": bundle(chart.observation(), patient),
        "contained": chart.observation(subject={"reference": f"#{chart.ref}"}, contained=[patient]),
    }[place]
    assert chart.fhir(resource)["observations"] == {"chol": 233}


def test_a_session_with_no_patient_refuses(hospital):
    chart = Chart(hospital).open(patient_ref=None, identifiers=[])
    reply = hospital.post(f"{chart.url}/fhir", json=chart.observation())
    assert (reply.status_code, reply.json()["code"], chart.found) == (409, "no_patient", {})


def test_age_turns_on_the_birthday():
    born = date(2008, 2, 29)
    assert completed_age(born, date(2026, 2, 28), "a") == 17
    assert completed_age(born, date(2026, 3, 1), "a") == 18
    assert completed_age(born, date(2008, 4, 28), "mo") == 1


def test_a_patient_just_short_of_eighteen_gets_no_advice_and_is_told_why(chart):
    soon = datetime.now(UTC).date() + timedelta(days=3)
    born = date(soon.year - 18, soon.month, soon.day - (soon.day == 29))
    receipt = chart.fhir(chart.patient(birthDate=born.isoformat(), gender="female"))
    assert receipt["observations"] == {"age": 17, "sex": "female"}
    assert (receipt["status"], receipt["next"], receipt["probabilities"]) == (
        "ineligible",
        None,
        None,
    )
    assert "18" in receipt["explanation"]["summary"]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, ["no_value", "no_value"]),
        ({"birthDate": "1960", "gender": "unknown"}, ["partial_birth_date", "no_value"]),
        ({"birthDate": "1960-05", "gender": "other"}, ["partial_birth_date", "unknown_category"]),
        ({"birthDate": "1960-02-30"}, ["invalid_time", "no_value"]),
        ({"birthDate": "2999-01-01"}, ["in_the_future", "no_value"]),
    ],
)
def test_age_and_sex_are_never_guessed(chart, fields, expected):
    receipt = chart.fhir(chart.patient(**fields))
    assert (receipt["observations"], reasons(receipt)) == ({}, expected)


@pytest.mark.parametrize("step", [1, -1])
def test_birth_date_beats_a_recorded_age_and_sex_at_birth_beats_gender(chart, step):
    now = datetime.now(UTC)
    resources = [
        chart.patient(birthDate=f"{now.year - 50}-01-01", gender="male"),
        chart.observation("30525-0", 49, "a", now.isoformat()),
        chart.observation("76689-9", None, valueCodeableConcept=concept("LA3-6")),
    ]
    for resource in resources[::step]:
        chart.fhir(resource)
    assert chart.found == {"age": 50, "sex": "female"}


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"resourceType": "Condition"},
        {"resourceType": "Observation"},
        {"resourceType": "Bundle", "entry": 1},
    ],
)
def test_what_is_not_a_readable_resource_is_refused(chart, body):
    reply = chart.client.post(f"{chart.url}/fhir", json=body)
    assert (reply.status_code, reply.json()["code"]) == (422, "invalid_message")


WORDS = ["value", "code", "coding", "system", "reference", "identifier", "start", "lastUpdated"]
JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.text(max_size=12)
    | st.sampled_from(["0001-01-01T00:00:00+14:00", "final"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=3)
    ),
    max_leaves=5,
)
FIELDS = [
    "id",
    "status",
    "code",
    "subject",
    "valueQuantity",
    "effectiveDateTime",
    "component",
    "meta",
    "contained",
    "birthDate",
]


@given(changes=st.dictionaries(st.sampled_from(FIELDS), JSON, min_size=1, max_size=2))
def test_a_damaged_entry_never_spoils_its_bundle(hospital, changes):
    chart = Chart(hospital).open()
    good = chart.observation(SYSTOLIC, 135, "mm[Hg]")
    receipt = chart.fhir(bundle(chart.observation() | changes, chart.patient() | changes, good))
    assert receipt["observations"] in ({"trestbps": 135}, {"trestbps": 135, "chol": 233})


@pytest.mark.parametrize(
    "fields",
    [{"entry": [{}] * 10_001}, {"entry": [{"resource": {"note": [0] * 100_001}}]}],
    ids=["entries", "elements"],
)
def test_json_that_would_be_slow_to_read_is_refused(chart, fields):
    reply = chart.client.post(f"{chart.url}/fhir", json=bundle(**fields))
    assert (reply.status_code, "Send it in parts" in reply.json()["detail"]) == (422, True)
