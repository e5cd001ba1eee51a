"""Orders and reports that share a number, or give one number in different ways."""

from itertools import permutations

import pytest

from tests.support.hospital import (
    CHOLESTEROL,
    FASTING_GLUCOSE,
    SYSTOLIC,
    Chart,
    bundle,
    concept,
    obx,
    reasons,
)

STRESS_TEST = "18752-6"
PLACER = {"identifier": [{"type": concept("PLAC"), "system": "urn:example:orders", "value": "P1"}]}


def stamp(day):
    return {"meta": {"lastUpdated": f"2024-03-0{day}T10:00:00Z"}}


def test_a_report_in_error_is_not_restored_by_another_resource_with_its_number(chart):
    result = chart.observation()
    wrong = chart.report(result, status="entered-in-error") | PLACER | stamp(1)
    order = chart.order(id="1", status="completed") | PLACER | stamp(2)
    for other in (order, chart.report(code=FASTING_GLUCOSE) | PLACER | stamp(2)):
        for resources in permutations((wrong, other)):
            assert chart.open().fhir(bundle(result, *resources))["observations"] == {}
    chart.open().fhir(bundle(result, wrong))
    chart.hl7(chart.message("ORM^O01", "ORC|SC|P1|||CM", sent="20240305"))
    assert chart.found == {}


def test_a_report_in_error_leaves_another_report_with_its_number(chart):
    result = chart.observation()
    wrong = chart.report(code=FASTING_GLUCOSE, status="entered-in-error") | PLACER
    receipt = chart.fhir(bundle(result, chart.report(result) | PLACER, wrong))
    assert receipt["observations"] == {"chol": 233}


def test_a_report_belongs_to_the_order_whose_number_it_has(chart):
    result, pressure = chart.observation(), chart.observation(SYSTOLIC, 205, "mm[Hg]")
    for order, below in (
        (chart.order(id="1", status="revoked"), result),
        (chart.order(STRESS_TEST, id="1", status="completed"), pressure),
    ):
        chart.open().fhir(order | PLACER)
        assert chart.fhir(bundle(below, chart.report(below, code="X") | PLACER))["used"] == []


def test_each_order_of_one_requisition_is_awaited_and_cancelled_alone(chart):
    orders = [
        chart.order(code, id=code, status="active") | PLACER
        for code in (CHOLESTEROL, FASTING_GLUCOSE)
    ]
    assert chart.fhir(bundle(*orders))["pending"] == ["chol", "fbs"]
    assert chart.fhir(orders[0] | {"status": "revoked"})["pending"] == ["fbs"]
    result = chart.observation(FASTING_GLUCOSE, 150)
    report = chart.report(result, basedOn=[{"reference": f"ServiceRequest/{FASTING_GLUCOSE}"}])
    assert chart.fhir(bundle(result, report | PLACER))["observations"] == {"fbs": "yes"}


@pytest.mark.parametrize(
    ("lines", "found"),
    [
        ("ORC|CA|P1|F1", {}),
        ("ORC|CA||F1", {}),
        ("ORC|CA|P1\rOBR|1|||57698-3^^LN", {}),
        ("ORC|CA|P1\rOBR|1|||1558-6^^LN", {"chol": 233}),
        ("ORC|CA|P2|F1", {"chol": 233}),
        ("ORC|OC||F1", {"chol": 233}),
    ],
)
def test_a_placer_cancels_in_its_own_terms_what_the_laboratory_reported(chart, lines, found):
    chart.hl7(chart.message("ORU^R01", "OBR|1|P1|F1|LIPID^^L", obx()))
    chart.hl7(chart.message("ORM^O01", lines, sender="EHR", sent="20240302"))
    assert chart.found == found


@pytest.mark.parametrize(
    ("own", "found"),
    [
        ("P1||BP^^L", {}),
        ("P1|F1|85354-9^^LN", {}),
        ("P1||85354-9^^LN", {"trestbps": 205}),
        ("P1|F2|BP^^L", {"trestbps": 205}),
    ],
)
def test_a_pressure_under_the_number_of_a_stress_test(hospital, own, found):
    stress, pressure = f"OBR|1|P1|F1|{STRESS_TEST}^^LN", obx(SYSTOLIC, "205", "mmHg")
    for messages in permutations((stress, f"OBR|2|{own}\r{pressure}")):
        chart = Chart(hospital).open()
        for lines in messages:
            chart.hl7(chart.message("ORU^R01", lines))
        assert chart.found == found


@pytest.mark.parametrize(
    "link",
    [
        "a:1",
        "Observation/a%3A1",
        "https://ehr.example/fhir/Observation/a:1/",
        "Observation/a:1?_format=json",
        " Observation/a:1 ",
    ],
)
def test_a_loosely_written_link_still_shows_a_stress_test(chart, link):
    pressure = chart.observation(SYSTOLIC, 205, "mm[Hg]", id="a:1")
    report = chart.report(code=STRESS_TEST, result=[{"reference": link}])
    assert reasons(chart.fhir(bundle(pressure, report))) == ["other_context"]


@pytest.mark.parametrize("kind", ["ORM^O01", "OML^O21"])
def test_one_orc_speaks_for_each_obr_after_it(chart, kind):
    tests = "OBR|1|P1||2093-3^^LN", "OBR|2|P2||1558-6^^LN"
    chart.hl7(chart.message(kind, "ORC|NW|P1", *tests))
    assert chart.state["pending"] == ["chol", "fbs"]
    chart.hl7(chart.message(kind, "ORC|CA|P1", *tests, sent="20240302"))
    assert chart.state["pending"] == []


def test_a_prior_result_in_a_laboratory_order_is_no_order(chart):
    prior = "OBR|2|P0||2093-3^^LN", obx()
    chart.hl7(chart.message("OML^O21", "ORC|NW|P1", "OBR|1|P1||1558-6^^LN", *prior))
    assert (chart.state["pending"], chart.found) == (["fbs"], {})
