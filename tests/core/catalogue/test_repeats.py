"""A repeat pairs with the test that it repeats, and a catalogue that leaves doubt is refused."""

import numpy as np
import pytest

from workup import CatalogueError
from workup.catalogue import (
    LOINC,
    Codebook,
    Coding,
    Reading,
    Repeat,
    Rules,
    catalogue_data,
    parse_catalogue,
    read_quantity,
)

FIRST = {"name": "First", "columns": ["trop", "ck"], "cost": 12, "turnaround": 45}
SECOND = FIRST | {"name": "Second", "columns": ["trop_2", "ck_2"], "repeats": "First"}
SECOND |= {"after": [50, 90]}
THIRD = {"name": "Third", "columns": ["trop_3"], "cost": 9, "repeats": "First", "after": [170, 200]}
TROPONIN = {"unit": "ng/L", "min": 0, "conversions": {"ug/L": 1000}, "title": "Troponin"}
TROPONIN |= {"codes": [{"system": LOINC, "code": "67151-1"}], "aliases": ["tnt"]}


def catalogue(*tests, **fields):
    data = {"label": "dx", "tests": tests or [FIRST, SECOND], "findings": {"trop": TROPONIN}}
    return parse_catalogue(data | {"diagnoses": {"ill": None, "well": None}} | fields)


def test_columns_pair_in_order():
    serial = catalogue(THIRD | {"repeats": "Second", "columns": ["trop_2_b"]}, SECOND, FIRST)
    assert serial.repeats_of("trop") == [
        Repeat("trop_2", of="trop", original="trop", earliest=50, latest=90),
        Repeat("trop_2_b", of="trop_2", original="trop", earliest=170, latest=200),
    ]
    assert [serial.original(name) for name in ("ck", "ck_2")] == ["ck", "ck"]


def test_a_window_includes_both_ends_and_never_the_first_sample():
    repeat = catalogue().repeats["trop_2"]
    assert [repeat.admits(at) for at in (49.9, 50, 90, 90.1)] == [False, True, True, False]
    assert not catalogue(FIRST, SECOND | {"after": [0, 90]}).repeats["trop_2"].admits(0)


def test_a_repeat_is_read_as_its_original():
    serial = catalogue(categorical=["ck"], missing=[999])
    assert read_quantity(serial, "trop_2", 0.02, "ug/L") == Reading(20)
    assert read_quantity(serial, "trop_2", 999) is None
    assert serial.finding("trop_2").codes == serial.finding("trop").codes
    assert serial.finding("trop_2").aliases == () and serial.is_category("ck_2")
    assert {serial.finding(name).take for name in serial.columns} == {"first"}
    assert list(catalogue_data(serial)["findings"]) == ["trop"]


def test_a_shared_code_leads_to_the_original_and_orders_the_repeat():
    order = {"codes": [{"system": "lab", "code": "TN"}]}
    codebook = Codebook("m", catalogue(FIRST | order, SECOND))
    assert codebook.findings([Coding(LOINC, "67151-1")]) == ["trop"]
    assert codebook.tests([Coding("lab", "TN")]) == ["First"]
    assert codebook.test_codes("Second") == codebook.test_codes("First")


def test_a_repeat_waits_for_the_first_result_and_for_its_window():
    rules = Rules(catalogue(FIRST, SECOND | {"cost": 0}, waiting_price=60))
    assert rules.ready(np.array([False, False])).tolist() == [True, False]
    assert rules.apart[0, 1] and not rules.free[1]
    assert rules.turnaround.tolist() == rules.waiting.tolist() == [45, 50]


@pytest.mark.parametrize(
    "tests, findings, message",
    [
        ([FIRST, SECOND | {"after": None}], {}, "needs both 'repeats'.*and 'after'"),
        ([FIRST | {"after": [1, 2]}], {}, "needs both 'repeats'"),
        ([FIRST, SECOND | {"after": 60}], {}, r"such as \[50, 90\]"),
        ([FIRST, SECOND | {"after": [90, 50]}], {}, "earliest minute and then the latest"),
        ([FIRST, SECOND | {"after": [1, 1e11]}], {}, "within ten years"),
        ([FIRST, SECOND | {"repeats": "Frist"}], {}, "'Frist', which is unknown.*First"),
        ([FIRST, SECOND | {"repeats": "Second"}], {}, "repeats itself"),
        ([FIRST, SECOND | {"columns": ["a", "b", "c"]}], {}, "which has only 2"),
        ([FIRST, SECOND | {"columns": ["ck_2"]}], {}, "would repeat 'trop' and not 'ck'"),
        ([FIRST, SECOND | {"columns": ["ck2", "trop2"]}], {}, "would repeat 'trop' and not 'ck'"),
        ([FIRST, SECOND | {"columns": ["later"]}], {}, "To repeat only some findings"),
        ([FIRST, SECOND, THIRD | {"after": [90, 200]}], {}, "both 'Second' and 'Third'"),
        ([FIRST | {"group": "g"}, SECOND | {"group": "g"}], {}, "needs a new sample"),
        ([FIRST, SECOND], {"trop": {"take": "highest"}}, "take their first result"),
        ([FIRST, SECOND], {"trop_2": {"unit": "ug/L"}}, "inherits its 'unit'"),
        ([FIRST], {"trop": {"take": "worst"}}, "'first', 'last', 'lowest' or 'highest'"),
        ([FIRST], {"trop": {"decimals": 1, "choices": {"a": 1}}}, "decimals is for a number"),
    ],
)
def test_refused(tests, findings, message):
    with pytest.raises(CatalogueError, match=message):
        catalogue(*tests, findings=findings)


@pytest.mark.parametrize(
    "sent, read",
    [
        ((6.45,), Reading(6.5)),
        ((6.4499,), Reading(6.4)),
        ((47, "mmol/mol"), Reading(6.5)),  # 6.4516
        ((46, "mmol/mol"), Reading(6.4)),  # 6.3601
        ((4, "%", "<"), Reading(4, "<")),
        ((20, "mmol/mol", "<"), Reading(4, "<=")),  # below 3.9816, which may print as 4.0
    ],
)
def test_decimals_round_after_conversion(sent, read):
    conversions = {"mmol/mol": {"factor": 0.09148, "offset": 2.152}}
    entry = {"unit": "%", "decimals": 1, "conversions": conversions}
    assert read_quantity(catalogue(findings={"ck": entry}), "ck_2", *sent) == read
