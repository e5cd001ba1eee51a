"""What a year of using the model would save and cost, against what the hospital does today."""

from dataclasses import dataclass

from workup.catalogue import Catalogue
from workup.errors import SettingsError
from workup.intervals import Estimate, estimate, is_above, is_below
from workup.model import Evaluation, PracticeFigures, Scenario, at_price
from workup.report.sentences import practice_in_words, practice_name, practices_at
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
    referrals: float
    dominated: bool = False
    per_error_avoided: float | None = None  # over the next cheaper one that is not dominated


@dataclass(frozen=True)
class BusinessCase:
    patients: int
    practice: PracticeFigures
    headline: list[str]
    changes: list[YearlyChange]
    alternatives: list[Alternative]
    scenarios: list[tuple[str, Estimate, Estimate, str]]  # what changes, saving, net value, verdict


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
        _alternatives(series, practice, patients),
        scenarios,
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
    misses = practice["difference"].get("misses")
    if misses and misses["value"] > 0:
        chance = "" if is_above(misses, 0) else ", though that is within chance"
        more = whole(misses["value"] * patients)
        lines.append(f"It would miss about {more} more ill patients a year{chance}.")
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
    return lines


def _alternatives(
    series: list[PracticeFigures], chosen: PracticeFigures, patients: int
) -> list[Alternative]:
    """The cheapest first. One is dominated if another is no worse in anything, and not the same."""

    def today(practice: PracticeFigures) -> tuple[float, float, float]:
        referred = (
            practice["dispositions"]["refer"]["share"]["value"]
            if "dispositions" in practice
            else 0.0
        )
        return practice["mean_cost"]["value"], practice["errors"], referred

    figures: dict[float | None, tuple[float, ...]] = {None: today(chosen)}
    for practice in series:
        difference = practice["difference"]
        changes = difference["spend"], difference["errors"], difference["referrals"]
        figures[practice["error_price"]] = tuple(
            round(level + change["value"], 5)
            for level, change in zip(today(practice), changes, strict=True)
        )
    figures[None] = tuple(round(level, 5) for level in figures[None])
    alternatives, cheaper = [], None
    for price, own in sorted(figures.items(), key=lambda entry: entry[1]):
        dominated = any(
            other != own and all(a <= b for a, b in zip(other, own, strict=True))
            for other in figures.values()
        )
        ratio = None
        if not dominated:
            if cheaper is not None and cheaper[1] > own[1]:
                ratio = (own[0] - cheaper[0]) / (cheaper[1] - own[1])
            cheaper = own
        spend, errors, referrals = (patients * level for level in own)
        alternatives.append(Alternative(price, spend, errors, referrals, dominated, ratio))
    return alternatives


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
