"""What training records in a model, as the types of the JSON in its manifest.

They are plain dictionaries at run time, which callers index and the API returns as they are.
A key is never renamed or removed, and one that is added is `NotRequired`, since stored models
lack it.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, NotRequired, TypedDict, TypeVar

from workup.intervals import Estimate

FloorMeasure = Literal["sensitivity", "specificity"]
Design = Literal["cross-validation", "held-out", "external"]
FLOOR_MEASURES: tuple[FloorMeasure, ...] = ("sensitivity", "specificity")

_Priced = TypeVar("_Priced", bound=Mapping[str, object])


class TrainingRecord(TypedDict, total=False):
    """How the model was trained. Empty for a model that `train` did not make."""

    method: str
    seed: int
    error_prices: list[float]
    max_tests: int | None
    max_nodes: int | None
    min_sensitivity: float | None
    min_specificity: float | None
    max_mean_cost: float | None
    options: dict[str, str]
    patients: int
    ineligible: int
    data_file: str | None
    data_hash: str
    trained_at: str
    workup_version: str
    warnings: list[str]


class Histogram(TypedDict):
    patients: int
    shares: list[float]  # by level, or by the bins between `edges`


class FindingReference(Histogram, total=False):
    """A category has `levels`. A number has `edges` and, if anyone had it, the last three."""

    missing: float
    levels: list[str]
    edges: list[float]
    low: float
    high: float
    quartiles: list[float]


class CohortReference(TypedDict, total=False):
    """Aggregates of the training patients, for warnings and drift."""

    patients: int
    diagnoses: dict[str, int]
    findings: dict[str, FindingReference]
    sites: dict[str, int]


class UnmentionedAction(TypedDict):
    action: str
    patients: int


class RuleInWords(TypedDict):
    lines: list[str]
    left_out: NotRequired[list[UnmentionedAction]]
    agreed: int  # patients for whom the lines give the model's own choice
    patients: int
    fidelity: float  # agreed / patients


class PathwayEdge(TypedDict):
    test: str
    node: int | None  # None: the test leads off the pathway
    patients: int | None


class PathwayNode(TypedDict):
    """Counts are of training patients, and None if they were never played through the model."""

    id: int
    tests: list[str]
    patients: int | None
    stops: int | None
    diagnoses: dict[str, int]
    next: list[PathwayEdge]
    rule: RuleInWords | None


# `lambda` and `return` are keywords, so they cannot be declared in a class body.
_Lambda = TypedDict("_Lambda", {"lambda": float}, total=False)
_Return = TypedDict("_Return", {"return": Estimate}, total=False)
_RowReturn = TypedDict("_RowReturn", {"return": float})


class PointSummary(_Lambda, total=False):
    """What one operating point did for the training patients."""

    nodes_before: int  # before and after regularisation
    nodes_after: int
    nodes_best: int  # of the best candidate; the one shipped is the smallest within noise of it
    navigator: bool  # validation chose to let the navigator go on from the graph's last steps
    patients: int
    mean_cost: float
    mean_tests: float
    inconclusive: float
    off_pathway: float
    diagnoses: dict[str, float]
    test_usage: dict[str, float]
    findings: dict[str, Histogram]  # among the patients who were asked for each
    nodes: list[PathwayNode]
    # Recorded by the papers' methods only, as is `lambda`.
    nodes_opened: int
    pruning_rounds: int
    rate: float


class BinomialTest(TypedDict):
    hits: int
    of: int
    lower: float  # the exact one-sided lower bound of hits / of


class FloorPoint(TypedDict):
    error_price: float
    sensitivity: NotRequired[BinomialTest]
    specificity: NotRequired[BinomialTest]


class FloorPromise(TypedDict):
    """A safety floor, and the held-out counts that support it. Part of the model's version."""

    min_sensitivity: float | None
    min_specificity: float | None
    confidence: float
    positive: str | None
    positives: int
    negatives: int
    points: list[FloorPoint]


class Detection(TypedDict, total=False):
    """One diagnosis against the rest. A rate with nobody to measure it on is None."""

    sensitivity: Estimate | None
    specificity: Estimate | None
    ppv: Estimate | None
    npv: Estimate | None


class DiagnosisFigures(Detection):
    label: str
    patients: int


class CalibrationBin(TypedDict):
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


class NetBenefit(TypedDict):
    threshold: float
    model: Estimate
    treat_all: float


class Figures(Detection, _Return):
    """What one way of testing did for patients whom it was not fitted on."""

    error_price: NotRequired[float]  # absent, like `return`, for ordering everything
    patients: int
    positives: NotRequired[int]
    accuracy: Estimate
    mean_cost: Estimate
    auc: Estimate | None
    inconclusive: Estimate
    unanswered: Estimate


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


class PointFigures(FiguresBySite):
    mean_tests: Estimate
    accuracy_when_conclusive: Estimate | None
    off_pathway: Estimate
    test_usage: dict[str, Estimate]
    calibration: Calibration
    net_benefit: list[NetBenefit]
    by_diagnosis: list[DiagnosisFigures]
    subgroups: list[GroupFigures]


class PanelFigures(Figures):
    tests: list[str]
    advantage: Estimate  # the model's return minus the panel's, paired by patient


class EvaluationRow(_RowReturn):
    """One method at one error price, as bare numbers."""

    method: str
    error_price: float
    patients: int
    accuracy: float
    mean_cost: float
    return_se: float | None
    auc: float | None
    ece: float
    sensitivity: float | None
    specificity: float | None
    mean_tests: float
    inconclusive: float
    unanswered: float
    nodes_before: float | None
    nodes_after: float | None
    # Added by `workup evaluate`.
    sites_left_out: NotRequired[FiguresBySite | None]
    full_cost: NotRequired[float]
    upper_bound: NotRequired[bool]
    within_max_mean_cost: NotRequired[bool]


class Evaluation(TypedDict):
    """Each list has one entry for each error price."""

    design: Design
    folds: NotRequired[int]
    patients: int
    ineligible: NotRequired[int]
    diagnoses: dict[str, int]
    rows: list[EvaluationRow]
    points: list[PointFigures]
    panels: list[PanelFigures]
    everything: Figures
    sites_left_out: list[FiguresBySite]
    warnings: list[str]


def at_price(series: Sequence[_Priced], error_price: float) -> _Priced | None:
    return next((entry for entry in series if entry["error_price"] == error_price), None)


def floor_levels(floor: FloorPromise | None) -> dict[FloorMeasure, float]:
    """The least value promised for each measure. Empty without a floor."""
    levels = (floor["min_sensitivity"], floor["min_specificity"]) if floor else ()
    return {name: level for name, level in zip(FLOOR_MEASURES, levels, strict=False) if level}
