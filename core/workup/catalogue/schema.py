"""The catalogue as a whole, with its tests and diagnoses, and the checks across its entries."""
# ruff: noqa: RUF012  # pydantic copies a mutable default for each entry

import graphlib
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from workup.catalogue.conditions import Conditions, MustOrder, check_condition
from workup.catalogue.fields import (
    Amount,
    CatalogueEntry,
    Code,
    Number,
    Text,
    Texts,
    refuse_repeats,
    require_known,
)
from workup.catalogue.finding import Finding


def _priced(value: object) -> object:
    if value is None or value == "":
        raise ValueError("the price is blank. Fill it in; 0 means free")
    return value


class Test(CatalogueEntry):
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


class Diagnosis(CatalogueEntry):
    title: str | None = None
    codes: tuple[Code, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _from_title(cls, value: Any) -> Any:
        return {"title": value} if value is None or isinstance(value, str) else value


class Catalogue(CatalogueEntry):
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


def _check_names(catalogue: Catalogue) -> None:
    refuse_repeats("test", (test.name for test in catalogue.tests))
    refuse_repeats("column", (*catalogue.columns, catalogue.label, *catalogue.ignore))
    for column in catalogue.findings:
        require_known("findings", column, catalogue.columns)
    for column in catalogue.categorical:
        require_known(
            "categorical", column, (*catalogue.columns, *catalogue.ignore, catalogue.label)
        )
    for test in catalogue.tests:
        for required in test.requires:
            require_known(f"requires of '{test.name}'", required, catalogue.test_index)


def _check_rules(catalogue: Catalogue) -> None:
    for rule in catalogue.must_order:
        require_known("must_order", rule.test, catalogue.test_index)
    for condition in (
        *catalogue.eligibility,
        *(condition for rule in catalogue.must_order for condition in rule.when),
        *(condition for test in catalogue.tests for condition in test.contraindicated_if),
    ):
        require_known("a condition", condition.finding, catalogue.columns)
        categorical = condition.finding in catalogue.categorical
        check_condition(condition, catalogue.finding(condition.finding), categorical=categorical)
    order = {test.name: catalogue.prerequisites(test) for test in catalogue.tests}
    try:
        graphlib.TopologicalSorter(order).prepare()
    except graphlib.CycleError as error:
        raise ValueError(f"these tests wait for each other: {' → '.join(error.args[1])}") from None


_UNDESCRIBED = Finding()
