"""Cells and rows that could be taken for something else are read rightly, or named."""

import datetime
import gzip
import re
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from tests.support.tables import changed, csv_text, read_ward, ward_rows, with_cell, write_csv
from workup import CohortError
from workup.catalogue import parse_catalogue
from workup_training.fitting import data_hash
from workup_training.tables import read_cohort, read_patients, read_table
from workup_training.tables.sheets import workbook_sheets

ROWS = ward_rows(120)
HEADER, BODY = ROWS[0], ROWS[1:]


@pytest.fixture
def read(tmp_path):
    return lambda rows, **catalogue: read_ward(write_csv(tmp_path / "a.csv", rows), catalogue)


@pytest.fixture
def clean(read):
    return read(ROWS)[0]


def cycled(column, *cells, rows=ROWS):
    """The column's cells replaced in turn; None leaves one as it is."""
    turns = iter(cells * len(rows))
    return changed(rows, column, lambda cell: cell if (new := next(turns)) is None else new)


def saved(folder, merged=(), **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append([float(c) if re.fullmatch(r"[\d.]+", str(c)) else c or None for c in row])
    for cells in merged:
        sheet.merge_cells(cells)
    book.save(folder / "a.xlsx")
    return folder / "a.xlsx"


@pytest.mark.parametrize("column", ["crp", "pain", "diagnosis"])
@pytest.mark.parametrize(
    "text",
    [
        *("Not done", "not performed", "UNK", "NASK", ".a", "pending", "X9"),
        *("(not run)", "Not done - patient refused", "Unk.", "n / a"),
    ],
)
def test_one_rule_for_no_result(read, column, text):
    blank, _ = read(cycled(column, None, None, ""))
    worded, _ = read(cycled(column, None, None, text), missing=["x9"])
    np.testing.assert_array_equal(worded.values, blank.values)
    assert worded.catalogue.labels == ("ill", "well") and len(worded) == len(blank)


def test_a_listed_choice_or_diagnosis_is_a_result(read):
    choices = {name: name for name in ("none", "dull", "très vif", "not done")}
    rows = cycled("diagnosis", None, None, "unknown", rows=cycled("pain", None, "Not done"))
    catalogue = {"findings": {"pain": {"choices": choices}}, "diagnoses": {"unknown": None}}
    cohort, _ = read(rows, missing=["not done", "unknown"], **catalogue)
    assert (cohort.values[1::2, 1] == 3).all() and "unknown" in cohort.catalogue.labels


@pytest.mark.parametrize(
    "word", ["ND", "None", "MSK", "N/K", "Test cancelled", "not specified", "-99"]
)
def test_an_ambiguous_word_is_kept_with_a_warning(read, word):
    cohort, warnings = read(cycled("pain", "dull", word))
    assert word.lower() in cohort.catalogue.finding("pain").choices
    assert f"'{word}' counts as an answer" in warnings


@pytest.mark.parametrize("grades", [("1+", "2+"), ("++", "+++"), ("+1", "+2"), ("(+)", "trace")])
def test_a_dash_beside_pluses_is_a_result(read, grades):
    cohort, _ = read(cycled("pain", "-", "–", *grades))
    assert len(cohort.catalogue.finding("pain").levels) == 3
    assert not np.isnan(cohort.values[:, 1]).any()


@pytest.mark.parametrize("grades", [("-", "+1", "+2"), ("None", "1", "2")])
def test_a_lowest_grade_among_numbers_is_not_dropped_unseen(read, grades):
    assert "may be the lowest grade" in read(cycled("crp", *grades))[1]


@pytest.mark.parametrize("flag", [" H", "L", " (H)", " *", " high", " mg/L HH", "↑"])
def test_a_flag_is_dropped(read, clean, flag):
    rows = changed(ROWS, "crp", lambda cell: cell + flag * cell.startswith("2"))
    cohort, warnings = read(rows, findings={"crp": {"unit": "mg/L"}})
    np.testing.assert_array_equal(cohort.values, clean.values)
    assert "a flag after the number" in warnings


@pytest.mark.parametrize(
    "cell, message",
    [("4 haemolysed", "no known unit"), ("4 Mar", "a date"), ("4 mg/L", "only some numbers")],
)
def test_other_text_after_a_number_is_named_in_its_row(read, cell, message):
    with pytest.raises(CohortError, match=f"row 9, column 'crp': .*{message}"):
        read(with_cell(ROWS, 9, "crp", cell))


def test_litres_are_no_flag(read):
    findings = {"crp": {"unit": "mL", "conversions": {"L": 1000}}}
    assert set(read(cycled("crp", "2.5 L"), findings=findings)[0].values[:, 3]) == {2500}


def test_one_cell_of_a_unit_column_does_not_convert_the_rest(read):
    rows = with_cell([[*HEADER, "crp unit"], *([*row, ""] for row in BODY)], 3, "crp unit", "mg/dL")
    findings = {"crp": {"unit": "mg/L", "conversions": {"mg/dL": 10}}}
    with pytest.raises(CohortError, match="row 3, column 'crp unit'"):
        read(rows, ignore=["id", "crp unit"], findings=findings)


def test_decimal_points_elsewhere_settle_a_thousands_comma(read):
    assert set(read(cycled("age", "1,275", "241"))[0].values[:, 0]) == {1275, 241}


def test_codes_keep_their_spelling(read, tmp_path):
    codes = ("038.9", "38.9", "250.1", "250.10", "428.0")
    rows = cycled("pain", "008.45", "345.10", "345.10", "345.1", rows=cycled("diagnosis", *codes))
    cohort, warnings = read(rows, positive="038.9")
    assert [cohort.catalogue.labels[label] for label in cohort.labels[:5]] == list(codes)
    assert cohort.catalogue.finding("pain").levels == ("008.45", "345.10")
    assert "'345.1', '345.10' are one number, and were merged" in warnings
    assert data_hash(read_cohort(tmp_path / "a.csv", cohort.catalogue, trained=True)) == data_hash(
        cohort
    )


def test_a_code_that_looks_like_a_power_of_ten_is_kept(read):
    cohort, _ = read(cycled("diagnosis", "1E50", "1E30", "ill"))
    assert cohort.catalogue.labels == ("1E30", "1E50", "ill")


def test_codes_of_one_number_neither_merge_nor_part_unseen(read):
    assert "different codes" in read(cycled("diagnosis", "100", "100.0", "ill"))[1]
    assert "were merged" in read(cycled("diagnosis", "81.0", "81.00", "ill"))[1]


def test_a_date_s_serial_among_grades_is_named_but_not_among_long_codes(read):
    assert "holds a date" in read(cycled("pain", "negative", "3+", "46086"))[1]
    assert "holds a date" not in read(cycled("pain", "other", "4280", "41071"))[1]


def test_a_model_that_stored_a_code_as_a_number_still_reads_it(read, tmp_path):
    cohort, _ = read(cycled("diagnosis", "38.9", "345.1"), positive=38.9)
    other = write_csv(tmp_path / "b.csv", cycled("diagnosis", "038.9", "345.10"))
    assert data_hash(read_cohort(other, cohort.catalogue, trained=True)) == data_hash(cohort)


def test_a_merged_cell_counts_for_each_of_its_rows(tmp_path, read):
    rows = [HEADER, *sorted(BODY, key=lambda row: row[2])]
    dull = sum(row[2] == "dull" for row in BODY)
    cohort, warnings = read_ward(saved(tmp_path, [f"C2:C{dull + 1}"], ward=rows))
    assert data_hash(cohort) == data_hash(read(rows)[0]) and "merged cells" in warnings


@pytest.mark.parametrize(
    "column, cells",
    [
        ("pain", ("0-2", datetime.datetime(2026, 3, 5))),
        ("pain", ("<1:40", datetime.time(3, 40))),
        ("pain", ("TP53", "2-Sep")),
        ("pain", ("0-2", "46086")),
        ("crp", (None, "46145")),
    ],
)
def test_a_result_that_became_a_date_is_named(tmp_path, column, cells):
    warnings = read_ward(saved(tmp_path, ward=cycled(column, *cells)))[1]
    assert re.search(f"row 3 .*column '{column}': .*date", warnings)


COUNTS = ["", 120, 120, 120, 107, 120, 120]
LABELS = ["Record", "Age at visit", "Pain", "Smoker", "C-reactive protein", "Hb", "Final diagnosis"]
NOT_PATIENTS = {
    "counts and shares": [*ROWS, [], COUNTS, ["", 0.1, 0.2, 0.1, 0.3, 0.1, 0.1]],
    "statistics": [*ROWS, *([name, 50, "", 0.4, 9, 13, ""] for name in ("Mean", "SD", "Max", "n"))],
    "another language": [*ROWS, [], ["Mittelwert", 50, "", 0.4, 9, 13, ""]],
    "no name": [*ROWS, ["", 50.25, "", 0.4, 9.125, 13, ""]],
    "spreads": [*ROWS, ["Mean ± SD", "50 ± 9", "", "", "9 ± 2", "13 ± 1", ""]],
    "formulas": [*ROWS, ["", "=AVERAGE(B2:B121)", "", "", "=MAX(E2:E121)", "", ""]],
    "a subtotal": [*ROWS[:50], ["Subtotal", 999, "", 9, 9, 9, "ill"], *ROWS[50:]],
    "units": [HEADER, ["", "years", "", "", "mg/L", "g/dL", ""], *BODY],
    "dashes": [HEADER, ["", "-", "", "", "-", "-", ""], *BODY],
    "labels": [HEADER, LABELS, *BODY],
}


@pytest.mark.parametrize("name", NOT_PATIENTS)
def test_rows_that_are_not_patients_are_skipped(tmp_path, clean, name):
    warnings = []
    path = saved(tmp_path, ward=NOT_PATIENTS[name])
    patients = read_patients(path, clean.catalogue, warn=warnings.append)
    np.testing.assert_array_equal(patients.values, clean.values)
    assert "skipped" in "".join(warnings)


def test_odd_patients_at_either_end_are_kept(read):
    first, last = ["Min", "NA", "dull", "NA", "NA", "NA", "ill"], ["Max", 9, "", 1, 9, 9, "well"]
    assert len(read([HEADER, first, *BODY, last])[0]) == 122


@pytest.mark.parametrize("last", [["N", 0, 0], ["Y", 0.3, 1.7]])
def test_a_rare_answer_in_the_last_row_is_no_summary(tmp_path, last):
    rows = [["a", "b", "c"], *([["", "Y"][n < 2], 0, 0] for n in range(40)), last]
    assert len(read_table(write_csv(tmp_path / "a.csv", rows), rows[0], print).rows) == 41


def test_a_header_of_two_rows_is_one_header(tmp_path, read, clean):
    upper = ["id", "History", "", "", "Blood", "", "diagnosis"]
    rows = [upper, ["", *HEADER[1:-1], ""], *BODY]
    merged = saved(tmp_path, ["A1:A2", "B1:D1", "E1:F1", "G1:G2"], ward=rows)
    assert data_hash(read_ward(merged)[0]) == data_hash(read(rows)[0]) == data_hash(clean)


def test_row_names_are_skipped_or_named(read, clean, tmp_path):
    numbered = [[number, *row] for number, row in enumerate(BODY, 1)]
    assert data_hash(read([HEADER, *numbered])[0]) == data_hash(clean)
    with pytest.raises(CohortError, match="row names"):
        read([[*HEADER, "notes"], *([*row, ""] for row in numbered)])
    named = [[*HEADER[1:], "notes"], *([*row, ""] for row in BODY)]
    warnings = []
    read_table(write_csv(tmp_path / "b.csv", named), HEADER, warnings.append)
    assert "one cell short" in "".join(warnings)
    spare_delimiter = [HEADER, *([number, *row[1:], ""] for number, row in enumerate(BODY, 1))]
    assert data_hash(read(spare_delimiter)[0]) == data_hash(clean)


def test_the_sheet_with_the_patients_is_chosen(tmp_path):
    path = saved(tmp_path, template=[[*HEADER, "more"]], pilot=ROWS[:31], main=ROWS)
    assert len(read_ward(path)[0]) == 120
    assert len(read_ward(path, sheet="Pilot")[0]) == 30
    with pytest.raises(CohortError, match=r"no sheet 'pilots'.*Did you mean 'pilot'"):
        read_ward(path, sheet="pilots")


@pytest.mark.parametrize(
    "pair",
    [
        "Pos/positive",
        "F/Female",
        "+ve/positive",
        "haemorrhage/hemorrhage",
        "non-smoker/non smoker",
        "sevree/severe",
    ],
)
def test_two_common_spellings_are_pointed_out(read, pair):
    assert "resembles" in read(cycled("pain", *pair.split("/")))[1]


@pytest.mark.parametrize(
    "pair",
    [
        *("complicated/uncomplicated", "typical/atypical", "male/female", "STEMI/NSTEMI"),
        *("appendicitis/no appendicitis", "hypotension/hypertension", "microcytic/macrocytic"),
        *("type 1/type 2", "II/III", "ER+/ER-", "+ve/-ve", "A/AB", "no/normal", "pain/painless"),
        *(
            "abduction/adduction",
            "hepatitis B/hepatitis C",
            "normal/abnormal",
            "小儿支气管炎/小儿支气管肺炎",
            "1-2 d/12 d",
        ),
    ],
)
def test_opposites_are_never_taken_for_spellings(read, pair):
    usual, rare = pair.split("/")
    assert "categor" not in read(cycled("pain", rare, *[usual] * 9))[1]


def test_another_site_s_headers_are_found_by_their_aliases(tmp_path, read):
    aliases = {"findings": {"crp": {"aliases": ["PCR"]}}, "label_aliases": ["outcome"]}
    cohort, _ = read(ROWS, **aliases)
    theirs = with_cell(with_cell(ROWS, 1, "crp", "pcr"), 1, "diagnosis", "Outcome")
    other = read_cohort(write_csv(tmp_path / "b.csv", theirs), cohort.catalogue, trained=True)
    assert data_hash(other) == data_hash(cohort)
    with pytest.raises(CohortError, match="2 columns named 'crp'"):
        read(with_cell(ROWS, 1, "id", "PCR"), **aliases)


@pytest.mark.parametrize("kind", ["sav", "dta", "xport"])
def test_statistics_files_are_read_with_labels_and_missing_codes(tmp_path, clean, kind):
    frame = pd.DataFrame(BODY, columns=[name.replace("ä", "a") for name in HEADER])
    frame = frame.replace("", None).astype(
        dict.fromkeys(["age", "smoker", "crp", "hamoglobin"], float)
    )
    options = {}
    if kind != "xport":
        pain = {1: "none", 2: "dull", 3: "très vif"}
        frame["pain"] = frame["pain"].map({label: code for code, label in pain.items()})
        frame["crp"] = frame["crp"].fillna(999)
        labels = {"pain": pain, "crp": {999: "not done"}}
        options = {"variable_value_labels": labels}
    if kind == "sav":
        options = {"variable_value_labels": {"pain": pain}, "missing_ranges": {"crp": [999]}}
    getattr(pyreadstat, f"write_{kind}")(frame, tmp_path / "export", **options)
    assert data_hash(read_ward(tmp_path / "export")[0]) == data_hash(clean)
    (tmp_path / "cut").write_bytes((tmp_path / "export").read_bytes()[:-2001])
    with pytest.raises(CohortError, match="damaged"):
        read_ward(tmp_path / "cut")


@pytest.mark.parametrize("kind", ["sav", "dta"])
@pytest.mark.parametrize(
    ("codes", "labels", "cells"),
    [
        (
            [41, 96, 97, 98],
            {97: "Refused", 98: "Don't know"},
            ["41", "96", "Refused", "Don't know"],
        ),
        ([4.5, 52, 999], {999: "fehlend"}, ["4.5", "52", "fehlend"]),
        ([-9, 3, 7, 99], {-9: "keine Angabe", 99: "Unknown"}, ["keine Angabe", "3", "7", ".m"]),
        ([0, 4, 10, 99], {0: "no pain", 10: "worst", 99: "asleep"}, ["0", "4", "10", "asleep"]),
        ([0, 20, 88], {0: "None", 88: "not applicable"}, ["0", "20", ""]),
        ([0, 2, 7], {0: "None", 7: "Refused"}, ["0", "2", "Refused"]),
        ([0, 2, 8], {0: "keine", 8: "verweigert"}, ["keine", "2", "verweigert"]),
        ([2, 30], {2: "<5"}, ["<5", "30"]),
        ([0, 2, 100], {0: "None", 100: "Don't know"}, ["0", "2", "Don't know"]),
        ([41, 90, 97], {90: "90 or older", 97: "97 Refused"}, ["41", "90", "97 Refused"]),
    ],
)
def test_a_labelled_code_is_no_amount_except_on_a_scale(tmp_path, kind, codes, labels, cells):
    write = getattr(pyreadstat, f"write_{kind}")
    write(pd.DataFrame({"x": codes}), tmp_path / "a", variable_value_labels={"x": labels})
    assert read_table(tmp_path / "a", ["x"], print).columns[0].cells() == cells


def test_a_sas_data_set_is_read(tmp_path, clean):
    """pyreadstat cannot write one, so `ROWS` went through Stata's format and ReadStat's command."""
    content = gzip.decompress(Path(__file__).with_name("ward.sas7bdat.gz").read_bytes())
    (tmp_path / "export").write_bytes(content)
    assert data_hash(read_ward(tmp_path / "export")[0]) == data_hash(clean)
    (tmp_path / "cut").write_bytes(content[:-2001])
    with pytest.raises(CohortError, match="damaged"):
        read_ward(tmp_path / "cut")


def test_stata_s_single_precision_keeps_a_result_on_its_cut_off(tmp_path):
    pd.DataFrame({"crp": np.float32([5.1, 6.1])}).to_stata(tmp_path / "a.dta", write_index=False)
    assert read_table(tmp_path / "a.dta", ["crp"], print).columns[0].numbers.tolist() == [5.1, 6.1]


def with_stray(folder, xml):
    """The ward's workbook, with more XML at the end of its sheet's last row."""
    with zipfile.ZipFile(saved(folder, ward=ROWS)) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    with zipfile.ZipFile(folder / "stray.xlsx", "w") as book:
        for name, part in parts.items():
            book.writestr(name, part.replace(b"</row></sheetData>", xml + b"</row></sheetData>"))
    return folder / "stray.xlsx"


@pytest.mark.parametrize(
    "xml",
    [
        b'<c r="XFD121"/>',
        b'<c r="XFD121" t="inlineStr"><is><t> </t></is></c>',
        b'</row><row r="1048576"><c r="XFD1048576"/>',
    ],
)
def test_an_empty_cell_far_away_makes_no_rows_or_columns(tmp_path, clean, xml):
    path = with_stray(tmp_path, xml)
    assert data_hash(read_ward(path)[0]) == data_hash(clean)
    rows = list(workbook_sheets("", path.read_bytes(), "ward")[0].rows())
    assert len(rows) <= len(ROWS) + 1 and max(len(cells) for _, cells in rows) == len(HEADER)


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        (b'<c r="XFD121"><v>1</v></c>', "row 121: .* this row has 16384"),
        (b'</row><row r="4000000000"><c r="A4000000000"><v>1</v></c>', "damaged"),
    ],
)
def test_a_filled_cell_far_away_is_refused(tmp_path, xml, message):
    with pytest.raises(CohortError, match=message):
        read_ward(with_stray(tmp_path, xml))


def test_a_small_table_needs_little_memory(tmp_path):
    path = write_csv(tmp_path / "a.csv", ROWS)
    read_table(path, [], print)
    tracemalloc.start()
    read_table(path, [], print)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10_000_000


def test_an_absurd_header_is_refused_before_it_is_parsed(tmp_path, monkeypatch):
    (tmp_path / "wide.csv").write_text("x," * 200_000 + "\n1")
    monkeypatch.delattr("csv.reader")
    catalogue = parse_catalogue({"label": "y", "tests": [{"name": "x", "columns": "x", "cost": 1}]})
    with pytest.raises(CohortError, match="5,000 columns"):
        read_patients(tmp_path / "wide.csv", catalogue)


def test_a_long_text_of_short_lines_is_no_wide_header(tmp_path, clean):
    (tmp_path / "mac.csv").write_text(csv_text([HEADER, *BODY * 80], lineterminator="\r"), "utf-8")
    assert len(read_patients(tmp_path / "mac.csv", clean.catalogue).values) == 9600
