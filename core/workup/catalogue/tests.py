"""The catalogue's entry for one test: its findings, its price and what must come before it."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from workup.catalogue.conditions import Conditions
from workup.catalogue.fields import Amount, CatalogueEntry, Code, Text, Texts

_LONGEST_WINDOW = 10 * 366 * 24 * 60  # minutes


def _priced(value: object) -> object:
    if value is None or value == "":
        raise ValueError("the price is blank. Fill it in; 0 means free")
    return value


def _window(value: object) -> object:
    if value is not None and not (isinstance(value, list | tuple) and len(value) == 2):
        raise ValueError("this must be the earliest and the latest minute, such as [50, 90]")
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
    turnaround: Amount | None = None  # minutes
    repeats: Text | None = None
    # The window for a repeat's sample, in minutes from the repeated test's, both ends included.
    after: Annotated[tuple[Amount, Amount] | None, BeforeValidator(_window)] = None

    @property
    def needs(self) -> tuple[str, ...]:
        """The tests that must come first: those that it requires, and the one that it repeats."""
        return tuple(dict.fromkeys(filter(None, (*self.requires, self.repeats))))

    @model_validator(mode="after")
    def _check(self) -> Self:
        if ";" in self.name:
            raise ValueError("a test's name cannot hold ';', which separates tests in replays")
        if self.discounted_cost is not None and self.group is None:
            raise ValueError("discounted_cost needs a group")
        if self.discounted_cost is not None and self.discounted_cost > self.cost:
            raise ValueError("discounted_cost is above cost")
        if (self.repeats is None) != (self.after is None):
            raise ValueError(
                "a repeat needs both 'repeats', which names the earlier test, and 'after', "
                "the window for its sample in minutes, such as [50, 90]"
            )
        if self.after and (self.after[0] > self.after[1] or self.after[1] == 0):
            raise ValueError("'after' gives the earliest minute and then the latest, above 0")
        if self.after and self.after[1] > _LONGEST_WINDOW:
            raise ValueError("'after' is in minutes, and must end within ten years")
        return self
