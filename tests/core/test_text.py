"""Bytes become the text that was saved."""

import random

import pytest

from workup.text import decode_text

WESTERN = (
    *("Größe", "männlich", "Âge", "œdème", "négatif", "años", "sí", "pressão", "età", "kjønn"),
    *("ålder", "kyllä", "patiënt", "þyngd", "µmol/L", "°C", "m²", "€", "“x”", "×10³"),
)


def table(words, rows, first="id"):
    return f"{first},dx\r\n" + "1.5,no\r\n" * rows + "".join(f"2,{word}\r\n" for word in words)


@pytest.mark.parametrize("rows", [0, 20, 40_000])
def test_western_european_tables_are_read_as_cp1252(rows):
    choose = random.Random(rows)
    for words in [*([word] for word in WESTERN), *(choose.sample(WESTERN, 4) for _ in range(9))]:
        text = table(words, rows)
        assert decode_text(text.encode("cp1252")) == (text, "cp1252", True)


@pytest.mark.parametrize("first", ["id", "BMI", "PAR1", "MZ"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_unicode_is_no_guess(encoding, first):
    text = table(["Größe", "возраст"], 5, first)
    decoded = decode_text(text.encode(encoding))
    assert (decoded.text, decoded.guessed) == (text, False)


def test_a_declared_encoding_wins():
    assert decode_text("пол".encode("cp1251"), "cp1251") == ("пол", "cp1251", False)
    assert decode_text("é".encode("utf-8-sig"), "utf-8").text == "é"
    with pytest.raises(UnicodeError):
        decode_text("é,".encode("cp1252"), "utf-8")
    with pytest.raises(LookupError):
        decode_text(b"a", "base64")


def test_binary_data_is_refused():
    with pytest.raises(UnicodeError):
        decode_text(bytes(range(256)) * 4)
