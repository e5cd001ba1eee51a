"""What a year of using the model would save and cost, against what the hospital does today."""

from dataclasses import dataclass

import numpy as np

from workup.catalogue import Catalogue, loss_matrix
from workup.errors import SettingsError
from workup.intervals import Estimate, estimate, is_above, is_below
from workup.model import Difference, Evaluation, PracticeFigures, Scenario, at_price
from workup.report.sentences import (
    practice_in_words,
    practice_name,
    practices_at,
    referral_in_words,
    stand_in_note,
)
from workup.wording import currency_name, exact, percent, title_of_test


@dataclass(frozen=True)
class YearlyChange:
    name: str
    change: Estimate  # the model minus today's practice, so less is better

    @property
    def verdict(self) -> str:
        return _either(self.change, "lower", "higher", "no clear change")


@dataclass(frozen=True)
class Alternative:
    """Today's practice, or the model at one error price, for a year."""

    error_price: float | None
    spend: float
    errors: float
    misses: float
    referrals: float
    dominated: bool = False
    per_error_avoided: float | None = None  # over the cheaper one with the fewest errors
    interval: str = ""  # of that, or why there is none


@dataclass(frozen=True)
class BusinessCase:
    patients: int
    practice: PracticeFigures
    headline: list[str]
    changes: list[YearlyChange]
    alternatives: list[Alternative]
    scenarios: list[tuple[str, Estimate, Estimate, str]]  # what changes, saving, net value, verdict
    referral_price: str | None  # in words, if either side refers


def business_case(
    catalogue: Catalogue, evaluation: Evaluation | None, error_price: float, patients: int
) -> BusinessCase:
    """Against the hospital's protocol if one was given, and otherwise against usual care."""
    series = evaluation.get("protocol") or evaluation.get("usual_care") if evaluation else None
    if not evaluation or not series or not (practice := at_price(series, error_price)):
        raise SettingsError(
            "--patients-per-year needs figures against today's practice, and this model has none. "
            "Train it again without --no-evaluate, or give the option to workup validate."
        )
    difference, currency = practice["difference"], currency_name(catalogue)
    refers = "dispositions" in practice or catalogue.has_dispositions
    measures = [
        ("Priced tests", practice["tests_difference"], 1.0),
        (f"Spend on tests ({currency})", difference["spend"], 1.0),
        ("Hours of waiting", difference.get("minutes"), 1 / 60),
        ("Wrong diagnoses", difference["errors"], 1.0),
        ("Of those, misses", difference.get("misses"), 1.0),
        ("Of those, false alarms", difference.get("false_alarms"), 1.0),
        ("Referrals", difference["referrals"] if refers else None, 1.0),
    ]
    measured = Scenario(factor=1.0, spend=difference["spend"], lead=difference["return"])
    scenarios = []
    for scenario in (measured, *practice["scenarios"]):
        value = _times(scenario["lead"], patients * error_price)
        verdict = _either(value, "today’s practice", "this model", "unclear")
        scenarios.append(
            (
                _what_changes(catalogue, scenario),
                _times(scenario["spend"], -patients),
                value,
                verdict,
            )
        )
    return BusinessCase(
        patients,
        practice,
        _headline(practice, scenarios[0][1], scenarios[0][2], currency, patients),
        [
            YearlyChange(name, _times(found, patients * unit))
            for name, found, unit in measures
            if found
        ],
        _alternatives(catalogue, series, practice, patients),
        scenarios,
        referral_in_words(
            catalogue.model_copy(update={"referrals": refers}), error_price, evaluation
        ),
    )


def practice_notes(
    catalogue: Catalogue, evaluation: Evaluation, error_price: float, patients_per_year: int | None
) -> list[str]:
    """The comparison with today's practice in a few sentences, for the commands to print."""
    notes = [practice_in_words(catalogue, each) for each in practices_at(evaluation, error_price)]
    if patients_per_year:
        case = business_case(catalogue, evaluation, error_price, patients_per_year)
        today = f"{patients_per_year:,} patients a year, against {practice_name(case.practice)}"
        notes.append(f"For {today}: {' '.join(case.headline)}")
        if case.referral_price and not catalogue.has_dispositions:
            notes.append(case.referral_price)
    return notes


def whole(value: float | None) -> str:
    return "?" if value is None else f"{round(value):,}".replace("-", "−")


def _about(value: float) -> str:
    return exact(float(f"{abs(value):.2g}"))


def _headline(
    practice: PracticeFigures, saving: Estimate, value: Estimate, currency: str, patients: int
) -> list[str]:
    size = f"{_about(saving['value'])} {currency}"
    lines = [
        _either(
            saving,
            f"There is no saving on tests: the model would spend about {size} more a year.",
            f"The model would save about {size} a year on tests.",
            "No saving on tests is shown: the difference in spend is within chance.",
        )
    ]
    if is_above(errors := practice["difference"]["errors"], 0):
        more = _about(errors["value"] * patients)
        lines.append(f"It would give about {more} more wrong diagnoses a year.")
    misses = practice["difference"].get("misses")
    if misses and misses["value"] > 0:
        chance = "" if is_above(misses, 0) else ", though that is within chance"
        more = whole(misses["value"] * patients)
        lines.append(f"It would miss about {more} more ill patients a year{chance}.")
    if (alarms := practice["difference"].get("false_alarms")) and is_above(alarms, 0):
        more = _about(alarms["value"] * patients)
        lines.append(f"It would raise about {more} more false alarms.")
    if is_above(referrals := practice["difference"]["referrals"], 0):
        lines.append(f"It would refer about {_about(referrals['value'] * patients)} more patients.")
    worth = f"{_about(value['value'])} {currency} a year"
    lines.append(
        "With mistakes, referrals and waiting at their prices, "
        + _either(
            value,
            f"today’s practice is better, by about {worth}.",
            f"the model is better, by about {worth}.",
            "neither is shown to be better.",
        )
    )
    return lines + stand_in_note(practice)


def _alternatives(
    catalogue: Catalogue, series: list[PracticeFigures], chosen: PracticeFigures, patients: int
) -> list[Alternative]:
    """The cheapest first. One is dominated if another is no worse in anything, and not the same.

    Where mistakes have different costs, fewer of them in all need not be better, so misses and
    false alarms are each compared too.
    """
    losses = loss_matrix(catalogue)
    equal_costs = np.ptp(losses[~np.eye(len(losses), dtype=bool)]) == 0
    kinds = () if equal_costs else ("misses", "false_alarms")
    compared = ("spend", "errors", "referrals", "minutes", *kinds)
    # Each choice as its change from today's practice, which is the same at every error price.
    choices: dict[float | None, dict[str, float]] = {
        None: dict.fromkeys(_changes(chosen["difference"]), 0.0)
    }
    choices.update((each["error_price"], _changes(each["difference"])) for each in series)
    profiles = {price: tuple(own[key] for key in compared) for price, own in choices.items()}
    today = _levels(chosen)
    alternatives, cheaper, cheaper_price = [], None, None
    for price, own in sorted(profiles.items(), key=lambda entry: entry[1]):
        dominated = any(
            other != own and all(a <= b for a, b in zip(other, own, strict=True))
            for other in profiles.values()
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


def _ratio_interval(series: list[PracticeFigures], pair: set[float | None]) -> str:
    for practice in series:
        for entry in practice.get("per_error_avoided", ()):
            if {practice["error_price"], entry["against"]} == pair:
                found = entry["ratio"]
                if found is None:
                    return "cannot be bounded"
                return f"{whole(found['low'])} to {whole(found['high'])}"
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
    """For one patient."""
    found, dispositions = practice.get("sensitivity"), practice.get("dispositions")
    missed = (1 - found["value"]) * practice["positives"] if found else 0.0
    return {
        "spend": practice["mean_cost"]["value"],
        "errors": practice["errors"],
        "misses": missed / practice["patients"],
        "referrals": dispositions["refer"]["share"]["value"] if dispositions else 0.0,
    }


def _what_changes(catalogue: Catalogue, scenario: Scenario) -> str:
    if "test" in scenario:
        title = title_of_test(catalogue, scenario["test"])
        return f"{title} at {exact(scenario['factor'])} × its price"
    if "prevalence" in scenario:
        return f"A prevalence of {percent(scenario['prevalence'])}"
    return "As measured"


def _times(found: Estimate, factor: float) -> Estimate:
    ends = sorted(factor * end for end in (found["low"], found["high"]) if end is not None)
    return estimate(factor * found["value"], *ends)


def _either(found: Estimate, below: str, above: str, unclear: str) -> str:
    """The words for an interval that lies below 0, above it, or across it."""
    return below if is_below(found, 0) else above if is_above(found, 0) else unclear
