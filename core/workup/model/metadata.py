"""What training records in a model, as the types of the JSON in its manifest.

They are plain dictionaries at run time, which callers index and the API returns as they are.
A key is never renamed or removed, and one that is added is `NotRequired`, since stored models
lack it.
"""

from typing import Literal, NotRequired, TypedDict

FloorMeasure = Literal["sensitivity", "specificity"]
FLOOR_MEASURES: tuple[FloorMeasure, ...] = ("sensitivity", "specificity")


class TrainingRecord(TypedDict, total=False):
    """How the model was trained. Empty for a model that `train` did not make.

    It also holds the trainer's settings, whole. Only those that the report reads are listed here.
    """

    max_nodes: int | None
    patients_per_year: int | None
    match_present: bool
    miss_margin: float | None
    method: str
    patients: int
    ineligible: int
    unconfirmed: int
    data_file: str | None
    data_hash: str
    cohort_hashes: list[str]  # of every cohort that was trained on, to recognise it later
    trained_at: str
    workup_version: str
    # The original model's version; `patients` and the rest describe the adaptation.
    adapted_from: str
    warnings: list[str]


class Histogram(TypedDict):
    patients: int
    shares: list[float]  # by level, or by the bins between `edges`


class FindingReference(Histogram, total=False):
    """One finding in training. A category has `levels`, and a number `edges` and its range."""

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
    branches: NotRequired[int]  # how many of the lines were fitted; the others quote a rule
    left_out: NotRequired[list[UnmentionedAction]]
    agreed: int  # patients for whom the lines give the model's own choice
    patients: int
    fidelity: float  # agreed / patients


class PathwayEdge(TypedDict):
    test: str  # empty if it leads to a step of a protocol that orders nothing
    together: NotRequired[list[str]]  # the rest of the round, if the catalogue has turnarounds
    node: int | None  # None: the test leads off the pathway
    patients: int | None


class HandOver(TypedDict):
    patients: int
    tests: dict[str, int]  # the navigator's commonest first choices


class PathwayNode(TypedDict):
    """Counts are of training patients, and None if they were never played through the model."""

    id: int
    step: NotRequired[str]  # its name in a protocol, whose nodes are not sets of tests
    tests: list[str]
    patients: int | None
    stops: int | None
    diagnoses: dict[str, int]  # the diagnoses of those who stop here and are not referred
    referred: NotRequired[int]  # how many stop here with a referral, including red flags
    red_flags: NotRequired[int]
    next: list[PathwayEdge]
    navigator: NotRequired[HandOver]  # the patients whose further tests the navigator chooses
    rule: RuleInWords | None


class RuleCount(TypedDict):
    """How many patients one clinical rule acted on."""

    rule: Literal["red_flag", "red_flag_check", "must_order", "requires", "contraindication"]
    flag: NotRequired[int]  # a red flag's index in the catalogue
    test: NotRequired[str]  # the test, for any rule but a red flag
    patients: int


class TooLate(TypedDict):
    """Answers that would have come after the patient left or died."""

    answers: int
    patients: int  # the patients whose time of leaving is in the table
    positive_answers: NotRequired[int]  # late answers among those with the `positive` diagnosis
    positive_patients: NotRequired[int]


class Waiting(TypedDict):
    """The time to an answer, and the rounds that had a priced test."""

    median_minutes: float
    p90_minutes: float
    mean_rounds: float
    within_two_rounds: float
    too_late: NotRequired[TooLate]


# `lambda` is a keyword, so it cannot be declared in a class body.
_Lambda = TypedDict("_Lambda", {"lambda": float}, total=False)


class PointSummary(_Lambda, total=False):
    """What one operating point did for the training patients."""

    nodes_before: int  # before and after regularisation
    nodes_after: int
    nodes_best: int  # the size of the best candidate graph, which may not be the one shipped
    navigator: bool  # whether validation chose to hand over to the navigator where the graph ends
    patients: int
    sensitivity: float | None
    specificity: float | None
    dispositions: dict[str, float]
    referred_untested: float  # the share referred without a priced test beyond the start
    waiting: Waiting
    rules_fired: list[RuleCount]
    mean_cost: float
    mean_tests: float
    inconclusive: float
    off_pathway: float
    diagnoses: dict[str, float]
    test_usage: dict[str, float]
    findings: dict[str, Histogram]  # each finding's distribution among the patients asked for it
    nodes: list[PathwayNode]
    # Recorded by the papers' methods only, as is `lambda`.
    nodes_opened: int
    pruning_rounds: int
    rate: float


class BinomialTest(TypedDict):
    hits: int
    of: int
    lower: float  # the exact one-sided lower bound of hits / of, less any allowance for gaps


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
    adjusted: NotRequired[bool]  # for gaps in the records, so that the counts are estimates
    points: list[FloorPoint]


def floor_levels(floor: FloorPromise | None) -> dict[FloorMeasure, float]:
    """The least value promised for each measure. Empty without a floor."""
    levels = (floor["min_sensitivity"], floor["min_specificity"]) if floor else ()
    return {name: level for name, level in zip(FLOOR_MEASURES, levels, strict=False) if level}
