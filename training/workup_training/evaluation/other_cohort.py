"""How a table of other patients differs from those that a model was trained on."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import numpy as np

from workup.drift import FEWEST_VALUES, shift_between
from workup.model import FindingReference, Model, ShiftedFinding
from workup.wording import counted, listed, percent, rough, titles_of_tests
from workup_training.describe import binned, reference_of
from workup_training.fitting import Cohort, data_hash
from workup_training.methods import origin_of

# A finding this often outside the training range is probably in another unit. Chosen by hand.
_OUT_OF_RANGE_SHARE = 0.25
_NAMED_SITES = _NAMED_FINDINGS = 5


def cohort_warnings(model: Model, cohort: Cohort, eligible: Cohort) -> list[str]:
    """What could make the model's figures on these patients mislead."""
    warnings = [*_overlap(model, cohort, eligible), *_out_of_range(model, eligible)]
    warnings += [*_never_recorded(eligible), *_shifts(model, eligible)]
    if left_out := len(cohort) - len(eligible):
        warnings.append(f"The figures leave out {counted(left_out, 'ineligible patient')}.")
    return warnings


def patients_hash(cohort: Cohort) -> str:
    """A hash of the patients that ignores the order of the rows, and any patient column."""
    order = np.lexsort([*cohort.values.T, cohort.labels])
    return data_hash(replace(cohort.take(order), bounds=None, patients=None))


def known_hashes(model: Model) -> list[str]:
    """The hashes of the tables that the model was trained and adapted on."""
    record = model.training
    return [*record.get("cohort_hashes", ()), *filter(None, [record.get("data_hash")])]


def has_learnt_from(model: Model, cohort: Cohort, eligible: Cohort) -> bool:
    """Whether the model learnt from this cohort, in any order or format. A subset is missed."""
    if {data_hash(cohort), patients_hash(eligible)} & set(known_hashes(model)):
        return True
    return reference_of(eligible)["findings"] == model.reference.get("findings")


def shifted_findings(model: Model, cohort: Cohort) -> list[ShiftedFinding]:
    """The findings that differ clearly from training, the furthest first.

    For independent patients drawn like the training cohort, the chance of naming any is about 1%
    or less. Only each patient's first row counts, so that repeated visits do not look like proof.
    """
    if cohort.patients is not None:
        cohort = cohort.take(np.unique(cohort.patients, return_index=True)[1])
    shifts = {}
    for column, seen in model.reference.get("findings", {}).items():
        here = binned(seen, cohort.values[:, model.catalogue.column_index[column]])
        if min(here["patients"], seen["patients"]) >= FEWEST_VALUES:
            shares = np.array([here["shares"], seen["shares"]])
            shifts[column] = shift_between(shares[0], here["patients"], shares[1], seen["patients"])
    corrected = {column: shift.among(len(shifts)) for column, shift in shifts.items()}
    return [
        {"finding": column, "psi": shift.index, "p_value": shift.p_value}
        for column, shift in sorted(corrected.items(), key=lambda entry: -entry[1].index)
        if shift.is_notable
    ]


def _never_recorded(cohort: Cohort) -> Iterator[str]:
    catalogue, empty = cohort.catalogue, [np.isnan(values).all() for values in cohort.values.T]
    lacking = set(compress(catalogue.columns, empty))
    if tests := [test.name for test in catalogue.tests if lacking >= set(test.columns)]:
        yield (
            f"The table has no result of {titles_of_tests(catalogue, tests)}. Such a test counts "
            "as unavailable, so the figures may differ where it can be had."
        )
    if findings := [
        f"'{name}'"
        for name in compress(catalogue.columns, empty)
        if catalogue.test_of[name].name not in tests and not catalogue.finding(name).blank_is_result
    ]:
        yield f"The table has no value of {listed(findings)}, though it has the rest of the test."


def _shifts(model: Model, cohort: Cohort) -> Iterator[str]:
    if not (columns := [entry["finding"] for entry in shifted_findings(model, cohort)]):
        return
    here, trained = reference_of(cohort)["findings"], model.reference["findings"]
    for column in columns[:_NAMED_FINDINGS]:
        yield (
            f"'{column}' is not distributed as in training: "
            f"{_difference(here[column], trained[column])}. The patients may differ, or it may "
            "be measured, coded or given in another way."
        )
    if rest := columns[_NAMED_FINDINGS:]:
        yield f"{counted(len(rest), 'more finding')} shifted less: {', '.join(rest[:50])}."


def _difference(here: FindingReference, trained: FindingReference) -> str:
    if "levels" in trained:
        level = int(np.abs(np.subtract(here["shares"], trained["shares"])).argmax())
        now, then = (percent(each["shares"][level], 0) for each in (here, trained))
        return f"{now} are “{trained['levels'][level]}”, against {then}"
    now, then = (
        "{1} (middle half {0} to {2})".format(*map(rough, each["quartiles"]))
        for each in (here, trained)
    )
    return f"its median is {now}, against {then}"


def _overlap(model: Model, cohort: Cohort, eligible: Cohort) -> Iterator[str]:
    protocol = model.protocol(model.point())
    if has_learnt_from(model, cohort, eligible):
        yield (
            "These are the patients that the model was trained on. The figures flatter it, "
            "and are no validation."
        )
    elif protocol and protocol.written.learnt_from == origin_of(eligible):
        yield "These are the patients that the protocol was learnt from. The figures flatter it."
    elif eligible.sites is not None:
        known = model.reference.get("sites", {})
        if shared := [f"“{site}”" for site in np.unique(eligible.sites) if site in known]:
            yield (
                f"The model was trained on patients from {', '.join(shared[:_NAMED_SITES])}, so "
                "this is no test of a new hospital. Make sure that no patient is in both tables."
            )


def shares_out_of_range(model: Model, cohort: Cohort) -> dict[str, float]:
    """For each numeric finding, the share of its values outside the training range."""
    shares = {}
    for column, seen in model.reference.get("findings", {}).items():
        values = cohort.values[:, model.catalogue.column_index[column]]
        values = values[~np.isnan(values)]
        if "low" in seen and len(values):
            shares[column] = float(np.mean((values < seen["low"]) | (values > seen["high"])))
    return shares


def _out_of_range(model: Model, cohort: Cohort) -> Iterator[str]:
    for column, share in shares_out_of_range(model, cohort).items():
        if share >= _OUT_OF_RANGE_SHARE:
            yield (
                f"{percent(share, 0)} of the values of '{column}' lie outside the training "
                "range. Check its unit."
            )
