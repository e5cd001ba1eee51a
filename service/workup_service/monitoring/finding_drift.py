"""Drift: whether the findings of recent patients are distributed like those in training."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from workup.arrays import Floats
from workup.catalogue import as_number
from workup.model import Histogram, Model
from workup_service.sessions import Session

# The first two were chosen by hand. A stability index below 0.1 is by convention no shift.
FEWEST_VALUES = 20
FALSE_ALARMS = 0.01
SMALLEST_SHIFT = 0.1

# A finding's values, by the error price whose pathway ordered them; None if known beforehand.
Values = dict[float | None, list[float]]


class FindingDrift(BaseModel):
    finding: str
    title: str
    values: int
    status: Literal["drifted", "stable", "too_few"]
    psi: float | None = Field(default=None, description="The population stability index.")
    p_value: float | None = Field(default=None, description="Times the number of findings tested.")
    outside_training_range: int | None = None
    edges: list[float] | None = Field(default=None, description="The cuts between the bins.")
    levels: list[str] | None = Field(default=None, description="For a category, its bins.")
    observed: list[float] = Field(default=[], description="The share of the values in each bin.")
    expected: list[float] = []


class Drift(BaseModel):
    drifted: list[str]
    findings: list[FindingDrift]


def drift(model: Model, sessions: Sequence[Session]) -> Drift:
    """Compare each finding with the training patients who came by it in the same way.

    A pathway chooses who is tested, so the whole cohort would be the wrong comparison. If the
    sessions are independent patients drawn like the cohort, and follow the advice, the chance
    that any finding is flagged is about `FALSE_ALARMS` or less.
    """
    seen = _values(model, sessions)
    findings = [_compare(model, name, seen[name]) for name in model.catalogue.columns]
    tested = sum(finding.p_value is not None for finding in findings)
    for finding in findings:
        if finding.p_value is not None and finding.psi is not None:
            finding.p_value = min(1.0, finding.p_value * tested)
            shifted = finding.p_value < FALSE_ALARMS and finding.psi >= SMALLEST_SHIFT
            finding.status = "drifted" if shifted else "stable"
    return Drift(drifted=[f.finding for f in findings if f.status == "drifted"], findings=findings)


def _values(model: Model, sessions: Sequence[Session]) -> dict[str, Values]:
    catalogue = model.catalogue
    seen: dict[str, Values] = defaultdict(lambda: defaultdict(list))
    for session in sessions:
        if session.answer.status == "ineligible":
            continue
        brought = {charge.test for charge in session.charges if charge.prior}
        for name, result in session.results.items():
            if (reading := result.reading) is not None:
                price = None if catalogue.test_of[name].name in brought else session.error_price
                seen[name][price].append(as_number(catalogue, name, reading))
    return seen


def _compare(model: Model, name: str, seen: Values) -> FindingDrift:
    values = np.array([value for part in seen.values() for value in part])
    title = model.catalogue.finding_title(name)
    found = FindingDrift(finding=name, title=title, values=len(values), status="too_few")
    cohort = model.reference.get("findings", {}).get(name)
    if not len(values) or not cohort or not cohort["patients"]:
        return found
    if "low" in cohort:
        outside = (values < cohort["low"]) | (values > cohort["high"])
        found.outside_training_range = int(outside.sum())
    found.edges, found.levels = cohort.get("edges"), cohort.get("levels")
    bins = values if found.edges is None else np.searchsorted(found.edges, values, side="right")
    observed = np.bincount(bins.astype(int), minlength=len(cohort["shares"])) / len(values)
    expected, patients = _expected(model, name, seen, cohort)
    found.observed, found.expected = observed.round(4).tolist(), expected.round(4).tolist()
    if len(values) >= FEWEST_VALUES:
        found.psi = _stability_index(observed, len(values), expected, patients)
        found.p_value = _chi_squared_p(observed, len(values), expected, patients)
    return found


def _expected(model: Model, name: str, seen: Values, cohort: Histogram) -> tuple[Floats, float]:
    """The shares to expect, and how many training patients they rest on."""

    def reference(price: float | None) -> Histogram:
        asked = None if price is None else model.point(price).summary.get("findings", {}).get(name)
        return asked if asked and asked["patients"] else cohort

    references = [reference(price) for price in seen]
    weights = np.array([len(values) for values in seen.values()], float)
    weights /= weights.sum()
    shares = weights @ np.array([each["shares"] for each in references])
    # The references share their patients, so their errors are added as if they moved together.
    error = weights @ np.array([each["patients"] for each in references], float) ** -0.5
    return shares / shares.sum(), float(error**-2)


def _stability_index(first: Floats, n: float, second: Floats, m: float) -> float:
    # Half a patient in every bin keeps the logarithm of an empty one finite.
    a, b = (first * n + 0.5) / (n + len(first) / 2), (second * m + 0.5) / (m + len(second) / 2)
    return round(float(((a - b) * np.log(a / b)).sum()), 4)


def _chi_squared_p(first: Floats, n: float, second: Floats, m: float) -> float:
    """Pearson's two-sample test: the training shares are a sample too."""
    # Loaded on first use, so that workers start without SciPy.
    from scipy.special import chdtrc

    pooled = (first * n + second * m) / (n + m)
    used = pooled > 0
    statistic = ((first - second)[used] ** 2 / pooled[used]).sum() / (1 / n + 1 / m)
    return float(chdtrc(used.sum() - 1, statistic)) if used.sum() > 1 else 1.0
