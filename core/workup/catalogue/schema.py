"""The catalogue: tests, prices, findings, diagnoses and clinical rules."""

import graphlib
import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from workup.catalogue.unit_names import unit_key
from workup.errors import suggestion

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?")


def spelling(value: object) -> str:
    """A code or label as text, so that 4, 4.0 and "4" are one thing."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).strip()


def match_key(value: object) -> str:
    """What two spellings of one category share, whatever their case and spacing."""
    text = " ".join(spelling(value).casefold().split())
    # Leading zeros stay, since "007" and "7" can be different codes.
    if _NUMBER.fullmatch(text) and not text.isdigit():
        return spelling(float(text))
    return text


def _as_text(value: object) -> object:
    return spelling(value) if isinstance(value, str | int | float) else value


def _as_list(value: object) -> object:
    return [] if value is None else value if isinstance(value, list | tuple) else [value]


def _priced(value: object) -> object:
    if value is None or value == "":
        raise ValueError("the price is blank. Fill it in; 0 means free")
    return value


Text = Annotated[str, BeforeValidator(_as_text), Field(min_length=1)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(_as_list)]
Number = Annotated[float, Field(allow_inf_nan=False, strict=True)]
Amount = Annotated[Number, Field(ge=0, le=1e12)]


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Code(_Entry):
    system: Text
    code: Text
    display: str | None = None


class Condition(_Entry):
    """A comparison of one finding with a value. It is data, and is never run as code."""

    finding: Text
    op: Literal["<", "<=", ">", ">=", "==", "!=", "in"]
    value: Texts = Field(min_length=1)


Conditions = Annotated[tuple[Condition, ...], BeforeValidator(_as_list)]


class MustOrder(_Entry):
    when: Conditions = Field(min_length=1)
    test: Text


class Conversion(_Entry):
    """The catalogue's value is the reported one times `factor`, plus `offset`."""

    factor: Annotated[Number, Field(gt=0)]
    offset: Number = 0.0

    @model_validator(mode="before")
    @classmethod
    def _from_factor(cls, value: Any) -> Any:
        return {"factor": value} if isinstance(value, int | float) else value


class Threshold(_Entry):
    """How a measured quantity decides between two choices. `min` and `max` limit the quantity."""

    op: Literal["<", "<=", ">", ">="]
    value: Number
    unit: Text
    then: Text
    otherwise: Text
    min: Number | None = None
    max: Number | None = None


class Finding(_Entry):
    title: str | None = None
    unit: Text | None = None
    min: Number | None = None
    max: Number | None = None
    choices: dict[Text, Text] = {}
    missing: Texts = ()
    codes: tuple[Code, ...] = ()
    not_within: tuple[Code, ...] = ()
    conversions: dict[Text, Conversion] = {}
    threshold: Threshold | None = None
    answers: dict[Text, tuple[Code, ...]] = {}
    from_patient: Literal["birth_date", "sex"] | None = None
    max_age_days: Annotated[Number, Field(gt=0, le=100_000)] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        for name, code in self.choices.items():
            if self.levels[self.level_of[match_key(name)]] != code:
                raise ValueError(f"the choice '{name}' could also mean another choice")
        _check_units(self)
        _check_answers(self)
        return self

    @property
    def measured_unit(self) -> str | None:
        """The unit that `conversions` lead to."""
        return self.threshold.unit if self.threshold else self.unit

    @cached_property
    def levels(self) -> tuple[str, ...]:
        """The distinct codes, in order. Arrays hold a category as its place here."""
        return tuple(dict.fromkeys(self.choices.values()))

    @cached_property
    def level_names(self) -> tuple[str, ...]:
        """The first name given to each code."""
        names = {code: name for name, code in reversed(self.choices.items())}
        return tuple(names[code] for code in self.levels)

    @cached_property
    def level_of(self) -> dict[str, int]:
        """The level for the `match_key` of every name and code."""
        place = {code: level for level, code in enumerate(self.levels)}
        names = {match_key(name): place[code] for name, code in self.choices.items()}
        return names | {match_key(code): level for code, level in place.items()}


class Test(_Entry):
    __test__ = False  # pytest would collect this class by its name

    name: Text
    columns: Texts = Field(min_length=1)
    cost: Annotated[Amount, BeforeValidator(_priced)]
    title: str | None = None
    group: Text | None = None
    discounted_cost: Amount | None = None
    visit: Text | None = None
    delayed: bool = False
    requires: Texts = ()
    contraindicated_if: Conditions = ()
    burden: Amount = 0.0
    codes: tuple[Code, ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if ";" in self.name:
            raise ValueError("a test's name cannot hold ';', which separates tests in replays")
        if self.discounted_cost is not None and self.group is None:
            raise ValueError("discounted_cost needs a group")
        if self.discounted_cost is not None and self.discounted_cost > self.cost:
            raise ValueError("discounted_cost is above cost")
        return self


class Diagnosis(_Entry):
    title: str | None = None
    codes: tuple[Code, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _from_title(cls, value: Any) -> Any:
        return {"title": value} if value is None or isinstance(value, str) else value


class Catalogue(_Entry):
    """The tests on offer, their prices and findings, the diagnoses and the clinical rules.

    Training completes it: a model's catalogue lists every diagnosis and every category.
    """

    label: Text
    tests: tuple[Test, ...] = Field(min_length=1)
    title: str | None = None
    positive: Text | None = None
    ignore: Texts = ()
    categorical: Texts = ()
    currency: Text = "unit"
    findings: dict[Text, Finding] = {}
    diagnoses: dict[Text, Diagnosis] = {}
    error_costs: dict[Text, dict[Text, Amount]] = {}
    intended_use: str | None = None
    card: dict[str, str] = {}
    min_confidence: Annotated[Number, Field(ge=0, le=1)] | None = None
    eligibility: Conditions = ()
    must_order: tuple[MustOrder, ...] = ()

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """Every finding, test by test. Arrays of findings have this order."""
        return tuple(column for test in self.tests for column in test.columns)

    @cached_property
    def column_index(self) -> dict[str, int]:
        return {column: index for index, column in enumerate(self.columns)}

    @cached_property
    def test_index(self) -> dict[str, int]:
        return {test.name: index for index, test in enumerate(self.tests)}

    @cached_property
    def test_of(self) -> dict[str, Test]:
        """The test that gives each finding."""
        return {column: test for test in self.tests for column in test.columns}

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """Every diagnosis. Arrays of probabilities have this order."""
        return tuple(self.diagnoses)

    def finding(self, column: str) -> Finding:
        return self.findings.get(column, _UNDESCRIBED)

    def finding_title(self, column: str) -> str:
        return self.finding(column).title or column

    def diagnosis_title(self, label: str) -> str:
        return self.diagnoses[label].title or label

    def prerequisites(self, test: Test) -> set[str]:
        """Tests asked for before `test`: those it requires, and those that could rule it out."""
        screens = {self.test_of[rule.finding].name for rule in test.contraindicated_if}
        return set(test.requires) | (screens - {test.name})

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_names(self)
        _check_rules(self)
        return self


def _check_units(finding: Finding) -> None:
    unit = finding.measured_unit
    if finding.conversions and unit is None:
        raise ValueError("conversions need a unit, or a threshold, to convert into")
    _refuse_repeats("unit", map(unit_key, (unit or "", *finding.conversions)))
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
            _require("threshold or answers", name, finding.choices)
    if len({finding.level_of[match_key(name)] for name in outcomes}) == 1:
        raise ValueError("the threshold gives the same choice on both sides")
    codes = (code for listed in finding.answers.values() for code in listed)
    _refuse_repeats("answer", (f"{code.system}|{code.code}" for code in codes))


def _check_names(catalogue: Catalogue) -> None:
    _refuse_repeats("test", (test.name for test in catalogue.tests))
    _refuse_repeats("column", (*catalogue.columns, catalogue.label, *catalogue.ignore))
    for column in catalogue.findings:
        _require("findings", column, catalogue.columns)
    for column in catalogue.categorical:
        _require("categorical", column, (*catalogue.columns, *catalogue.ignore, catalogue.label))
    for test in catalogue.tests:
        for required in test.requires:
            _require(f"requires of '{test.name}'", required, catalogue.test_index)


def _check_rules(catalogue: Catalogue) -> None:
    for rule in catalogue.must_order:
        _require("must_order", rule.test, catalogue.test_index)
    for condition in (
        *catalogue.eligibility,
        *(condition for rule in catalogue.must_order for condition in rule.when),
        *(condition for test in catalogue.tests for condition in test.contraindicated_if),
    ):
        _require("a condition", condition.finding, catalogue.columns)
        _check_condition(catalogue, condition)
    order = {test.name: catalogue.prerequisites(test) for test in catalogue.tests}
    try:
        graphlib.TopologicalSorter(order).prepare()
    except graphlib.CycleError as error:
        raise ValueError(f"these tests wait for each other: {' → '.join(error.args[1])}") from None


def _check_condition(catalogue: Catalogue, condition: Condition) -> None:
    where = f"the condition on '{condition.finding}'"
    finding = catalogue.finding(condition.finding)
    if condition.op != "in" and len(condition.value) > 1:
        raise ValueError(f"{where} lists several values, so its op must be 'in'")
    if not finding.choices and condition.finding not in catalogue.categorical:
        if not all(_NUMBER.fullmatch(value) for value in condition.value):
            raise ValueError(f"{where} needs a number, since that finding has no choices")
    elif condition.op not in ("==", "!=", "in"):
        raise ValueError(f"{where} must use ==, != or in, since that finding is a category")
    elif finding.choices:
        for value in condition.value:
            if match_key(value) not in finding.level_of:
                _require(where, value, finding.choices)


def _refuse_repeats(what: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"the {what} '{name}' appears {count} times")


def _require(where: str, name: str, known: Iterable[str]) -> None:
    if name not in known:
        raise ValueError(f"{where} names '{name}', which is unknown. {suggestion(name, known)}")


_UNDESCRIBED = Finding()
