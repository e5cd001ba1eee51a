"""The evaluation that a model carries, as the types of its JSON. See `metadata` for the rules."""

from collections.abc import Mapping, Sequence
from typing import Literal, NotRequired, TypedDict, TypeVar

from workup.intervals import Estimate
from workup.model.metadata import RuleCount, Waiting

Design = Literal["cross-validation", "held-out", "external"]
RivalName = Literal["logistic_regression", "boosted_trees"]
RivalTests = Literal["panel", "everything"]
RIVALS: tuple[RivalName, ...] = ("logistic_regression", "boosted_trees")

_Priced = TypeVar("_Priced", bound=Mapping[str, object])
# `return` is a keyword, so it cannot be declared in a class body.
_Return = TypedDict("_Return", {"return": Estimate}, total=False)
_RowReturn = TypedDict("_RowReturn", {"return": float | None})


class Detection(TypedDict, total=False):
    """One diagnosis against the rest. A rate with nobody to measure it on is None.

    For `positive` under dispositions, a referral is neither a miss nor a false alarm.
    """

    sensitivity: Estimate | None
    specificity: Estimate | None
    ppv: Estimate | None
    npv: Estimate | None


class DiagnosisFigures(Detection):
    label: str
    patients: int


class CalibrationBin(TypedDict):
    band: NotRequired[int]
    patients: int
    stated: float
    observed: Estimate


class Calibration(TypedDict):
    brier: Estimate
    gap: Estimate  # mean stated probability minus observed share
    slope: Estimate | None
    of: NotRequired[str | None]  # the diagnosis judged; None for each patient's leading one
    ece: NotRequired[float]
    bins: NotRequired[list[CalibrationBin]]
    logarithmic: NotRequired[bool]  # the bins are finer at small risks, for a rare diagnosis


class NetBenefit(TypedDict):
    threshold: float
    model: Estimate
    treat_all: float


class DispositionFigures(TypedDict):
    patients: int
    share: Estimate
    # The patients wrongly ruled out or ruled in or, among the referred, those who are ill.
    cases: int
    case_share: Estimate | None


class OtherOutcome(TypedDict):
    """The patients with an outcome of `--also-outcome`, and those of them who were ruled out."""

    column: str
    patients: int
    ruled_out: int


class Figures(Detection, _Return):
    """The metrics of one testing strategy, on patients that it was not fitted on."""

    error_price: NotRequired[float]  # absent, like `return`, for ordering everything
    patients: int
    positives: NotRequired[int]
    accuracy: Estimate
    mean_cost: Estimate
    auc: Estimate | None
    inconclusive: Estimate
    unanswered: Estimate
    dispositions: NotRequired[dict[str, DispositionFigures]]
    waiting: NotRequired[Waiting]
    other_outcomes: NotRequired[list[OtherOutcome]]


class ColumnGroup(Figures):
    """The patients with one value in a column of `--group-column`."""

    column: str
    group: str


class GroupFigures(Figures):
    """A subgroup, named by `finding` and `group`, or a `site`."""

    finding: NotRequired[str]
    group: NotRequired[str]
    site: NotRequired[str]
    commonest: float  # the share of the group's commonest diagnosis
    test_usage: dict[str, Estimate]
    calibration: Calibration
    net_benefit: list[NetBenefit]


class FiguresBySite(Figures):
    sites: list[GroupFigures]


class StepAgreement(TypedDict):
    node: int
    patients: int
    agreed: int  # those for whom the model of their fold makes the saved pathway's choice


class PointFigures(FiguresBySite):
    mean_tests: Estimate
    accuracy_when_conclusive: Estimate | None
    off_pathway: Estimate
    test_usage: dict[str, Estimate]
    calibration: Calibration
    net_benefit: list[NetBenefit]
    by_diagnosis: list[DiagnosisFigures]
    subgroups: list[GroupFigures]
    rules_fired: NotRequired[list[RuleCount]]
    step_agreement: NotRequired[list[StepAgreement]]
    unadjusted: NotRequired[Figures]  # of the confirmed patients as recorded, if there are gaps


class PanelFigures(Figures):
    tests: list[str]
    advantage: Estimate  # the model's return minus the panel's, paired by patient
    extra_misses: NotRequired[Estimate]  # the model's misses minus the panel's, per patient


class RivalFigures(PanelFigures):
    rival: RivalName
    on: RivalTests


class Difference(_Return):
    """One method minus another on the same patients, as means per patient."""

    against: str
    errors: Estimate  # wrong answers, not counting referrals
    misses: NotRequired[Estimate]
    false_alarms: NotRequired[Estimate]
    referrals: Estimate
    spend: Estimate
    minutes: NotRequired[Estimate]


class Scenario(TypedDict):
    """The model minus today's practice, with one `test`'s price or the `prevalence` changed."""

    test: NotRequired[str]
    prevalence: NotRequired[float]
    factor: float  # multiplies the price, or the odds of the positive diagnosis
    spend: Estimate
    lead: Estimate  # the model's lead in return


class CostPerErrorAvoided(TypedDict):
    """The difference in spend between two choices, over that in wrong answers."""

    against: float | None  # the model at a lower error price, or None for today's practice
    ratio: Estimate | None  # None if the difference in wrong answers is within chance


class Tested(TypedDict):
    """The share of patients who have a priced test."""

    model: Estimate
    today: Estimate


class MissedBy(TypedDict):
    """Counts of the `positive` patients who were missed."""

    model_only: int
    today_only: int
    both: int


class PracticeFigures(Figures):
    """What the hospital does today, and the model minus that."""

    against: Literal["usual-care", "protocol"]
    doctors_answers: int  # patients whose answer is the doctors' own
    real_referrals: NotRequired[bool]  # its referrals are those who had the test of `refer_to`
    errors: float  # the share of wrong answers, not counting referrals
    difference: Difference
    tests_difference: Estimate  # in priced tests
    groups: NotRequired[list[ColumnGroup]]
    tested: NotRequired[Tested]
    missed_by: NotRequired[MissedBy]
    scenarios: list[Scenario]
    per_error_avoided: NotRequired[list[CostPerErrorAvoided]]


class Disagreements(TypedDict):
    """Counts of a protocol's answers that the classifier's probabilities contradict."""

    patients: int
    wrong: int


class EvaluationRow(_RowReturn):
    """One method at one error price, as bare numbers. One that has only a range is None."""

    method: str
    error_price: float
    patients: int
    accuracy: float | None
    mean_cost: float
    return_se: float | None
    auc: float | None
    ece: float
    sensitivity: float | None
    specificity: float | None
    mean_tests: float
    inconclusive: float | None
    unanswered: float
    nodes_before: float | None
    nodes_after: float | None
    dispositions: NotRequired[dict[str, DispositionFigures]]
    waiting: NotRequired[Waiting]
    intervals: NotRequired[dict[str, Estimate]]
    unadjusted: NotRequired[dict[str, float | None]]
    groups: NotRequired[list[ColumnGroup]]
    other_outcomes: NotRequired[list[OtherOutcome]]
    protocol_disagrees: NotRequired[Disagreements]
    # Added by `workup evaluate`.
    rivals: NotRequired[list[RivalFigures]]
    sites_left_out: NotRequired[FiguresBySite | None]
    full_cost: NotRequired[float]
    upper_bound: NotRequired[bool]
    within_max_mean_cost: NotRequired[bool]
    # For a written protocol: its differences from the earlier rows.
    differences: NotRequired[list[Difference]]


class ShiftedFinding(TypedDict):
    finding: str
    psi: float  # the population stability index
    p_value: float  # multiplied by the number of findings tested (Bonferroni)


class Adjustment(TypedDict):
    """Counts of the patients whose gaps the figures were adjusted for."""

    unconfirmed: int
    # Patients in subgroups where nobody was confirmed or, for each test, where nobody had it.
    never_confirmed: int
    never_tested: dict[str, int]


class Evaluation(TypedDict):
    """Each list has one entry for each error price."""

    design: Design
    folds: NotRequired[int]
    patients: int
    ineligible: NotRequired[int]
    shifted: NotRequired[list[ShiftedFinding]]  # from the training cohort, the furthest first
    adjustment: NotRequired[Adjustment]
    diagnoses: dict[str, int]
    rows: list[EvaluationRow]
    points: list[PointFigures]
    panels: list[PanelFigures]
    rivals: NotRequired[list[RivalFigures]]  # four for each error price
    usual_care: NotRequired[list[PracticeFigures]]
    protocol: NotRequired[list[PracticeFigures]]  # the hospital's present one, if it was given
    # What was added to the referral cost that the thresholds imply, in the currency.
    finishing_cost: NotRequired[float]
    everything: Figures
    sites_left_out: list[FiguresBySite]
    warnings: list[str]


def at_price(series: Sequence[_Priced], error_price: float) -> _Priced | None:
    return next((entry for entry in series if entry["error_price"] == error_price), None)
