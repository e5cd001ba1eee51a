"""No column is used for its name alone, and none that changes a result's meaning is ignored."""

import pytest

from tests.support.extracts import COLUMNS, HEADER, OTHER_VISIT, at, cells

NO_UNIT = COLUMNS.replace("--unit unit", "")
GLUCOSE = [["1", "2345-7", "5", "2026-03-01 09:00"], ["2", "2345-7", "6", "2026-03-02 09:00"]]


@pytest.fixture
def beside(run):
    """Two glucose results, beside these columns."""

    def beside(flags="", **more):
        rows = [[*row, *cells] for row, *cells in zip(GLUCOSE, *more.values(), strict=True)]
        return run(rows, flags, header=["visit", "code", "value", "time", *more], columns=NO_UNIT)

    return beside


@pytest.mark.parametrize("name", ["unit", "reference_unit", "Einheit"])
def test_units_are_found_by_their_cells(beside, name):
    assert cells(beside(**{name: ["mmol/L", "mg/dL"]})) == ["90", "6"]
    assert cells(beside("--unit ''", **{name: ["mmol/L", "mg/dL"]})) == ["5", "6"]


def test_a_unit_that_is_assumed_is_said_to_be(beside):
    result = beside(flag=["H", "L"], care_unit=["ICU", "ED"], sex=["F", "F"], upper=["100", "100"])
    assert cells(result) == ["5", "6"] and "has no column of units" in result.err


@pytest.mark.parametrize(
    "more, message",
    [
        ({"unit": ["ICU", "ED"]}, "holds no unit that is known"),
        (
            {"sent": ["mmol/L", "mg/dL"], "shown": ["mg/dL"] * 2},
            "'sent', 'shown' of results could each",
        ),
        ({"operator": ["<", "1042"]}, "row 3, column 'operator': it is no comparator"),
    ],
)
def test_a_doubtful_column_stops_the_command(beside, more, message):
    result = beside(**more)
    assert result.code == 2 and message in result.err


@pytest.mark.parametrize(
    "more, read",
    [
        ({"operator": ["1042", "77"]}, ["5", "6"]),
        ({"sign": ["<", ""]}, ["<5", "6"]),
        ({"RESULT_MODIFIER": ["LT", "EQ"], "NORM_MODIFIER_LOW": ["GE", "GE"]}, ["<5", "6"]),
        ({"RESULT_MODIFIER": ["NI", "GE"]}, ["5", ">=6"]),
    ],
)
def test_only_comparators_make_a_bound(beside, more, read):
    assert cells(beside(**more)) == read


@pytest.mark.parametrize("sign, read", [("4171756", "<6"), ("=", "<6"), (">", "")])
def test_a_bound_may_be_stated_twice(run, sign, read):
    rows = [at("2026-03-01 09:00", "<6", sign), [*OTHER_VISIT, ""]]
    assert cells(run(rows, header=[*HEADER, "operator_concept_id"]))[0] == read


@pytest.mark.parametrize("name", ["fluid", "Material"])
def test_urine_glucose_is_not_blood_glucose(run, name):
    rows = [at("2026-03-01 08:10", "1000", "Urine"), at("2026-03-01 08:30", "99", "Serum")]
    header = [*HEADER, name]
    assert "several specimens: 'Serum', 'Urine'" in run(rows, header=header).err
    assert cells(run(rows, "--keep-specimen blood", header=header))[0] == "99"
    assert cells(run(rows, "--keep-specimen glucose=urine", header=header))[0] == "1000"
    assert "Every result of 'glucose' is from 'Urine'" in run(rows[:1], header=header).err


@pytest.mark.parametrize("specimens", [["Serum", "Plasma"], ["S-1041", "S-1042"], ["BLD", "NI"]])
def test_one_kind_of_specimen_needs_no_option(beside, specimens):
    assert cells(beside(specimen=specimens)) == ["5", "6"]


def test_a_status_column_that_is_not_used_is_named(beside):
    result = beside(Befundstatus=["Endbefund", "Storniert"])
    assert cells(result) == ["5", "6"] and "give --status 'Befundstatus'" in result.err


def test_in_a_row_for_each_draw_a_unit_must_say_whose_it_is(run):
    def draws(*units):
        header = ["visit", "time", "glucose", *units]
        rows = [["1", "2026-03-01 09:00", "5", *["mmol/L"] * len(units)]]
        return run(rows, header=header, columns="--time time")

    assert cells(draws("glucose unit"))[0] == "90"
    assert cells(draws("lactate unit"))[0] == "5"
    assert "not known whose unit" in draws("unit").err
