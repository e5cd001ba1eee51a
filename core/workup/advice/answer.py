"""One patient's facts, and the answer to them, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, Self, get_args

from pydantic import BaseModel, Field

from workup.catalogue import Reading
from workup.decision import Disposition

# The names of `Stop`, spelt out for the type checker and the OpenAPI document.
StopReason = Literal[
    "not_worth_cost",
    "budget",
    "unavailable",
    "max_tests",
    "exhausted",
    "red_flag",
    "protocol",
    "results_disagree",
    "unreadable_result",
]
STOP_REASONS: tuple[StopReason, ...] = get_args(StopReason)
ObstacleKind = Literal[
    "contraindicated", "unavailable", "prerequisite", "budget", "max_tests", "price"
]


@dataclass(frozen=True)
class Case:
    """What is known of one patient. Every name in it has been checked against the catalogue."""

    # None marks a finding that was not obtained. The most recent finding comes last.
    readings: Mapping[str, Reading | None] = field(default_factory=dict)
    unavailable: frozenset[str] = frozenset()
    # The unavailable tests that are repeats whose windows have closed.
    lapsed: frozenset[str] = frozenset()
    pending: frozenset[str] = frozenset()
    # Tests charged in this work-up, which earn group discounts.
    paid: frozenset[str] = frozenset()
    # Tests that were never charged and never will be, such as those known at the start.
    settled: frozenset[str] = frozenset()
    spent: float = 0.0
    budget: float | None = None
    # The None readings whose measurement failed or was not made. They never count as blanks.
    not_measured: frozenset[str] = frozenset()
    # For each finding, the work-up's other valid results, which the model does not read.
    others: Mapping[str, tuple[Reading, ...]] = field(default_factory=dict)
    # Results of this work-up that have passed their age limits. They count only for red flags.
    aged_out: Mapping[str, tuple[Reading, ...]] = field(default_factory=dict)
    # Findings whose result in use was followed by a newer one that could not be read.
    unreadable: frozenset[str] = frozenset()
    # The entries of `Answer.red_flags` that a clinician has acknowledged.
    acknowledged: frozenset[str] = frozenset()


class NextTest(BaseModel):
    test: str
    title: str
    findings: list[str] = Field(description="The findings of this test that are still wanted.")
    cost: float
    pending: bool = Field(description="Already ordered: wait for it, and do not order it again.")
    delayed: bool = Field(description="The result takes time.")
    together: list[str] = Field(
        description="The rest of the round, still to be ordered. For a model without turnarounds, "
        "tests from the same sample or visit that nearly always follow."
    )
    minutes: float | None = Field(
        default=None, description="How long the round takes, if the model has turnarounds."
    )
    awaited: list[str] = Field(default=[], description="Ordered tests whose results are to come.")
    not_before: datetime | None = Field(
        default=None, description="For a repeat, the earliest time at which to take its sample."
    )
    not_after: datetime | None = Field(default=None, description="For a repeat, the latest time.")


class Obstacle(BaseModel):
    """A test that could settle an answer, and what is in its way."""

    test: str
    title: str
    cost: float
    obstacle: ObstacleKind
    message: str


class Guess(BaseModel):
    label: str
    title: str
    probability: float


class Conclusion(BaseModel):
    """A diagnosis or, if it is not `conclusive`, a best guess that must not be shown as one."""

    label: str | None
    title: str | None
    probability: float | None
    cost: float
    conclusive: bool = Field(description="If false, `label`, `title` and `probability` are null.")
    best_guess: Guess | None = Field(default=None, description="Only if not conclusive.")
    disposition: Disposition | None = Field(
        default=None,
        description="Set if the model has thresholds or red flags. A referral is never conclusive.",
    )
    unsettled_by: Obstacle | None = Field(
        default=None, description="If not conclusive, the test that could settle it."
    )

    @classmethod
    def of(
        cls,
        guess: Guess,
        *,
        cost: float,
        conclusive: bool,
        disposition: Disposition | None,
        unsettled_by: Obstacle | None = None,
    ) -> Self:
        return cls(
            label=guess.label if conclusive else None,
            title=guess.title if conclusive else None,
            probability=guess.probability if conclusive else None,
            cost=cost,
            conclusive=conclusive,
            best_guess=None if conclusive else guess,
            disposition=disposition,
            unsettled_by=unsettled_by,
        )

    @property
    def guess(self) -> Guess:
        """The diagnosis or the best guess, for figures that count both."""
        return self.best_guess or Guess.model_validate(self, from_attributes=True)


class Alternative(BaseModel):
    test: str
    title: str
    cost: float
    gain: float = Field(description="The expected fall in error cost, in error prices.")


class Evidence(BaseModel):
    finding: str
    title: str
    favours: str = Field(description="The label that this finding makes more likely.")
    weight: float = Field(description="The change in log odds if this finding is left out.")


class Explanation(BaseModel):
    summary: str
    chance_of_change: float | None = Field(
        default=None,
        description="The chance that the next test, with any that follow, changes the diagnosis.",
    )
    alternatives: list[Alternative] = []
    evidence: list[Evidence] = []
    steps: list[int] | None = Field(
        default=None, description="Under a protocol, the patient's steps so far, as `node` numbers."
    )


class Caution(BaseModel):
    code: str
    finding: str | None = None
    test: str | None = None
    message: str
    raised_by: list[str] = Field(default=[], description="For a red flag, the results behind it.")


class Answer(BaseModel):
    """The next test or the diagnosis, with the reasons."""

    status: Literal["awaiting_test", "diagnosed", "inconclusive", "ineligible"]
    stop_reason: StopReason | None = None
    probabilities: dict[str, float] | None = None
    next: NextTest | None = None
    diagnosis: Conclusion | None = None
    on_pathway: bool = False
    node: int | None = Field(default=None, description="The patient's node on the pathway.")
    explanation: Explanation
    warnings: list[Caution] = []

    @property
    def red_flags(self) -> frozenset[str]:
        """A key for each red flag and the result behind it, so a new result is a new flag."""
        return frozenset(
            red_flag_name(flag.message, result)
            for flag in self.warnings
            if flag.code == "red_flag"
            for result in flag.raised_by or [""]
        )


def red_flag_name(message: str, result: str) -> str:
    return f"{message} ({result})"
