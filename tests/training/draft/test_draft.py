"""`workup init`: a draft holds what the files say, and leaves the rest blank."""

import pytest
import yaml

from tests.support.tables import changed, ward_rows, with_cell, workup, write_csv
from workup import CatalogueError, load_catalogue
from workup_training.tables import read_cohort

ROWS = ward_rows()
PRICES = "test,price\nage,0\nPain,1\nsmoker,1\nCRP,7.5\nHämoglobin,1200\n"
COSTS = {"age": 0, "pain": 1, "smoker": 1, "crp": 7.5, "hämoglobin": 1200}


def init(folder, rows=ROWS, prices=None):
    arguments = ["init", write_csv(folder / "ward.csv", rows), "--label", "Diagnosis"]
    if prices is not None:
        (folder / "prices.csv").write_text(prices, encoding="utf-8")
        arguments += ["--prices", folder / "prices.csv"]
    result = workup(*arguments)
    (folder / "draft.yaml").write_text(result.out, encoding="utf-8")
    return result


def costs(result):
    return {test["name"]: test["cost"] for test in yaml.safe_load(result.out)["tests"]}


def test_what_cannot_be_known_is_blank_and_is_refused(tmp_path):
    draft = yaml.safe_load(init(tmp_path).out)
    assert (draft["label"], draft["positive"]) == ("diagnosis", None)
    assert (draft["ignore"], draft["categorical"]) == (["id"], ["pain"])
    assert [test["cost"] for test in draft["tests"]] == [None] * 5
    with pytest.raises(CatalogueError, match=r"tests\.crp\.cost: the price is blank"):
        load_catalogue(tmp_path / "draft.yaml")


def test_it_asks_what_a_miss_costs_and_takes_the_answer_at_the_end_of_the_file(tmp_path):
    result, draft = init(tmp_path, prices=PRICES), tmp_path / "draft.yaml"
    assert "\nerror_costs:   # FILL IN\n" in result.out and "error_costs" in result.err
    answer = "error_costs: {ill: {well: 5}}\n"
    draft.write_text(result.out + answer, encoding="utf-8")
    assert load_catalogue(draft).error_costs == {"ill": {"well": 5}}
    draft.write_text(answer + result.out, encoding="utf-8")
    with pytest.raises(CatalogueError, match="'error_costs' appears twice"):
        load_catalogue(draft)


@pytest.mark.parametrize(
    "prices, currency",
    [
        (PRICES, None),
        (PRICES.replace("ä", "a"), None),
        (PRICES.partition("\n")[2], None),
        (PRICES.replace("test,price", "Leistung,Preis"), None),
        ("age:\t\t0\npain:\t1.00\nsmoker:\t1\ncrp:\t\t7.50\nhämoglobin:\t1200\n", None),
        (
            "Fees 2026\n\nCode;Test;Price (GBP)\n1;age;free\n2;pain;1\n3;smoker;1,-\n"
            "4;crp;7,50\n5;hämoglobin;1.200,00\nTotal;;1.209,50\n",
            "GBP",
        ),
        (PRICES.replace(",7.5", ",€7.50").replace("1200", '"1,200.00 EUR"'), "EUR"),
    ],
)
def test_a_price_list_completes_the_draft(tmp_path, prices, currency):
    result = init(tmp_path, prices=prices)
    assert costs(result) == COSTS
    assert yaml.safe_load(result.out)["currency"] == currency
    assert len(read_cohort(tmp_path / "ward.csv", load_catalogue(tmp_path / "draft.yaml"))) == 60


@pytest.mark.parametrize(
    "header, cell, minutes",
    [
        ("turnaround min", "45", 45),
        ("Turnaround (hours)", "1.5", 90),
        ("TAT", "2 days", 2880),
        ("TAT", "2", None),
    ],
)
def test_a_turnaround_is_drafted_only_with_its_unit(tmp_path, header, cell, minutes):
    result = init(tmp_path, prices=f"test,price,{header}\ncrp,7,{cell}\npain,1,\n")
    assert yaml.safe_load(result.out)["tests"][3].get("turnaround") == minutes
    assert ("no turnaround was drafted" in result.err) == (minutes is None)


def test_a_price_is_never_guessed(tmp_path):
    result = init(tmp_path, prices=PRICES.replace("Häm", "Haem") + "crp,9\n")
    assert costs(result) == COSTS | {"crp": None, "hämoglobin": None}
    assert "the price list has haemoglobin" in result.out
    assert "more than one price for crp" in result.err


def test_a_price_can_cover_several_columns(tmp_path):
    rows = [["id", "ecg_1", "pain", "ecg_2", "crp", "hb", "diagnosis"], *ROWS[1:]]
    header = "test,price,columns,group,discounted_cost\n"
    init(tmp_path, rows, f"{header}ECG,30,,,\nBloods,9,crp; hb,draw,6\npain,1,,,\n")
    tests = load_catalogue(tmp_path / "draft.yaml").tests
    assert [(t.name, t.columns, t.cost, t.discounted_cost) for t in tests] == [
        ("ECG", ("ecg_1", "ecg_2"), 30, None),
        ("pain", ("pain",), 1, None),
        ("Bloods", ("crp", "hb"), 9, 6),
    ]


@pytest.mark.parametrize(
    "prices, message",
    [
        (PRICES.replace("1200", '"1,200"'), "row 6, column 'price': a number of the form 1,234"),
        (PRICES.replace("1200", "-3"), "row 6, column 'price': it is not a price"),
        (PRICES.replace("1200", "on request"), "it is not a price"),
        (PRICES.replace("1200", "£5").replace("7.5", "€7"), "mixes the currencies EUR, GBP"),
        ("test,old,new\nage,1,2\n", "which column"),
    ],
)
def test_a_doubtful_price_list_is_refused(tmp_path, prices, message):
    result = init(tmp_path, prices=prices)
    assert (result.code, result.out) == (2, "")
    assert message in result.err


@pytest.mark.parametrize(
    "name", ["no", "010", "a: b # c", "[x]", 'say "it"', "*a", "x\x1by", "1e3"]
)
def test_any_name_survives_as_text(tmp_path, name):
    rows = changed(ROWS, "pain", lambda cell: name if cell == "dull" else cell)
    draft = init(tmp_path, with_cell(rows, 1, "crp", name)).out.replace("cost: ", "cost: 1")
    (tmp_path / "draft.yaml").write_text(draft, encoding="utf-8")
    catalogue = load_catalogue(tmp_path / "draft.yaml")
    assert name in catalogue.columns and "\x1b" not in draft
    assert len(read_cohort(tmp_path / "ward.csv", catalogue).catalogue.finding("pain").levels) == 3


def test_columns_are_sorted_into_their_kinds(tmp_path):
    extra = ["seen", "notes", "number", "nothing", "fasting", "weight", "billed"]
    rows = [ROWS[0] + extra] + [
        [*row, "2026-03-01", "ok", 500 + n, "", "YN"[n % 2], f"{60 + n % 9} kg", row[-1].upper()]
        for n, row in enumerate(with_cell(ROWS, 8, "crp", "clotted")[1:])
    ]
    result = init(tmp_path, rows)
    draft = yaml.safe_load(result.out)
    assert draft["ignore"] == ["id", "seen", "notes", "number", "nothing"]
    assert draft["findings"]["fasting"] == {"choices": {"no": "0", "yes": "1"}}
    assert draft["findings"]["weight"] == {"unit": "kg"}
    assert "'billed' gives away the diagnosis" in result.err
    assert "# CHECK: crp holds text among its numbers, first in row 8" in result.out


def with_column(name, *cells):
    return [[*ROWS[0], name], *([*row, cells[n % len(cells)]] for n, row in enumerate(ROWS[1:]))]


@pytest.mark.parametrize("word, warned", [("ND", True), ("NEGATIVE", True), ("<0.5", False)])
def test_a_measurement_with_many_words_stays_one(tmp_path, word, warned):
    cells = [cell for n in range(20) for cell in (word, word, f"{1 + n / 7:.1f}")]
    result = init(tmp_path, with_column("lactate", *cells))
    assert yaml.safe_load(result.out)["categorical"] == ["pain"]
    assert ("'lactate' holds text among its numbers" in result.err) == warned


@pytest.mark.parametrize(
    "cells",
    [
        ("2a", "2b", "1", "3"),
        ("-", "+1", "+2"),
        ("neg", "100", "250", ">1000"),
        ("038.9", "250.1", "486"),
    ],
)
def test_stages_grades_and_codes_are_categories(tmp_path, cells):
    draft = yaml.safe_load(init(tmp_path, with_column("x", *cells)).out)
    assert set(draft["findings"]["x"]["choices"]) == {cell.lstrip("+") for cell in cells}


@pytest.mark.parametrize("name", ["x", "x (admission)"])
@pytest.mark.parametrize("text", ["H", "%", "mg/L", "Mar", "repeat"])
def test_text_after_some_numbers_is_never_the_unit(tmp_path, name, text):
    result = init(tmp_path, with_column(name, f"1 {text}", *(f"{n}.5" for n in range(29))))
    assert name not in yaml.safe_load(result.out)["findings"]
    assert f"# CHECK: {name} " in result.out


def test_hundreds_of_diagnoses_and_categories_are_drafted_and_read(tmp_path):
    rows = [["symptom", "diagnosis"], *([f"s{n % 500}", f"d{n % 200}"] for n in range(1000))]
    (tmp_path / "draft.yaml").write_text(init(tmp_path, rows).out.replace("cost: ", "cost: 1"))
    found = read_cohort(tmp_path / "ward.csv", load_catalogue(tmp_path / "draft.yaml")).catalogue
    assert (len(found.labels), len(found.finding("symptom").levels)) == (200, 500)


def test_a_blank_that_goes_with_the_diagnosis_is_drafted_as_a_result(tmp_path):
    header, *body = ward_rows(300)
    rows = [
        [*header, "diameter"],
        *([*r, n % 7 + 3 if r[-1] == "ill" or n % 5 == 0 else ""] for n, r in enumerate(body)),
    ]
    result = init(tmp_path, rows, "test,price,columns\nscan,9,smoker;crp;diameter\n")
    findings = yaml.safe_load(result.out)["findings"]
    assert [name for name in findings if findings[name].get("blank_is_result")] == ["diameter"]
    assert "blank_is_result" not in init(tmp_path, rows).out
    skipped = [[*row[:-1], row[-1] or "not done"] for row in rows]
    prices = "test,price,columns\nscan,9,smoker;crp;diameter\n"
    assert "blank_is_result" not in init(tmp_path, skipped, prices).out


def test_redcap_s_bookkeeping_is_ignored(tmp_path):
    extra = ["Complete?", "Complete?", "labs_complete"]
    rows = [ROWS[0] + extra, *([*row, "Complete", "Unverified", 2] for row in ROWS[1:])]
    assert yaml.safe_load(init(tmp_path, rows).out)["ignore"] == ["id", *extra[1:]]


@pytest.mark.parametrize("listed", ["pain, chest; crp", "crp, pain, chest"])
def test_a_comma_in_a_name_survives(tmp_path, listed):
    prices = f'test,price,columns\n"Exam, full",9,"{listed}"\n'
    draft = yaml.safe_load(init(tmp_path, with_cell(ROWS, 1, "pain", "pain, chest"), prices).out)
    [exam] = (test for test in draft["tests"] if test["name"] == "Exam, full")
    assert sorted(exam["columns"]) == ["crp", "pain, chest"]


def test_one_row_per_result_is_refused(tmp_path):
    rows = [
        ["id", "test", "value", "diagnosis"],
        ["1", "crp", "5", "ill"],
        ["1", "hb", "9", "well"],
    ]
    assert "one row per result" in init(tmp_path, rows).err


@pytest.mark.parametrize("cell, choices", [("N", {"no", "yes"}), ("F", {"F"})])
def test_a_question_that_everyone_answered_alike_keeps_both_answers(tmp_path, cell, choices):
    rows = [[*ROWS[0], "angina"], *([*row, cell] for row in ROWS[1:])]
    findings = yaml.safe_load(init(tmp_path, rows).out)["findings"]
    assert set(findings["angina"]["choices"]) == choices
