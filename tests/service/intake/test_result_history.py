"""Results that wait, fail, are corrected, are retracted, or come late or twice."""

from datetime import UTC, datetime, timedelta
from itertools import permutations

import pytest

from tests.support.hospital import SYSTOLIC, Chart, bundle, concept, obx, quantity, reasons
from tests.support.service import running


@pytest.fixture(params=["fhir", "hl7"])
def lab(request, chart):
    """Makes versions of one result in either format. Calling a version sends it."""
    statuses = {"F": "final", "C": "corrected", "W": "entered-in-error", "I": "registered"}
    statuses |= {"P": "preliminary", "X": "cancelled"}

    def version(status, value=None, *, name="A1", day=None, unit="mg/dL", to=chart):
        if request.param == "fhir":
            at = day and f"2024-01-{day:02}"
            resource = to.observation(
                value=value, unit=unit, at=at, id=name, status=statuses[status]
            )
            return lambda: to.fhir(resource)
        at = f"202401{day:02}" if day else ""
        message = to.oru(obx(value=value or "", unit=unit, status=status), order=name, at=at)
        return lambda: to.hl7(message)

    return version


def test_a_correction_is_charged_once_and_the_old_message_does_not_undo_it(chart, lab):
    first = lab("F", 233)
    first()
    lab("C", 250)()
    corrected = chart.state
    assert (corrected["observations"], corrected["cost"]["spent"]) == ({"chol": 250}, 7.27)
    assert reasons(first()) == ["duplicate"]
    assert reasons(lab("F", 233)()) == ["duplicate"]
    assert chart.state == corrected


def test_an_old_correction_does_not_undo_a_newer_one(chart, lab):
    versions = [lab("F", 233), lab("C", 250), lab("C", 260)]
    for send in [*versions, versions[1]]:
        send()
    assert chart.found == {"chol": 260}


@pytest.mark.parametrize(
    "statuses", [*map("".join, permutations("PFC")), "CI", "FCW", "WFC", "CWF", "FWC"]
)
def test_versions_may_arrive_in_any_order(chart, lab, statuses):
    for status in statuses:
        lab(status, {"P": 210, "F": 233, "C": 250}.get(status), day=5)()
    assert (chart.found, chart.state["pending"]) == ({} if "W" in statuses else {"chol": 250}, [])


def test_a_retracted_result_is_taken_back_for_good_and_refunds_nothing(chart, lab):
    first = lab("F", 233)
    for send in (first, lab("W", 233), first):
        send()
    assert (chart.found, chart.state["cost"]["spent"]) == ({}, 7.27)


def test_a_retraction_takes_back_only_its_own_result(chart, lab):
    lab("F", 200, name="old", day=1)()
    lab("F", 233, name="middle", day=2)()
    lab("F", 250, name="new", day=3)()
    lab("W", name="old")()
    assert chart.found == {"chol": 250}
    lab("W", name="new")()
    assert chart.found == {"chol": 233}


def test_correcting_an_older_result_leaves_the_latest(chart, lab):
    lab("F", 200, name="old", day=1)()
    lab("F", 250, name="new", day=3)()
    assert reasons(lab("C", 210, name="old")()) == ["superseded"]
    assert chart.found == {"chol": 250}


def test_a_correction_may_move_the_time_back(chart, lab):
    lab("F", 233, day=5)()
    lab("C", 250, day=4)()
    assert chart.found == {"chol": 250}


def test_a_correction_that_cannot_be_read_still_withdraws_the_wrong_value(chart, lab):
    lab("F", 233)()
    assert reasons(lab("C", 250, unit="furlongs")()) == ["unknown_unit"]
    assert chart.found == {}


def test_what_a_clinician_changed_is_not_undone_by_old_messages(chart, lab):
    first = lab("F", 233, day=1)
    first()
    chart.observe(observations={"chol": 240})
    first()
    lab("W", day=1)()
    assert chart.found == {"chol": 240}


def test_a_result_retracted_by_a_clinician_never_comes_back(chart, lab):
    first = lab("F", 233, day=1)
    first()
    chart.observe(retract=["chol"])
    for send in (first, lab("F", 250, name="B", day=2), lab("W", name="B")):
        send()
    assert chart.found == {}


@pytest.mark.parametrize(("status", "value"), [("I", None), ("P", 210)])
def test_a_result_still_to_come_is_pending(chart, lab, status, value):
    lab(status, value)()
    state = chart.state
    assert (state["observations"], state["pending"], state["cost"]["spent"]) == ({}, ["chol"], 0)
    lab("F", 233)()
    assert (chart.found, chart.state["pending"]) == ({"chol": 233}, [])


def test_a_cancelled_test_is_not_zero_and_is_no_longer_awaited(chart, lab):
    lab("I")()
    lab("X", 233)()
    state = chart.state
    assert (state["observations"], state["pending"], state["cost"]["spent"]) == ({}, [], 0)


def test_an_absent_value_is_not_obtained_and_spares_a_value_already_held(chart):
    absent = {"value": None, "dataAbsentReason": concept("error", "urn:reasons")}
    assert chart.fhir(chart.observation(**absent))["unavailable"] == ["chol"]
    chart.fhir(chart.observation())
    state = chart.fhir(chart.observation(**absent))
    assert (state["observations"], state["unavailable"]) == ({"chol": 233}, [])


@pytest.mark.parametrize(
    "fields", [{"status": "entered-in-error"}, {"status": "amended", "code": concept("1-8")}]
)
def test_a_resource_that_no_longer_gives_a_finding_takes_it_back(chart, fields):
    part = {"code": concept(SYSTOLIC), **quantity(135, "mm[Hg]")}
    chart.fhir(chart.observation("85354-9", None, id="bp", component=[part]))
    receipt = chart.fhir(chart.observation("85354-9", None, id="bp") | fields)
    assert receipt["observations"] == {}
    assert [(used["finding"], used["value"]) for used in receipt["used"]] == [("trestbps", None)]


def test_a_value_may_be_corrected_and_then_corrected_back(chart):
    for hour, value in enumerate((233, 250, 233)):
        chart.hl7(chart.oru(obx(value=value, status="C"), sent=f"202403011{hour}00+0000"))
    assert chart.found == {"chol": 233}


def test_a_deleted_result_may_be_replaced_under_its_order(chart):
    for value, status in ((233, "F"), ("", "D"), (250, "F")):
        chart.hl7(chart.oru(obx(value=value, status=status)))
    assert chart.found == {"chol": 250}


def test_status_u_makes_the_preliminary_value_final(chart):
    chart.hl7(chart.oru(obx(value=210, status="P")))
    chart.hl7(chart.oru(obx(value="", unit="", status="U")))
    assert (chart.found, chart.state["pending"]) == ({"chol": 210}, [])


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("together", [True, False])
def test_the_latest_is_chosen_by_instant_across_time_zones(chart, step, together):
    results = [
        chart.observation(value=200, at="2024-03-02T01:00:00+09:00"),
        chart.observation(value=250, at="2024-03-01T14:00:00-05:00"),
    ][::step]
    for resource in [bundle(*results)] if together else results:
        chart.fhir(resource)
    assert chart.found == {"chol": 250}


def test_a_time_with_no_offset_takes_the_senders_and_then_the_hospitals(heart_models, tmp_path):
    with running(
        heart_models, f"sqlite:///{tmp_path}/a.db", time_zone="America/New_York"
    ) as client:
        for sent, hour in (("202407011200+0900", 3), ("202401011200", 16)):
            chart = Chart(client).open()
            chart.hl7(chart.oru(obx(), at="202407011200", sent=sent))
            observed = datetime.fromisoformat(chart.state["observed_at"]["chol"])
            assert observed == datetime(2024, 7, 1, hour, tzinfo=UTC)


def test_the_catalogues_maximum_age_binds(site_chart):
    def aged(days):
        return site_chart.observation(at=(datetime.now(UTC) - timedelta(days=days)).isoformat())

    receipt = site_chart.fhir(bundle(aged(31), site_chart.observation()))
    assert (receipt["observations"], reasons(receipt)) == ({"chol": 233}, ["too_old"])
    assert "undated_result" in str(site_chart.observe(unavailable=["ca"])["warnings"])
    assert reasons(site_chart.fhir(site_chart.observation("30525-0", 49, "a"))) == ["undated"]
    receipt = site_chart.open().fhir(aged(29))
    assert (receipt["observations"], receipt["cost"]["spent"]) == ({"chol": 233}, 0)
    assert "undated_result" not in str(receipt["warnings"])


def test_the_same_resource_again_is_a_duplicate_whatever_its_stamps(chart):
    first = chart.observation(id="c1", meta={"lastUpdated": "2024-03-05T10:00:00Z"})
    correction = chart.observation(
        id="c1", value=250, status="corrected", issued="2024-03-01T10:00:00Z"
    )
    for resource in (first, correction, first):
        chart.fhir(resource)
    assert chart.found == {"chol": 250}


def test_a_value_typed_over_an_equal_result_is_the_clinicians(chart, lab):
    lab("F", 233)()
    chart.observe(observations={"chol": 233})
    lab("W")()
    assert chart.found == {"chol": 233}


@pytest.mark.parametrize("change", [{"retract": ["chol"]}, {"observations": {"chol": 240}}])
def test_a_new_stamp_never_undoes_a_clinician(chart, change):
    earlier, later = ((datetime.now(UTC) - timedelta(hours=n)).isoformat() for n in (2, 1))
    result = chart.observation(at=earlier, meta={"lastUpdated": "2024-03-02T10:00:00Z"})
    chart.fhir(result)
    chart.hl7(chart.oru(obx(SYSTOLIC, "135", "mmHg", "C")))
    chart.observe(**change)
    expected = chart.observe(retract=["trestbps"])["observations"]
    for day, fields in enumerate(({}, {"effectiveDateTime": later}, {"status": "amended"}), 3):
        chart.fhir(result | fields | {"meta": {"lastUpdated": f"2024-03-0{day}T10:00:00Z"}})
        chart.hl7(chart.oru(obx(SYSTOLIC, "135", "mmHg", "C"), sent=f"2024030{day}"))
        assert chart.found == expected
    corrected = {"status": "corrected", "effectiveDateTime": later} | quantity(250, "mg/dL")
    assert chart.fhir(result | corrected | {"meta": {}})["observations"] == {"chol": 250}


def test_the_patients_details_sent_again_do_not_undo_a_corrected_age(chart):
    pid = f"{chart.number}^^^GENERAL||||19600101|M"
    chart.hl7(chart.oru(pid=pid))
    chart.observe(observations={"age": 50}, retract=["sex"])
    chart.hl7(chart.oru(pid=pid, sent="20240302"))
    assert chart.found == {"age": 50}


@pytest.fixture
def copies(chart):
    """Senders of one result's versions: by HL7 in mmol/L, and by FHIR in mg/dL with seconds."""
    statuses = {"F": "final", "C": "corrected", "W": "entered-in-error"}

    def by_hl7(status, value):
        result = obx(value=value and round(value / 38.67, 2), unit="mmol/L", status=status)
        chart.hl7(chart.oru(result, at="202401050800+0100"))

    def by_fhir(status, value):
        at = "2024-01-05T07:00:23Z"
        chart.fhir(chart.observation(value=value or None, at=at, id="1", status=statuses[status]))

    return by_hl7, by_fhir


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("aF bF aW", None),
        ("aF bF bW", None),
        ("aF aW bF", None),
        ("aW bF", None),
        ("aF aC bF", 250),
        ("aF bF aC", 250),
        ("aF bF aC bC bW", None),
        ("aF -- bF", None),
    ],
)
def test_one_result_in_two_formats_is_one_result(chart, copies, step, steps, expected):
    send = dict(zip("ab", copies[::step], strict=True))
    for sender, status in steps.split():
        if sender == "-":
            chart.observe(retract=["chol"])
        else:
            send[sender](status, {"F": 233, "C": 250, "W": ""}[status])
    assert chart.found.get("chol") == (expected and pytest.approx(expected, abs=0.5))


def test_two_values_of_one_minute_are_two_results(chart, copies):
    by_hl7, by_fhir = copies
    by_hl7("F", 300)
    by_fhir("F", 233)
    by_hl7("W", "")
    assert chart.found == {"chol": 233}


def test_a_long_history_is_cut_short_and_what_was_cut_cannot_return(chart):
    def pressure(minute, **fields):
        at = (datetime(2024, 1, 1, tzinfo=UTC) + timedelta(minutes=minute)).isoformat()
        result = chart.observation(SYSTOLIC, 100 + minute % 97, "mm[Hg]", at, id=f"o{minute}")
        return result | fields

    def stored():
        export = chart.client.post("/patients/export", json={"patient_ref": chart.ref}).json()
        return len(str(export["sessions"][0]["sources"]))

    sizes = []
    for first in (1000, 1400):
        results = [pressure(minute) for minute in range(first, first + 400)]
        chart.fhir(bundle(*results, *map(chart.report, results)))
        sizes.append(stored())
    assert sizes[1] < 1.05 * sizes[0]
    for old in (pressure(1000), pressure(1000, status="corrected", effectiveDateTime=None)):
        assert reasons(chart.fhir(old)) == ["superseded"]
    assert chart.fhir(pressure(1799, status="entered-in-error"))["observations"] == {
        "trestbps": 100 + 1798 % 97
    }


@pytest.mark.parametrize(
    ("numbers", "sub_id", "reaches"),
    [
        ("P1|", "1", True),
        ("P1|F1", "", True),
        ("P1|", "", True),
        ("P1|F1", "2", False),
        ("P1|F2", "1", False),
        ("P2|", "1", False),
    ],
)
@pytest.mark.parametrize(("status", "found"), [("W", {}), ("C", {"chol": 250})])
def test_an_amendment_that_says_less_than_its_result_still_reaches_it(
    chart, numbers, sub_id, reaches, status, found
):
    first = obx(sub_id="1", at="202403010800")
    chart.hl7(chart.message("ORU^R01", "OBR|1|P1|F1|PANEL^^L", first))
    amended = obx(value="250", status=status, sub_id=sub_id, at="202403010700")
    chart.hl7(chart.message("ORU^R01", f"OBR|1|{numbers}|PANEL^^L", amended, sent="20240302"))
    assert chart.found == (found if reaches else {"chol": 233})


@pytest.mark.parametrize("order", ["IFA", "FA", "AF", "IAF", "FAF", "AFA"])
@pytest.mark.parametrize(
    ("whole", "less", "sub_id"),
    [("P1|F1", "P1|", ""), ("P1^EHR|F1^LAB", "P1^EHR|", ""), ("P1|F1", "P1|F1", "1")],
)
@pytest.mark.parametrize(("status", "found"), [("W", {}), ("C", {"chol": 250})])
def test_such_an_amendment_counts_in_any_order(chart, order, whole, less, sub_id, status, found):
    messages = {
        "I": (less, obx(value="", status="I"), "2024030109"),
        "F": (whole, obx(sub_id=sub_id), "2024030110"),
        "A": (less, obx(value="250", status=status), "2024030111"),
    }
    for numbers, result, sent in map(messages.get, order):
        request = f"OBR|1|{numbers}|PANEL^^L|||202403010800"
        chart.hl7(chart.message("ORU^R01", request, result, sent=sent))
    assert chart.found == found


def test_a_result_sent_after_such_a_retraction_is_a_new_one(chart):
    chart.hl7(chart.message("ORU^R01", "OBR|1|P1||PANEL^^L", obx(status="W"), sent="2024030109"))
    chart.hl7(chart.message("ORU^R01", "OBR|1|P1|F1|PANEL^^L", obx(), sent="2024030110"))
    assert chart.found == {"chol": 233}


def stamped_on(day):
    return {"meta": {"lastUpdated": f"2024-03-0{day}T10:00:00Z"}}


@pytest.mark.parametrize(
    ("fields", "stands"),
    [
        ({"code": concept("2089-1")} | stamped_on(3), False),
        ({"code": concept("2089-1")} | stamped_on(1), True),
        ({"status": "entered-in-error", "subject": {}}, False),
        ({"status": "entered-in-error", "subject": {}} | stamped_on(1), True),
        ({"status": "corrected", "subject": {"reference": "Patient/other"}}, False),
        ({"subject": {"reference": "Patient/other"}}, True),
        ({"subject": {}} | stamped_on(3), True),
    ],
)
def test_a_later_version_with_another_code_or_patient_takes_the_value_back(chart, fields, stands):
    result = chart.observation()
    chart.fhir(result | stamped_on(2))
    assert chart.fhir(result | fields)["observations"] == ({"chol": 233} if stands else {})
