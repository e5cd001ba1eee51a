"""Gives a trained model new codes, units, titles or prices, without training it again."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from workup.catalogue import (
    Catalogue,
    Finding,
    catalogue_data,
    match_key,
    parse_catalogue,
    refuse_shared_codes,
    unit_key,
)
from workup.errors import CatalogueError
from workup.model.model import Model

# Only the fields listed here can be edited, so a field added to the catalogue needs training
# until someone has checked that it does not.
_EDITABLE = {"title", "intended_use", "card", "ignore", "label_aliases"}
_EDITABLE_IN_TEST = {"title", "codes", "delayed", "visit"}
_EDITABLE_IN_FINDING = {"title", "min", "max", "codes", "conversions", "answers"}
_EDITABLE_IN_FINDING |= {"aliases", "not_within", "from_patient", "max_age_days"}
_PRICES = {"currency", "waiting_price", "referral_cost"}
_PRICES_IN_TEST = {"cost", "discounted_cost", "burden", "turnaround"}


def recode(model: Model, catalogue: Catalogue, *, prices: bool = False) -> Model:
    """`catalogue` is an edited copy of the model's own, or of the one it was trained from.

    New `prices` change the advice, so whoever allows them must measure the model again.
    """
    trained = model.catalogue
    if trained.referrals:  # training sets this for a protocol, so the user's file may lack it
        catalogue = catalogue.model_copy(update={"referrals": True})
    editable = _EDITABLE | _PRICES if prices else _EDITABLE
    in_test = _EDITABLE_IN_TEST | _PRICES_IN_TEST if prices else _EDITABLE_IN_TEST
    if changes := list(_learned_changes(trained, catalogue, editable, in_test)):
        raise CatalogueError(
            "These changes would alter what the model learned. Undo them, or train again:\n  "
            + "\n  ".join(changes[:20])
        )
    data = catalogue_data(trained) | catalogue.model_dump(include=editable | {"tests"})
    if reference := catalogue.reference_test:
        data |= {"tests": [*data["tests"], reference], "referral_cost": None}
    data["diagnoses"] = trained.diagnoses | catalogue.diagnoses
    data["findings"] = {
        column: _merged(trained.finding(column), catalogue.finding(column))
        for column in (*trained.findings, *catalogue.findings)
    }
    data["derived"] = catalogue.derived
    for column in data["findings"].keys() & catalogue.repeats.keys():
        own = catalogue.finding(column)  # the rest is inherited
        data["findings"][column] = {"title": own.title, "aliases": own.aliases}
    recoded = parse_catalogue(data)
    if any(recoded.finding(name).codes != trained.finding(name).codes for name in trained.columns):
        refuse_shared_codes(recoded)
    return dataclasses.replace(model, catalogue=recoded)


def _learned_changes(
    trained: Catalogue, new: Catalogue, editable: set[str], in_test: set[str]
) -> Iterator[str]:
    yield from _differences(
        trained, new, editable | {"tests", "findings", "derived", "diagnoses", "categorical"}
    )
    yield from (f"diagnoses.{label}" for label in new.labels if label not in trained.labels)
    if list(trained.derived) != list(new.derived):
        yield "derived: their names or their order"
    for name in filter(new.derived.__contains__, trained.derived):
        changes = _differences(trained.derived[name], new.derived[name], {"title"})
        yield from (f"derived.{name}.{field}" for field in changes)
    if list(trained.test_index) != list(new.test_index):
        yield "tests: their names or their order"
        return
    for old, test in zip(trained.tests, new.tests, strict=True):
        yield from (f"tests.{test.name}.{name}" for name in _differences(old, test, in_test))
    for column in trained.columns:
        changes = _finding_changes(trained.finding(column), new.finding(column))
        yield from (f"findings.{column}.{name}" for name in changes)
        if column in new.categorical and not trained.finding(column).choices:
            yield f"categorical: {column}"


def _finding_changes(old: Finding, new: Finding) -> Iterator[str]:
    yield from _differences(old, new, _EDITABLE_IN_FINDING | {"unit", "threshold", "choices"})
    if old.unit and unit_key(old.unit) != unit_key(new.unit or ""):
        yield "unit: list another unit under conversions"
    if old.threshold and new.threshold:
        limits = {"min", "max"}
        yield from (
            f"threshold.{name}" for name in _differences(old.threshold, new.threshold, limits)
        )
    for name, code in new.choices.items():
        known = old.level_of.get(match_key(name))
        if code not in old.levels or (known is not None and old.levels[known] != code):
            yield f"choices.{name}"


def _differences(old: BaseModel, new: BaseModel, editable: set[str]) -> Iterator[str]:
    for name in type(old).model_fields:
        if name not in editable and getattr(old, name) != getattr(new, name):
            yield name


def _merged(old: Finding, new: Finding) -> dict[str, Any]:
    # Arrays store a category by its index, so the trained order is kept. The old names are kept
    # too, since callers may still send them.
    names = new.choices | old.choices
    choices = sorted(names.items(), key=lambda choice: old.levels.index(choice[1]))
    return new.model_dump() | {
        "choices": dict(choices),
        "threshold": new.threshold or old.threshold,
    }
