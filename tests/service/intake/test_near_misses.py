"""Well-formed messages whose obvious reading is the wrong one."""

from itertools import permutations

import pytest

from tests.support.hospital import (
    CHOLESTEROL,
    FASTING_GLUCOSE,
    LOCAL,
    MRN,
    SYSTOLIC,
    Chart,
    bundle,
    concept,
    obx,
    quantity,
    reasons,
    verdict,
)

ECG, STRESS_TEST = "8601-7", "18752-6"
ABOVE_400 = {"chol": {"value": 400, "comparator": ">"}}


def test_one_shared_identifier_does_not_outweigh_another_record_number(hospital):
    chart = Chart(hospital)
    shared = {"system": "SSA", "value": f"unknown-{chart.number}"}
    own = [{"system": system, "value": chart.number} for system in ("GENERAL", MRN)]
    chart.open(patient_ref=None, identifiers=[shared, *own])
    message = chart.oru(obx(), pid=f"other^^^GENERAL~{shared['value']}^^^SSA")
    assert verdict(chart.hl7(message)) == "AE"
    chart.hl7(message, "/hl7")
    stranger = chart.patient(identifier=[shared, {"system": MRN, "value": "other"}])
    assert chart.fhir(bundle(stranger, chart.observation()))["observations"] == {}


def test_a_visit_number_is_not_the_record_number_beside_it(chart):
    message = chart.oru(obx(), pid=f"other^^^GENERAL^MR~{chart.number}^^^GENERAL^VN")
    assert verdict(chart.hl7(message)) == "AE"
    chart.hl7(chart.oru(obx(), pid=f"other^^^GENERAL^VN~{chart.number}^^^GENERAL^MR"))
    assert chart.found == {"chol": 233}


def test_a_result_moved_to_another_patient_is_taken_back(chart):
    first = chart.observation(meta={"lastUpdated": "2024-03-02T10:00:00Z"})
    moved = first | {"subject": {"reference": "Patient/other"}}
    chart.fhir(first)
    for day, expected in ((1, {"chol": 233}), (2, {"chol": 233}), (3, {})):
        receipt = chart.fhir(moved | {"meta": {"lastUpdated": f"2024-03-0{day}T10:00:00Z"}})
        assert (receipt["observations"], reasons(receipt)) == (expected, ["other_patient"])
    assert chart.fhir(first)["observations"] == {}


def test_a_value_flagged_as_off_the_scale_is_a_bound(hospital):
    by_hl7, by_fhir = Chart(hospital).open(), Chart(hospital).open()
    by_hl7.hl7(by_hl7.oru(f"OBX|1|NM|{CHOLESTEROL}^^LN||400|mg/dL|<200|HH~>|||F"))
    flag = concept(">", "http://terminology.hl7.org/CodeSystem/v3-ObservationInterpretation")
    by_fhir.fhir(by_fhir.observation(value=400, interpretation=[flag]))
    assert by_hl7.found == by_fhir.found == ABOVE_400


def test_blood_pressure_in_a_stress_test_is_not_the_resting_one(chart):
    results = obx(SYSTOLIC, "190", "mmHg"), obx("oldpeak^^urn:workup:heart", "2", "mm")
    reply = chart.hl7(chart.oru(*results).replace("PANEL^Panel^L", f"{STRESS_TEST}^^LN"))
    assert reasons(reply) == ["other_context"]
    part = {"code": concept(SYSTOLIC), **quantity(190, "mm[Hg]")}
    member = chart.observation("85354-9", None, component=[part])
    link = [{"reference": f"Observation/{member['id']}"}]
    for resource in (
        chart.observation(STRESS_TEST, None, component=[part]),
        bundle(member, chart.observation(STRESS_TEST, None, hasMember=link)),
        bundle(
            member,
            {"resourceType": "DiagnosticReport", "code": concept(STRESS_TEST), "result": link},
        ),
    ):
        assert "other_context" in reasons(chart.fhir(resource))
    assert chart.found == {"oldpeak": 2}


@pytest.mark.parametrize(
    ("kind", "lines"),
    [
        ("TX", ("Atrial fibrillation. Axis:", "normal")),
        ("ST", ("Left ventricular hypertrophy", "is ruled out")),
        ("CWE", ("^left ventricular hypertrophy", "^normal")),
    ],
)
@pytest.mark.parametrize("numbered", [True, False])
def test_one_line_of_a_report_is_not_its_conclusion(chart, kind, lines, numbered):
    results = (
        obx(ECG, line, "", kind=kind, sub_id=place if numbered else "")
        for place, line in enumerate(lines, 1)
    )
    reply = chart.hl7(chart.oru(*results))
    assert (verdict(reply), chart.found) == ("AE", {})
    assert "ambiguous_code" in reasons(reply)


def test_answers_that_agree_or_have_their_own_times_still_count(chart):
    answers = (("normal", "20240101"), ("ST-T abnormality", "20240201"))
    chart.hl7(chart.oru(*(obx(ECG, text, "", kind="ST", at=at) for text, at in answers * 2)))
    assert chart.found == {"restecg": "ST-T abnormality"}


@pytest.mark.parametrize("step", [1, -1])
def test_a_comment_on_a_correction_does_not_withdraw_it(chart, step):
    chart.hl7(chart.oru(obx()))
    comment = obx(value="Was reported as 233", unit="", status="C", kind="TX")
    chart.hl7(chart.oru(*[obx(value="250", status="C"), comment][::step]))
    assert chart.found == {"chol": 250}


@pytest.mark.parametrize(
    ("code", "value"),
    [
        (ECG, {"valueInteger": 1}),
        (ECG, {"valueString": "1"}),
        ("76689-9", {"valueInteger": 1}),
        (FASTING_GLUCOSE, {"valueBoolean": True}),
        (FASTING_GLUCOSE, {"valueString": "Yes"}),
    ],
)
def test_a_standard_code_does_not_carry_the_catalogues_own_answers(chart, code, value):
    receipt = chart.fhir(chart.observation(code, None, **value))
    assert (receipt["observations"], reasons(receipt)) == ({}, ["unknown_category"])


def test_an_undated_result_does_not_let_an_old_one_win(hospital):
    for results in permutations([(250, "2024-03-01"), (233, None), (200, "2010-03-01")]):
        chart = Chart(hospital).open()
        chart.fhir(bundle(*(chart.observation(value=value, at=at) for value, at in results)))
        assert chart.found == {"chol": 250}


@pytest.mark.parametrize("step", [1, -1])
def test_a_correction_under_a_new_id_beats_the_result_of_the_same_time(chart, step):
    at = "2024-03-01T08:00:00Z"
    results = [chart.observation(at=at), chart.observation(value=250, at=at, status="corrected")]
    for result in results[::step]:
        chart.fhir(result)
    assert chart.found == {"chol": 250}


def test_cancelling_one_of_two_orders_leaves_the_test_pending(chart):
    for order, status in (("A1", "I"), ("A2", "I"), ("A2", "D")):
        chart.hl7(chart.oru(obx(value="", status=status), order=order))
    assert chart.state["pending"] == ["chol"]
    chart.hl7(chart.oru(obx(value="", status="D"), order="A1"))
    assert chart.state["pending"] == []


def test_an_order_is_cancelled_by_its_number_whatever_its_code(chart):
    chart.hl7(chart.oru(obx(value="", status="I", sub_id="1"), obx(SYSTOLIC, "135", "mmHg")))
    for code, pending, found in (("OTHER", ["chol"], {"trestbps": 135}), ("PANEL", [], {})):
        chart.hl7(chart.oru(f"OBR|2||A1|{code}^^L{'|' * 21}X"))
        assert (chart.state["pending"], chart.found) == (pending, found)


def test_the_order_number_may_be_in_orc_alone(chart):
    for status, at in (("F", "20240101"), ("W", "")):
        message = chart.oru(obx(status=status), order="", at=at)
        chart.hl7(message.replace("OBR|", "ORC|RE||A1\rOBR|"))
    assert chart.found == {}


def test_an_unreadable_preliminary_result_is_pending_and_is_never_made_final(chart):
    chart.hl7(chart.oru(obx(value="", status="P")))
    assert chart.state["pending"] == ["chol"]
    for day, value, status in ((2, "210", "P"), (3, "haemolysed", "P"), (4, "", "U")):
        chart.hl7(chart.oru(obx(value=value, status=status), sent=f"2024030{day}"))
    assert chart.found == {}


def test_an_old_cancellation_in_the_record_does_not_free_a_pending_test(chart):
    chart.observe(pending=["chol"])
    old = chart.observation(value=None, status="cancelled", at="2018-11-05")
    [card] = chart.cards(prefetch=chart.prefetch(old))
    assert card["summary"].startswith("Still to be ordered")


def test_an_undated_result_in_the_record_does_not_displace_one_typed_in(chart):
    chart.observe(observations={"chol": 300})
    [card] = chart.cards(prefetch=chart.prefetch(chart.observation(value=150)))
    assert "Total cholesterol: 300 mg/dL" in card["detail"]


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize(
    ("statuses", "expected"), [("CF", 150), ("FX", 135)], ids=["corrected first", "failed last"]
)
def test_each_measurement_of_a_series_stands_alone(chart, together, statuses, expected):
    series = [
        obx(SYSTOLIC, value, "mmHg", status, at=f"2024030{day}")
        for day, value, status in zip((1, 2), (135, 150), statuses, strict=True)
    ]
    for hour, results in enumerate([series] if together else [[each] for each in series]):
        chart.hl7(chart.oru(*results, sent=f"202403030{hour}"))
    assert chart.found == {"trestbps": expected}


def test_a_late_original_does_not_undo_a_correction_of_its_time(chart):
    chart.hl7(chart.oru(obx(value="250", status="C", at="20240104"), sent="20240107"))
    chart.hl7(chart.oru(obx(at="20240105"), sent="20240106"))
    assert chart.found == {"chol": 250}


def test_a_drafted_test_is_not_listed_as_another_option(chart):
    def options(*drafts):
        [card] = chart.cards("order-select", drafts)
        return card["detail"].partition("**Other options**")[2].partition("\n\n")[0]

    drafts = [chart.order(code) for code in ("76689-9", "85354-9", "1558-6", "11524-6", "18752-6")]
    drafts += (
        chart.order() | {"code": concept(name, LOCAL)} for name in ("cp", "ca", "thallium_scan")
    )
    assert options() and not options(*drafts)


def test_monitoring_counts_unmapped_codes(chart):
    local = f"{chart.number}^^99LAB"
    chart.hl7(chart.oru(obx(local), obx(local, sub_id="2"), obx()))
    receipt = chart.fhir(
        chart.order() | {"status": "active", "code": concept(chart.number, "99LAB")}
    )
    assert receipt["skipped"][0]["code"] == f"99LAB|{chart.number}"
    listed = chart.client.get("/models/heart/monitoring").json()["unmapped_codes"]
    assert {"code": f"99LAB|{chart.number}", "count": 3} in listed
