"""The figures behind an answer: what each finding counted for, and the tests that came second."""

import numpy as np

from workup.advice.answer import Alternative, Evidence
from workup.advice.words import title_at
from workup.catalogue import Catalogue
from workup.decision import Decisions, State
from workup.model import Model
from workup.predictors import Outlook

# How many runners-up and findings an answer lists. These three limits were chosen by hand.
_ALTERNATIVES, _EVIDENCE = 3, 10
_LISTED_FINDINGS = 12  # a test with more known findings is weighed as a whole


def alternatives_to_advice(
    model: Model, decisions: Decisions, outlook: Outlook
) -> list[Alternative]:
    view, tests = decisions.view, model.catalogue.tests
    gains = np.maximum(outlook.gain, 0)
    others = np.flatnonzero(view.allowed[0] & ~np.isnan(gains) & ~decisions.round[0])
    # Ranked by gain per price. By gain less price, the cheapest useless test would come first.
    merit = (gains / (view.prices[0] + 1e-12))[others].round(9)
    return [
        Alternative(
            test=tests[test].name,
            title=title_at(model.catalogue, test),
            cost=float(decisions.prices[0, test]),
            gain=float(gains[test]),
        )
        for test in others[np.argsort(-merit, kind="stable")[:_ALTERNATIVES]]
    ]


def evidence_for(model: Model, state: State, decisions: Decisions) -> list[Evidence]:
    """How the odds of the diagnosis against its nearest rival move without each finding."""
    catalogue, view = model.catalogue, decisions.view
    unreported = np.zeros(view.values.shape, bool) if state.unreported is None else state.unreported
    known = ~np.isnan(view.values)
    if model.rules.blank_is_result.any():
        known |= model.rules.blanks(view.values) & ~unreported
    items = _known_items(catalogue, known[0].tolist())
    if not items:
        return []
    values = np.repeat(view.values, len(items), axis=0)
    unreported = np.repeat(unreported, len(items), axis=0)
    for row, (_, _, columns) in enumerate(items):
        for column in columns:
            values[row, column], unreported[row, column] = np.nan, True
    now = np.log(view.probabilities[0] + 1e-300)
    without = np.log(model.classifier.predict(model.classifier.encode(values, unreported)) + 1e-300)
    best = decisions.diagnosis[0]
    rival = np.where(np.arange(len(now)) == best, -np.inf, now).argmax()
    weights = now[best] - now[rival] - (without[:, best] - without[:, rival])
    largest = np.argsort(-np.abs(weights).round(9), kind="stable")[:_EVIDENCE]
    return [
        Evidence(
            finding=items[row][0],
            title=items[row][1],
            favours=catalogue.labels[best if weight > 0 else rival],
            weight=abs(weight),
        )
        for row, weight in zip(largest.tolist(), weights[largest].tolist(), strict=True)
        if abs(weight) > 1e-6
    ]


def _known_items(catalogue: Catalogue, results: list[bool]) -> list[tuple[str, str, list[int]]]:
    """The name, title and columns of each thing to weigh."""
    items, index = [], catalogue.column_index
    for test in catalogue.tests:
        known = [column for column in test.columns if results[index[column]]]
        if len(known) > _LISTED_FINDINGS:
            items.append((test.name, test.title or test.name, [index[name] for name in known]))
        else:
            items += [(name, catalogue.finding_title(name), [index[name]]) for name in known]
    return items
