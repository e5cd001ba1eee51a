"""What a year of using the model would save and cost, against what the hospital does today."""

from dataclasses import dataclass

import numpy as np

from workup.catalogue import Catalogue, loss_matrix
from workup.errors import SettingsError
from workup.intervals import Estimate
from workup.model import Difference, Evaluation, Model, PracticeFigures, Scenario, at_price
from workup.report.first_page import PATIENTS, headline, patient_by_patient, shares_of
from workup.report.sentences import practice_name, practices_at, referral_in_words
from workup.report.verdict import Verdict, margin_of, scaled, verdict
from workup.wording import exact, percent, tally, title_of_test


@dataclass(frozen=True)
class Alternative:
    """Today's practice, or the model at one error price, for a year."""

    error_price: float | None
    spend: float
    errors: float
    misses: float
    referrals: float
    dominated: bool = False
    per_error_avoided: float | None = None  # extra spend, against the best cheaper alternative
    interval: str = ""  # the interval of `per_error_avoided`, or why it has none


@dataclass(frozen=True)
class BusinessCase:
    patients: int
    practice: PracticeFigures
    alternatives: list[Alternative]
    # For each scenario: what is varied, the change in spend on tests, the change in total cost
    # including assumed values, and the verdict.
    scenarios: list[tuple[str, Estimate, Estimate, Verdict]]
    referral_price: str | None  # in words, if either side refers


def business_case(
    catalogue: Catalogue, evaluation: Evaluation | None, error_price: float, patients: int
) -> BusinessCase:
    """Compare the model with the hospital's protocol if one was given, or else with usual care."""
    series = evaluation.get("protocol") or evaluation.get("usual_care") if evaluation else None
    if not evaluation or not series or not (practice := at_price(series, error_price)):
        raise SettingsError(
            "--patients-per-year needs figures against today's practice, and this model has none. "
            "Train it again without --no-evaluate, or give the option to workup validate."
        )
    difference = practice["difference"]
    refers = "dispositions" in practice or catalogue.has_dispositions
    measured = Scenario(factor=1.0, spend=difference["spend"], lead=difference["return"])
    scenarios = [
        (
            _what_changes(catalogue, scenario),
            scaled(scenario["spend"], patients),
            scaled(scenario["lead"], -patients * error_price),
            verdict(catalogue, scenario["lead"], _extra_misses(practice, scenario)),
        )
        for scenario in (measured, *practice["scenarios"])
    ]
    return BusinessCase(
        patients,
        practice,
        _alternatives(catalogue, series, practice, patients),
        scenarios,
        referral_in_words(
            catalogue.model_copy(update={"referrals": refers}), error_price, evaluation
        ),
    )


def practice_notes(
    model: Model, evaluation: Evaluation, error_price: float, patients_per_year: int | None
) -> list[str]:
    """The report's first page in a few sentences, for the commands to print."""
    catalogue = model.catalogue
    if (figures := at_price(evaluation["points"], error_price)) is None:
        return []
    practices, referral_price = practices_at(evaluation, error_price), None
    if patients_per_year:
        case = business_case(catalogue, evaluation, error_price, patients_per_year)
        practices = practices or [case.practice]
        referral_price = None if catalogue.has_dispositions else case.referral_price
    patients, notes = patients_per_year or PATIENTS, []
    for practice in practices:
        who = f"{patients:,} patients{' a year' if patients_per_year else ''}"
        lines = headline(catalogue, figures, practice, patients)
        notes.append(f"For {who}, against {practice_name(practice)}: {' '.join(lines)}")
        estimated = "adjustment" in evaluation
        notes.append(
            patient_by_patient(catalogue, practice, margin_of(model), estimated=estimated) or ""
        )
    return [note for note in (*notes, referral_price) if note]


def _extra_misses(practice: PracticeFigures, scenario: Scenario) -> Estimate | None:
    misses = practice["difference"].get("misses")
    if misses is None or "prevalence" not in scenario:
        return misses
    return scaled(misses, scenario["prevalence"] * practice["patients"] / practice["positives"])


def _alternatives(
    catalogue: Catalogue, series: list[PracticeFigures], chosen: PracticeFigures, patients: int
) -> list[Alternative]:
    """The alternatives, cheapest first, with those marked that another dominates.

    To dominate, an alternative must differ, be no worse in anything, and be shown beyond chance to
    miss no more patients. Where mistakes have different costs, fewer of them in all need not be
    better, so false alarms are compared too.
    """
    losses = loss_matrix(catalogue)
    equal_costs = np.ptp(losses[~np.eye(len(losses), dtype=bool)]) == 0
    kinds = () if equal_costs else ("misses", "false_alarms")
    compared = ("spend", "errors", "referrals", "minutes", *kinds)
    # Each error price's change from today's practice. Today's practice itself has the key None.
    choices: dict[float | None, dict[str, float]] = {
        None: dict.fromkeys(_changes(chosen["difference"]), 0.0)
    }
    choices.update((each["error_price"], _changes(each["difference"])) for each in series)
    profiles = {price: tuple(own[key] for key in compared) for price, own in choices.items()}
    misses = {None: (0.0, 0.0)} | {each["error_price"]: _range_of_misses(each) for each in series}
    today = _levels(chosen)
    alternatives, cheaper, cheaper_price = [], None, None
    for price, own in sorted(profiles.items(), key=lambda entry: entry[1]):
        dominated = any(
            other != own
            and all(a <= b for a, b in zip(other, own, strict=True))
            and misses[rival][1] <= misses[price][0]
            for rival, other in profiles.items()
        )
        ratio, interval = None, ""
        if not dominated and (cheaper is None or own[1] < cheaper[1]):
            if cheaper is not None:
                ratio = (own[0] - cheaper[0]) / (cheaper[1] - own[1])
                interval = _ratio_interval(series, {price, cheaper_price})
            cheaper, cheaper_price = own, price
        yearly = {key: patients * (level + choices[price][key]) for key, level in today.items()}
        alternatives.append(
            Alternative(
                price, **yearly, dominated=dominated, per_error_avoided=ratio, interval=interval
            )
        )
    return alternatives


def _range_of_misses(practice: PracticeFigures) -> tuple[float, float]:
    """The interval of the model's extra misses, or of its extra errors with no `positive`."""
    found = practice["difference"].get("misses") or practice["difference"]["errors"]
    low, high = found["low"], found["high"]
    return (-1.0, 1.0) if low is None or high is None else (low, high)


def _ratio_interval(series: list[PracticeFigures], pair: set[float | None]) -> str:
    for practice in series:
        for entry in practice.get("per_error_avoided", ()):
            if {practice["error_price"], entry["against"]} == pair:
                found = entry["ratio"]
                if found is None:
                    return "cannot be bounded"
                return f"{tally(found['low'])} to {tally(found['high'])}"
    return "not measured"


def _changes(difference: Difference) -> dict[str, float]:
    found = {
        "spend": difference["spend"],
        "errors": difference["errors"],
        "misses": difference.get("misses"),
        "false_alarms": difference.get("false_alarms"),
        "referrals": difference["referrals"],
        "minutes": difference.get("minutes"),
    }
    return {key: change["value"] if change else 0.0 for key, change in found.items()}


def _levels(practice: PracticeFigures) -> dict[str, float]:
    """The spend, errors, misses and referrals of today's practice, per patient."""
    shares = shares_of(practice, practice["errors"])
    return {
        "spend": practice["mean_cost"]["value"],
        "errors": shares.wrong,
        "misses": shares.missed,
        "referrals": shares.referred,
    }


def _what_changes(catalogue: Catalogue, scenario: Scenario) -> str:
    if "test" in scenario:
        title = title_of_test(catalogue, scenario["test"])
        return f"{title} at {exact(scenario['factor'])} × its price"
    if "prevalence" in scenario:
        return f"A prevalence of {percent(scenario['prevalence'])}"
    return "As measured"
