"""Derived findings: their entries in the catalogue, and compiling their formulas together."""

import graphlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic import model_validator

from workup.catalogue.fields import CatalogueEntry, EntryError, Text, match_key, require_known
from workup.catalogue.finding import Decimals, Finding
from workup.catalogue.formula import Formula, Program, columns_read
from workup.catalogue.formula_parser import Operand, ParsedFormula
from workup.errors import suggestion

if TYPE_CHECKING:
    from workup.catalogue.schema import Catalogue

_MAX_DERIVED, _MAX_PARTS_IN_ALL = 100, 5000


class Derived(CatalogueEntry):
    """A number that is worked out from other findings. It is known when they all are."""

    formula: Text
    title: str | None = None
    unit: Text | None = None
    decimals: Decimals | None = None

    def in_words(self, name: str) -> str:
        unit = f", in {self.unit}" if self.unit else ""
        rounding = "" if self.decimals is None else f", rounded to {10**-self.decimals:g}"
        return f"{name} = {' '.join(self.formula.split())}{unit}{rounding}"

    @model_validator(mode="before")
    @classmethod
    def _from_formula(cls, value: Any) -> Any:
        # Between braces, YAML takes a comma for the start of the next field.
        if isinstance(value, dict) and any(
            ")" in str(key) or str(key)[:1].isdigit() for key in value
        ):
            raise ValueError(
                "a formula that holds a comma must be in quotes. Write numbers as 1500.5"
            )
        return {"formula": value} if isinstance(value, str) else value


def compile_formulas(catalogue: "Catalogue") -> dict[str, Formula]:
    """Compile the formulas, in the catalogue's order.

    Derived findings within a formula are expanded, so each program reads only columns.
    """
    if len(catalogue.derived) > _MAX_DERIVED:
        raise EntryError(("derived",), f"the limit is {_MAX_DERIVED} derived findings")
    parsed = {}
    for name, entry in catalogue.derived.items():
        with _in_formula(name):
            parsed[name] = ParsedFormula(entry.formula)
    programs: dict[str, Program] = {}
    for name in _inputs_first(parsed):
        with _in_formula(name):
            programs[name] = parsed[name].compiled(partial(_operand, catalogue, programs))
            if (decimals := catalogue.derived[name].decimals) is not None:
                programs[name] += (("number", decimals), ("round", 2))
            if sum(map(len, programs.values())) > _MAX_PARTS_IN_ALL:
                raise ValueError(
                    f"the formulas together have more than {_MAX_PARTS_IN_ALL:,} numbers, names "
                    "and operations"
                )
    return {name: _formula(catalogue, programs[name]) for name in catalogue.derived}


@contextmanager
def _in_formula(name: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise EntryError(("derived", name, "formula"), str(error)) from None


def _inputs_first(parsed: dict[str, ParsedFormula]) -> list[str]:
    uses = {name: [used for used in each.names if used in parsed] for name, each in parsed.items()}
    try:
        return list(graphlib.TopologicalSorter(uses).static_order())
    except graphlib.CycleError as error:
        loop = error.args[1][::-1]
        problem = f"these formulas use each other: {' → '.join(loop)}"
        raise EntryError(("derived", loop[0], "formula"), problem) from None


def _operand(catalogue: "Catalogue", programs: dict[str, Program], name: str) -> Operand:
    if name in programs:
        return Operand(programs[name])
    if name not in catalogue.column_index:
        hint = suggestion(name, catalogue.all_findings)
        if any(match_key(name) in each.level_of for each in catalogue.findings.values()):
            hint = f'If it is a choice, put it in quotes: "{name}".'
        raise ValueError(f"no test gives the finding '{name}'. {hint}".strip())
    level_of = partial(_level, name, catalogue.finding(name))
    program = (("finding", catalogue.column_index[name]),)
    return Operand(program, level_of if catalogue.is_category(name) else None)


def _level(name: str, finding: Finding, choice: str) -> int:
    if not finding.choices:
        return -1  # training finds the choices, and then compiles the formula again
    if match_key(choice) not in finding.level_of:
        require_known(f"the comparison with '{name}'", choice, finding.choices)
    return finding.level_of[match_key(choice)]


def _formula(catalogue: "Catalogue", program: Program) -> Formula:
    columns = columns_read(program)
    findings = {column: catalogue.finding(catalogue.columns[column]) for column in columns}
    return Formula(program, {column: (each.min, each.max) for column, each in findings.items()})
