"""Reads a finding's cells in a table of results, by the code that reads a table of patients."""

from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workup.catalogue import (
    COMPARATORS,
    CodedValue,
    Coding,
    Finding,
    Term,
    match_key,
    spelling,
    unit_key,
)
from workup_training.extracts.omop import stated_unit
from workup_training.extracts.readings import SCHEMA, Cell, ResultReader
from workup_training.tables import (
    MISSING_CODE,
    Column,
    NumberReader,
    Table,
    category_keys,
    means_blank,
    read_amounts,
    sort_suffixes,
)

# A prefix for OMOP's answer codes, so that their digits are never read as an amount.
CONCEPT = "concept:"
SEPARATOR = "\x1f"
# The fields of a `Cell`, then the unit as sent, and the value as sent regardless of status.
_FIELDS = ("cell", "number", "problem", "unit", "sent")
# Each different result is read once, and this many are remembered: about 100 MB.
_REMEMBERED = 300_000


def joined(*texts: Any) -> Any:
    return pc.binary_join_element_wise(*texts, SEPARATOR)


class CellReader:
    """Reads the cells of one file. Its `first_rows` can show whether 1,234 is a decimal."""

    def __init__(self, reader: ResultReader, first_rows: Table) -> None:
        self.reader, self._numbers = reader, NumberReader(first_rows)
        self._read = lru_cache(_REMEMBERED)(self._read_one)
        # The findings for which an amount with no unit was assumed to be in the catalogue's unit.
        self.assumed: set[str] = set()

    def read(
        self, name: str, values: Column, beside: dict[str, Any], *, has_units: bool
    ) -> dict[str, Any]:
        """The `cell`, `number`, `problem`, `unit` and `sent` of each row, as Arrow arrays.

        `beside` has each row's code, unit, unit_concept, comparator and status.
        """
        texts, suffixes = (pa.array(each).take(values.codes) for each in self._plain(name, values))
        parts = (beside[role] for role in ("code", "unit", "unit_concept", "comparator", "status"))
        sent = joined(*parts, suffixes, texts).dictionary_encode()
        found = [self._read(name, each, has_units) for each in sent.dictionary.to_pylist()]
        return {
            field: pa.array(cells, SCHEMA.field(field).type).take(sent.indices)
            for field, cells in zip(_FIELDS, zip(*found, strict=True), strict=True)
        }

    def _plain(self, name: str, column: Column) -> tuple[list[str], list[str]]:
        """Each distinct cell as the service would take it, and the unit written after it."""
        finding, texts = self.reader.catalogue.finding(name), column.distinct()
        plain, units, gaps = list(texts), [""] * len(texts), []
        if self.reader.is_amount(name) or finding.threshold:
            numerals, is_gap = read_amounts(finding, column, self._numbers, lambda _: None)
            gaps = np.flatnonzero(is_gap).tolist()
            declared = [*filter(None, [finding.measured_unit]), *finding.conversions]
            suffixes = sort_suffixes(numerals, declared)
            numbers, bounds = numerals.values.tolist(), numerals.bounds.tolist()
            for at in np.flatnonzero(~np.isnan(numerals.values)).tolist():
                # A "yes" in a finding with a unit must not be read as an amount, such as 1 mg/dL.
                is_truth = finding.measured_unit and texts[at].isalpha()
                if at not in suffixes.remarks and not is_truth:
                    plain[at] = f"{COMPARATORS[bounds[at]] or ''}{spelling(numbers[at])}"
                    units[at] = suffixes.units.get(at, "")
        if finding.choices:
            keys = category_keys(column, finding.level_of, finding.missing)
            gaps = [at for at, key in enumerate(keys) if key is None]
            plain = [k if k in finding.level_of else t for k, t in zip(keys, plain, strict=True)]
        for at in gaps:
            plain[at] = "" if means_blank(match_key(texts[at])) else MISSING_CODE
        return plain, units

    def _read_one(self, name: str, sent: str, has_units: bool) -> tuple[Any, ...]:
        code, unit, concept, bound, status, suffix, value = sent.split(SEPARATOR, 6)
        finding = self.reader.catalogue.finding(name)
        unit = stated_unit(finding, concept, unit)
        if problem := self._problem(name, value, bound, unit, suffix):
            return *Cell(problem=problem), unit, ""
        unit, value = unit or suffix, value.removeprefix(CONCEPT)
        is_number = value[-1:].isdigit()
        if is_number and value[0] not in "<>":
            value = bound + value
        if is_number and not (unit or has_units or finding.choices) and finding.unit:
            unit = finding.unit
            self.assumed.add(name)
        term = Term(_coded(finding, value), (value,), unit or None)
        part = CodedValue("", self.reader.codings(code), term)
        cell = self.reader.cell(name, part, status)
        as_final = self.reader.cell(name, part, "final") if cell.problem else cell
        return *cell, unit, as_final.text or (value if is_number else "")

    def _problem(self, name: str, value: str, bound: str, unit: str, suffix: str) -> str | None:
        if value == f"{CONCEPT}0":
            return "Its answer is OMOP's concept 0, one that could not be mapped."
        if value.startswith(CONCEPT) and self.reader.is_amount(name):
            return "It has a coded answer, and no amount."
        if bound and value[:1] in ("<", ">") and value[0] != bound[0]:
            return "Its value and its comparator point opposite ways."
        if unit and suffix and unit_key(unit) != unit_key(suffix):
            return "The text after its number is not its unit."
        return None


def _coded(finding: Finding, value: str) -> tuple[Coding, ...]:
    """The finding's answer codings with this code, in any system, since a table names none."""
    answers = (each for codes in finding.answers.values() for each in codes)
    return tuple(Coding(each.system, each.code) for each in answers if each.code == value)
