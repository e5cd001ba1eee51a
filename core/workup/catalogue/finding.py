"""The catalogue's entry for one finding: its unit, limits, choices and codes."""
# ruff: noqa: RUF012  # pydantic copies a mutable default for each entry

from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from workup.catalogue.fields import (
    CatalogueEntry,
    Code,
    Number,
    Text,
    Texts,
    match_key,
    refuse_repeats,
    require_known,
)
from workup.catalogue.unit_names import unit_key

Take = Literal["first", "last", "lowest", "highest"]
Decimals = Annotated[int, Field(ge=0, le=9, strict=True)]


class Conversion(CatalogueEntry):
    """The catalogue's value is the reported one times `factor`, plus `offset`."""

    factor: Annotated[Number, Field(gt=0)]
    offset: Number = 0.0

    @model_validator(mode="before")
    @classmethod
    def _from_factor(cls, value: Any) -> Any:
        return {"factor": value} if isinstance(value, int | float) else value


class Threshold(CatalogueEntry):
    """How a measured quantity decides between two choices. `min` and `max` limit the quantity."""

    op: Literal["<", "<=", ">", ">="]
    value: Number
    unit: Text
    then: Text
    otherwise: Text
    min: Number | None = None
    max: Number | None = None


class Finding(CatalogueEntry):
    title: str | None = None
    unit: Text | None = None
    min: Number | None = None
    max: Number | None = None
    choices: dict[Text, Text] = {}
    missing: Texts = ()
    aliases: Texts = ()
    codes: tuple[Code, ...] = ()
    not_within: tuple[Code, ...] = ()
    conversions: dict[Text, Conversion] = {}
    threshold: Threshold | None = None
    answers: dict[Text, tuple[Code, ...]] = {}
    from_patient: Literal["birth_date", "sex"] | None = None
    max_age_days: Annotated[Number, Field(gt=0, le=100_000)] | None = None
    blank_is_result: bool = False  # a blank is evidence, provided that the test was done
    whole_number: bool = False
    take: Take | None = None  # which of a patient's several results counts
    decimals: Decimals | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        for name, code in self.choices.items():
            if self.levels[self.level_of[match_key(name)]] != code:
                raise ValueError(f"the choice '{name}' could also mean another choice")
        if self.whole_number and self.choices:
            raise ValueError("whole_number is for a number, and this finding has choices")
        if self.choices:
            check_category(self, "this finding")
        _check_units(self)
        _check_answers(self)
        return self

    @property
    def measured_unit(self) -> str | None:
        """The unit that reported values are converted to: the threshold's, if there is one."""
        return self.threshold.unit if self.threshold else self.unit

    @cached_property
    def levels(self) -> tuple[str, ...]:
        """The distinct category codes, in order. Arrays store a category as its index here."""
        return tuple(dict.fromkeys(self.choices.values()))

    @cached_property
    def level_names(self) -> tuple[str, ...]:
        """The first name given to each code."""
        names = {code: name for name, code in reversed(self.choices.items())}
        return tuple(names[code] for code in self.levels)

    @cached_property
    def level_of(self) -> dict[str, int]:
        """Maps the `match_key` of each choice's name and code to its level."""
        place = {code: level for level, code in enumerate(self.levels)}
        names = {match_key(name): place[code] for name, code in self.choices.items()}
        return names | {match_key(code): level for code, level in place.items()}


def check_category(finding: Finding, name: str) -> None:
    if finding.take in ("lowest", "highest") and not finding.choices:
        raise ValueError(f"{name} is a category, and has a {finding.take} only by its choices")
    if finding.decimals is not None and finding.threshold is None:
        raise ValueError(f"decimals is for a number, and {name} is a category")


def _check_units(finding: Finding) -> None:
    unit = finding.measured_unit
    if finding.conversions and unit is None:
        raise ValueError("conversions need a unit, or a threshold, to convert into")
    refuse_repeats("unit", map(unit_key, (unit or "", *finding.conversions)))
    if finding.from_patient == "birth_date" and (finding.choices and not finding.threshold):
        raise ValueError("an age from the birth date needs a threshold to give a choice")
    if finding.from_patient == "birth_date" and unit_key(unit or "") not in ("a", "mo", "wk", "d"):
        raise ValueError("an age from the birth date needs the unit years, months, weeks or days")


def _check_answers(finding: Finding) -> None:
    outcomes = (finding.threshold.then, finding.threshold.otherwise) if finding.threshold else ()
    if not finding.choices and (outcomes or finding.answers or finding.from_patient == "sex"):
        raise ValueError("threshold, answers and from_patient: sex need choices")
    for name in (*outcomes, *finding.answers):
        if match_key(name) not in finding.level_of:
            require_known("threshold or answers", name, finding.choices)
    if len({finding.level_of[match_key(name)] for name in outcomes}) == 1:
        raise ValueError("the threshold gives the same choice on both sides")
    codes = (code for listed in finding.answers.values() for code in listed)
    refuse_repeats("answer", (f"{code.system}|{code.code}" for code in codes))
