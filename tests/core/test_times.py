"""The one reader of times."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workup.catalogue import Unusable
from workup.times import Precision, read_time, read_time_in_message

LONDON, NEW_YORK = ZoneInfo("Europe/London"), ZoneInfo("America/New_York")


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.mark.parametrize(
    "text",
    [
        *("2026-07-01T10:30", "2026-07-01 10:30:00.000", "202607011030", "20260701T103000"),
        *("2026-07-01 10:30 BST", "2026-07-01 10:30:00 bst", "2026-07-01T09:30Z"),
        *("2026-07-01 09:30 GMT", "2026-07-01 10:30+01", "2026-07-01 10:30 +01:00"),
        *("202607010530-0400", "2026-07-01 15:00 UTC+05:30"),
    ],
)
def test_spellings_of_one_instant(text):
    moment = read_time(text, LONDON)
    assert (moment.at, moment.doubt) == (utc("2026-07-01 09:30"), None)


@pytest.mark.parametrize(
    ("text", "zone"),
    [
        ("2026-07-01 10:30 BST", None),
        ("2026-07-01 10:30 BST", ZoneInfo("Asia/Dhaka")),
        ("2026-07-01 10:30 EST", NEW_YORK),
        ("2026-07-01 10:30 PM", LONDON),
        ("2026-07-01 10:30+19:00", None),
        ("2026-02-30", None),
        ("0001-01-01T00:00+05:00", None),
        ("10:30", None),
    ],
)
def test_what_cannot_be_placed_is_refused(text, zone):
    with pytest.raises(Unusable):
        read_time(text, zone)


def test_a_date_says_how_far_it_goes():
    texts = ("2026", "2026-03", "20260301", "2026-03-01T00:00")
    assert [read_time(text, LONDON).precision for text in texts] == list(Precision)


def test_the_hour_that_repeats_has_two_instants_unless_its_letters_tell():
    moment = read_time("2025-11-02 01:30", NEW_YORK)
    both = [utc("2025-11-02 05:30"), utc("2025-11-02 06:30")]
    assert [moment.at, moment.later] == both
    assert [read_time(f"2025-11-02 01:30 {z}", NEW_YORK).at for z in ("EDT", "EST")] == both


@pytest.mark.parametrize("zone", [NEW_YORK, None])
def test_no_stamp_in_the_hour_that_repeats_is_older_than_another(zone):
    def stamps(day):
        return [read_time(day + t, zone).stamp for t in ("0050", "0140", "0110", "0200")]

    before, one, other, after = stamps("20251102")
    assert before < one == other < after
    assert stamps("20251103")[1] > stamps("20251103")[2]


@given(st.integers(0, 365 * 24), st.integers(0, 200 * 24))
def test_a_result_has_its_own_offset_whenever_it_is_sent(hour, delay):
    taken = utc("2025-01-01 00:30") + timedelta(hours=hour)
    sent = read_time((taken + timedelta(hours=delay)).astimezone(NEW_YORK).isoformat(), None)
    clock = f"{taken.astimezone(NEW_YORK):%Y%m%d%H%M}"
    for zone in (NEW_YORK, None):
        moment = read_time_in_message(clock, zone, sent)
        assert moment.at == taken or moment.doubt
    assert read_time_in_message(clock, NEW_YORK, sent).at == read_time(clock, NEW_YORK).at


def test_a_sender_in_another_zone_keeps_its_offset():
    moment = read_time_in_message("202607011200", NEW_YORK, read_time("202607011300+0900", None))
    assert (moment.at, moment.doubt) == (utc("2026-07-01 03:00"), None)
