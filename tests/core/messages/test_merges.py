"""Chains of merges."""

from datetime import UTC, datetime
from itertools import permutations

import pytest

from workup.messages import Identifier, Patient, RecordMerge, current_record, whole_record


def record(numbers):
    """From words such as 1, N|9 and G|1|PI. The system G is the hospital's."""
    parts = (word.split("|") if "|" in word else ("G", word, "MR") for word in numbers.split())
    return Patient(None, tuple(Identifier(*each) for each in parts))


def merges(*pairs):
    """Each is an hour after the one before."""
    return [
        RecordMerge(*map(record, pair.split(">")), datetime(2026, 3, 1, hour, tzinfo=UTC))
        for hour, pair in enumerate(pairs)
    ]


def values(numbers):
    return "".join(sorted(each.value for each in numbers))


@pytest.mark.parametrize(
    ("pairs", "members", "survivor"),
    [
        (["A>B", "B>C", "X>A", "Y>C"], "ABCXY", "C"),
        (["B>C", "A>B"], "ABC", "C"),
        (["A>B", "B>A"], "AB", "A"),
        (["A>B", "B>A", "A>B"], "AB", "B"),
        (["A>B", "B>C", "C>A"], "ABC", "A"),
        (["A>B", "A>C"], "AC", "C"),
        (["A X>B", "A>B"], "ABX", "B"),
        (["A>A"], "A", "A"),
    ],
)
def test_every_number_leads_to_one_record_in_any_order_of_arrival(pairs, members, survivor):
    for arrived in permutations(merges(*pairs)):
        for number in members:
            whole = whole_record(record(number), arrived)
            assert values(whole.identifiers) == survivor
            assert values(whole.former) == members.replace(survivor, "")
        assert whole_record(record("Z"), arrived) == record("Z")


def test_two_survivors_of_one_record_are_not_one_patient():
    assert not whole_record(record("B"), merges("A>B", "A>C")).same_as(record("C"))


def test_a_placeholder_that_two_merges_retire_joins_nobody():
    known = merges("A N|000>B N|1", "C N|000>D N|2")
    assert values(current_record(record("A"), known).identifiers) == "B"
    survivor = whole_record(record("B"), known)
    assert survivor.same_as(record("A N|000"))
    assert not any(survivor.same_as(record(other)) for other in ("C N|000", "D", "N|000"))


def test_a_retired_internal_number_is_nobodys_record_number():
    untyped = Patient(None, (Identifier("G", "B"),))
    assert not whole_record(untyped, merges("G|7|PI>B G|8|PI")).same_as(record("7"))


def test_a_number_retired_in_another_system_does_not_turn_results_away():
    survivor = whole_record(record("B"), merges("H|1|MR>B"))
    assert survivor.same_as(record("H|1|MR")) and survivor.same_as(record("B H|2|MR"))
