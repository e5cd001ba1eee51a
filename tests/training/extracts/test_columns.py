"""No column is used for its name alone, and none that changes a result's meaning is ignored."""

import pytest

from tests.support.extracts import CATALOGUE, COLUMNS, HEADER, LOINC, OTHER_VISIT, at, cells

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
        ({"unit": ["ICU", "ED"]}, "may be each result's unit"),
        ({"unit_id": ["17", "12"]}, "Give --unit 'unit_id' if it is"),
        ({"measure": ["mmol/L", "titre"]}, "Give --unit 'measure'"),
        ({"Einheit": ["mM", "mM"]}, "as in --unit 'Einheit'"),
        ({"jednotka": ["ммоль", ""]}, "as in --unit 'jednotka'"),
        ({"prefix": ["<", "~"]}, "Give --comparator 'prefix'"),
        ({"Befundstatus": ["Endbefund", "Storniert"]}, "Give --status 'Befundstatus'"),
        ({"stage": ["Authorised", "Deleted"]}, "Give --status 'stage'"),
        ({"Material": ["Vollblut", "Harn"]}, "Give --specimen 'Material'"),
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
        ({"technician": ["LT", "GE"]}, ["5", "6"]),
        ({"abnormal_flag": [">", "H"]}, [">5", "6"]),
        ({"below_limit": ["less than", ""]}, ["<5", "6"]),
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


def test_a_finding_that_is_all_from_urine_must_be_meant_so(run):
    def from_urine(flags="", **glucose):
        catalogue = CATALOGUE | {"findings": {"glucose": {"unit": "mg/dL"} | glucose}}
        rows = [["1", "glucose", "1000", "mg/dL", "2026-03-01 09:00", "Urine, 24 h"]]
        return run(rows, flags, header=[*HEADER, "specimen"], catalogue=catalogue)

    assert "give --keep-specimen 'glucose=Urine, 24 h'" in from_urine().err
    assert cells(from_urine("--keep-specimen 'glucose=Urine, 24 h'"))[0] == "1000"
    assert cells(from_urine(title="Urinary glucose"))[0] == "1000"
    assert cells(from_urine(codes=[{"system": LOINC, "code": "2350-7"}]))[0] == "1000"


def test_a_specimen_s_type_may_be_a_code(run):
    rows = [at("2026-03-01 08:10", "1000", "122575003"), at("2026-03-01 08:30", "99", "119297000")]
    assert "several specimens" in run(rows, header=[*HEADER, "specimen_type"]).err


@pytest.mark.parametrize("specimens", [["Serum", "Plasma"], ["S-1041", "S-1042"], ["BLD", "NI"]])
def test_one_kind_of_specimen_needs_no_option(beside, specimens):
    assert cells(beside(specimen=specimens)) == ["5", "6"]


@pytest.mark.parametrize(
    "name, words, is_doubtful",
    [
        ("Freigabe", ["Endbefund", "Storniert"], True),
        ("is_deleted", ["1", "0"], True),
        ("marital_status", ["Married", "Married"], False),
        ("flag", ["H", "N"], False),
        ("row_id", ["4711", "4712"], False),
    ],
)
def test_a_column_that_tells_versions_apart_may_be_their_status(run, name, words, is_doubtful):
    rows = [at("2026-03-01 09:00", *each) for each in zip(["140", "14"], words, strict=True)]
    result = run(rows, header=[*HEADER, name])
    assert (result.code, f"Give --status '{name}'" in result.err) == (2 * is_doubtful, is_doubtful)
    assert cells(run(rows, "--status ''", header=[*HEADER, name]))[0] == "140"


def test_a_patient_s_status_is_not_taken_for_a_result_s(run):
    rows = [
        [visit, "2345-7", "90", "mg/dL", f"2026-03-0{visit} {hour}:00", word]
        for visit, word in (("1", "Married"), ("2", "Single"))
        for hour in (10, 11)
    ]
    assert cells(run(rows, header=[*HEADER, "marital_status"])) == ["90", "90"]


def test_a_yes_is_no_amount(run):
    assert cells(run([at("2026-03-01 09:00", "yes"), OTHER_VISIT]))[0] == ""


def test_in_a_row_for_each_draw_a_unit_must_say_whose_it_is(run):
    def draws(*units):
        header = ["visit", "time", "glucose", *units]
        rows = [["1", "2026-03-01 09:00", "5", *["mmol/L"] * len(units)]]
        return run(rows, header=header, columns="--time time")

    assert cells(draws("glucose unit"))[0] == "90"
    assert cells(draws("lactate unit"))[0] == "5"
    assert "not known whose unit" in draws("unit").err
