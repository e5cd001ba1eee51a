"""Turns a table and a catalogue into arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from workup.arrays import Bools, Floats, Ints
from workup.catalogue import Catalogue
from workup.errors import CohortError, SettingsError
from workup_training.tables.absent_tests import with_absent_findings
from workup_training.tables.blanks import unreported_cells
from workup_training.tables.categories import (
    category_keys,
    places_of,
    read_choices,
    usual_spellings,
)
from workup_training.tables.column_checks import (
    cohort_command,
    refuse_repeating_rows,
    refuse_unknown_columns,
    require_columns,
    units_beside,
)
from workup_training.tables.completion import complete, label_keys
from workup_training.tables.files import FilePath, read_table
from workup_training.tables.ids import identifiers
from workup_training.tables.measurements import read_measurements
from workup_training.tables.numerals import NumberReader
from workup_training.tables.provenance import minutes_available, with_recorded_take
from workup_training.tables.reference_test import had_reference_test, reference_columns
from workup_training.tables.reported_columns import group_names, has_outcome, refuse_learnt
from workup_training.tables.several import joined, named_columns, refuse_overlap, stacked
from workup_training.tables.study_warnings import cautions, named_like_identifier
from workup_training.tables.table import Column, Table, Warn
from workup_training.tables.vocabulary import diagnosis_key

if TYPE_CHECKING:
    from workup_training.fitting import Cohort

_UNKNOWN_SITE = "(no site)"


@dataclass(frozen=True)
class Patients:
    """Every row of a table, in order, with no diagnosis."""

    values: Floats
    bounds: Ints | None
    unreported: Bools | None = None  # as in a `Cohort`


def read_cohort(
    paths: FilePath | list[Path],
    catalogue: Catalogue,
    *,
    trained: bool = False,
    patient_column: str | None = None,
    site_column: str | None = None,
    usual_answer: str | None = None,
    group_columns: Sequence[str] = (),
    also_outcomes: Sequence[str] = (),
    may_lack_tests: bool = False,
    encoding: str | None = None,
    sheet: str | None = None,
    warn: Warn = lambda message: None,
) -> "Cohort":
    """The patients of one table or several. With `trained`, the catalogue is not extended."""
    files = paths if isinstance(paths, list) else [paths]
    tables = [_open(path, catalogue, warn, encoding, sheet) for path in files]
    refuse_overlap(tables)
    if len(tables) > 1:
        # Tables may lack each other's tests, as when a test was introduced after the first cohort.
        held = {name for table in tables for name in table.find(catalogue.columns)}
        may_lack_tests |= held == set(catalogue.columns)
    if may_lack_tests:
        tables = [with_absent_findings(table, catalogue) for table in tables]
    tables = _patient_rows(tables, catalogue, warn)
    learnt = [require_columns(table, (*catalogue.columns, catalogue.label)) for table in tables]
    mentioned = {column for columns in learnt for column in columns.values()}
    if also_outcomes and catalogue.positive is None:
        raise SettingsError(
            "--also-outcome counts patients who are ruled out, so name 'positive' in the catalogue."
        )

    def column(name: str, flag: str) -> Column:
        parts = named_columns(tables, name, flag)
        for part, columns in zip(parts, learnt, strict=True):
            refuse_learnt(part, flag, columns, catalogue.label)
        mentioned.update(parts)
        return stacked(parts)

    patient = column(patient_column, "--patient-column") if patient_column else None
    site = column(site_column, "--site-column") if site_column else None
    answer = column(usual_answer, "--usual-answer") if usual_answer else None
    groups = [column(name, "--group-column") for name in group_columns]
    outcomes = [column(name, "--also-outcome") for name in also_outcomes]
    for table in () if trained else tables:
        refuse_unknown_columns(
            table, {*mentioned, *reference_columns(table, catalogue)}, catalogue.ignore
        )
    cohort = replace(
        cohort_from(tables, catalogue, warn, trained=trained),
        patients=None if patient is None else _patient_numbers(patient, warn),
        sites=None if site is None else _site_names(site),
        groups={each.name: group_names(each) for each in groups},
        other_outcomes={each.name: has_outcome(each, warn) for each in outcomes},
    )
    if answer is not None:
        cohort = replace(cohort, usual_answers=_usual_answers(answer, cohort.catalogue, warn))
    if patient is not None:
        _refuse_scattered_results(cohort, patient)
    elif not trained:
        for table in tables:
            _warn_of_repeated_patients(table, warn)
    for caution in () if trained else cautions(cohort):
        warn(caution)
    return cohort


def read_patients(
    path: FilePath,
    catalogue: Catalogue,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    warn: Warn = lambda message: None,
) -> Patients:
    """Every row, read by a trained model's catalogue. The label column is not looked at."""
    table = _open(path, catalogue, warn, encoding, sheet)
    patients = patients_from(table, catalogue, warn)
    if len(table.columns) > len(catalogue.columns):
        return patients
    # With no label or identifier beside it, a row of empty cells is a patient with no results.
    empty = [row for row in table.empty_rows if row <= table.rows[-1] + 1]
    places = np.searchsorted(table.rows, empty)
    return Patients(
        np.insert(patients.values, places, np.nan, axis=0),
        None if patients.bounds is None else np.insert(patients.bounds, places, 0, axis=0),
        None if patients.unreported is None else np.insert(patients.unreported, places, 0, axis=0),
    )


def cohort_from(
    tables: Sequence[Table], catalogue: Catalogue, warn: Warn, *, trained: bool = False
) -> "Cohort":
    """Build one cohort from tables, reading each by its own conventions, such as decimal mark."""
    # Imported here, since it loads scikit-learn, which `init`, `cohort` and `replay` do not need.
    from workup_training.fitting import Cohort

    names = (*catalogue.columns, catalogue.label)
    read = [(table, require_columns(table, names)) for table in tables]
    for table, columns in read:
        catalogue = with_recorded_take(table, catalogue, columns, trained=trained)
    if not trained:
        together = {name: stacked([columns[name] for _, columns in read]) for name in names}
        catalogue = complete(catalogue, together, warn)
    parts = [_findings(table, catalogue, columns, warn) for table, columns in read]
    sizes = [len(table.rows) for table in tables]
    referred = [had_reference_test(table, catalogue, warn) for table in tables]
    return Cohort(
        catalogue,
        np.concatenate([part.values for part in parts]),
        np.concatenate([_labels(columns[catalogue.label], catalogue) for _, columns in read]),
        joined([part.bounds for part in parts], sizes, 0),
        unreported=joined([part.unreported for part in parts], sizes, False),
        minutes_available=joined([minutes_available(t, warn) for t in tables], sizes, np.nan),
        referred=None if any(each is None for each in referred) else joined(referred, sizes, False),
    )


def _labels(column: Column, catalogue: Catalogue) -> Ints:
    return places_of(
        column,
        label_keys(catalogue, column),
        {diagnosis_key(label): place for place, label in enumerate(catalogue.labels)},
        f"the model knows only the diagnoses {', '.join(catalogue.labels)}. "
        "Correct the cell, or empty it.",
    )


def patients_from(table: Table, catalogue: Catalogue, warn: Warn) -> Patients:
    return _findings(table, catalogue, require_columns(table, catalogue.columns), warn)


def finding_columns(table: Table, catalogue: Catalogue) -> dict[str, Column]:
    """The column of each finding that the table has, under its name or an alias."""
    names = {name: name for name in catalogue.columns} | _aliases(catalogue)
    found = {names[header]: column for header, column in table.find(names).items()}
    return {name: found[name] for name in catalogue.columns if name in found}


def _open(
    path: FilePath, catalogue: Catalogue, warn: Warn, encoding: str | None, sheet: str | None
) -> Table:
    choices = [name for finding in catalogue.findings.values() for name in finding.choices]
    words = [*choices, *catalogue.labels, *catalogue.ignore, catalogue.positive or ""]
    names = (*catalogue.columns, catalogue.label, *_aliases(catalogue))
    table = read_table(path, names, warn, encoding=encoding, sheet=sheet, words=words)
    refuse_repeating_rows(table)
    return _under_own_names(table, catalogue)


def _aliases(catalogue: Catalogue) -> dict[str, str]:
    """The catalogue's name for each of the other headers that it allows."""
    names = {alias: name for name in catalogue.columns for alias in catalogue.finding(name).aliases}
    return names | dict.fromkeys(catalogue.label_aliases, catalogue.label)


def _under_own_names(table: Table, catalogue: Catalogue) -> Table:
    """Rename aliased columns. Two columns for one finding are then refused as duplicates."""
    aliases = _aliases(catalogue)
    found = table.find([*catalogue.columns, catalogue.label, *aliases])
    renamed = {found[alias]: name for alias, name in aliases.items() if alias in found}
    renamed |= {found[name]: name for name in renamed.values() if name in found}
    columns = (
        replace(each, name=renamed[each]) if each in renamed else each for each in table.columns
    )
    return replace(table, columns=tuple(columns))


def _usual_answers(column: Column, catalogue: Catalogue, warn: Warn) -> Ints:
    """The doctors' own answers. One that the catalogue lacks counts as not recorded."""
    places = {diagnosis_key(label): place for place, label in enumerate(catalogue.labels)}
    keys = label_keys(catalogue, column)
    answers: Ints = np.array([places.get(key or "", -1) for key in keys], int)[column.codes]
    names = ", ".join(catalogue.labels[:20])
    if (answers < 0).all():
        raise CohortError(f"No cell of '{column.name}' (--usual-answer) is one of: {names}.")
    if len(unread := np.flatnonzero(answers < 0)):
        warn(
            f"{len(unread)} cells of '{column.name}', first in row {column.rows[unread[0]]}, are "
            f"empty or not one of: {names}. There, the classifier answers for usual care."
        )
    return answers


def _patient_rows(tables: list[Table], catalogue: Catalogue, warn: Warn) -> list[Table]:
    """Drop the rows that have neither a diagnosis nor a finding, such as a footnote."""
    kept, confirmed = [], 0
    for table in tables:
        columns = require_columns(table, (*catalogue.columns, catalogue.label))
        label = columns.pop(catalogue.label)
        rows = np.array([key is not None for key in label_keys(catalogue, label)])[label.codes]
        confirmed += rows.sum()
        for column in () if rows.all() else columns.values():
            rows |= column.matching(".")[column.codes]
        if not rows.all():
            warn(
                f"{(~rows).sum()} rows of {table.source} have neither a finding nor a diagnosis, "
                f"and were left out, first row {table.rows[~rows][0]}."
            )
        if rows.any():
            kept.append(table if rows.all() else table.take(rows))
    if not confirmed:
        sources = " or ".join(table.source for table in tables)
        raise CohortError(f"No row of {sources} has a diagnosis in '{label.name}'.")
    return kept


def _findings(
    table: Table, catalogue: Catalogue, columns: Mapping[str, Column], warn: Warn
) -> Patients:
    reader, units = NumberReader(table), units_beside(table, columns)
    values = np.empty((len(table.rows), len(catalogue.columns)))
    bounds = np.zeros(values.shape, np.int8)
    for place, name in enumerate(catalogue.columns):
        if catalogue.finding(name).choices:
            values[:, place] = read_choices(catalogue.finding(name), columns[name], warn)
        else:
            read = read_measurements(catalogue, name, columns[name], reader, warn, units.get(name))
            values[:, place], bounds[:, place] = read
    if bounded := [f"'{catalogue.columns[place]}'" for place in np.flatnonzero(bounds.any(axis=0))]:
        warn(f"Bounds, of the form <5, are scored at their limit in {', '.join(bounded)}.")
    return Patients(
        values, bounds if bounded else None, unreported_cells(catalogue, columns, values)
    )


def _patient_numbers(column: Column, warn: Warn) -> Ints:
    """Number patients in order of appearance, so that the ids' spelling does not affect folds."""
    column = identifiers(column)
    keys = category_keys(column)
    if None in keys:
        warn(f"Rows with an empty '{column.name}' are each taken to be a different patient.")
    numbers: dict[str | int, int] = {}
    names = (keys[code] or row for row, code in enumerate(column.codes.tolist()))
    return np.array([numbers.setdefault(name, len(numbers)) for name in names])


def _site_names(column: Column) -> NDArray[np.str_]:
    keys = category_keys(column)
    spelt = usual_spellings(column, keys)
    return np.array([_UNKNOWN_SITE if key is None else spelt[key] for key in keys])[column.codes]


def _refuse_scattered_results(cohort: "Cohort", patient: Column) -> None:
    present = cohort.rules.tests_with(~np.isnan(cohort.values))
    repeated = patient.counts() > 1
    if present.shape[1] > 1 and present.sum(axis=1).max() == 1 and repeated.mean() > 0.5:
        raise patient.error(
            np.flatnonzero(repeated),
            "patients have one row per result. Merge their rows with: "
            f"{cohort_command(patient.source, id=patient.name)}",
        )


def _warn_of_repeated_patients(table: Table, warn: Warn) -> None:
    for column in table.columns:
        if named_like_identifier(column.name) and len(column.stored) > len(table.rows) / 20:
            counts = column.counts()[column.matching(".")]
            if repeats := int((counts - 1).sum()):
                warn(
                    f"{repeats} rows repeat an earlier '{column.name}'. If that identifies a "
                    "patient, give it as --patient-column, or the evaluation will flatter."
                )
