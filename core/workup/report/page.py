"""The report and model card: one HTML page that needs no script, font or network."""

from collections.abc import Mapping, Sequence
from functools import cache

import jinja2
import numpy as np

from workup import wording
from workup.advice import condition_words
from workup.arrays import Floats
from workup.catalogue import Catalogue
from workup.model import Evaluation, GroupFigures, Model, at_price
from workup.report import charts
from workup.report.caveats import cautions
from workup.report.flowchart import draw_flowchart
from workup.report.nodes import left_out_in_words, node_titles, nodes_of, overall_fidelity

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
    model: Model, error_price: float | None = None, *, validation: Evaluation | None = None
) -> str:
    """The page for one operating point, by default the model's own; the others follow in brief.

    With `validation`, those figures take the place of the ones stored by training.
    """
    point, catalogue = model.point(error_price), model.catalogue
    evaluation, price = validation or model.evaluation, point.error_price
    stored = model.evaluation["points"] if model.evaluation else []
    return (
        _templates()
        .get_template("page.html")
        .render(
            model=model,
            catalogue=catalogue,
            currency=wording.currency_name(catalogue),
            point=point,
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
    """Every item of the checklist, stated or not, and then whatever else the catalogue says."""
    others = {key: key.replace("_", " ").capitalize() for key in stated if key not in CARD}
    return [(title, stated.get(key, "").strip()) for key, title in (CARD | others).items()]


def _unusual_weights(catalogue: Catalogue, losses: Floats) -> list[tuple[str, str, float]]:
    labels = catalogue.labels
    unusual = np.argwhere(losses != 1 - np.eye(len(labels)))
    return [(labels[true], labels[given], losses[true, given]) for true, given in unusual]


def _common_tests(groups: Sequence[GroupFigures]) -> list[str]:
    usages = [group["test_usage"] for group in groups]
    return [name for name in usages[0] if any(usage[name]["value"] >= 0.05 for usage in usages)]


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
        value=wording.value_of,
        interval=wording.interval_of,
    )
    environment.globals.update(
        CALIBRATION=wording.CALIBRATION,
        MEASURES=wording.MEASURES,
        at_price=at_price,
        charts=charts,
        common_tests=_common_tests,
        draw_flowchart=draw_flowchart,
        left_out_in_words=left_out_in_words,
        nodes_of=nodes_of,
        overall_fidelity=overall_fidelity,
        node_titles=node_titles,
    )
    return environment
