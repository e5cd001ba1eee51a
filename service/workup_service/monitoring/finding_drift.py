"""Drift: whether the findings of recent patients are distributed like those in training."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from workup.arrays import Floats
from workup.catalogue import as_number
from workup.drift import FEWEST_VALUES, Shift, shift_between
from workup.model import Histogram, Model
from workup_service.sessions import Session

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
    that any finding is flagged is about 1% or less.
    """
    seen = _values(model, sessions)
    findings = [_compare(model, name, seen[name]) for name in model.catalogue.columns]
    tested = sum(finding.p_value is not None for finding in findings)
    for finding in findings:
        if finding.p_value is not None and finding.psi is not None:
            shift = Shift(finding.psi, finding.p_value).among(tested)
            finding.p_value = shift.p_value
            finding.status = "drifted" if shift.is_notable else "stable"
    return Drift(drifted=[f.finding for f in findings if f.status == "drifted"], findings=findings)


def _values(model: Model, sessions: Sequence[Session]) -> dict[str, Values]:
    catalogue = model.catalogue
    seen: dict[str, Values] = defaultdict(lambda: defaultdict(list))
    for session in sessions:
        if session.logged_answer.status == "ineligible":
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
        shift = shift_between(observed, len(values), expected, patients)
        found.psi, found.p_value = shift.index, shift.p_value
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
    # The references share their patients, so their errors are added as if fully correlated.
    error = weights @ np.array([each["patients"] for each in references], float) ** -0.5
    return shares / shares.sum(), float(error**-2)
