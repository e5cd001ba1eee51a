"""Wraps a written protocol as a training method, and warns if it was learnt from these patients."""

from functools import partial

import numpy as np

from workup.model import OperatingPoint, PointSummary, array_name
from workup.predictors import ProtocolPolicy
from workup.protocol import Origin, Protocol
from workup_training.fitting import Cohort, Fitted, Method, Target, Task
from workup_training.methods.classifier import fit_classifier

WRITTEN_METHOD = "protocol"


def written_method(protocol: Protocol) -> Method:
    """A method that follows a written protocol. It fits only the classifier, for probabilities."""
    fit = partial(_fit, protocol)
    return Method(fit, refers=protocol.can_refer, protocol=protocol)


def protocol_point(target: Target, protocol: Protocol) -> OperatingPoint:
    summary = PointSummary(nodes_after=len(protocol.steps))
    return OperatingPoint(target.error_price, target.losses, ProtocolPolicy.of(protocol), summary)


def _fit(protocol: Protocol, task: Task) -> Fitted:
    points = (protocol_point(target, protocol) for target in task.targets)
    return Fitted(fit_classifier(task).served, tuple(points))


def origin_of(cohort: Cohort) -> Origin:
    """A fingerprint of the cohort that ignores the order of rows, tests and diagnoses."""
    catalogue = cohort.catalogue
    numbers = sorted(name for name in catalogue.columns if not catalogue.finding(name).choices)
    values = cohort.values[:, [catalogue.column_index[name] for name in numbers]]
    counts = np.sort(np.trim_zeros(cohort.counts, "b"))
    # NaN has many bit patterns, and infinity is never a finding's value.
    columns = np.sort(np.nan_to_num(values, nan=np.inf), axis=0).ravel()
    return Origin(
        patients=len(cohort), fingerprint=f"c{array_name(np.append(columns, counts))[:15]}"
    )


def origin_warning(protocol: Protocol, cohort: Cohort) -> str | None:
    """Warn if the protocol was learnt from patients, since its figures may then be optimistic."""
    if (origin := protocol.learnt_from) is None:
        return None
    if origin == origin_of(cohort):
        return (
            "The protocol was learnt from these same patients, so no fold is new to it, and its "
            "figures flatter it and count against any edit. Judge it on other patients, or by "
            "`workup evaluate --method flowchart`, which learns it afresh in each fold."
        )
    return (
        f"The protocol was learnt from a table of {origin.patients:,} patients that differs from "
        "this one. If any of them are in this one too, its figures flatter it."
    )
