"""A result may say yes or no as the training table did."""

import pytest

from workup.catalogue import parse_catalogue
from workup.catalogue.readings import read_value
from workup.errors import FindingError


def read(choices, value):
    test = {"name": "history", "columns": ["answer"], "cost": 0}
    data = {"label": "diagnosis", "tests": [test], "findings": {"answer": {"choices": choices}}}
    return read_value(parse_catalogue(data), "answer", value).value


@pytest.mark.parametrize("no, yes", [("no", "yes"), ("N", "Y"), ("FALSE", "TRUE")])
@pytest.mark.parametrize("given", [("N", "Y"), ("no", "Yes"), ("false", "true"), (False, True)])
def test_any_spelling_of_yes_and_no_is_read(no, yes, given):
    assert [read({no: 0, yes: 1}, value) for value in given] == [no, yes]


@pytest.mark.parametrize(
    "choices, value",
    [({"no": 0, "yes": 1}, "F"), ({"no": 0, "yes": 1, "not examined": 2}, "N")],
)
def test_a_letter_that_may_be_an_initial_is_refused(choices, value):
    with pytest.raises(FindingError, match="must be one of"):
        read(choices, value)
