"""Which result stands when the clocks change, and when a time's zone is not known."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.hospital import Chart, obx
from tests.support.service import running, warning_codes

# New York's clocks went back from 02:00 to 01:00 on this day.
DAY = "20251102"


@pytest.fixture(scope="module", params=["America/New_York", None])
def site(request, heart_models, tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('clocks')}/a.db"
    with running(heart_models, url, time_zone=request.param) as client:
        client.knows_zone = request.param is not None
        yield client


def send(chart, value, order, at, sent, status="F"):
    chart.hl7(chart.oru(obx(value=value, status=status), order=order, at=at, sent=sent))


def test_a_result_sent_again_after_the_clocks_change_keeps_its_time(site):
    chart = Chart(site).open()
    send(chart, 150, "A", "202511012100", "202511012110-0400")
    send(chart, 400, "B", "202511012130", "202511012140-0400")
    send(chart, 150, "A", "202511012100", f"{DAY}0900-0500")
    assert (chart.found, len(chart.state["results"])) == ({"chol": 400}, 2)
    send(chart, 160, "A", "202511012100", f"{DAY}0910-0500", "C")
    assert (chart.found, len(chart.state["results"])) == ({"chol": 400}, 2)


def test_a_result_first_sent_after_the_clocks_change_does_not_pass_a_later_one(site):
    chart = Chart(site).open()
    send(chart, 400, "B", "202511012130", "202511012140-0400")
    send(chart, 150, "A", "202511012100", f"{DAY}0900-0500")
    assert chart.found == {"chol": 400}
    assert ("time_in_doubt" in warning_codes(chart.state)) is not site.knows_zone


@pytest.mark.parametrize("values", [(210, 220), (210, 220, 210)])
def test_the_hour_that_repeats_drops_no_correction(site, values):
    chart = Chart(site).open()
    send(chart, 200, "A", f"{DAY}0010", f"{DAY}0020")
    for value, minute in zip(values, (50, 10, 20), strict=False):
        send(chart, value, "A", f"{DAY}0010", f"{DAY}01{minute}", "C")
    assert chart.found == {"chol": values[-1]}


def test_two_samples_in_the_hour_that_repeats_go_by_arrival_and_say_so(site):
    chart = Chart(site).open()
    send(chart, 150, "A", f"{DAY}0140", f"{DAY}0150")
    send(chart, 400, "B", f"{DAY}0110", f"{DAY}0120")
    assert chart.found == {"chol": 400} and "time_in_doubt" in warning_codes(chart.state)


@pytest.mark.parametrize("offset", [10, -8])
@pytest.mark.parametrize("typed_last", [True, False])
def test_a_time_with_no_zone_is_not_taken_for_utc(heart_models, sqlite_url, offset, typed_last):
    now = datetime.now(UTC)

    def message(value, hours_ago):
        clock = f"{now + timedelta(hours=offset - hours_ago):%Y%m%d%H%M}"
        send(chart, value, "A", clock, clock)

    def typed(value, hours_ago):
        at = (now - timedelta(hours=hours_ago)).isoformat()
        chart.observe(observations={"chol": {"value": value, "observed_at": at}})

    with running(heart_models, sqlite_url) as client:
        chart = Chart(client).open()
        first, second = (message, typed) if typed_last else (typed, message)
        first(150, 2)
        assert "time_in_doubt" not in warning_codes(chart.state)
        second(400, 0)
        state = chart.observe(observations={"fbs": "no"})
    assert state["observations"]["chol"] == 400 and "time_in_doubt" in warning_codes(state)


@pytest.mark.parametrize("offset", [10, 0, -8])
def test_an_older_sample_with_no_zone_yields_to_a_typed_value(heart_models, sqlite_url, offset):
    sent = datetime.now(UTC) + timedelta(hours=offset)
    with running(heart_models, sqlite_url) as client:
        chart = Chart(client).open(observations={"chol": 400})
        send(chart, 150, "A", f"{sent - timedelta(hours=3):%Y%m%d%H%M}", f"{sent:%Y%m%d%H%M}")
        assert chart.found == {"chol": 400} and "time_in_doubt" not in warning_codes(chart.state)
