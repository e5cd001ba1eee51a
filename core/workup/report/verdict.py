"""Judges whether one testing strategy is shown to be better than another, or as safe."""

import math
from enum import Enum
from statistics import NormalDist

import numpy as np

from workup.catalogue import Catalogue, loss_matrix
from workup.intervals import Estimate, Z, estimate, is_above
from workup.model import MissedBy, Model

# The default non-inferiority margin, as a share of the ill patients.
USUAL_MARGIN = 0.02
POWER = 0.8


class Verdict(Enum):
    MODEL = "this model"
    TODAY = "today’s practice"
    MODEL_MAY_MISS_MORE = "unclear: the model may miss more"
    TODAY_MAY_MISS_MORE = "unclear: today’s practice may miss more"
    UNCLEAR = "unclear"


def verdict(catalogue: Catalogue, lead: Estimate, misses: Estimate | None) -> Verdict:
    """Which side is better, given the model's lead in return and its extra misses per patient.

    A side that may miss more patients is better only if the catalogue states what a miss costs, and
    it would still lead with its misses at their upper confidence limit.
    """
    if is_above(lead, 0):
        safe = _survives(catalogue, lead, misses)
        return Verdict.MODEL if safe else Verdict.MODEL_MAY_MISS_MORE
    if is_above(lead := scaled(lead, -1), 0):
        safe = _survives(catalogue, lead, misses and scaled(misses, -1))
        return Verdict.TODAY if safe else Verdict.TODAY_MAY_MISS_MORE
    return Verdict.UNCLEAR


def margin_of(model: Model) -> float:
    return model.training.get("miss_margin") or USUAL_MARGIN


def cases_needed(missed: MissedBy, cases: int, margin: float) -> int | None:
    """How many ill patients give an 80% chance of an upper limit of extra misses within `margin`.

    It assumes that the two sides go on disagreeing as often as they did among these `cases`, and
    that the model is no safer than today. None if its extra misses already reach the margin.
    """
    extra = max(missed["model_only"] - missed["today_only"], 0) / cases
    if extra >= margin:
        return None
    variance = max(missed["model_only"] + missed["today_only"], 1) / cases - extra**2
    sizes = np.ceil(np.geomspace(10, 1e9, 4000))
    error, pull = np.sqrt(variance / sizes), Z**2 / 2 / sizes
    # The upper limit that `with_rare_events` would give, at the POWER quantile of future samples.
    upper = extra + NormalDist().inv_cdf(POWER) * error + pull + np.hypot(pull, Z * error)
    return math.ceil(enough[0]) if len(enough := sizes[upper <= margin]) else None


def scaled(found: Estimate, factor: float) -> Estimate:
    ends = sorted(factor * end for end in (found["low"], found["high"]) if end is not None)
    return estimate(factor * found["value"], *ends)


def _survives(catalogue: Catalogue, lead: Estimate, misses: Estimate | None) -> bool:
    if misses is None:
        return True  # with no `positive` diagnosis, the lead's interval covers every mistake
    if (most := misses["high"]) is None:
        return False
    if most <= 0:
        return True
    cost = np.ptp(loss_matrix(catalogue)[catalogue.labels.index(str(catalogue.positive))])
    return catalogue.prices_a_miss and lead["value"] > cost * (most - misses["value"])
