"""However a table was saved, it gives the clean file's arrays and catalogue, or a message."""

import gzip
import io
import unicodedata

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.tables import (
    WARD,
    changed,
    csv_text,
    read_ward,
    ward_rows,
    with_cell,
    write_csv,
)
from workup import CohortError, WorkupError, load_catalogue
from workup.catalogue import catalogue_data, parse_catalogue
from workup_training.fitting import data_hash
from workup_training.tables import limits, read_cohort, read_patients

ROWS = ward_rows()
CLEAN = csv_text(ROWS)
COMMAS = [[cell.replace(".", ",") for cell in row] for row in ROWS]
TITLE = [["Ward 3, export of 2 May"], [], ["Printed by", "lab"], []]


def frame():
    return pd.read_csv(io.StringIO(CLEAN))


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def typed_rows():
    return [ROWS[0], *frame().astype(object).where(frame().notna(), None).to_numpy().tolist()]


def in_turn(rows, column, *changes):
    turns = iter(changes * len(rows))
    return changed(rows, column, lambda cell: next(turns)(cell))


def gaps(text):
    return csv_text(changed(ROWS, "crp", lambda cell: cell or text))


def truths(no, yes):
    return csv_text(changed(ROWS, "smoker", {"0": no, "1": yes}.get))


SAME = {
    "tabs": csv_text(ROWS, delimiter="\t"),
    "semicolons and decimal commas": csv_text(COMMAS, delimiter=";"),
    "quoted decimal commas": csv_text(COMMAS),
    "Excel's separator line": "sep=;\n" + csv_text(COMMAS, delimiter=";"),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "Windows": csv_text(ROWS, lineterminator="\r\n").encode("cp1252"),
    "Unicode text": csv_text(ROWS, delimiter="\t").encode("utf-16"),
    "old Mac": csv_text(ROWS, lineterminator="\r"),
    "no accents": CLEAN.replace("hämo", "hamo"),
    "split accents": unicodedata.normalize("NFD", CLEAN),
    "title": csv_text(TITLE + ROWS),
    "blank rows": csv_text([*ROWS[:9], [], [""] * 7, [" "], *ROWS[9:], [""] * 7]),
    "repeated header": csv_text([*ROWS[:30], ROWS[0], *ROWS[30:]]),
    "footer": csv_text([*ROWS, [], ["Total", "3000", "", "", "", "", ""], ["(60 rows)"]]),
    "header case": csv_text([[f" {name.upper()}\xa0" for name in ROWS[0]], *ROWS[1:]]),
    "category case": csv_text(changed(ROWS, "pain", lambda c: c.upper().replace(" ", "  "))),
    "label case": csv_text(in_turn(ROWS, "diagnosis", str.upper, str.title, " {} ".format)),
    "reversed columns": csv_text(row[::-1] for row in ROWS),
    "trailing delimiter": csv_text([*row, ""] for row in ROWS),
    "index column": frame().to_csv(),
    "NA": gaps("NA"),
    "question mark": gaps("?"),
    "point": gaps("."),
    "yes and no": truths("No", "YES"),
    "true and false": truths("FALSE", "true"),
    "exponents": csv_text(changed(ROWS, "age", lambda cell: f"{int(cell):E}")),
    "guarded cells": csv_text(changed(ROWS, "age", "'+{}".format)),
    "workbook": workbook(notes=[["Read me"]], patients=TITLE + typed_rows()),
    "workbook of text": workbook(patients=COMMAS),
    "Parquet": frame().astype({"smoker": bool, "pain": "category", "crp": "float32"}).to_parquet(),
}


def read(tmp_path, content, **options):
    (tmp_path / "export").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_ward(tmp_path / "export", **options)


def test_the_clean_file_reads_as_written(tmp_path):
    cohort, warnings = read(tmp_path, CLEAN)
    numbers = frame()[["age", "smoker", "crp", "hämoglobin"]].to_numpy()
    np.testing.assert_array_equal(cohort.values[:, [0, 2, 3, 4]], numbers)
    levels = cohort.catalogue.finding("pain").levels
    assert [levels[int(level)] for level in cohort.values[:, 1]] == frame().pain.tolist()
    assert [cohort.catalogue.labels[n] for n in cohort.labels] == frame().diagnosis.tolist()
    assert warnings == ""


@pytest.mark.parametrize("name", SAME)
def test_gives_the_same_cohort(tmp_path, name):
    (clean, _), (messy, _) = read(tmp_path, CLEAN), read(tmp_path, SAME[name])
    assert data_hash(messy) == data_hash(clean)
    assert str(catalogue_data(messy.catalogue)) == str(catalogue_data(clean.catalogue))


@pytest.mark.parametrize("column, text", [("age", "61"), ("crp", ""), ("diagnosis", "other")])
def test_the_hash_follows_the_content(tmp_path, column, text):
    other, _ = read(tmp_path, csv_text(with_cell(ROWS, 2, column, text)))
    assert data_hash(other) != data_hash(read(tmp_path, CLEAN)[0])


RESULTS_AS_ROWS = [["id", "analysis", "found", "diagnosis"]] + [
    [row[0], name, cell, row[-1]]
    for row in ROWS[1:]
    for name, cell in zip(ROWS[0][1:-1], row[1:-1], strict=True)
]
REFUSED = {
    "is empty": "",
    "no rows under its header": csv_text(ROWS[:1]),
    "needs a header row": csv_text(ROWS[1:]),
    "lacks the column 'crp'.*Did you mean 'crp2'": CLEAN.replace("crp", "crp2"),
    "2 columns named 'age'": CLEAN.replace("id,", "age,", 1),
    "the column 'ward'.*'ignore'": CLEAN.replace("id,", "ward,", 1),
    "row 5: .*names 7 columns, and this row has 8": csv_text([*ROWS[:4], [*ROWS[4], "x"]]),
    "row 61: .*and this row has 5": CLEAN.rsplit(",", 2)[0],
    "row 4: a quotation mark": CLEAN.replace("P002", '"P002'),
    "row 2 .*column 'analysis'.*one row per result.*Pivot": csv_text(RESULTS_AS_ROWS),
    "row 3, column 'crp': a formula has no saved": workbook(a=with_cell(ROWS, 3, "crp", "=1+1")),
    "Save it as XLSX or CSV": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(100),
    "Unpack it": gzip.compress(CLEAN.encode(), mtime=0),
    "not a table": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    "not an XLSX workbook": SAME["workbook"][:900],
    "damaged Parquet": SAME["Parquet"][:900],
}


@pytest.mark.parametrize("message", REFUSED)
def test_is_refused(tmp_path, message):
    with pytest.raises(CohortError, match=message):
        read(tmp_path, REFUSED[message])


def test_rows_are_numbered_as_the_spreadsheet_shows_them(tmp_path):
    with pytest.raises(CohortError, match="row 10, column 'age'"):
        read(tmp_path, workbook(a=TITLE + with_cell(ROWS, 6, "age", "old")))


def test_a_second_sheet_of_patients_is_not_dropped_silently(tmp_path):
    _, warnings = read(tmp_path, workbook(north=ROWS, south=ROWS))
    assert "Only the sheet 'north'" in warnings


def test_a_catalogue_in_another_alphabet_allows_other_code_pages(tmp_path):
    tests = [*WARD["tests"][:3], {"name": "blood", "columns": ["crp", "гемоглобин"], "cost": 1}]
    text = CLEAN.replace("hämoglobin", "гемоглобин").replace("très vif", "острая")
    cohort, warnings = read(tmp_path, text.encode("cp1251"), catalogue={"tests": tests})
    assert "острая" in cohort.catalogue.finding("pain").choices and "cp1251" in warnings


def test_a_code_page_is_declared_or_else_the_guess_is_named(tmp_path):
    text = CLEAN.replace("très vif", "острая").replace("hämo", "hamo")
    cohort, warnings = read(tmp_path, text.encode("cp1251"), encoding="cp1251")
    assert "острая" in cohort.catalogue.finding("pain").choices and not warnings
    _, warnings = read(tmp_path, SAME["Windows"])
    assert "cp1252" in warnings and "--encoding" in warnings
    for wrong in ("utf-8", "klingon"):
        with pytest.raises(CohortError, match="--encoding"):
            read(tmp_path, SAME["Windows"], encoding=wrong)


def test_a_stored_number_needs_no_decimal_mark_to_be_settled(tmp_path):
    rows = changed(changed(COMMAS, "crp", lambda _: 1.234), "age", lambda _: "1,5")
    for content in (workbook(a=rows), pd.DataFrame(rows[1:], columns=rows[0]).to_parquet()):
        assert set(read(tmp_path, content)[0].values[:, 3]) == {1.234}


@pytest.mark.parametrize("name", ["tabs", "workbook", "Parquet"])
@pytest.mark.parametrize("limit, unit", [("ROWS", "rows"), ("COLUMNS", "col"), ("CELLS", "cells")])
def test_a_table_beyond_the_limit_is_refused(tmp_path, monkeypatch, name, limit, unit):
    monkeypatch.setattr(limits, f"MAX_{limit}", 5)
    with pytest.raises(CohortError, match=f"too large: the limit is 5 {unit}"):
        read(tmp_path, SAME[name])


def test_a_huge_file_is_refused_by_its_size(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(2 * limits.MAX_BYTES)
    with pytest.raises(CohortError, match="the limit is 500 MB"):
        read_ward(tmp_path / "huge.csv")


def test_a_patient_with_no_results_keeps_their_place(tmp_path):
    catalogue = read(tmp_path, CLEAN)[0].catalogue
    findings = [row[1:-1] for row in ROWS[:3]]
    path = write_csv(tmp_path / "new.csv", [*findings[:2], [""] * 5, [], findings[2]])
    assert np.isnan(read_patients(path, catalogue).values).all(axis=1).tolist() == [0, 1, 0]


@given(st.sampled_from(["tabs", "Windows", "workbook", "Parquet"]), st.integers(0), st.binary())
def test_damage_never_crashes(tmp_path_factory, name, place, junk):
    raw = SAME[name].encode() if isinstance(SAME[name], str) else SAME[name]
    place = place * 7919 % len(raw)
    try:
        cohort, _ = read(tmp_path_factory.mktemp("damaged"), raw[:place] + junk + raw[place + 1 :])
    except WorkupError as error:
        assert "export" in str(error) or "catalogue" in str(error)
    else:
        assert parse_catalogue(catalogue_data(cohort.catalogue)).columns == tuple(ROWS[0][1:-1])


@pytest.mark.parametrize("name", ["heart", "breast", "support2", "thyroid", "waveforms"])
def test_real_cohorts_read_as_pandas_reads_them(shared, name):
    folder = shared / "data" / name
    cohort = read_cohort(folder / "data.csv", load_catalogue(folder / "tests.json"))
    columns = cohort.catalogue.columns
    numeric = [column for column in columns if column not in cohort.catalogue.categorical]
    expected = pd.read_csv(folder / "data.csv")[numeric].to_numpy(float)
    np.testing.assert_allclose(cohort.values[:, np.isin(columns, numeric)], expected, rtol=1e-12)
