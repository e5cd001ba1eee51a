"""The catalogue's clinical rules as they are written: conditions on findings."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from workup.catalogue.fields import (
    NUMBER,
    CatalogueEntry,
    Text,
    Texts,
    as_list,
    match_key,
    require_known,
)
from workup.catalogue.finding import Finding


class Condition(CatalogueEntry):
    """A comparison of one finding with a value. It is data, and is never run as code."""

    finding: Text
    op: Literal["<", "<=", ">", ">=", "==", "!=", "in"]
    value: Texts = Field(min_length=1)


Conditions = Annotated[tuple[Condition, ...], BeforeValidator(as_list)]


class MustOrder(CatalogueEntry):
    when: Conditions = Field(min_length=1)
    test: Text


def check_condition(condition: Condition, finding: Finding, *, categorical: bool) -> None:
    where = f"the condition on '{condition.finding}'"
    if condition.op != "in" and len(condition.value) > 1:
        raise ValueError(f"{where} lists several values, so its op must be 'in'")
    if not finding.choices and not categorical:
        if not all(NUMBER.fullmatch(value) for value in condition.value):
            raise ValueError(f"{where} needs a number, since that finding has no choices")
    elif condition.op not in ("==", "!=", "in"):
        raise ValueError(f"{where} must use ==, != or in, since that finding is a category")
    elif finding.choices:
        for value in condition.value:
            if match_key(value) not in finding.level_of:
                require_known(where, value, finding.choices)
