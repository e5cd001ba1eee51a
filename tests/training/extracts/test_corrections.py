"""A correction or a retraction reaches its result, whatever its word and its time."""

import pytest

from tests.support.extracts import HEADER, OTHER_VISIT, at, cells


@pytest.fixture
def versions(run):
    """Each version is 'clock,value,status', and perhaps its sample."""

    def versions(*texts, flags=""):
        rows = [text.split(",") for text in texts]
        rows = [at(f"2026-03-01 {clock}", value, *more) for clock, value, *more in rows]
        extra = ["Status", "accession"][: len(rows[0]) - len(HEADER)]
        other = [*OTHER_VISIT, "F", "b1"][: len(rows[0])]
        return run([*rows, other], flags, header=[*HEADER, *extra])

    return versions


@pytest.mark.parametrize(
    "first, second, taken",
    [
        ("P", "F", "2"),
        ("F", "C", "2"),
        ("corrected", "final", "1"),
        ("Final", "Modified", "2"),
        ("F", "W", ""),
        ("Final", "Entered in Error", ""),
        ("Final", "Cancelled", ""),
        ("X", "preliminary", ""),
    ],
)
def test_statuses_mean_what_they_do_to_the_service(versions, first, second, taken):
    assert cells(versions(f"09:00,1,{first}", f"09:00,2,{second}"))[0] == taken


def test_an_unknown_status_stops_the_command_and_can_be_mapped(versions):
    rows = ("09:00,1,Endbefund", "09:00,2,Korrigiert")
    result = versions(*rows)
    assert result.code == 2 and "not known: 'Endbefund', 'Korrigiert'" in result.err
    flags = "--status-means endbefund=final --status-means Korrigiert=corrected"
    assert cells(versions(*rows, flags=flags))[0] == "2"
    assert "WORD=MEANING" in versions(*rows, flags="--status-means Endbefund=good").err


@pytest.mark.parametrize(
    "rows, taken",
    [
        (["10:00,900,F", "10:20,190,C"], "190"),
        (["23:00,190,C", "10:00,900,F"], "190"),
        (["10:00,9000,F", "10:20,190,C", "10:40,180,C"], "180"),
        (["09:30,800,P", "10:00,900,F", "10:20,190,C"], "190"),
        (["10:00,900,F", "23:00,900,W"], ""),
        (["10:00,900,F", "10:20,,W"], ""),
        (["10:00,900,F", "10:20,900.0,W"], ""),
        (["10:00,900,F", "10:20,0,W"], ""),
        (["10:00,900,F", ",900,W"], ""),
        (["10:00,900,F", "10:00,190,C", "10:00,180,C"], "180"),
        (["10:00,180,C", "10:00,190,C", "10:00,900,F"], "180"),
        (["10:00,190,W", "10:00,190,C", "10:00,900,F"], ""),
        (["10:00,900,F", "10:20,190,C", "10:40,190,W"], ""),
        (["09:00,900,F", "10:00,80,F", "10:20,900,W"], "80"),
        (["09:00,70,F", "10:00,900,W"], "70"),
        (["09:00,70,F", "10:00,,cancelled"], "70"),
        (["09:00,70,C", "10:00,80,F"], "70"),
    ],
)
def test_a_later_version_reaches_the_only_result_that_it_can_mean(versions, rows, taken):
    assert cells(versions(*rows))[0] == taken


@pytest.mark.parametrize(
    "rows", [["09:00,70,F", "10:00,80,F", "10:20,90,C"], ["09:00,70,C", "10:00,80,F", "11:00,90,C"]]
)
def test_a_correction_that_could_mean_two_things_is_refused(versions, rows):
    result = versions(*rows)
    assert result.code == 2 and "Give --sample" in result.err
    assert cells(versions(*rows, flags="--sample time"))[0] == "70"


@pytest.mark.parametrize(
    "time, value, status", [("2026-03-01 08:30", "70", "W"), ("2026-09-01 09:00", "90", "C")]
)
def test_a_version_before_its_result_or_months_after_it_is_refused(run, time, value, status):
    rows = [at("2026-03-01 09:00", "70", "F"), at(time, value, status)]
    assert "Give --sample" in run(rows, header=[*HEADER, "status"]).err


@pytest.mark.parametrize(
    "clock, answer, status, taken",
    [("09:00", "negative", "Cancelled", ""), ("10:00", "positive", "W", "negative")],
)
def test_a_category_is_withdrawn_by_its_own_answer(run, clock, answer, status, taken):
    rows = [
        ["1", "culture", "negative", "", "2026-03-01 09:00", "F"],
        ["1", "culture", answer, "", f"2026-03-01 {clock}", status],
    ]
    assert cells(run(rows, header=[*HEADER, "status"]), "culture")[0] == taken


def test_a_sample_s_number_is_read_as_an_id_is(versions):
    rows = ("09:00,70,F,77", "10:00,90,C,77.0")
    assert cells(versions(*rows, flags="--sample accession"))[0] == "90"


def test_a_retraction_need_not_repeat_its_specimen(run):
    rows = [at("2026-03-01 09:00", "70", "F", "Blood"), at("2026-03-01 09:00", "", "W", "")]
    result = run(rows, "--keep-specimen blood", header=[*HEADER, "status", "specimen"])
    assert cells(result)[0] == ""


def test_a_retraction_with_no_values_withdraws_its_whole_draw(run):
    rows = [
        ["1", "2026-03-01 08:30", "", "negative", "F"],
        ["1", "2026-03-01 09:00", "70", "", "F"],
        ["1", "2026-03-01 09:00", "", "", "W"],
    ]
    header = ["visit", "time", "glucose", "culture", "status"]
    result = run(rows, header=header, columns="--time time")
    assert (cells(result)[0], cells(result, "culture")[0]) == ("", "negative")


def test_an_order_s_status_does_not_hide_the_result_s(run):
    rows = [at("2026-03-01 09:00", "70", "Completed", each) for each in ("Endbefund", "Storno")]
    result = run(rows, header=[*HEADER, "order_status", "Freigabe"])
    assert "--status 'Freigabe' if it is, and else --status 'order_status'" in result.err


def test_the_sample_says_which_result_is_corrected(versions):
    rows = ("09:00,70,F,a1", "10:00,80,F,a2", "23:00,90,C,a1")
    assert cells(versions(*rows, flags="--sample accession"))[0] == "90"
    assert cells(versions(*rows, flags="--sample accession --take last"))[0] == "80"
