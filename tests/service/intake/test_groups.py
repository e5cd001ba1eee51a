"""What a result takes from its order or report: its context, and whether it still stands."""

from itertools import permutations

import pytest

from tests.support.hospital import SYSTOLIC, Chart, bundle, obx, reasons, verdict
from tests.support.service import warning_codes

STRESS_TEST, LONG_ID = "18752-6", "eXq7-" * 18
NUMBER = {"system": "urn:example:results", "value": "77"}


def stamp(day):
    return {"meta": {"lastUpdated": f"2024-03-0{day}T10:00:00Z"}}


def deletion(name, **response):
    return {"request": {"method": "DELETE", "url": name}, "response": {"status": "204"} | response}


def stress_tests(chart):
    """Ways to say that a pressure was taken in a stress test, as the resources that say it."""
    pressure = chart.observation(SYSTOLIC, 205, "mm[Hg]", id=LONG_ID, identifier=[NUMBER])
    report = chart.report(pressure, code=STRESS_TEST)
    order = chart.order(
        STRESS_TEST, id="s", status="completed", identifier=[NUMBER | {"value": "s"}]
    )
    procedure = order | {"resourceType": "Procedure"}
    study = chart.observation(STRESS_TEST, None, id="s")
    panel = chart.observation("85354-9", None, hasMember=report["result"])
    url = f"https://ehr.example/fhir/Observation/{LONG_ID}/_history/2"
    return {
        "long id": [pressure, report],
        "absolute, versioned": [pressure, report | {"result": [{"reference": url}]}],
        "by identifier": [pressure, report | {"result": [{"identifier": NUMBER}]}],
        "through a panel": [pressure, panel, chart.report(panel, code=STRESS_TEST)],
        "through a report": [
            pressure,
            chart.report(pressure, basedOn=[{"reference": "ServiceRequest/s"}]),
            order,
        ],
        "basedOn": [pressure | {"basedOn": [{"identifier": order["identifier"][0]}]}, order],
        "partOf": [pressure | {"partOf": [{"reference": "Procedure/s"}]}, procedure],
        "derivedFrom": [pressure | {"derivedFrom": [{"reference": "Observation/s"}]}, study],
        "a contained parent": [
            pressure | {"contained": [procedure], "partOf": [{"reference": "#s"}]}
        ],
        "a contained result": [
            report | {"contained": [pressure | {"id": "p"}], "result": [{"reference": "#p"}]}
        ],
        "a loop": [
            pressure,
            panel | {"derivedFrom": [{"reference": "Observation/s"}]},
            study | {"derivedFrom": [{"reference": f"Observation/{panel['id']}"}]},
        ],
    }


@pytest.mark.parametrize("way", stress_tests(Chart(None)))
def test_a_stress_pressure_is_never_resting_however_it_is_linked(hospital, way):
    chart = Chart(hospital).open()
    assert "other_context" in reasons(chart.fhir(bundle(*stress_tests(chart)[way])))
    assert chart.found == {}
    for resources in permutations(stress_tests(chart)[way]):
        chart.open().fhir(chart.observation(SYSTOLIC, 120, "mm[Hg]"))
        for resource in resources:
            chart.fhir(resource)
        assert chart.found == {"trestbps": 120}


def test_a_parent_may_name_its_part_by_its_full_url(chart):
    pressure = chart.observation(SYSTOLIC, 205, "mm[Hg]", id=None)
    report = chart.report(code=STRESS_TEST, result=[{"reference": "urn:uuid:AB"}])
    entries = [{"fullUrl": "urn:uuid:ab", "resource": pressure}, {"resource": report}]
    assert reasons(chart.fhir(bundle(entry=entries))) == ["other_context"]


def test_a_link_that_a_later_version_adds_counts(chart):
    pressure, procedure = stress_tests(chart)["partOf"]
    chart.fhir(bundle(pressure | {"partOf": []}, procedure))
    assert chart.found == {"trestbps": 205}
    assert chart.fhir(pressure)["observations"] == {}


@pytest.mark.parametrize(
    "child",
    [
        f"OBR|2||C|BP^^L{'|' * 25}^S1&LAB",
        f"OBR|2||C|BP^^L{'|' * 25}P1",
        "ORC|CH||C|||||P1^S1\rOBR|2||C|BP^^L",
        f"OBR|2||C|BP^^L{'|' * 22}{STRESS_TEST}&&LN",
        f"OBR|2||C|BP^^L{'|' * 46}{STRESS_TEST}^^LN",
    ],
    ids=["OBR-29 filler", "OBR-29 placer", "ORC-8", "OBR-26", "OBR-50"],
)
def test_a_child_order_of_a_stress_test(hospital, child):
    parent, child = f"OBR|1|P1|S1^LAB|{STRESS_TEST}^^LN", f"{child}\r{obx(SYSTOLIC, '205', 'mmHg')}"
    for messages in ([f"{parent}\r{child}"], [parent, child], [child, parent]):
        chart = Chart(hospital).open()
        chart.hl7(chart.oru(obx(SYSTOLIC, "120", "mmHg")))
        for lines in messages:
            chart.hl7(chart.message("ORU^R01", lines))
        assert chart.found == {"trestbps": 120}


@pytest.mark.parametrize("status", ["entered-in-error", "cancelled"])
def test_a_withdrawn_report_takes_its_results_back_until_it_is_restored(hospital, status):
    chart = Chart(hospital).open()
    result = chart.observation()
    report = chart.report(result) | stamp(1)
    wrong = report | {"status": status} | stamp(2)
    assert reasons(chart.fhir(bundle(wrong, result))) == ["retracted"] and chart.found == {}
    chart.open().fhir(bundle(report, result))
    receipt = chart.fhir(wrong | {"result": []})
    assert [(each["source"], each["value"]) for each in receipt["used"]] == [
        (f"DiagnosticReport/{report['id']}", None)
    ]
    assert chart.fhir(bundle(report, result | stamp(5)))["observations"] == {}
    assert chart.fhir(report | stamp(3))["observations"] == {"chol": 233}


def test_a_card_does_not_rest_on_a_withdrawn_report(chart):
    result = chart.observation()
    chart.fhir(result)
    wrong = bundle(chart.report(result, status="entered-in-error"))
    [card] = chart.cards(prefetch=chart.prefetch(result) | {"reports": wrong})
    assert card["summary"].startswith("Next test: Total cholesterol")


def test_a_revoked_order_takes_back_its_own_result_only(chart):
    chart.fhir(chart.observation(value=200, at="2024-01-01"))
    chart.fhir(chart.observation(at="2024-02-01", basedOn=[{"reference": "ServiceRequest/1"}]))
    for name, value in (("2", 233), ("1", 200)):
        assert chart.fhir(chart.order(id=name, status="revoked"))["observations"] == {"chol": value}


@pytest.mark.parametrize("step", [1, -1])
def test_a_cancelled_order_keeps_only_what_was_reported_after_it(chart, step):
    cancelled = chart.message("ORU^R01", f"OBR|1||A1|PANEL^^L{'|' * 21}X", sent="20240302")
    for message in [chart.oru(obx(status="C")), cancelled][::step]:
        chart.hl7(message)
    chart.hl7(chart.oru(obx(status="C"), sent="20240303"))
    assert chart.found == {}
    chart.hl7(chart.oru(obx(value="250", status="C"), sent="20240304"))
    assert chart.found == {"chol": 250}


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("order_status", ["", "CM"])
@pytest.mark.parametrize("obr", [(), ("OBR|1|P1||2093-3^^LN",)])
def test_a_result_sent_after_its_orders_cancellation_stands_with_a_warning(
    chart, step, order_status, obr
):
    lines = f"ORC|RE|P1|||{order_status}", "OBR|1|P1||2093-3^^LN", obx()
    result = chart.message("ORU^R01", *lines, sent="20240303")
    cancellation = chart.message("ORM^O01", "ORC|CA|P1", *obr, sent="20240302")
    _, last = [chart.hl7(message) for message in [result, cancellation][::step]]
    assert verdict(last) == "AA" and ("result_stands" in reasons(last)) == (step == 1)
    state = chart.observe(observations={"age": 60})
    assert state["observations"]["chol"] == 233 and "order_cancelled" in warning_codes(state)
    assert "order_cancelled" not in warning_codes(chart.observe(observations={"chol": 233}))


def test_a_refused_cancellation_ends_that_warning(chart):
    chart.hl7(chart.message("ORM^O01", "ORC|CA|P1", sent="20240302"))
    chart.hl7(chart.message("ORU^R01", "OBR|1|P1||2093-3^^LN", obx(), sent="20240303"))
    chart.hl7(chart.message("ORM^O01", "ORC|UC|P1", sent="20240304"))
    assert chart.found == {"chol": 233} and "order_cancelled" not in warning_codes(chart.state)


def test_a_result_whose_last_version_is_a_deletion(hospital):
    chart = Chart(hospital).open()
    result = chart.observation(id="1") | stamp(1)
    first, gone = {"resource": result}, deletion("Observation/1/_history/2")
    dated = deletion("Observation/1", lastModified="2024-03-02T10:00:00Z")
    restored = {"resource": result | stamp(3)}
    for entries, found in (
        ([gone, first], {}),
        ([first, dated], {}),
        ([restored, gone, first], {"chol": 233}),
    ):
        assert chart.open().fhir(bundle(type="history", entry=entries))["observations"] == found
    chart.open().fhir(result)
    assert chart.fhir(bundle(type="transaction", entry=[dated]))["observations"] == {}
    assert chart.fhir(result)["observations"] == {}
    assert chart.fhir(result | stamp(3))["observations"] == {"chol": 233}
    failed = deletion("Observation/1", status="403")
    assert chart.fhir(bundle(type="batch-response", entry=[failed]))["observations"] == {
        "chol": 233
    }


def test_an_order_number_includes_its_namespace(chart):
    chart.hl7(chart.oru(obx(value="260"), order="1001^NORTH", at="20240201"))
    chart.hl7(chart.oru(obx(value="150", status="C"), order="1001^SOUTH", at="20230301"))
    chart.hl7(chart.message("ORM^O01", "ORC|OC||1001^SOUTH"))
    assert chart.found == {"chol": 260}
    relayed = {"order": "1001^NORTH^1.2^ISO", "sender": "ENGINE"}
    chart.hl7(chart.oru(obx(value="", status="W"), **relayed))
    assert chart.found == {}
