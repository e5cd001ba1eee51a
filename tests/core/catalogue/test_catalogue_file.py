"""A catalogue reads the same however it was saved, and a broken one says where."""

import json
import unicodedata

import pytest
import yaml

from tests.support.tables import WARD
from workup import CatalogueError, load_catalogue
from workup.catalogue import parse_catalogue

JSON = json.dumps(WARD, indent=1, ensure_ascii=False)
YAML = yaml.safe_dump(WARD, allow_unicode=True, sort_keys=False)


def load(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return load_catalogue(folder / name)


@pytest.mark.parametrize("name, text", [("a.json", JSON), ("a.yaml", YAML)], ids=["json", "yaml"])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode("cp1252"),
        lambda text: unicodedata.normalize("NFD", text).replace(": ", ":\xa0"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*read as cp1252")
def test_saved_differently(tmp_path, name, text, save):
    assert load(tmp_path, name, save(text)) == parse_catalogue(WARD)


def test_yaml_keeps_words_and_codes_as_text(tmp_path):
    text = YAML + "currency:\nfindings: {pain: {choices: {no: 010, on: 1:30}}}"
    assert load(tmp_path, "a.yaml", text).finding("pain").choices == {"no": "010", "on": "1:30"}


@pytest.mark.parametrize(
    "name, text, message",
    [
        ("a.json", JSON.replace('"ill",', '"ill",,'), "line 3: .*trailing comma"),
        ("a.yaml", YAML.replace("positive", "\tpositive"), "line 2: .*Indent with spaces"),
        ("a.yaml", YAML + "label: other", "'label' appears twice"),
        ("a.yaml", YAML.replace("7.25", "7,25"), r"tests\.blood\.cost: .*plain number"),
        ("a.yaml", YAML + "eligability: []", "eligability: this is not a catalogue field"),
        ("a.yaml", "label: !!python/name:os.getcwd", "line 1"),
        ("a.yaml", "", "must be a mapping"),
    ],
)
def test_broken(tmp_path, name, text, message):
    with pytest.raises(CatalogueError, match=message):
        load(tmp_path, name, text)


@pytest.mark.parametrize("entry", ["[{0}]", "{{<<: [{0}]}}"], ids=["lists", "merges"])
def test_nested_aliases_are_refused_before_they_are_written_out(tmp_path, entry):
    lines = [f"a{n}: &a{n} {entry.format(', '.join([f'*a{n - 1}'] * 9))}" for n in range(1, 30)]
    with pytest.raises(CatalogueError, match=r"aliases .* more than 100,000 values"):
        load(tmp_path, "a.yaml", "\n".join(["a0: &a0 {x: 1}", *lines]))


def test_an_alias_may_share_an_entry_but_not_hold_itself(tmp_path):
    start = "label: dx\ntests: [{name: t, columns: [a, b], cost: 1}]\n"
    shared = load(tmp_path, "a.yaml", start + "findings: {a: &g {unit: g}, b: {<<: *g, min: 0}}")
    assert shared.finding("b").unit == "g"
    with pytest.raises(CatalogueError, match="aliases"):
        load(tmp_path, "a.yaml", start + "eligibility: &loop [{any: *loop}]")
