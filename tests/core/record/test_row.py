"""Which result the model reads, and how versions enter a timeline."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from workup.catalogue import Catalogue
from workup.record import Observation, Source, Standing, Window, fold, row_at, trimmed

START = datetime(2026, 3, 1, 9, tzinfo=UTC)
DAY = 24 * 60


def catalogue(**wbc):
    second = {"repeats": "Troponin", "after": [50, 90], "turnaround": 45}
    tests = [
        {"name": "Blood count", "columns": ["wbc"], "cost": 1},
        {"name": "Troponin", "columns": ["trop"], "cost": 1, "turnaround": 45},
        {"name": "Second troponin", "columns": ["trop_2"], "cost": 1} | second,
    ]
    return Catalogue.model_validate({"label": "ill", "tests": tests, "findings": {"wbc": wbc}})


def at(minutes):
    return START + timedelta(minutes=minutes)


def sent(finding, value, minutes, **fields):
    return Observation(finding, value, observed_at=at(minutes), **fields)


def typed(finding, value, minutes):
    return Observation(finding, value, presumed_at=at(minutes), source=Source.TYPED)


def read(*results, now=0, **wbc):
    """The row, and its values: those in use, and the others."""
    timeline = {str(place): each for place, each in enumerate(results)}
    row = row_at(timeline, catalogue(**wbc), at(now), since=START)
    others = {name: [timeline[id].value for id in ids] for name, ids in row.others.items()}
    return row, {name: timeline[id].value for name, id in row.used.items()}, others


@pytest.mark.parametrize(
    ("take", "value"), [(None, 9), ("last", 9), ("first", 8), ("lowest", 5), ("highest", 20)]
)
def test_a_finding_takes_one_of_the_work_ups_own_results(take, value):
    own = [sent("wbc", 20, 20), sent("wbc", 9, 40), sent("wbc", 8, 0), sent("wbc", 5, 30)]
    row, used, others = read(sent("wbc", 99, -1), sent("wbc", 1, -2), *own, take=take)
    assert used == {"wbc": value}
    assert set(others["wbc"]) == {20, 9, 8, 5} - {value}
    assert row.unused["0"] == "before_work_up"


def test_with_none_of_its_own_a_work_up_takes_the_latest_that_is_young_enough():
    older = sent("wbc", 20, -2 * DAY), sent("wbc", 9, -DAY)
    assert read(*older, take="highest", max_age_days=3)[1:] == ({"wbc": 9}, {})
    row, used, _ = read(*older, max_age_days=3, now=2 * DAY + 1)
    assert (used, set(row.unused.values())) == ({}, {"too_old"})


def test_a_bound_lies_beyond_its_limit():
    results = sent("wbc", 5, 0), sent("wbc", 5, 1, comparator="<"), sent("wbc", 5, 2)
    assert read(*results, take="lowest")[0].used == {"wbc": "1"}


@pytest.mark.parametrize(("minutes", "fills"), [(49, False), (50, True), (90, True), (91, False)])
@pytest.mark.parametrize("name", ["trop", "trop_2"])
def test_a_sample_fills_a_repeat_by_its_time(minutes, fills, name):
    row, used, others = read(sent(name, 7, minutes), sent("trop", 5, 0))
    assert row.windows == {"trop_2": Window(at(50), at(90))}
    assert used == ({"trop": 5, "trop_2": 7} if fills else {"trop": 5})
    assert (others, row.unused) == (({}, {}) if fills else ({"trop": [7]}, {"0": "outside_window"}))


def test_a_repeat_takes_the_first_sample_in_its_window():
    _, used, others = read(sent("trop", 5, 0), sent("trop", 9, 80), sent("trop", 7, 60))
    assert (used, others) == ({"trop": 5, "trop_2": 7}, {"trop_2": [9]})


@pytest.mark.parametrize("first", [sent("trop", 5, -10), sent("trop", 5, 0, whole_day=True)])
def test_an_older_result_or_a_date_starts_no_clock(first):
    assert read(first)[0].windows == {}
    assert "trop_2" not in read(first, sent("trop", 7, 55))[1]


@pytest.mark.parametrize(("entered", "fills"), [(10, False), (135, True), (136, False)])
def test_a_repeat_typed_with_no_time_counts_unless_it_cannot_have_been_in_time(entered, fills):
    assert ("trop_2" in read(sent("trop", 5, 0), typed("trop_2", 7, entered))[1]) == fills
    both_typed = read(typed("trop", 5, 0), typed("trop_2", 7, entered))[1]
    assert ("trop_2" in both_typed) == (entered <= 135)


def test_a_first_result_that_is_typed_late_is_not_its_own_repeat():
    assert read(sent("trop", 5, 0), typed("trop", 5.4, 60))[1] == {"trop": 5}


@pytest.mark.parametrize(
    ("take", "minutes", "blocks"), [("last", 20, True), ("last", 5, False), ("highest", 5, True)]
)
def test_an_unreadable_result_matters_if_it_might_have_been_taken(take, minutes, blocks):
    unreadable = sent("wbc", None, minutes, status=Standing.UNREADABLE)
    row, used, _ = read(unreadable, sent("wbc", 9, 10), take=take)
    assert (used, row.unreadable) == ({"wbc": 9}, ["wbc"] * blocks)


def test_only_a_new_value_answers_a_clinicians_correction():
    result = sent("wbc", 20, 0)
    timeline = {
        "lab": replace(result, status=Standing.OVERRULED),
        "typed": replace(typed("wbc", 9, 30), corrects="lab"),
    }
    assert fold(timeline, {"lab": sent("wbc", 20, 5)}, START) == timeline
    after = fold(timeline, {"lab": sent("wbc", 12, 0)}, START)
    assert [each.value for each in after.values() if each.stands] == [12]


@pytest.mark.parametrize(("minutes", "standing"), [(10, ["lab"]), (-DAY, ["typed", "lab"])])
def test_a_telephoned_result_and_its_message_are_one_result(minutes, standing):
    after = fold({"typed": typed("wbc", 9, 30)}, {"lab": sent("wbc", 9, minutes)}, START)
    assert [id for id, each in after.items() if each.stands] == standing


def test_a_long_series_keeps_its_extremes_and_its_first():
    values = [7, *[8] * 20, 30, 1, *[8] * 500]
    timeline = {str(n): sent("wbc", value, n) for n, value in enumerate(values)}
    kept = trimmed(timeline, (), START)
    assert len(kept) < 120 and {each.value for each in kept.values()} == {7, 8, 30, 1}
