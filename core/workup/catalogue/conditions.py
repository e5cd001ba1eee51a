"""The catalogue's clinical rules as they are written: conditions and thresholds."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from workup.catalogue.fields import (
    NUMBER,
    CatalogueEntry,
    Number,
    Text,
    Texts,
    as_list,
    match_key,
    require_known,
)
from workup.catalogue.finding import Finding


def _quoted(op: object) -> object:
    # YAML reads an unquoted > as the start of a text block, so it arrives as an empty string.
    if op == "":
        raise ValueError('put the sign in quotes, as in op: ">"')
    return op


def says_any(entry: object) -> bool:
    if not (isinstance(entry, dict) and "any" in entry):
        return False
    if len(entry) > 1:
        raise ValueError("'any' stands alone in its condition, written {any: [first, second]}")
    return True


def _one_or_any(value: object) -> object:
    return (AnyOf if isinstance(value, AnyOf) or says_any(value) else Condition).model_validate(
        value
    )


Operator = Annotated[Literal["<", "<=", ">", ">=", "==", "!=", "in"], BeforeValidator(_quoted)]


class Condition(CatalogueEntry):
    """A comparison of one finding with a value. It is data, and is never run as code."""

    finding: Text
    op: Operator
    value: Texts = Field(min_length=1)

    @property
    def alternatives(self) -> tuple["Condition", ...]:
        return (self,)


class AnyOf(CatalogueEntry):
    """Holds if one of its conditions does."""

    any: "Conditions" = Field(min_length=1)

    @property
    def alternatives(self) -> tuple[Condition, ...]:
        return tuple(condition for each in self.any for condition in each.alternatives)


Criterion = Annotated[Condition | AnyOf, BeforeValidator(_one_or_any)]
Conditions = Annotated[tuple[Criterion, ...], BeforeValidator(as_list)]
AnyOf.model_rebuild()


class MustOrder(CatalogueEntry):
    # Omitting `when` means every patient. An empty `when` is probably a slip, so it is refused.
    when: Conditions = Field(default=(), min_length=1)
    test: Text


class RedFlag(CatalogueEntry):
    """Findings that end the work-up at once, and must be excluded before a rule-out."""

    when: Conditions = Field(min_length=1)
    message: Text
    if_known: bool = False  # no test is ordered to check it


class Thresholds(CatalogueEntry):
    """Probabilities of the `positive` diagnosis. A patient between the two is referred."""

    rule_out: Annotated[Number, Field(gt=0, lt=1)]
    rule_in: Annotated[Number, Field(gt=0, lt=1)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.rule_out >= self.rule_in:
            raise ValueError("rule_out must be below rule_in")
        return self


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
