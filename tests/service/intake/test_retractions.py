"""A correction or a retraction reaches its result, whatever time it bears."""

import pytest

from tests.support.hospital import obx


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
