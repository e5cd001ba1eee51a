"""Completes a catalogue with the diagnoses and categories that the cohort holds."""

from collections.abc import Mapping
from typing import Any

from workup.catalogue import Catalogue, catalogue_data, parse_catalogue
from workup.errors import CatalogueError, CohortError
from workup_training.tables.categories import category_keys, in_order, usual_spellings
from workup_training.tables.category_warnings import doubtful_categories, no_result_warnings
from workup_training.tables.limits import MAX_CATEGORIES, MAX_DIAGNOSES
from workup_training.tables.table import Column, Warn
from workup_training.tables.vocabulary import diagnosis_key, is_decimal_code


def _named_diagnoses(catalogue: Catalogue) -> dict[str, str]:
    """Every diagnosis that the catalogue mentions, with the field that does."""
    named = {label: "error_costs" for row in catalogue.error_costs.values() for label in row}
    named |= dict.fromkeys(catalogue.error_costs, "error_costs")
    named |= {} if catalogue.positive is None else {catalogue.positive: "positive"}
    return named | dict.fromkeys(catalogue.labels, "diagnoses")


def label_keys(catalogue: Catalogue, column: Column) -> list[str | None]:
    named = set(map(diagnosis_key, _named_diagnoses(catalogue)))
    missing = [text for text in catalogue.missing if diagnosis_key(text) not in named]
    return category_keys(column, named, missing, diagnosis_key)


def diagnoses_of(catalogue: Catalogue, column: Column) -> list[str]:
    """Each row's diagnosis as the catalogue spells it, else as the cell does. Empty if none."""
    labels = {diagnosis_key(label): label for label in catalogue.labels}
    spelt = [
        "" if key is None else labels.get(key, text)
        for key, text in zip(label_keys(catalogue, column), column.distinct(), strict=True)
    ]
    return [spelt[place] for place in column.codes]


def complete(catalogue: Catalogue, columns: Mapping[str, Column], warn: Warn) -> Catalogue:
    data = catalogue_data(catalogue)
    _add_diagnoses(data, catalogue, columns[catalogue.label], warn)
    for name in catalogue.columns:
        lacks_choices = catalogue.is_category(name) and not catalogue.finding(name).choices
        if lacks_choices and name not in catalogue.repeats:
            entry = data.setdefault("findings", {}).setdefault(name, {})
            found = _categories(catalogue, name, columns, warn)
            entry["choices"] = {key: key for key in found}
    try:
        return parse_catalogue(data, "With this cohort's categories, the catalogue")
    except CatalogueError as error:
        hint = "To use a category that no patient has, list the finding's 'choices'."
        raise CatalogueError(f"{error}\n{hint}") from None


def diagnoses_in(column: Column, keys: list[str | None]) -> dict[str, str]:
    """The spelling of each diagnosis, by its key."""
    found = usual_spellings(column, keys)
    if not 2 <= len(found) <= MAX_DIAGNOSES:
        raise CohortError(
            f"The label column '{column.name}' of {column.source} needs between 2 and "
            f"{MAX_DIAGNOSES} different diagnoses, and has {len(found)}. "
            "Check that it holds each patient's confirmed diagnosis; an empty cell is none."
        )
    return found


def _add_diagnoses(data: dict[str, Any], catalogue: Catalogue, column: Column, warn: Warn) -> None:
    keys = label_keys(catalogue, column)
    spelt = diagnoses_in(column, keys)
    for warning in doubtful_categories(column, keys, set(map(diagnosis_key, catalogue.labels))):
        warn(warning)
    for label, field in _named_diagnoses(catalogue).items():
        if diagnosis_key(label) not in spelt:
            raise CatalogueError(
                f"The catalogue's '{field}' names the diagnosis '{label}', which no patient has "
                f"in the column '{column.name}'. It has: {', '.join(spelt.values())}."
            )
    given = {diagnosis_key(label): label for label in catalogue.labels}
    if len(given) < len(catalogue.labels):
        raise CatalogueError("Two of the catalogue's 'diagnoses' differ only in case or spacing.")
    unlisted = {key: spelt[key] for key in sorted(spelt) if key not in given}
    if len(given) > 1 and unlisted:
        names = ", ".join(unlisted.values())
        warn(f"The cohort has diagnoses that the catalogue does not list: {names}. Added them.")
    data["diagnoses"] = data.get("diagnoses", {}) | {label: {} for label in unlisted.values()}
    spelt |= given
    if catalogue.positive is not None:
        data["positive"] = spelt[diagnosis_key(catalogue.positive)]
    data["error_costs"] = {
        spelt[diagnosis_key(true)]: {spelt[diagnosis_key(said)]: cost for said, cost in row.items()}
        for true, row in catalogue.error_costs.items()
    }


def _categories(
    catalogue: Catalogue, name: str, columns: Mapping[str, Column], warn: Warn
) -> list[str]:
    """A finding's categories in lower case, so that their spelling does not change the model."""
    column, missing = columns[name], catalogue.finding(name).missing
    cells = category_keys(column, (), missing)
    keys = {key for key in cells if key}
    spelt = usual_spellings(column, cells)
    for repeat in (columns[each] for each in catalogue.repeats if catalogue.original(each) == name):
        spelt = usual_spellings(repeat, category_keys(repeat, keys, missing)) | spelt
    keys = set(spelt)
    if not keys:
        raise CohortError(
            f"The column '{name}' of {column.source} is empty, so its categories are unknown. "
            "Remove its test, and list it under 'ignore'."
        )
    if len(keys) > MAX_CATEGORIES:
        raise CohortError(
            f"The column '{name}' of {column.source} has {len(keys)} categories, and the limit is "
            f"{MAX_CATEGORIES}. If it is an identifier or free text, list it under 'ignore'."
        )
    for warning in (*doubtful_categories(column, cells), *no_result_warnings(column, cells)):
        warn(warning)
    return [spelt[key] if is_decimal_code(spelt[key]) else key for key in in_order(keys)]
