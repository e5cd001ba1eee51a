"""Reads a table with one row per result, such as a laboratory's list or OMOP's `measurement`."""

import re
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from workup.catalogue import (
    FHIR_STATUSES,
    HL7_STATUSES,
    CodedValue,
    Coding,
    Term,
    Unusable,
)
from workup.errors import SettingsError
from workup_training.extracts.options import ExtractOptions
from workup_training.extracts.readings import SCHEMA, Cell, ResultReader
from workup_training.tables import Column, FilePath, TableStream, Warn, means_no_result, name_key

_STATUSES = {word.casefold(): status for word, status in (FHIR_STATUSES | HL7_STATUSES).items()}
# The numbers are OMOP's concepts for operator_concept_id.
_COMPARATORS = {
    "4171756": "<",
    "4171754": "<=",
    "4172704": ">",
    "4171755": ">=",
    "≤": "<=",
    "≥": ">=",
    **dict.fromkeys(("4172703", "=", "0"), ""),
}
# Ignoring one of these columns would change what the results mean, so they need no flag.
_USUAL_NAMES = {
    "unit": ("unit", "units", "uom", "valueuom", "result unit", "unit source value"),
    "status": ("status", "result status", "observation status", "lab status", "test status"),
    "comparator": ("comparator", "operator", "operator concept id"),
}
_AMOUNT = r"^[<>=≤≥ ]*[-+]?\d"
_DECIMAL = r"^[<>=≤≥ ]*[-+]?(?:0[{0}]\d+|\d+[{0}](?:\d\d?|\d{{4,}}))$"
_SEPARATOR = "\x1f"
# Put before OMOP's code for an answer, whose digits must never pass for an amount.
_CONCEPT = "concept:"
# Each different result is read once, and this many are remembered: about 100 MB.
_REMEMBERED = 300_000


def without_decimals(texts: Any) -> Any:
    """A program that met one empty cell writes the identifier 12 as 12.0."""
    return pc.replace_substring_regex(texts, r"^([1-9]\d*)\.0$", r"\1")


class LongTable:
    def __init__(self, path: FilePath, options: ExtractOptions, warn: Warn) -> None:
        if not (options.code and options.value and (options.time or not options.start)):
            raise SettingsError(
                f"{path} is a table of results: give its --code, --value and --time."
            )
        flags = {role: getattr(options, role) for role in ("code", "time", *_USUAL_NAMES)}
        flags["id"] = options.result_id or options.id
        given = {role: name for role, name in flags.items() if name}
        self._stream = TableStream(path, [*given.values(), *options.value], warn, options.encoding)
        header = self._stream.header
        self._columns = {role: header.column(name, f"--{role}") for role, name in given.items()}
        self._values = [header.column(name, "--value") for name in options.value]
        for role, names in _USUAL_NAMES.items():
            if flags[role] is None and (found := list(header.find(names).values())):
                self._columns[role] = found[0]
                warn(
                    f"'{found[0].name}' of {path} is used as --{role}. --{role} '' turns that off."
                )

    @property
    def names(self) -> list[str]:
        """The columns that describe a result, as opposed to its visit."""
        own = (column for role, column in self._columns.items() if role != "id")
        return [column.name for column in (*own, *self._values)]

    def batches(self, reader: ResultReader) -> Iterator[Any]:
        read, commas = lru_cache(_REMEMBERED)(partial(self._read, reader)), None
        for rows, cells in self._stream.batches([*self._columns.values(), *self._values]):
            blank = pa.repeat("", len(rows))
            text = {role: cells[column] for role, column in self._columns.items()}
            code, value = without_decimals(text["code"]), _first_filled(self._values, cells)
            unit, status, bound = (text.get(role, blank) for role in _USUAL_NAMES)
            if commas is None:
                commas = _count(value, _DECIMAL.format(",")) > _count(value, _DECIMAL.format("."))
            shared = {
                "row": pa.array(rows, pa.int64()),
                "id": without_decimals(text["id"]),
                "time": text.get("time", blank),
                "code": code,
                "unit": unit,
                "numeric": pc.match_substring_regex(value, _AMOUNT),
            }
            if "status" in text:
                shared["key"] = _joined(shared["id"], code, shared["time"])
                words = [
                    word for word, said in _STATUSES.items() if said in ("corrected", "retracted")
                ]
                shared["replaces"] = pc.is_in(pc.utf8_lower(status), pa.array(words))
            for finding in _findings(reader, code):
                # A row with no finding joins to null, and is not read.
                sent = _joined(finding, code, value, unit, status, bound).dictionary_encode()
                found = [read(each, commas) for each in sent.dictionary.to_pylist()]
                columns = shared | {"finding": finding}
                for place, name in enumerate(("cell", "number", "problem")):
                    parts = pa.array([cell[place] for cell in found], SCHEMA.field(name).type)
                    columns[name] = parts.take(sent.indices)
                yield pa.table(
                    [columns.get(f.name, pa.nulls(len(rows), f.type)) for f in SCHEMA],
                    schema=SCHEMA,
                )

    def _read(self, reader: ResultReader, sent: str, commas: bool) -> Cell:
        name, code, value, unit, status, bound = sent.split(_SEPARATOR, 5)
        finding = reader.catalogue.finding(name)
        if value.startswith(_CONCEPT) and reader.is_amount(name):
            return Cell(problem="It has a coded answer, and no amount.")
        value = value.removeprefix(_CONCEPT)
        if commas and re.fullmatch(r"[<>=≤≥ ]*-?[1-9]\d{0,2}\.\d{3}", value):
            return Cell(problem="Among decimal commas, a number of the form 1.234 is ambiguous.")
        if commas and re.fullmatch(r"[<>=≤≥ ]*[-+]?\d+,\d+", value):
            value = value.replace(",", ".")
        bound, unit = ("" if means_no_result(text.casefold()) else text for text in (bound, unit))
        bound = _COMPARATORS.get(bound.removesuffix(".0"), bound)
        value = f"{bound if value else ''}{value}".replace("≤", "<=").replace("≥", ">=")
        if "unit" not in self._columns and not finding.choices and value[-1:].isdigit():
            unit = finding.unit or ""
        # A coded answer has no system either.
        answers = (each for codes in finding.answers.values() for each in codes)
        coded = tuple(Coding(each.system, each.code) for each in answers if each.code == value)
        term = Term(coded, (value,), unit or None)
        said = _STATUSES.get(status.casefold(), "unknown") if "status" in self._columns else "final"
        return reader.cell(name, CodedValue("", reader.codings(code), term), said)


def _findings(reader: ResultReader, code: Any) -> Iterator[Any]:
    """Each row's finding, or null. Then its second, if some code feeds two, and so on."""
    codes = code.dictionary_encode()
    try:
        names = [
            reader.findings(reader.codings(each), each) for each in codes.dictionary.to_pylist()
        ]
    except Unusable:
        raise SettingsError(
            "The catalogue gives one code to two findings, in different systems, and a table "
            "names no system. Remove one of the two for this extract."
        ) from None
    for place in range(max([1, *map(len, names)])):
        layer = [found[place] if place < len(found) else None for found in names]
        yield pa.array(layer, pa.string()).take(codes.indices)


def _first_filled(columns: list[Column], cells: dict[Column, Any]) -> Any:
    *earlier, value = (_values(column, cells[column]) for column in columns)
    for texts in reversed(earlier):
        empty = [text for text in texts.unique().to_pylist() if means_no_result(text.casefold())]
        value = pc.if_else(pc.is_in(texts, pa.array(empty, pa.string())), value, texts)
    return value


def _values(column: Column, texts: Any) -> Any:
    if not name_key(column.name).endswith("concept id"):
        return texts
    # OMOP's concept 0 means that there is none.
    concepts = pc.replace_substring_regex(texts, r"^0(\.0)?$", "")
    return pc.replace_substring_regex(concepts, r"^(\d+)(\.0)?$", rf"{_CONCEPT}\1")


def _joined(*texts: Any) -> Any:
    return pc.binary_join_element_wise(*texts, _SEPARATOR)


def _count(texts: Any, pattern: str) -> int:
    return int(pc.sum(pc.match_substring_regex(texts, pattern)).as_py() or 0)
