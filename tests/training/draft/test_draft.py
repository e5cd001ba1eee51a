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


def test_one_row_per_result_is_refused(tmp_path):
    rows = [
        ["id", "test", "value", "diagnosis"],
        ["1", "crp", "5", "ill"],
        ["1", "hb", "9", "well"],
    ]
    assert "one row per result" in init(tmp_path, rows).err
