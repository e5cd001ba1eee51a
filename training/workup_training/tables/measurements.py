"""Reads a numeric finding, by the rules that the service applies to one value."""

import re

import numpy as np

from workup.arrays import Bools, Floats, Ints
from workup.catalogue import (
    BOUND_CODES,
    Catalogue,
    match_key,
    possible_number,
    read_quantity,
    unit_key,
)
from workup.errors import CohortError, FindingError
from workup_training.tables.numerals import NumberReader, Numerals
from workup_training.tables.table import Column, Warn
from workup_training.tables.vocabulary import NUMBER_GAPS, TRUTH, refuse_spreadsheet_errors

_COMPARATORS = {code: comparator for comparator, code in BOUND_CODES.items()}
DATE = r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}.*|\d{1,2}-[A-Za-z]{3}(?:-\d+)?"


def read_measurements(
    catalogue: Catalogue,
    name: str,
    column: Column,
    reader: NumberReader,
    warn: Warn,
    unit: str | None,
) -> tuple[Floats, Ints]:
    """Each row's value, NaN if it has none, and its bound code. `unit` is the table's, if any."""
    numerals = reader.read(column)
    values = numerals.values
    markers = {match_key(marker) for marker in catalogue.finding(name).missing}
    odd = [*np.flatnonzero(np.isnan(values)).tolist(), *numerals.units]
    words = {place: match_key(column.text(place)) for place in odd}
    gaps = np.zeros(len(values), bool)
    gaps[[place for place, key in words.items() if key in markers or key in NUMBER_GAPS]] = True
    gaps |= np.isin(values, _numbers_among(markers)) & (numerals.bounds == 0)
    _read_truths(values, {place: key for place, key in words.items() if not gaps[place]}, gaps)
    if len(unread := np.flatnonzero(np.isnan(values) & ~gaps)):
        raise _not_numbers(name, column, unread)
    values[gaps] = np.nan
    numerals.bounds[gaps] = 0
    if unit and catalogue.finding(name).unit:
        numerals.units.update(dict.fromkeys(range(len(values)), unit) | numerals.units)
    _apply_unit(catalogue, name, column, numerals, warn)
    _check_limits(catalogue, name, column, values)
    # Adding zero turns -0.0, which would hash differently, into 0.0.
    return (values + 0.0)[column.codes], numerals.bounds[column.codes]


def _numbers_among(markers: set[str]) -> list[float]:
    return [float(key) for key in markers if re.fullmatch(r"-?\d+(\.\d+)?(e[+-]\d+)?", key)]


def _read_truths(values: Floats, words: dict[int, str], gaps: Bools) -> None:
    """Yes is 1 and no is 0, unless other numbers show that the column is coded otherwise."""
    if words and np.isin(values[~np.isnan(values) & ~gaps], (0, 1)).all():
        for place, key in words.items():
            values[place] = TRUTH.get(key, values[place])


def _not_numbers(name: str, column: Column, places: Ints) -> CohortError:
    refuse_spreadsheet_errors(column)
    if re.fullmatch(DATE, column.text(places[0])):
        return column.error(
            places,
            "it holds a date where a number belongs. A spreadsheet may have converted it: "
            "restore the number, or list the column under 'ignore'.",
        )
    return column.error(
        places,
        "it is not a number. Correct it, or list that text under "
        f"'findings.{name}.missing' if it means no result. If the column holds categories, "
        "list it under 'categorical'.",
    )


def _apply_unit(
    catalogue: Catalogue, name: str, column: Column, numerals: Numerals, warn: Warn
) -> None:
    if not numerals.units:
        return
    values, stated = numerals.values, catalogue.finding(name).unit
    places = np.flatnonzero(~np.isnan(values)).tolist()
    units = {place: unit_key(numerals.units.get(place, stated or "")) for place in places}
    if len(set(units.values())) > 1:
        counts = column.counts()
        usual = units[max(places, key=lambda place: counts[place])]
        raise column.error(
            (place for place in places if units[place] != usual),
            "the column has mixed units, or text after some numbers. Convert it to one unit, "
            f"and state that as 'findings.{name}.unit'.",
        )
    if stated is None and places:
        warn(
            f"The cells of '{name}' carry a unit, which was dropped. State it as "
            f"'findings.{name}.unit', so that results in another unit are noticed."
        )
        return
    for place in places:
        try:
            unit, bound = numerals.units.get(place), _COMPARATORS[numerals.bounds[place]]
            reading = read_quantity(catalogue, name, values[place], unit, bound)
        except FindingError as error:
            remedy = f" Or list the table's under 'findings.{name}.conversions'."
            problem = f"{error}{remedy if error.code == 'unknown_unit' else ''}"
            raise column.error([place], problem) from None
        values[place] = np.nan if reading is None else reading.value


def _check_limits(catalogue: Catalogue, name: str, column: Column, values: Floats) -> None:
    """If both extremes are possible, so is every value between them."""
    finding, known = catalogue.finding(name), values[~np.isnan(values)]
    for extreme in (known.min(), known.max()) if len(known) else ():
        try:
            possible_number(finding, name, float(extreme))
        except FindingError as error:
            low = finding.min if finding.min is not None else -np.inf
            high = finding.max if finding.max is not None else np.inf
            beyond = values < low if extreme < low else values > high
            raise column.error(
                np.flatnonzero(beyond | (values == extreme)),
                f"{error} If it is a code for no result, list it under 'findings.{name}.missing'.",
            ) from None
