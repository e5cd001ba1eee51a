"""Names and numbers as a clinician reads them."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from workup.arrays import Floats
from workup.catalogue import Catalogue, Referral
from workup.intervals import Estimate

NOT_MEASURED = "–"

_DEMOGRAPHIC = re.compile(r"(?<![a-z])(age|sex|gender|female|male|race|ethnicity)(?![a-z])")


def diagnosis_name(catalogue: Catalogue, label: str) -> str:
    """The diagnosis's title, or else its label. A bare code gets its column, as in "Cath = 1"."""
    if title := catalogue.diagnoses[label].title:
        return title
    bare = len(label) == 1 or label.isdigit() or label.casefold() in ("yes", "no", "true", "false")
    return f"{catalogue.label} = {label}" if bare else label


def title_of_test(catalogue: Catalogue, name: str) -> str:
    return catalogue.tests[catalogue.test_index[name]].title or name


def referred(catalogue: Catalogue) -> str:
    """A heading for the patients who are referred, which names the test that they are sent for."""
    test = catalogue.reference_test
    return f"Sent for {test.title or test.name}" if test else "Referred"


def titles_of_tests(catalogue: Catalogue, names: Sequence[str]) -> str:
    return listed([title_of_test(catalogue, name) for name in names])


def listed(names: Sequence[str], joined_by: str = "and") -> str:
    *others, last = names
    return f"{', '.join(others)} {joined_by} {last}" if others else last


def answer_rule(catalogue: Catalogue, referral: Referral | None) -> str | None:
    """How thresholds or `min_confidence` turn the probabilities into an answer, if they do."""
    if referral is None or not referral.by_probability:
        return None
    doubt = "refer" if catalogue.has_dispositions else "call it inconclusive"
    refer = f"send for {test.title or test.name}" if (test := catalogue.reference_test) else "refer"
    sure = referral.min_confidence and f"{100 * referral.min_confidence:.3g}%"
    if referral.rule_out is None or referral.rule_in is None:
        return f"give the diagnosis if its probability is {sure} or more, and otherwise {doubt}"
    return (
        f"rule out {diagnosis_name(catalogue, str(catalogue.positive))} at "
        f"{100 * referral.rule_out:.3g}% or less, rule it in at {100 * referral.rule_in:.4g}% or "
        f"more, and {refer} in between{f' or if no diagnosis reaches {sure}' if sure else ''}"
    )


def currency_name(catalogue: Catalogue) -> str:
    return "units" if catalogue.currency == "unit" else catalogue.currency


def answer_threshold(catalogue: Catalogue, losses: Floats) -> tuple[str, float] | None:
    """With two diagnoses: the positive one, and the probability above which it is the answer."""
    if len(catalogue.labels) != 2:
        return None
    label = catalogue.positive or catalogue.labels[1]
    ill = catalogue.labels.index(label)
    miss = losses[ill, 1 - ill] - losses[ill, ill]
    false_alarm = losses[1 - ill, ill] - losses[1 - ill, 1 - ill]
    return (label, false_alarm / (miss + false_alarm)) if min(miss, false_alarm) > 0 else None


def demographics(catalogue: Catalogue) -> list[str]:
    """The findings that say who the patient is, going by their source, name or title."""
    return [
        column
        for column in catalogue.columns
        if catalogue.finding(column).from_patient
        or _DEMOGRAPHIC.search(f"{column} {catalogue.finding_title(column)}".casefold())
    ]


def percent(share: float, digits: int = 1) -> str:
    """A share as a percentage. It is never rounded to 0% or 100%."""
    step = 10.0**-digits
    shown = min(max(100 * share, step), 100 - step) if 0 < share < 1 else 100 * share
    return f"{shown:.{digits}f}%"


def amount(value: float, *, fine: bool = True) -> str:
    """A sum of money without its currency. If `fine`, one below 0.1 keeps two digits."""
    if fine and 0 < abs(value) < 0.1:
        return np.format_float_positional(value, precision=2, fractional=False, trim="-")
    return f"{value:,.2f}".removesuffix(".00" if abs(value) >= 1000 else "")


def money(catalogue: Catalogue, value: float, *, brief: bool = False) -> str:
    """A sum with its currency. `brief` leaves out ".00", for use inside a sentence."""
    fine = value < 0.1 and any(0 < test.cost < 0.1 for test in catalogue.tests)
    figure = amount(value, fine=fine).removesuffix(".00" if brief else "")
    return f"{figure} {catalogue.currency if figure == '1' else currency_name(catalogue)}"


def exact(value: float) -> str:
    """Format a setting or a limit without rounding it."""
    return f"{value:,.12g}"


def rough(value: float) -> str:
    """Four significant digits, with no exponent for everyday sizes."""
    return exact(float(f"{value:.4g}")).replace("-", "−")


def decimal(value: float) -> str:
    return f"{round(value, 3) + 0.0:.3f}".replace("-", "−")


def tally(value: float | None) -> str:
    """A count or a sum, rounded to a whole number unless it is small, and never to 0."""
    if value is None:
        return "?"
    if abs(value) >= 10:
        return f"{round(value):,}".replace("-", "−")
    return exact(round(value, 1) + 0.0 or float(f"{value + 0.0:.1g}")).replace("-", "−")


def signed(change: float | None) -> str:
    return f"{'+' if change and change > 0 else ''}{tally(change)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


_STYLES: dict[str, Callable[[float], str]] = {
    "percent": percent,
    "amount": amount,
    "decimal": decimal,
}


def value_of(estimate: Estimate | None, style: str = "percent") -> str:
    """Format an estimate's value, or its range if gaps in the records allow no single value."""
    if not estimate:
        return NOT_MEASURED
    return " to ".join(map(_STYLES[style], estimate.get("range", [estimate["value"]])))


def interval_of(estimate: Estimate | None, style: str = "percent") -> str:
    low, high = (estimate["low"], estimate["high"]) if estimate else (None, None)
    if low is None or high is None or low == high:
        return ""
    return (" to " if low < 0 else "–").join(_STYLES[style](end).rstrip("%") for end in (low, high))


# Each figure's key, its name, how it is written, and what it means.
_MEASURES = (
    ("accuracy", "Accuracy", "percent", "Patients given the right diagnosis"),
    ("sensitivity", "Sensitivity", "percent", "Of those with the condition, how many are found"),
    ("specificity", "Specificity", "percent", "Of those without it, how many are cleared"),
    ("ppv", "Positive predictive value", "percent", "Of those called positive, how many have it"),
    ("npv", "Negative predictive value", "percent", "Of those cleared, how many are free of it"),
    ("auc", "AUC", "decimal", "How well the probabilities rank patients; 0.5 is chance"),
    ("inconclusive", "Inconclusive answers", "percent", "A best guess, not given as a diagnosis"),
    ("accuracy_when_conclusive", "Accuracy when conclusive", "percent", "Without the inconclusive"),
    ("mean_cost", "Spend per patient", "amount", "Every test asked for, after discounts"),
    ("mean_tests", "Tests per patient", "amount", "Free ones included"),
    ("unanswered", "Lacked a test", "percent", "Asked for a test that their record lacks"),
    ("return", "Return", "decimal", "1 − weighted errors − spend ÷ error price"),
)
# Where patients can be referred, these take the place of the entries with the same key.
_WITH_REFERRALS = (
    ("accuracy", "Accuracy of the best guess", "percent", "Counting a guess for those referred"),
    (
        "sensitivity",
        "Sensitivity of rule-out",
        "percent",
        "Of those with the condition, how many are not ruled out",
    ),
    (
        "specificity",
        "Specificity of rule-in",
        "percent",
        "Of those without it, how many are not ruled in",
    ),
    ("ppv", "Positive predictive value", "percent", "Of those ruled in, how many have it"),
    ("npv", "Negative predictive value", "percent", "Of those ruled out, how many are free of it"),
    ("inconclusive", "Referred", "percent", "Given no diagnosis, and passed on to a clinician"),
    ("accuracy_when_conclusive", "Accuracy when not referred", "percent", "Of the diagnoses given"),
    ("return", "Return", "decimal", "1 − weighted errors and referrals − spend ÷ error price"),
)
# The same for the figures under `calibration`.
CALIBRATION = (
    ("gap", "Stated minus observed", "decimal", "Above 0, the probabilities run too high"),
    ("slope", "Calibration slope", "decimal", "Below 1, they are too extreme"),
    ("brier", "Brier score", "decimal", "Their squared error; lower is better"),
)


def measures(catalogue: Catalogue) -> list[tuple[str, str, str, str]]:
    """Each figure's key, its name, how it is written, and what it means for this catalogue."""
    entries = {
        entry[0]: entry for entry in (*_MEASURES, *_WITH_REFERRALS * catalogue.has_dispositions)
    }
    if catalogue.reference_test:
        entries["inconclusive"] = ("inconclusive", referred(catalogue), "percent", "The referrals")
    if catalogue.waiting_price:
        *start, meaning = entries["return"]
        entries["return"] = (
            start[0],
            start[1],
            start[2],
            meaning.replace("spend", "(spend + waiting)"),
        )
    return list(entries.values())
