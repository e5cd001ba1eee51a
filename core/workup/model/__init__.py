"""A trained model: what it holds, and its folder on disk."""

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
    Calibration,
    CohortReference,
    Design,
    Detection,
    Evaluation,
    EvaluationRow,
    Figures,
    FiguresBySite,
    FindingReference,
    FloorMeasure,
    FloorPoint,
    FloorPromise,
    GroupFigures,
    Histogram,
    NetBenefit,
    PanelFigures,
    PathwayNode,
    PointFigures,
    PointSummary,
    RuleInWords,
    TrainingRecord,
    at_price,
    floor_levels,
)
from workup.model.model import Model, OperatingPoint
from workup.model.packing import array_name, content_hash
from workup.model.recoding import recode
