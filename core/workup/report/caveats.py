"""The caveats that go with the report's headline figures."""

from collections.abc import Iterator, Sequence
from typing import Literal

from workup.catalogue import loss_matrix
from workup.intervals import Estimate, is_above, is_below
from workup.model import (
    Evaluation,
    EvaluationRow,
    GroupFigures,
    Model,
    PointFigures,
    at_price,
    floor_levels,
)
from workup.report.adjustment import has_range
from workup.report.saved_pathway import unlike_the_folds
from workup.report.sentences import practice_name, practices_at, rival_name
from workup.report.verdict import Verdict, verdict
from workup.wording import decimal, diagnosis_name, exact, listed, money, percent, tally, value_of

# All chosen by hand: what is large enough to tell a committee of, and how many names to list.
_NOTABLE_SHARE, _NOTABLE_DROP, _NOTABLE_GAP = 0.1, 0.02, 0.05
_FEW_PATIENTS = 30
_NAMED = 3
_Rate = Literal["accuracy", "sensitivity", "specificity"]
_RATES: tuple[_Rate, ...] = ("accuracy", "sensitivity", "specificity")


def cautions(model: Model, error_price: float, evaluation: Evaluation | None) -> list[str]:
    figures = at_price(evaluation["points"], error_price) if evaluation else None
    if evaluation is None or figures is None:
        return [
            "This model was trained without an evaluation, so nothing here says how accurate it "
            "is. Train it again without --no-evaluate, or run workup validate on other patients."
        ]
    if has_range(figures):
        # Skip the other cautions, which would state a worst case as if it had been measured.
        return [
            *evaluation.get("warnings", []),
            *_learnt_before(model, evaluation),
            *(_broken_floor(model, figures) if evaluation["design"] == "external" else ()),
            *_against_practice(model, evaluation, error_price),
            *_dear_referral(model, [error_price]),
        ]
    return [
        *evaluation.get("warnings", []),
        *_learnt_before(model, evaluation),
        *unlike_the_folds(model, evaluation, figures),
        *_rare_diagnoses(model, evaluation),
        *_at_other_hospitals(model, evaluation, figures),
        *_at_sites(model, evaluation, figures),
        *_against_practice(model, evaluation, error_price),
        *_miscalibration(figures),
        *winning_rival(evaluation, error_price, model.max_tests),
        *protocol_disagreement(at_price(evaluation["rows"], error_price)),
        *_dear_referral(model, [error_price]),
        *_referrals(model, error_price, figures),
        *_against_baselines(model, evaluation, figures),
        *_weak_spots(model, figures),
    ]


def pathway_warnings(model: Model) -> Iterator[str]:
    """The warnings that `train` prints, for every error price. Held-out figures come first."""
    rows = model.evaluation["rows"] if model.evaluation else []
    positive = model.catalogue.positive
    priced = [t.name for t in model.catalogue.tests if t.cost + t.burden] * (model.max_tests != 0)
    idle, missing, referring = [], [], []
    for point in model.points:
        price, summary = exact(point.error_price), point.summary
        found = (at_price(rows, point.error_price) or summary).get("sensitivity")
        if priced and not any(summary["test_usage"][name] for name in priced):
            idle.append(price)
        if found is not None and found < 0.5:
            missing.append(f"{price} ({percent(found, 0)} found)")
        if summary.get("referred_untested", 0) > 0.5:
            referring.append(f"{price} ({percent(summary['referred_untested'], 0)})")
    if idle:
        yield (
            f"At the error price {listed(idle, 'or')}, the pathway orders no priced test: none is "
            "worth its cost there. A higher --error-price buys more tests."
        )
    if missing:
        yield (
            f"At the error price {listed(missing, 'or')}, the pathway misses most patients with "
            f"{diagnosis_name(model.catalogue, str(positive))}, however accurate it looks. Make a "
            "miss dearer in 'error_costs', or ask for --min-sensitivity."
        )
    if referring and model.catalogue.referral_cost is not None:
        yield (
            f"At the error price {listed(referring, 'or')}, most patients are referred untested, "
            "since no test is likely enough to spare them a referral to be worth its price."
        )
    yield from _dear_referral(model, model.error_prices)
    yield from protocol_disagreement(*rows)
    for point in model.points:
        yield from winning_rival(model.evaluation, point.error_price, model.max_tests)


def winning_rival(
    evaluation: Evaluation | EvaluationRow | None, error_price: float, max_tests: int | None
) -> Iterator[str]:
    """Warn of the best baseline that beats the model significantly, if there is one.

    Baselines that order every test are ignored if the model has a `max_tests`.
    """
    ahead = [
        rival
        for rival in (evaluation.get("rivals", ()) if evaluation else ())
        if rival["error_price"] == error_price and is_below(rival["advantage"], 0)
        if rival["on"] == "panel" or max_tests is None
    ]
    if ahead:
        best = min(ahead, key=lambda rival: rival["advantage"]["value"])
        misses = best.get("extra_misses")
        caveat = " It may miss more patients." if misses and not is_above(misses, 0) else ""
        yield (
            f"At the error price {exact(error_price)}, a plain rival has the higher return, beyond "
            f"chance: {rival_name(best)} leads by {decimal(-best['advantage']['value'])}.{caveat}"
        )


def protocol_disagreement(*rows: EvaluationRow | None) -> Iterator[str]:
    """Warn of a protocol's disputed answers, in one sentence for error prices that share them."""
    prices: dict[str, list[str]] = {}
    for row in filter(None, rows):
        if (found := row.get("protocol_disagrees")) and found["patients"]:
            words = (
                f"the protocol answers {found['patients']:,} of {row['patients']:,} patients "
                "where the probabilities, with the catalogue’s thresholds if it has any, would not "
                f"give that answer. It is wrong for {found['wrong']:,} of them. Such an answer "
                "stands, and is served with a warning."
            )
            prices.setdefault(words, []).append(exact(row["error_price"]))
    for words, alike in prices.items():
        yield f"At the error price {listed(alike, 'or')}, {words}"


def _learnt_before(model: Model, evaluation: Evaluation) -> Iterator[str]:
    """Warn if a given protocol was learnt from patients, since the folds did not relearn it."""
    protocol, given = model.protocol(model.point()), model.training.get("method") == "protocol"
    if given and protocol and protocol.written.learnt_from and evaluation["design"] != "external":
        yield (
            "This protocol was learnt from past patients, and perhaps edited since. So far as "
            "they are the patients measured here, these figures flatter it."
        )


def _rare_diagnoses(model: Model, evaluation: Evaluation) -> Iterator[str]:
    scarce = [
        f"{diagnosis_name(model.catalogue, label)} ({count})"
        for label, count in evaluation["diagnoses"].items()
        if count < _FEW_PATIENTS
    ]
    if scarce:
        yield f"Too few patients were measured to say much about {_some(scarce)}."


def _at_other_hospitals(
    model: Model, evaluation: Evaluation, figures: PointFigures
) -> Iterator[str]:
    price, accuracy = figures["error_price"], figures["accuracy"]
    if evaluation["design"] == "external":
        before = at_price(model.evaluation["points"], price) if model.evaluation else None
        for measure in _RATES:
            now, then = figures.get(measure), before.get(measure) if before else None
            if now and then and is_below(now, then["value"]):
                yield (
                    f"{measure.capitalize()} is lower on these patients: {value_of(now)}, against "
                    f"{value_of(then)} when the model was developed."
                )
        yield from _broken_floor(model, figures)
    elif (left_out := at_price(evaluation["sites_left_out"], price)) is None:
        yield (
            "All figures come from the cohort that the model was developed on. "
            "They may not hold at another hospital: validate it there first."
        )
    elif left_out["accuracy"]["value"] < accuracy["value"] - _NOTABLE_DROP:
        worst = min(left_out["sites"], key=lambda site: site["accuracy"]["value"])
        yield (
            f"It does worse at a site that it has not seen. With each site left out in turn, "
            f"accuracy falls from {value_of(accuracy)} to {value_of(left_out['accuracy'])}, "
            f"and is {value_of(worst['accuracy'])} at the site “{worst['site']}”."
        )


def _at_sites(model: Model, evaluation: Evaluation, figures: PointFigures) -> Iterator[str]:
    """Warn of sites where the model does badly, which a pooled figure can hide."""
    left_out = at_price(evaluation["sites_left_out"], figures["error_price"])
    if len(every := (left_out or figures)["sites"]) < 2:
        return
    sites = {f"“{site['site']}”": site for site in every if site["patients"] >= _FEW_PATIENTS}
    where = "At sites left out" if left_out else "At some sites"
    beaten = [
        f"{name} ({value_of(site['accuracy'])} against {percent(site['commonest'])})"
        for name, site in sites.items()
        if site["accuracy"]["value"] < site["commonest"]
    ]
    if beaten and model.floor is None and not model.catalogue.has_dispositions:
        yield (
            f"{where}, it is less accurate than giving everyone the site’s commonest diagnosis: "
            f"{_some(beaten)}."
        )
    gaps = {name: _clear_gap(site) for name, site in sites.items()}
    if off := [f"{name} ({gap})" for name, gap in gaps.items() if gap]:
        yield f"{where}, its probabilities are off on average: {_some(off)}."
    for measure, level in floor_levels(model.floor).items():
        short = [
            f"{name} ({value_of(found)})"
            for name, site in sites.items()
            if (found := site[measure]) and found["value"] < level
        ]
        if short:
            yield f"{where}, {measure} is below the floor of {100 * level:g}%: {_some(short)}."


def _against_practice(model: Model, evaluation: Evaluation, error_price: float) -> Iterator[str]:
    for practice in practices_at(evaluation, error_price):
        difference, name = practice["difference"], practice_name(practice)
        if words := _short_of(model, difference["return"], difference.get("misses")):
            yield f"At this error price it {words} {name}."
        if (misses := difference.get("misses")) and is_above(misses, 0):
            more = tally(1000 * misses["value"])
            yield f"In 1,000 patients, it misses {more} more of the ill than {name} does."


def _short_of(model: Model, lead: Estimate, misses: Estimate | None) -> str | None:
    """A caution if the model is not shown to be better than another way of testing."""
    found = verdict(model.catalogue, lead, misses)
    if found is Verdict.MODEL:
        return None
    if found is Verdict.MODEL_MAY_MISS_MORE:
        return "has the higher return, but may miss more patients than"
    if found is Verdict.TODAY_MAY_MISS_MORE:
        return "has a lower return, though it may miss fewer patients, than"
    return "does worse than" if found is Verdict.TODAY else "is not shown to beat"


def _miscalibration(figures: PointFigures) -> Iterator[str]:
    if gap := _clear_gap(figures):
        yield f"Its probabilities are {gap} on average."


def _clear_gap(figures: PointFigures | GroupFigures) -> str | None:
    """The calibration gap in words, if it is both large and beyond chance."""
    gap = figures["calibration"]["gap"]
    if abs(gap["value"]) < _NOTABLE_GAP or not (is_above(gap, 0) or is_below(gap, 0)):
        return None
    return f"{100 * abs(gap['value']):.0f} points too {'high' if gap['value'] > 0 else 'low'}"


def _broken_floor(model: Model, figures: PointFigures) -> Iterator[str]:
    for measure, level in floor_levels(model.floor).items():
        if (found := figures[measure]) and found["value"] < level:
            beyond = "beyond chance" if is_below(found, level) else "though within chance"
            yield (
                f"On these patients {measure} is {value_of(found)}, "
                f"below the safety floor of {100 * level:g}%, {beyond}."
            )


def _against_baselines(
    model: Model, evaluation: Evaluation, figures: PointFigures
) -> Iterator[str]:
    commonest = max(evaluation["diagnoses"].values()) / evaluation["patients"]
    # Skip this warning if a safety floor gave up accuracy on purpose, or if the model refers
    # patients, since accuracy then counts best guesses that were never given.
    if (
        model.floor is None
        and not model.catalogue.has_dispositions
        and not is_above(figures["accuracy"], commonest)
    ):
        yield (
            "It is not shown to be more accurate than giving everyone the commonest diagnosis, "
            f"which is right for {percent(commonest)} of these patients."
        )
    if not figures["mean_tests"]["value"]:
        yield "At this error price no test is worth its cost, so everyone gets the same answer."
    panel = at_price(evaluation["panels"], figures["error_price"])
    if panel and (words := _short_of(model, panel["advantage"], panel.get("extra_misses"))):
        yield f"At this error price it {words} ordering the same fixed panel for everyone."


def _dear_referral(model: Model, error_prices: Sequence[float]) -> Iterator[str]:
    """Warn of error prices at which a referral costs more than a mistake."""
    catalogue = model.catalogue
    if (stated := catalogue.referral_cost) is None:
        return
    losses = loss_matrix(catalogue)
    mistakes = losses[losses > losses.diagonal()[:, None]]
    prices = [exact(price) for price in error_prices if (price * mistakes < stated).any()]
    if prices:
        yield (
            f"At the error price {listed(prices, 'or')}, a referral "
            f"({money(catalogue, stated, brief=True)}) costs more than a wrong diagnosis, so tests "
            "are bought mainly to avoid referring. Check 'referral_cost' and 'error_costs', or "
            "use a higher --error-price."
        )


def _referrals(model: Model, error_price: float, figures: PointFigures) -> Iterator[str]:
    if not (dispositions := figures.get("dispositions")):
        return
    if dispositions["refer"]["share"]["value"] > 0.5:
        untested = model.point(error_price).summary.get("referred_untested", 0)
        yield (
            f"Most patients are referred: {value_of(dispositions['refer']['share'])}. Of the "
            f"training patients, {percent(untested, 0)} were referred untested."
        )
    if (limits := model.catalogue.thresholds) is None:
        return
    for name, words, allowed in (
        ("rule_out", "ruled out were ill", limits.rule_out),
        ("rule_in", "ruled in were not ill", 1 - limits.rule_in),
    ):
        if (found := dispositions[name]["case_share"]) and found["value"] > allowed:
            beyond = "beyond chance" if is_above(found, allowed) else "though within chance"
            yield (
                f"{value_of(found)} of the patients {words}, more than the {100 * allowed:.3g}% "
                f"that the threshold allows, {beyond}."
            )


def _weak_spots(model: Model, figures: PointFigures) -> Iterator[str]:
    catalogue = model.catalogue
    if figures["inconclusive"]["value"] >= _NOTABLE_SHARE and not catalogue.has_dispositions:
        yield (
            f"{value_of(figures['inconclusive'])} of answers were inconclusive: a worthwhile test "
            "could not be had, or the probability was too low. The figures score their best guess."
        )
    if (specificity := figures.get("specificity")) and specificity["value"] < 0.5:
        yield (
            f"Specificity is {value_of(specificity)}: most patients without "
            f"{diagnosis_name(catalogue, str(catalogue.positive))} are called positive."
        )
    two_sided = catalogue.positive is not None and len(catalogue.labels) == 2
    missed = [
        f"{diagnosis_name(catalogue, entry['label'])} ({value_of(entry['sensitivity'])} found)"
        for entry in figures["by_diagnosis"]
        if entry["sensitivity"] and entry["sensitivity"]["value"] < 0.5
        if entry["label"] == catalogue.positive or not two_sided
    ]
    if missed:
        yield f"It misses most patients with {_some(missed)}."
    for measure in _RATES:
        if not (overall := figures.get(measure)):
            continue
        lagging = [
            f"{catalogue.finding_title(group['finding'])}: {group['group']} ({value_of(found)})"
            for group in figures["subgroups"]
            if group["patients"] >= _FEW_PATIENTS
            and (found := group.get(measure))
            and is_below(found, overall["value"])
        ]
        if lagging:
            name, level = measure.capitalize(), value_of(overall)
            yield f"{name} is below the overall {level} for {_some(lagging)}."


def _some(names: Sequence[str]) -> str:
    more = f"; and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return "; ".join(names[:_NAMED]) + more
