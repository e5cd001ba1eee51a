"""The report and model card: one HTML page that needs no script, font or network."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import compress

import jinja2
import numpy as np

from workup import wording
from workup.advice import condition_words
from workup.arrays import Floats
from workup.catalogue import Catalogue, Test
from workup.model import Evaluation, GroupFigures, Model, OperatingPoint, at_price
from workup.report import charts, first_page, sentences
from workup.report.adjustment import adjustment_in_words, has_range
from workup.report.business_case import business_case
from workup.report.caveats import cautions
from workup.report.flowchart import draw_flowchart
from workup.report.nodes import left_out_in_words, node_titles, nodes_of, overall_fidelity
from workup.report.participants import flow_of_participants
from workup.report.saved_pathway import unlike_the_folds
from workup.report.verdict import margin_of

_LEADING_TESTS = 25  # this many tests fill about a printed page

# What a model card must state, by its key in the catalogue's `card`.
CARD = {
    "developer": "Developer",
    "contact": "Contact",
    "funding": "Funding",
    "population": "Patients it is for",
    "users": "Intended users",
    "decision_role": "Role in the decision",
    "out_of_scope": "Uses it is not for",
    "risks": "Known risks",
    "data_source": "Source of the data",
    "data_dates": "Dates of the data",
    "local_relevance": "Relevance to this hospital",
    "outcome": "How the diagnosis was established",
    "prices": "Source of the prices",
    "missing_data": "Gaps in the data",
    "fairness": "Approach to fairness",
    "external_validation": "External validation",
    "monitoring": "Monitoring",
    "updates": "Updates",
}


def render_report(
    model: Model,
    error_price: float | None = None,
    *,
    validation: Evaluation | None = None,
    withdrawn: str | None = None,
    patients_per_year: int | None = None,
) -> str:
    """The page for one operating point, by default the model's own; the others follow in brief.

    With `validation`, those figures take the place of the ones stored by training.
    `withdrawn` is the reason for which the model was taken out of service.
    With `patients_per_year`, here or from training, the first page is a business case.
    """
    point, catalogue = model.point(error_price), model.catalogue
    evaluation, price = validation or model.evaluation, point.error_price
    stored = model.evaluation["points"] if model.evaluation else []
    yearly = patients_per_year or model.training.get("patients_per_year")
    return (
        _templates()
        .get_template("page.html")
        .render(
            model=model,
            catalogue=catalogue,
            currency=wording.currency_name(catalogue),
            point=point,
            referred=wording.referred(catalogue),
            withdrawn=withdrawn,
            case=business_case(catalogue, evaluation, price, yearly) if yearly else None,
            practices=sentences.practices_at(evaluation, price),
            margin=margin_of(model),
            measures=wording.measures(catalogue),
            answer_rule=wording.answer_rule(catalogue, model.referral(point)),
            evaluation=evaluation,
            figures=at_price(evaluation["points"], price) if evaluation else None,
            development=at_price(stored, price) if validation else None,
            cautions=cautions(model, price, evaluation),
            card=_card(catalogue.card),
            threshold=wording.answer_threshold(catalogue, point.losses),
            weights=_unusual_weights(catalogue, point.losses),
            demographics=[
                catalogue.finding_title(name) for name in wording.demographics(catalogue)
            ],
            diagnosis=lambda label: wording.diagnosis_name(catalogue, label),
            test=lambda name: wording.title_of_test(catalogue, name),
            condition=lambda condition: condition_words(catalogue, condition),
        )
    )


def _card(stated: Mapping[str, str]) -> list[tuple[str, str]]:
    """Every required item of the model card, even if not stated, and then any extra ones."""
    others = {key: key.replace("_", " ").capitalize() for key in stated if key not in CARD}
    return [(title, stated.get(key, "").strip()) for key, title in (CARD | others).items()]


def _unusual_weights(catalogue: Catalogue, losses: Floats) -> list[tuple[str, str, float]]:
    labels = catalogue.labels
    unusual = np.argwhere(losses != 1 - np.eye(len(labels)))
    return [(labels[true], labels[given], losses[true, given]) for true, given in unusual]


def _common_tests(groups: Sequence[GroupFigures]) -> list[str]:
    """The 12 most ordered tests, in catalogue order. Each must reach 5% in some group."""
    most = {
        name: max(g["test_usage"][name]["value"] for g in groups)
        for name in groups[0]["test_usage"]
    }
    leading = sorted(most, key=lambda name: -most[name])[:12]
    return [name for name, share in most.items() if share >= 0.05 and name in leading]


def _leading_tests(catalogue: Catalogue, point: OperatingPoint) -> tuple[list[Test], list[Test]]:
    """The tests to print, and those that fold away if there are too many to read."""
    if len(catalogue.tests) <= 2 * _LEADING_TESTS:
        return list(catalogue.tests), []
    usage = point.summary.get("test_usage", {})
    ruled = {rule.test for rule in catalogue.must_order}
    ruled.update(*(diagnosis.requires for diagnosis in catalogue.diagnoses.values()))
    ranked = sorted(catalogue.tests, key=lambda test: -usage.get(test.name, 0))
    shown = [
        place < _LEADING_TESTS or test.name in ruled or bool(test.contraindicated_if)
        for place, test in enumerate(ranked)
    ]
    return list(compress(ranked, shown)), list(compress(ranked, (not each for each in shown)))


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("workup.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        percent=wording.percent,
        amount=wording.amount,
        exact=wording.exact,
        decimal=wording.decimal,
        counted=wording.counted,
        rough=wording.rough,
        titled=lambda name, catalogue: wording.title_of_test(catalogue, name),
        transposed=lambda rows: zip(*rows, strict=True),
        tally=wording.tally,
        signed=wording.signed,
        value=wording.value_of,
        interval=wording.interval_of,
    )
    environment.globals.update(
        CALIBRATION=wording.CALIBRATION,
        adjustment_in_words=adjustment_in_words,
        has_range=has_range,
        at_price=at_price,
        charts=charts,
        first_page=first_page,
        unlike_the_folds=unlike_the_folds,
        sentences=sentences,
        common_tests=_common_tests,
        draw_flowchart=draw_flowchart,
        flow_of_participants=flow_of_participants,
        leading_tests=_leading_tests,
        left_out_in_words=left_out_in_words,
        nodes_of=nodes_of,
        overall_fidelity=overall_fidelity,
        node_titles=node_titles,
    )
    return environment
