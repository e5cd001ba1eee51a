"""When a result was taken, however the extract writes it."""

import pytest

from tests.support.extracts import HEADER, OTHER_VISIT, VISITS, at, cells


@pytest.mark.parametrize(
    "time, flags, taken",
    [
        ("01/03/2026 09:00", "--time-format '%d/%m/%Y %H:%M'", "90"),
        ("01/03/2026 09:00", "--time-format '%m/%d/%Y %H:%M'", ""),
        ("1 Mar 2026 9:00 AM", "", "90"),
        ("202603010900", "", "90"),
        ("2026/03/01 09:00:00", "", "90"),
        ("2026-03-01T07:30Z", "--timezone Europe/Berlin", "90"),
        ("2026-03-01T13:30:00+00:00", "--timezone Europe/Berlin", ""),
        ("2026-03-01 14:00:00.5", "", ""),
        ("1 Mar 2026 1:59:30 PM", "", "90"),
        ("01.03.26 9:05", "--time-format '%d.%m.%y %H:%M'", "90"),
        ("2026-03-01 09:00:00 Europe/Berlin", "--timezone Europe/London", "90"),
        ("2026-03-01 24:00", "--within-hours 16", "90"),
        ("01.03.2026 09:00:00", "--time-format '%d.%m.%Y %T'", "90"),
        ("2026-03-01", "", ""),
        ("2026-03-01", "--within-hours 16", "90"),
    ],
)
def test_times_are_read(run, time, flags, taken):
    assert cells(run([at(time), OTHER_VISIT], flags))[0] == taken


@pytest.mark.parametrize(
    "time", ["2026-03-01 10:00:00 +01:00", "2026-03-01 10:00 +0100", "01MAR2026:09:00:00"]
)
def test_databases_write_times_in_their_own_ways(run, time):
    assert cells(run([at(time)], "--timezone UTC --within-hours 1")) == ["90", ""]


def test_the_hospital_s_midnight_is_no_time_when_it_is_stored_as_utc(run):
    rows = [at(f"2026-03-0{day}T23:00:00Z") for day in (1, 2, 3)]
    visits = [VISITS[0], ["1", "2026-03-01 22:00", "", "ill"]]
    assert "midnight in place of" in run(rows, "--timezone Europe/Berlin", visits=visits).err


def test_a_date_and_a_clock_may_both_be_digits(run):
    rows = [at("20260301", "90", "090000")]
    assert cells(run(rows, "--time time+clock", header=[*HEADER, "clock"]))[0] == "90"


def test_a_visit_that_starts_on_a_bare_date_is_warned_of(run):
    result = run([at("2026-03-01 01:00")], visits=[VISITS[0], ["1", "2026-03-01", "", "ill"]])
    assert cells(result) == ["90"] and "1 visits have a date and no time in 'arrived'" in result.err


@pytest.mark.parametrize(
    "times, flags, message",
    [
        (["13/03/2026 09:00", "01/03/2026 09:00"], "", "row 3, --time: its day and month"),
        (["01.03.26 09:00"], "", "could be swapped"),
        (["2026-03-01T09:00:00+01:00"], "", "--timezone"),
        (["2026-03-01T09:00:00Z"], "", "--timezone"),
        (["2026-03-01 09:00:00 EST"], "", "those of --timezone"),
        (
            ["2026-03-01 09:00", "2026-03-01 10:00", "2026-03-01 11:00 IST"],
            "--timezone Europe/London",
            "several zones",
        ),
        (["46082.4"], "", "--time-format minutes"),
        (["09:00"], "", "DATE+TIME"),
        (["09:00"], "--time-format %H:%M", "DATE+TIME"),
        (["2026-03-01 09:00"], "--time-format %Q", "--time-format must"),
        (["2026-03-01 09:00"], "--time-format minutes", "has dates in --time"),
    ],
)
def test_a_doubtful_time_is_refused(run, times, flags, message):
    result = run(list(map(at, times)), flags)
    assert result.code == 2 and message in result.err


@pytest.mark.parametrize("letters, zone", [("BST", "Europe/London"), ("EDT", "America/New_York")])
def test_letters_are_those_of_the_hospital_s_zone(run, letters, zone):
    rows = [
        at(f"2026-07-01 {clock} {letters}", n)
        for n, clock in enumerate(("09:30", "10:30", "19:00"))
    ]
    visits = [VISITS[0], ["1", "2026-07-01 10:00", "", "ill"]]
    assert cells(run(rows, f"--timezone {zone} --take last", visits=visits)) == ["1"]


def test_a_window_is_of_real_hours_when_the_clocks_change(run):
    visits = [VISITS[0], ["1", "2026-03-28 23:00", "", "ill"]]
    assert cells(run([at("2026-03-29 05:45")], "--timezone Europe/Berlin", visits=visits)) == ["90"]


@pytest.mark.parametrize("midnights, taken", [(1, "90"), (3, "")])
def test_midnight_is_no_time_where_it_is_implausibly_common(run, midnights, taken):
    rows = [at(f"2026-03-0{2 + day} 00:00:00") for day in range(midnights)]
    assert cells(run([*rows, OTHER_VISIT], "--within-hours 20"))[0] == taken


@pytest.mark.parametrize(
    "date, clock, flags",
    [
        ("2026-03-01", "09:00", ""),
        ("2026-03-01 00:00:00", "1899-12-30 09:00:00", ""),
        ("01.03.2026", "0900", "--time-format %d.%m.%Y"),
        ("03/01/2026", "9:00 AM", "--time-format '%m/%d/%Y %I:%M %p'"),
    ],
)
def test_a_date_and_a_clock_may_have_a_column_each(run, date, clock, flags):
    result = run(
        [at(clock, "90", date)],
        f"--time day+time --within-hours 1 {flags}",
        header=[*HEADER, "day"],
    )
    assert cells(result) == ["90", ""]


@pytest.mark.parametrize("arrived, decided", [("0", "120"), VISITS[1][1:3]])
def test_times_may_be_minutes_from_admission(run, arrived, decided):
    rows = [at(minutes, n) for n, minutes in enumerate(("-5", "30", "120", "121"))]
    visits = [VISITS[0], ["1", arrived, decided, "ill"]]
    flags = "--time-format minutes --until decided"
    assert cells(run(rows, flags, visits=visits)) == ["1"]
    assert cells(run(rows, f"{flags} --take last", visits=visits)) == ["2"]
