"""A trained model: what it holds, and its folder on disk."""

from workup.model.evaluation import (
    RIVALS,
    Calibration,
    Design,
    Detection,
    Difference,
    DispositionFigures,
    Evaluation,
    EvaluationRow,
    Figures,
    FiguresBySite,
    GroupFigures,
    MissedBy,
    NetBenefit,
    PanelFigures,
    PointFigures,
    PracticeFigures,
    RivalFigures,
    RivalName,
    RivalTests,
    Scenario,
    ShiftedFinding,
    at_price,
)
from workup.model.files import (
    ARRAYS,
    CATALOGUE,
    FILES,
    MANIFEST,
    check_destination,
    load_model,
    model_from_files,
    read_files,
    save_model,
)
from workup.model.metadata import (
    FLOOR_MEASURES,
    BinomialTest,
    CohortReference,
    FindingReference,
    FloorMeasure,
    FloorPoint,
    FloorPromise,
    Histogram,
    PathwayEdge,
    PathwayNode,
    PointSummary,
    RuleCount,
    RuleInWords,
    TrainingRecord,
    Waiting,
    floor_levels,
)
from workup.model.model import Model, OperatingPoint
from workup.model.packing import array_name, content_hash
from workup.model.recoding import recode
