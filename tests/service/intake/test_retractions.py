"""A correction or a retraction reaches its result, whatever time it bears."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.committee import RED_FLAGS, clinic_model_under
from tests.support.hospital import Chart, obx
from tests.support.service import running
from workup import save_model


@pytest.mark.parametrize("order", ["A1", ""])
@pytest.mark.parametrize("at", ["", "202403011130+0000"])
def test_a_retraction_finds_its_value_in_a_series(chart, order, at):
    for value, hour in ((400, "08"), (200, "09")):
        chart.hl7(chart.oru(obx(value=value, at=f"20240301{hour}00+0000"), order=order))
    chart.hl7(chart.oru(obx(value=400, status="W", at=at), order=order))
    assert [each["value"] for each in chart.state["results"]] == [200]


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("status", ["C", "W"])
@pytest.mark.parametrize("at", ["", "20240301", "19990101", "29990101", "99999999"])
def test_the_first_value_never_stays(chart, at, status, step):
    first = chart.oru(obx(value=400, at="202403010800+0000"))
    amended = chart.oru(obx(value=200, status=status, at=at), sent="202403011300+0000")
    for message in (first, amended)[::step]:
        chart.hl7(message)
    assert 400 not in [each["value"] for each in chart.state["results"]]


@pytest.mark.parametrize("at", ["", "202403010830+0000", "202403011130+0000"])
@pytest.mark.parametrize(("status", "value"), [("C", 210), ("W", "")])
def test_an_amendment_that_fits_several_results_removes_none(chart, at, status, value):
    for sent, hour in ((200, "08"), (400, "09")):
        chart.hl7(chart.oru(obx(value=sent, at=f"20240301{hour}00+0000")))
    amendment = chart.oru(obx(value=value, status=status, at=at))
    for _ in range(2):
        chart.hl7(amendment)
        state = chart.state
        assert {200, 400, value or 200} <= {each["value"] for each in state["results"]}
        assert "unreadable_result" in [each["code"] for each in state["warnings"]]


def test_a_red_flag_outlasts_a_correction_that_may_be_of_another_result(tmp_path):
    save_model(clinic_model_under(RED_FLAGS), tmp_path / "models" / "clinic")
    with running(tmp_path / "models", f"sqlite:///{tmp_path}/a.db") as client:
        chart = Chart(client, "clinic").open()
        now = datetime.now(UTC)
        for value, status, minutes in ((90, "F", 30), (150, "F", 10), (95, "C", 25)):
            at = f"{now - timedelta(minutes=minutes):%Y%m%d%H%M%z}"
            chart.hl7(chart.oru(obx("enzyme^^urn:workup:clinic", value, "U/L", status, at=at)))
        assert {"red_flag", "unreadable_result"} <= {w["code"] for w in chart.state["warnings"]}
