"""Aggregates of the training patients' findings, for warnings, drift and the report."""

import numpy as np

from workup.arrays import Floats
from workup.catalogue import Finding
from workup.model import CohortReference, FindingReference, Histogram
from workup_training.fitting import Cohort

_BINS = 10


def reference_of(cohort: Cohort) -> CohortReference:
    catalogue = cohort.catalogue
    reference: CohortReference = {
        "patients": len(cohort),
        "diagnoses": dict(zip(catalogue.labels, cohort.counts.tolist(), strict=True)),
        "findings": {
            column: _describe(catalogue.finding(column), values)
            for column, values in zip(catalogue.columns, cohort.values.T, strict=True)
        },
    }
    if cohort.sites is not None:
        names, sizes = np.unique(cohort.sites, return_counts=True)
        reference["sites"] = dict(zip(names.tolist(), sizes.tolist(), strict=True))
    return reference


def binned(described: FindingReference, values: Floats) -> Histogram:
    """How the known `values` fall into the bins of one finding of the reference."""
    known = values[~np.isnan(values)]
    if "levels" in described:
        counts = np.bincount(known.astype(int), minlength=len(described["levels"]))
    else:
        bins = np.searchsorted(described["edges"], known, side="right")
        counts = np.bincount(bins, minlength=len(described["edges"]) + 1)
    return {"patients": len(known), "shares": (counts / max(len(known), 1)).round(5).tolist()}


def _describe(finding: Finding, values: Floats) -> FindingReference:
    known = values[~np.isnan(values)]
    missing = round(1 - len(known) / len(values), 5)
    described = FindingReference(missing=missing, patients=len(known), shares=[])
    if finding.choices:
        described["levels"] = list(finding.level_names)
    elif not len(known):
        described["edges"] = []
    else:
        described |= {
            "low": float(known.min()),
            "high": float(known.max()),
            "quartiles": np.quantile(known, (0.25, 0.5, 0.75)).tolist(),
            "edges": _edges(known),
        }
    described["shares"] = binned(described, values)["shares"]
    return described


def _edges(known: Floats) -> list[float]:
    """Cuts near the deciles. Each lies between two values, so a common value is never split."""
    distinct = np.unique(known)
    if len(distinct) < 2:
        return []
    deciles = np.quantile(known, np.arange(1, _BINS) / _BINS, method="lower")
    below = np.unique(np.minimum(np.searchsorted(distinct, deciles), len(distinct) - 2))
    return [float(edge) for edge in (distinct[below] + distinct[below + 1]) / 2]
