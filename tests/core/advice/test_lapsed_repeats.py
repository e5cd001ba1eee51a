"""How a repeat whose window has closed enters the retracing of earlier rounds."""

import pytest

from tests.support.repeated_troponin import serial_model
from workup.advice import Case, case_state
from workup.advice.cases import history_of
from workup.catalogue import Reading

REPEAT = frozenset({"Second troponin"})


@pytest.mark.parametrize(
    ("paid", "lapsed", "was_available"),
    [({"Troponin"}, REPEAT, True), ({"Troponin"}, frozenset(), False), (set(), REPEAT, False)],
)
def test_only_a_repeat_that_lapsed_during_the_work_up_was_available(paid, lapsed, was_available):
    model = serial_model()
    case = Case({"trop": Reading(6)}, unavailable=REPEAT, lapsed=lapsed, paid=frozenset(paid))
    _, gave_nothing = history_of(model, case, case_state(model, case))
    assert gave_nothing.tolist() == [False, False, False, was_available]
