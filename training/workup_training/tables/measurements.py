"""Reads a numeric finding, by the rules that the service applies to one value."""

import re
from collections import Counter

import numpy as np

from workup.arrays import Bools, Floats, Ints
from workup.catalogue import (
    COMPARATORS,
    Catalogue,
    Finding,
    match_key,
    possible_number,
    read_quantity,
    rounded_results,
    unit_key,
)
from workup.errors import CohortError, FindingError
from workup_training.tables.category_warnings import DATE_SERIAL
from workup_training.tables.numerals import NumberReader, Numerals
from workup_training.tables.suffixes import sort_suffixes
from workup_training.tables.table import Column, Warn
from workup_training.tables.vocabulary import (
    DASHES,
    DATE,
    TRUTH,
    means_no_result,
    refuse_spreadsheet_errors,
)

# Chosen by hand: a graded result has fewer different values than this.
_MANY_VALUES = 10
# Chosen by hand: numbers with leading zeros are codes, unless there are more distinct ones than
# this.
_FEW_PADDED_CODES = 20


def words_among(column: Column, numerals: Numerals) -> dict[int, str]:
    """The words in a column, by cell index: non-numeric results, and remarks after numbers."""
    others = np.flatnonzero(np.isnan(numerals.values)).tolist()
    keys = {place: match_key(column.text(place)) for place in others}
    words = {at: key for at, key in keys.items() if not means_no_result(key, among_numbers=True)}
    return words | sort_suffixes(numerals).remarks


def is_measurement(column: Column, numerals: Numerals) -> bool:
    """Whether the column holds amounts.

    Amounts take many distinct values, which categories do not, so frequent words among them do not
    decide.
    """
    if _graded_from_dash(column, numerals):
        return False
    numeric = ~np.isnan(numerals.values)
    words = len(set(words_among(column, numerals).values()))
    values = len(set(numerals.values[numeric]))
    if values + words <= _FEW_PADDED_CODES and column.matching(r"^0\d").any():
        return False
    seldom_repeated = 2 * values > column.counts()[numeric].sum() > 3
    return not words or (values > words and (values + words >= _MANY_VALUES or seldom_repeated))


def _graded_from_dash(column: Column, numerals: Numerals) -> bool:
    """Whether it holds -, +1, +2: a dipstick's grades, of which all but the dash are numbers."""
    if not column.has_text or not (grades := column.matching(r"^\+\d$")).any():
        return False
    return bool(column.matching("^[-–−]$").any() and np.isnan(numerals.values[~grades]).all())


def read_measurements(
    catalogue: Catalogue,
    name: str,
    column: Column,
    reader: NumberReader,
    warn: Warn,
    units: Column | None,
) -> tuple[Floats, Ints]:
    """Each row's value, NaN if it has none, and its bound code. `units` is the column beside it."""
    numerals, gaps = read_amounts(catalogue.finding(name), column, reader, warn)
    values = numerals.values
    if len(unread := np.flatnonzero(np.isnan(values) & ~gaps)):
        raise _not_numbers(name, column, unread)
    written = _written_units(catalogue, name, column, numerals, warn)
    if units is not None and (unit := _unit_beside(catalogue, name, column, values, units)):
        written = dict.fromkeys(range(len(values)), unit) | written
    _apply_units(catalogue, name, column, numerals, written, warn)
    values, bounds = rounded_results(values, numerals.bounds, catalogue.finding(name).decimals)
    _check_limits(catalogue, name, column, values)
    fractions = (values % 1 > 0) & (bounds == 0)
    if catalogue.finding(name).whole_number and fractions.any():
        raise column.error(np.flatnonzero(fractions), f"'{name}' must be a whole number.")
    _warn_of_date_serials(column, values, warn)
    # Adding zero turns -0.0, which would hash differently, into 0.0.
    return (values + 0.0)[column.codes], bounds[column.codes]


def read_amounts(
    finding: Finding, column: Column, reader: NumberReader, warn: Warn
) -> tuple[Numerals, Bools]:
    """The number in each distinct cell, and which cells mean no result. The rest are unreadable."""
    numerals = reader.read(column)
    values = numerals.values
    markers = {match_key(marker) for marker in finding.missing}
    odd = [*np.flatnonzero(np.isnan(values)).tolist(), *numerals.suffixes]
    words = {place: match_key(column.text(place)) for place in odd}
    gaps = np.isin(values, _numbers_among(markers)) & (numerals.bounds == 0)
    for place, key in words.items():
        gaps[place] |= key in markers or means_no_result(key, among_numbers=True)
    few = len(values) < _MANY_VALUES
    doubtful = DASHES if _graded_from_dash(column, numerals) else {"none"} if few else set()
    if lowest := [at for at, key in words.items() if key in doubtful and key not in markers]:
        problem = "it was read as no result, but may be the lowest grade. If so, list the column"
        warn(column.message(lowest, f"{problem} under 'categorical'."))
    _read_truths(values, {place: key for place, key in words.items() if not gaps[place]}, gaps)
    dated = [at for at in numerals.suffixes if not gaps[at] and re.fullmatch(DATE, column.text(at))]
    values[dated] = values[gaps] = np.nan
    numerals.bounds[gaps] = 0
    return numerals, gaps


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
        f"it is not a number. Correct it, or list that text under 'findings.{name}.missing' if it "
        "means no result. Write a result below a limit as a bound, such as <5. If the column holds "
        "categories, list it under 'categorical'.",
    )


def _written_units(
    catalogue: Catalogue, name: str, column: Column, numerals: Numerals, warn: Warn
) -> dict[int, str]:
    finding = catalogue.finding(name)
    found = sort_suffixes(numerals, [*filter(None, [finding.unit]), *finding.conversions])
    if found.flagged:
        warn(column.message(found.flagged, "a flag after the number, such as H or L, was dropped."))
    numbers = np.count_nonzero(~np.isnan(numerals.values))
    if len(found.remarks) == numbers > 1 and len(set(found.remarks.values())) == 1:
        # The same word after every number, as in "3 tablets", only names what is counted.
        return found.remarks
    if found.remarks:
        raise column.error(
            found.remarks,
            "the text after the number is no known unit. Remove a remark, or state a unit as "
            f"'findings.{name}.unit'. If the column holds categories, list it under 'categorical'.",
        )
    return found.units


def _unit_beside(
    catalogue: Catalogue, name: str, column: Column, values: Floats, units: Column
) -> str | None:
    """The unit in a column such as 'crp unit', if the catalogue has one to check it against."""
    texts, beside = units.distinct(), units.codes[~np.isnan(values)[column.codes]].tolist()
    stated = [at for at in beside if not means_no_result(match_key(texts[at]), among_numbers=True)]
    own = catalogue.finding(name).unit
    # If most unit cells are empty, the few filled ones do not set the unit for the whole column.
    usual = texts[stated[0]] if stated and (not own or 2 * len(stated) > len(beside)) else own
    if other := [at for at in set(stated) if unit_key(texts[at]) != unit_key(usual or "")]:
        raise units.error(
            other, f"'{name}' has mixed units. Convert it to one, and remove this column."
        )
    return own and usual


def _apply_units(
    catalogue: Catalogue,
    name: str,
    column: Column,
    numerals: Numerals,
    written: dict[int, str],
    warn: Warn,
) -> None:
    if not written:
        return
    values, stated = numerals.values, catalogue.finding(name).unit
    places = np.flatnonzero(~np.isnan(values)).tolist()
    units = {place: unit_key(written.get(place, stated or "")) for place in places}
    if len(set(units.values())) > 1:
        counts = column.counts()
        usual = Counter(units[at] for at in places for _ in range(counts[at])).most_common(1)[0][0]
        raise column.error(
            (place for place in places if units[place] != usual),
            "the column has mixed units, or a unit after only some numbers. Convert it to one "
            f"unit, and state that as 'findings.{name}.unit'.",
        )
    if stated is None and places:
        warn(
            f"The cells of '{name}' carry a unit, which was dropped. State it as "
            f"'findings.{name}.unit', so that results in another unit are noticed."
        )
        return
    for place in places:
        try:
            unit, bound = written.get(place), COMPARATORS[numerals.bounds[place]]
            reading = read_quantity(catalogue, name, values[place], unit, bound)
        except FindingError as error:
            remedy = f" Or list the table's under 'findings.{name}.conversions'."
            problem = f"{error}{remedy if error.code == 'unknown_unit' else ''}"
            raise column.error([place], problem) from None
        values[place] = np.nan if reading is None else reading.value


def _check_limits(catalogue: Catalogue, name: str, column: Column, values: Floats) -> None:
    """Check the lowest and highest value against the finding's limits, which covers the rest."""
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


def _warn_of_date_serials(column: Column, values: Floats, warn: Warn) -> None:
    """Warn of values near 46000, which a spreadsheet stores if it takes 3.5 for a date."""
    large = np.flatnonzero(values >= 1000)
    # A genuine count of this size would come with other values in the thousands.
    serials = all(re.fullmatch(DATE_SERIAL, f"{value:g}") for value in values[large])
    if len(large) and serials and (values < 1000).any():
        problem = "it looks like a date's serial number, far from the other values."
        warn(column.message(large, f"{problem} If a spreadsheet converted a result, restore it."))
