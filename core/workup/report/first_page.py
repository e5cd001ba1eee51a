"""The report's first page: what would change for patients, in plain words with no flag names."""

from dataclasses import dataclass

from workup.catalogue import Catalogue
from workup.intervals import Estimate, is_above, is_below
from workup.model import Figures, PracticeFigures
from workup.report.adjustment import has_range
from workup.report.sentences import practice_name, stand_in_note
from workup.report.svg import ACCENT, AMBER, RED, RULE, VIOLET
from workup.report.verdict import POWER, Verdict, cases_needed, scaled, verdict
from workup.wording import counted, currency_name, diagnosis_name, exact, referred, tally

PATIENTS = 1000


@dataclass(frozen=True)
class Row:
    """Amounts per patient. `today` and `model` are None if only their difference is known."""

    name: str
    today: float | None
    model: float | None
    change: Estimate | None = None  # the model minus today


@dataclass(frozen=True)
class Group:
    """One colour of the picture. The groups' shares add up to all patients."""

    name: str
    colour: str
    today: float
    model: float


@dataclass(frozen=True)
class Shares:
    """The shares of patients with each outcome, under one testing strategy."""

    referred: float
    wrong: float
    missed: float = 0.0
    false_alarms: float = 0.0
    diagnosed: float = 0.0  # told that they have the `positive` diagnosis, rightly or not

    @property
    def cleared(self) -> float:
        return max(1 - self.referred - self.diagnosed, 0.0)


def shares_of(figures: Figures, wrong: float) -> Shares:
    dispositions = figures.get("dispositions")
    sent_on = dispositions["refer"]["share"]["value"] if dispositions else 0.0
    if "positives" not in figures:
        return Shares(sent_on, wrong)
    ill = figures["positives"] / figures["patients"]
    found, cleared = figures["sensitivity"], figures["specificity"]
    missed = ill * (1 - found["value"]) if found else 0.0
    alarms = (1 - ill) * (1 - cleared["value"]) if cleared else 0.0
    diagnosed = dispositions["rule_in"]["share"]["value"] if dispositions else ill - missed + alarms
    return Shares(sent_on, wrong, missed, alarms, diagnosed)


def benefit_of_practice(practice: PracticeFigures, threshold: float) -> float:
    """Today's net benefit, counting everyone who is not ruled out as treated."""
    shares = shares_of(practice, practice["errors"])
    found = practice["positives"] / practice["patients"] - shares.missed
    return found - (1 - shares.cleared - found) * threshold / (1 - threshold)


def picture_groups(
    catalogue: Catalogue, figures: Figures, practice: PracticeFigures
) -> list[Group]:
    sides = _sides(figures, practice)
    if catalogue.positive is None:
        parts = [
            ("Wrong diagnosis", RED, [side.wrong for side in sides]),
            (referred(catalogue), VIOLET, [side.referred for side in sides]),
            ("Right diagnosis", RULE, [1 - side.wrong - side.referred for side in sides]),
        ]
    else:
        parts = [
            ("Missed", RED, [side.missed for side in sides]),
            ("False alarm", AMBER, [side.false_alarms for side in sides]),
            ("Rightly diagnosed", ACCENT, [side.diagnosed - side.false_alarms for side in sides]),
            (referred(catalogue), VIOLET, [side.referred for side in sides]),
            ("Rightly ruled out", RULE, [side.cleared - side.missed for side in sides]),
        ]
    return [Group(name, colour, *shares) for name, colour, shares in parts if max(shares) > 1e-5]


def patient_rows(catalogue: Catalogue, figures: Figures, practice: PracticeFigures) -> list[Row]:
    (today, model), change, rows = _sides(figures, practice), practice["difference"], []
    if tested := practice.get("tested"):
        rows.append(Row("Have a paid test", tested["today"]["value"], tested["model"]["value"]))
    if (today.referred or model.referred) and "range" not in change["referrals"]:
        rows.append(Row(referred(catalogue), today.referred, model.referred, change["referrals"]))
    if only_a_range(figures, practice):
        return rows
    if catalogue.positive is not None:
        rows += [
            Row("Ruled out, or sent home", today.cleared, model.cleared),
            Row("… of whom ill, and so missed", today.missed, model.missed, change["misses"]),
        ]
    if today.diagnosed or model.diagnosed:
        alarms = today.false_alarms, model.false_alarms
        rows += [
            Row("Diagnosed", today.diagnosed, model.diagnosed),
            Row("… of whom not ill", *alarms, change["false_alarms"]),
        ]
    if catalogue.positive is None or len(catalogue.labels) > 2:
        rows.append(Row("Given a wrong diagnosis", today.wrong, model.wrong, change["errors"]))
    return rows


def cost_rows(catalogue: Catalogue, figures: Figures, practice: PracticeFigures) -> list[Row]:
    """Rows for cash, tests and hours. They are all measured, and use no assumed costs."""
    change, currency = practice["difference"], currency_name(catalogue)
    spent = practice["mean_cost"]["value"], figures["mean_cost"]["value"]
    rows = [Row(f"Cash for tests ({currency})", *spent, change["spend"])]
    if (test := catalogue.reference_test) and "range" not in change["referrals"]:
        today, model = (test.cost * side.referred for side in _sides(figures, practice))
        name = f"Cash for {test.title or test.name} ({currency})"
        rows.append(Row(name, today, model, scaled(change["referrals"], test.cost)))
    if any(spent):
        rows.append(Row("Paid tests", None, None, practice["tests_difference"]))
    if minutes := change.get("minutes"):
        rows.append(Row("Hours of waiting", None, None, scaled(minutes, 1 / 60)))
    return rows


def only_a_range(figures: Figures, practice: PracticeFigures) -> bool:
    """Whether gaps in the records allow only a range for the model's or today's wrong answers."""
    change = practice["difference"]
    return (
        has_range(figures)
        or has_range(practice)
        or "range" in change.get("misses", change["errors"])
    )


def headline(
    catalogue: Catalogue, figures: Figures, practice: PracticeFigures, patients: int
) -> list[str]:
    """The verdict, and then what it rests on: patients first, then cash and the wait."""
    change = practice["difference"]
    if only_a_range(figures, practice):
        return _range_in_words(catalogue, practice, patients)
    lines = [_verdict_in_words(catalogue, practice, patients)]
    if misses := change.get("misses"):
        lines.append(_misses_in_words(misses, patients))
    test = catalogue.reference_test
    sent_on = f"sent for {test.title or test.name}" if test else "referred"
    for found, what in (
        (change["errors"], "given a wrong diagnosis"),
        (change["referrals"], sent_on),
    ):
        if is_above(found, 0) or is_below(found, 0):
            more = "more" if found["value"] > 0 else "fewer"
            lines.append(
                f"About {_about(patients * found['value'])} {more} patients would be {what}."
            )
    lines += _bills_in_words(catalogue, practice, patients)
    if "waiting" in figures and "waiting" in practice:
        ours, theirs = (
            _duration(each["waiting"]["median_minutes"]) for each in (figures, practice)
        )
        unpriced = (
            "" if catalogue.waiting_price else " The wait has no price, so it is not weighed."
        )
        lines.append(f"Half would have an answer within {ours}, against {theirs} today.{unpriced}")
    return lines + stand_in_note(practice)


def patient_by_patient(
    catalogue: Catalogue, practice: PracticeFigures, margin: float, *, estimated: bool = False
) -> str | None:
    """Who is missed by one side only, and whether that shows the model to be non-inferior."""
    missed, cases = practice.get("missed_by"), practice.get("positives")
    if has_range(practice) or "range" in practice["difference"].get("misses", {}):
        return None
    if not missed or not cases or (most := practice["difference"]["misses"]["high"]) is None:
        return None
    upper = min(most * practice["patients"] / cases, 1.0)
    counts = (
        f"Of {'an estimated' if estimated else 'the'} {counted(cases, 'patient')} who had "
        f"“{diagnosis_name(catalogue, str(catalogue.positive))}”, {missed['model_only']:,} "
        f"{'was' if missed['model_only'] == 1 else 'were'} missed by the model alone, "
        f"{missed['today_only']:,} by {practice_name(practice)} alone, and {missed['both']:,} by "
        f"both. Allowing for chance, in 100 such patients the model misses at "
        f"{'most' if upper > 0 else 'least'} {tally(abs(100 * upper))} "
        f"{'more' if upper > 0 else 'fewer'}."
    )
    allowed = f"a margin of {exact(100 * margin)} in 100"
    if upper <= margin:
        return f"{counts} That is within {allowed}, so it is shown to be non-inferior."
    if (needed := cases_needed(missed, cases, margin)) is None:
        return (
            f"{counts} It misses too many for more cases to be likely to bring it within {allowed}."
        )
    return (
        f"{counts} To show that it is within {allowed} (non-inferior), with an {POWER:.0%} chance, "
        f"would take about {_about(max(needed - cases, 1))} more such patients."
    )


def _sides(figures: Figures, practice: PracticeFigures) -> tuple[Shares, Shares]:
    wrong = practice["errors"] + practice["difference"]["errors"]["value"]
    return shares_of(practice, practice["errors"]), shares_of(figures, wrong)


def _verdict_in_words(catalogue: Catalogue, practice: PracticeFigures, patients: int) -> str:
    change = practice["difference"]
    found = verdict(catalogue, change["return"], change.get("misses"))
    if found is Verdict.UNCLEAR:
        return "Neither is shown to be better."
    if found not in (Verdict.MODEL, Verdict.TODAY):
        who = "the model" if found is Verdict.MODEL_MAY_MISS_MORE else "today’s practice"
        why = (
            "enough to undo its lead"
            if catalogue.prices_a_miss
            else "and a miss has no stated cost"
        )
        return f"Neither is shown to be better: {who} may miss more patients, {why}."
    sign, test = 1 if found is Verdict.MODEL else -1, catalogue.reference_test
    worth = sign * patients * change["return"]["value"] * practice["error_price"]
    bill = change["spend"]["value"] + (test.cost * change["referrals"]["value"] if test else 0.0)
    cash, currency = -sign * patients * bill, currency_name(catalogue)
    aside = ", leaving aside the wait" * (catalogue.has_rounds and not catalogue.waiting_price)
    return (
        f"{'The model' if sign > 0 else 'Today’s practice'} is better{aside}. It "
        f"{'saves' if cash >= 0 else 'costs a further'} {_about(cash)} {currency} in cash, and "
        f"{'gains' if worth >= cash else 'loses'} {_about(worth - cash)} {currency} in the values "
        "assumed for what happens to patients."
    )


def _range_in_words(catalogue: Catalogue, practice: PracticeFigures, patients: int) -> list[str]:
    change = practice["difference"]
    found = change.get("misses", change["errors"])
    least, most = (
        f"{_about(patients * end)} {'more' if end > 0 else 'fewer'}"
        for end in found.get("range", [found["low"] or 0.0, found["high"] or 0.0])
    )
    what = "miss" if "misses" in change else "give a wrong diagnosis to"
    return [
        "The records cannot show exactly what would change.",
        "Some kinds of patient were never tested, or never had their diagnosis confirmed.",
        f"The model could {what} anything from {least} to {most}.",
        *_bills_in_words(catalogue, practice, patients),
        "To find out, test and follow up a random sample of such patients.",
    ]


def _bills_in_words(catalogue: Catalogue, practice: PracticeFigures, patients: int) -> list[str]:
    change = practice["difference"]
    lines = [_cash_in_words(catalogue, scaled(change["spend"], patients), "tests")]
    if (test := catalogue.reference_test) and "range" not in change["referrals"]:
        bill = scaled(change["referrals"], patients * test.cost)
        lines.append(_cash_in_words(catalogue, bill, test.title or test.name))
    return lines


def _misses_in_words(misses: Estimate, patients: int) -> str:
    def count(share: float) -> str:
        """The change in words. Below one patient, it adds "one in every N patients"."""
        words = f"{_about(patients * share)} {'more' if share > 0 else 'fewer'}"
        rare = patients * abs(share) < 1
        return f"{words} (one in every {_about(1 / share)} patients)" if rare else words

    value, most = misses["value"], misses["high"]
    change = f"about {count(value)}" if value else "as many"
    worst = f", and at worst {count(most)}" if most and most > 0 else ""
    return f"Of the ill, the model would miss {change}{worst}."


def _cash_in_words(catalogue: Catalogue, bill: Estimate, what: str) -> str:
    size = f"about {_about(bill['value'])} {currency_name(catalogue)}"
    if is_below(bill, 0):
        return f"It would save {size} on {what}."
    if is_above(bill, 0):
        return f"There is no saving on {what}: it would spend {size} more."
    return f"No saving on {what} is shown."


def _duration(minutes: float) -> str:
    return f"{_about(minutes / 60)} hours" if minutes >= 120 else f"{exact(minutes)} minutes"


def _about(value: float) -> str:
    return exact(float(f"{abs(value):.2g}"))
