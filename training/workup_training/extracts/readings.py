"""Reads one result of an extract by the codebook, as the service would, into a cohort's cell."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pyarrow as pa

from workup.catalogue import (
    BOUND_CODES,
    Absent,
    Catalogue,
    Codebook,
    CodedValue,
    Coding,
    Quantity,
    SentValue,
    Term,
    Unusable,
    as_number,
    match_key,
    parse_catalogue,
    spelling,
)
from workup_training.tables import means_blank, means_no_result, name_key

NO_VALUE = "It holds no result."
# Written where an empty cell would be read as the finding's blank.
NOT_OBTAINED = "not obtained"
# A placeholder for when there is no catalogue. No code matches its single finding.
ANY_FINDING = parse_catalogue(
    {"label": "(label)", "tests": [{"name": "(any)", "columns": "(any)", "cost": 0}]}
)


class Cell(NamedTuple):
    """What a result puts in the cohort, or why it puts nothing. A blank's text is empty."""

    text: str | None = None
    # What `--take lowest` and `highest` compare: the amount, or the index among the choices.
    number: float | None = None
    problem: str | None = None


class ResultRow(NamedTuple):
    """One result, for one finding. Results that share `row` came from one row or line."""

    row: int
    # None for a line that is no result, such as a FHIR Encounter.
    id: str | None
    time: str
    code: str
    unit: str
    # Whether the value was numeric, which a draft catalogue needs to know.
    numeric: bool
    finding: str | None
    cell: str | None
    number: float | None
    problem: str | None
    # The key shared by all versions of one result, and whether this version replaces the others.
    key: str | None = None
    replaces: bool = False
    revised_at: float | None = None
    released_at: float | None = None
    encounter: str | None = None
    specimen: str | None = None
    # Set only for a table with a status column. `sent` is the value, which a retraction may repeat.
    status: str | None = None
    sent: str | None = None


_TEXT, _REAL, _FLAG = pa.string(), pa.float64(), pa.bool_()
_TYPES = (
    pa.int64(),
    *[_TEXT] * 4,
    _FLAG,
    _TEXT,
    _TEXT,
    _REAL,
    _TEXT,
    _TEXT,
    _FLAG,
    _REAL,
    _REAL,
    *[_TEXT] * 4,
)
SCHEMA = pa.schema(zip(ResultRow._fields, _TYPES, strict=True))


def status_problem(status: str) -> str:
    return f"Its status is {status}."


def as_batch(rows: Sequence[ResultRow]) -> Any:
    return pa.table(list(zip(*rows, strict=True)), schema=SCHEMA) if rows else SCHEMA.empty_table()


class ResultReader:
    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue, self._codebook = catalogue, Codebook("extract", catalogue)
        self._codings: dict[str, list[Coding]] = defaultdict(list)
        self._names: dict[str, set[str]] = defaultdict(set)
        for name in catalogue.columns:
            finding = catalogue.finding(name)
            for code in finding.codes:
                self._codings[code.code].append(Coding(code.system, code.code))
            for other in (name, finding.title or name, *finding.aliases):
                self._names[name_key(other)].add(name)

    def codings(self, code: str) -> tuple[Coding, ...]:
        """The catalogue's codings with this code, in any system, since a table names none."""
        return tuple(dict.fromkeys(self._codings.get(code, ())))

    def findings(
        self, codings: Sequence[Coding], code: str, within: Collection[Coding] = ()
    ) -> list[str]:
        """The findings that the codings name or, failing that, that `code` names.

        Raises `Unusable`.
        """
        named = self._names.get(name_key(code), set())
        if codings:
            # A foreign code must not match a finding that has its own codes, even if it equals the
            # name.
            named = {name for name in named if not self.catalogue.finding(name).codes}
        names = self._codebook.findings(codings) or (list(named) if len(named) == 1 else [])
        kept = [name for name in names if not self._codebook.is_ruled_out(name, within)]
        if names and not kept:
            raise Unusable("other_context", "Within its panel, its code means another thing.")
        return kept

    def cell(self, name: str, part: CodedValue, status: str) -> Cell:
        if status not in ("final", "corrected", "verified"):
            return Cell(problem=status_problem(status))
        catalogue, value = self.catalogue, part.value
        finding = catalogue.finding(name)
        words = value.texts if isinstance(value, Term) else ()
        if finding.blank_is_result and self._is_blank(name, value):
            return Cell("")
        if value is None or isinstance(value, Absent) or self._says_nothing(name, words):
            return Cell(problem=NO_VALUE)
        if catalogue.is_category(name) and not finding.choices:
            return _unlisted_category(value)
        if (
            self.is_amount(name)
            and not finding.measured_unit
            and isinstance(value, Quantity | Term)
        ):
            # The finding has no unit to convert into, so drop the value's. The caller checks that
            # all results have the same unit.
            part = replace(part, value=replace(value, unit=None))
        try:
            reading = self._codebook.measure(name, part).reading
        except Unusable as why:
            return Cell(problem=str(why))
        if reading is None:
            return Cell(problem=NO_VALUE)
        number, side = as_number(catalogue, name, reading), BOUND_CODES[reading.comparator]
        return Cell(
            f"{reading.comparator or ''}{spelling(reading.value)}",
            math.nextafter(number, side * math.inf) if side else number,
        )

    def is_amount(self, name: str) -> bool:
        return not self.catalogue.is_category(name)

    def _is_blank(self, name: str, value: SentValue) -> bool:
        if isinstance(value, Term) and self._says_nothing(name, value.texts):
            return all(means_blank(match_key(text)) for text in value.texts)
        return isinstance(value, Absent) and value.not_applicable

    def _says_nothing(self, name: str, words: tuple[str, ...]) -> bool:
        finding = self.catalogue.finding(name)
        return any(
            key not in finding.level_of
            and (
                means_no_result(key, among_numbers=self.is_amount(name))
                or key in map(match_key, finding.missing)
            )
            for key in map(match_key, words)
        )


def _unlisted_category(value: object) -> Cell:
    """Keep the answer as it was sent, since training will take the choices from the cells."""
    if isinstance(value, Term) and (value.texts or value.codings):
        return Cell(value.texts[0] if value.texts else value.codings[0].code)
    if isinstance(value, Quantity | bool):
        return Cell(spelling(value.number if isinstance(value, Quantity) else value))
    return Cell(problem=str(value) if isinstance(value, Unusable) else NO_VALUE)
