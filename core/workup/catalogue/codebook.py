"""Finds the catalogue's findings and tests for codes, and reads values for them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import cast, get_args
from urllib.parse import quote

from workup.catalogue.coded_values import (
    LOINC,
    SNOMED,
    CodedValue,
    Coding,
    Quantity,
    Term,
    Unusable,
)
from workup.catalogue.fields import Code, match_key
from workup.catalogue.finding import Finding
from workup.catalogue.readings import Comparator, Reading
from workup.catalogue.schema import Catalogue
from workup.catalogue.unit_names import unit_key
from workup.catalogue.units import read_quantity
from workup.errors import FindingError

# A comma is never read: 1,234 is a thousand in one country and about one in the next.
_QUANTITY = re.compile(
    r"(<=|>=|<|>)? *([+-]?(?:\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})(?:[eE][+-]?\d\d?)?)"
    r"(?: *([^\d\s.,+-].{0,40}))?",
    re.ASCII,
)


@dataclass(frozen=True)
class Measured:
    """A value as it was sent, and what the catalogue makes of it."""

    value: float | str | bool
    unit: str | None
    comparator: Comparator | None
    reading: Reading | None


class Codebook:
    """Looks up a model's codes. A finding or test with no code has `urn:workup:<model>|<name>`."""

    def __init__(self, model_name: str, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self.local_system = f"urn:workup:{quote(model_name, safe='')}"
        self._findings: dict[Coding, set[str]] = defaultdict(set)
        self._tests: dict[Coding, set[str]] = defaultdict(set)
        # A repeat's code maps to the original finding. Only the sample's time tells them apart.
        for test in catalogue.tests:
            shared = self.test_codes(test.repeats) if test.repeats else ()
            for code in test.codes or self._local(test.name):
                if not any((code.system, code.code) == (each.system, each.code) for each in shared):
                    self._tests[Coding(code.system, code.code)].add(test.name)
            for column in test.columns:
                for code in self._local(column) if test.repeats else self.finding_codes(column):
                    self._findings[Coding(code.system, code.code)].add(column)
                    self._tests[Coding(code.system, code.code)].add(test.name)

    def finding_codes(self, name: str) -> tuple[Code, ...]:
        return self.catalogue.finding(name).codes or self._local(name)

    def test_codes(self, name: str) -> tuple[Code, ...]:
        """The test's codes.

        The first is the one to order, and the others name orders that include the test.
        """
        test = self.catalogue.tests[self.catalogue.test_index[name]]
        while not test.codes and test.repeats:
            test = self.catalogue.tests[self.catalogue.test_index[test.repeats]]
        return test.codes or self._local(name)

    def findings(self, codings: Iterable[Coding]) -> list[str]:
        """The findings that these codes name.

        One code may feed several findings, but two codes on one value must agree.
        """
        matches = [names for each in codings if (names := self._look_up(self._findings, each))]
        widest = max(matches, key=len, default=set())
        if any(names - widest for names in matches):
            raise Unusable("ambiguous_code", "Its codes name different findings.")
        return sorted(widest, key=self.catalogue.column_index.__getitem__)

    def tests(self, codings: Iterable[Coding]) -> list[str]:
        names = {name for each in codings for name in self._look_up(self._tests, each)}
        return sorted(names, key=self.catalogue.test_index.__getitem__)

    def is_ruled_out(self, name: str, within: Iterable[Coding]) -> bool:
        listed = {
            Coding(code.system, code.code) for code in self.catalogue.finding(name).not_within
        }
        return not listed.isdisjoint(map(_standardised, within))

    def measure(self, name: str, part: CodedValue) -> Measured:
        """Raises `Unusable` for a value that the finding cannot take."""
        finding, value = self.catalogue.finding(name), part.value
        if isinstance(value, Unusable):
            raise value
        if not isinstance(value, Quantity | Term | bool):
            raise Unusable("no_value", "It holds no value.")
        sent: float | str | bool
        unit = comparator = None
        if isinstance(value, bool):
            sent = value
        elif isinstance(value, Term) and (choice := _choice(finding, value)) is not None:
            sent = choice
        else:
            sent, unit, comparator = _quantity(finding, value)
            comparator = comparator or cast(Comparator | None, part.off_scale)
        if finding.choices and self._has_only_standard_codes(name, part):
            _refuse_private_answer(finding, value, sent)
        try:
            reading = read_quantity(self.catalogue, name, sent, unit, comparator)
        except FindingError as error:
            raise Unusable(error.code, str(error)) from None
        return Measured(sent, unit, comparator, reading)

    def _has_only_standard_codes(self, name: str, part: CodedValue) -> bool:
        ours = (each for each in part.codings if name in self._look_up(self._findings, each))
        systems = {_standardised(each).system for each in ours}
        return bool(systems) and systems <= {LOINC, SNOMED}

    def _local(self, name: str) -> tuple[Code, ...]:
        return (Code(system=self.local_system, code=" ".join(name.split())),)

    @staticmethod
    def _look_up(index: dict[Coding, set[str]], coding: Coding) -> set[str]:
        return index.get(_standardised(coding), set())


def _standardised(coding: Coding) -> Coding:
    # Old senders spill LOINC's own long name, such as "MCNC:PT:SER/PLAS:QN", into the
    # place of the coding system. Nothing but LOINC has names of that form.
    spilt = coding.system.upper().endswith((":QN", ":ORD", ":NOM"))
    return Coding(LOINC, coding.code) if spilt else coding


def _refuse_private_answer(finding: Finding, value: object, sent: float | str | bool) -> None:
    """Refuse an answer that relies on the catalogue's own numbering or threshold.

    A system that sends LOINC or SNOMED CT codes knows neither.
    """
    is_number = not isinstance(sent, str | bool)
    if finding.threshold is None:
        if is_number and match_key(sent) not in map(match_key, finding.choices):
            valid = ", ".join(finding.level_names)
            raise Unusable("unknown_category", f"Numbering varies, so send a name: {valid}.")
    elif not is_number and not (isinstance(value, Term) and _coded_levels(finding, value)):
        raise Unusable("unknown_category", "Under this code, send the measurement and its unit.")


def _coded_levels(finding: Finding, term: Term) -> set[int]:
    return {
        finding.level_of[match_key(name)]
        for name, codes in finding.answers.items()
        if any(Coding(code.system, code.code) in term.codings for code in codes)
    }


def _choice(finding: Finding, term: Term) -> str | None:
    """The choice that a term's codes or, failing that, its words name."""
    coded = _coded_levels(finding, term)
    # Senders number their answers differently, so a code that the catalogue does not list is
    # matched only against the choices' names, and a numeric one is ignored.
    names = {match_key(name): finding.level_of[match_key(name)] for name in finding.choices}
    words = (*term.texts, *(each.code for each in term.codings if not each.code.isdecimal()))
    levels = coded or {names[key] for key in map(match_key, words) if key in names}
    if len(levels) > 1:
        raise Unusable("ambiguous_code", "Its answer names more than one choice.")
    return finding.level_names[levels.pop()] if levels and term.unit is None else None


def _quantity(
    finding: Finding, value: Quantity | Term
) -> tuple[float, str | None, Comparator | None]:
    amount = _from_text(finding, value) if isinstance(value, Term) else value
    number = amount.number
    if isinstance(number, str) and (found := _QUANTITY.fullmatch(number)) and found[0] == found[2]:
        number = float(number)
    if isinstance(number, bool) or not isinstance(number, int | float):
        raise Unusable("wrong_type", "Its value is not a number, written with a decimal point.")
    if amount.comparator not in (None, *get_args(Comparator)):
        raise Unusable("unsupported_value", "Its comparator is not one of <, <=, >= and >.")
    if not amount.unit and unit_key(finding.measured_unit or "") != "1":
        raise Unusable(
            "missing_unit", f"It has no unit, and {finding.measured_unit} is not assumed."
        )
    if isinstance(number, float) and number.is_integer() and abs(number) < 1e15:
        number = int(number)
    return number, amount.unit or None, cast(Comparator | None, amount.comparator)


def _from_text(finding: Finding, term: Term) -> Quantity:
    text = term.texts[0].strip() if len(term.texts) == 1 and not term.codings else ""
    found = _QUANTITY.fullmatch(text)
    if found is None and finding.choices and term.unit is None:
        valid = ", ".join(finding.level_names)
        raise Unusable("unknown_category", f"Its answer is none of: {valid}.")
    if found is None:
        return Quantity(None)
    comparator, number, unit = found.groups()
    if unit and term.unit and unit_key(unit) != unit_key(term.unit):
        raise Unusable("unknown_unit", "The text after its number is not its unit.")
    return Quantity(number, term.unit or unit, comparator)
