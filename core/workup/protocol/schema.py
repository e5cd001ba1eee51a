"""A protocol as it is written: point scores, steps, and the branches that leave each step."""
# ruff: noqa: RUF012  # pydantic copies a mutable default for each entry

import graphlib
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from workup.catalogue import (
    CatalogueEntry,
    Condition,
    Conditions,
    Number,
    Operator,
    Text,
    Texts,
    as_list,
    says_any,
)


class Clause(CatalogueEntry):
    """A comparison of one finding, or of one score, with a value."""

    finding: Text | None = None
    score: Text | None = None
    op: Operator
    value: Texts = Field(min_length=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.finding is None) == (self.score is None):
            raise ValueError("a condition names either a 'finding' or a 'score'")
        return self

    @property
    def condition(self) -> Condition:
        """The clause as a catalogue condition, with a score's name in place of a finding's."""
        return Condition(finding=str(self.finding or self.score), op=self.op, value=self.value)

    @property
    def alternatives(self) -> tuple["Clause", ...]:
        return (self,)


class AnyClause(CatalogueEntry):
    """Holds if one of its clauses does."""

    any: "Clauses" = Field(min_length=1)

    @property
    def alternatives(self) -> tuple[Clause, ...]:
        return tuple(clause for each in self.any for clause in each.alternatives)


def _one_or_any(value: object) -> object:
    if isinstance(value, AnyClause) or says_any(value):
        return AnyClause.model_validate(value)
    return Clause.model_validate(value)


Clauses = Annotated[
    tuple[Annotated[Clause | AnyClause, BeforeValidator(_one_or_any)], ...],
    BeforeValidator(as_list),
]
AnyClause.model_rebuild()


class ScoreItem(CatalogueEntry):
    when: Conditions = Field(min_length=1)
    points: Annotated[Number, Field(ge=-1e6, le=1e6)]

    @property
    def conditions(self) -> list[Condition]:
        """Every comparison, with those under an `any`."""
        return [condition for each in self.when for condition in each.alternatives]


class Outcome(CatalogueEntry):
    """Where a branch leads: to a diagnosis, to another step, or to a referral."""

    answer: Text | None = None
    go: Text | None = None
    refer: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.answer is not None) + (self.go is not None) + self.refer != 1:
            raise ValueError("give exactly one of 'answer', 'go' and 'refer: true'")
        return self

    @property
    def destination(self) -> tuple[str | None, str | None]:
        return self.answer, self.go


class Branch(Outcome):
    # Omitting `when` means every patient. An empty `when` is probably a slip, so it is refused.
    when: Clauses = Field(default=(), min_length=1)

    @property
    def clauses(self) -> list[Clause]:
        """Every comparison, with those under an `any`."""
        return [clause for each in self.when for clause in each.alternatives]


class Step(CatalogueEntry):
    order: Texts = ()
    then: Annotated[tuple[Branch, ...], BeforeValidator(as_list)] = ()
    if_missing: Outcome = Outcome(refer=True)

    @property
    def clauses(self) -> list[Clause]:
        return [clause for branch in self.then for clause in branch.clauses]

    @property
    def exits(self) -> tuple[Outcome, ...]:
        """The branches and then, if the step has any condition, `if_missing`."""
        return (*self.then, self.if_missing) if self.clauses else self.then


class Origin(CatalogueEntry):
    """Identifies the patients that a protocol was learnt from, so that evaluating on them warns."""

    patients: int
    fingerprint: Text


class Protocol(CatalogueEntry):
    """Named steps and point scores. Every patient starts at the first step."""

    title: Text | None = None
    learnt_from: Origin | None = None
    # An answer that the patient's own probabilities do not allow becomes a referral.
    within_thresholds: bool = False
    scores: dict[Text, Annotated[tuple[ScoreItem, ...], Field(min_length=1)]] = {}
    steps: dict[Text, Step] = Field(min_length=1)

    @property
    def can_refer(self) -> bool:
        return any(way.refer for step in self.steps.values() for way in step.exits)

    def findings_read(self, clause: Clause) -> list[str]:
        if clause.score is None:
            return [str(clause.finding)]
        return [each.finding for item in self.scores[clause.score] for each in item.conditions]

    def in_working_order(self) -> list[str]:
        """The steps, each before those that it leads to. A loop raises `graphlib.CycleError`."""
        onward = {
            name: [way.go for way in step.exits if way.go] for name, step in self.steps.items()
        }
        return list(graphlib.TopologicalSorter(onward).static_order())[::-1]
