"""The figures behind an answer: what each finding counted for, and the tests that came second."""

from dataclasses import dataclass
from itertools import compress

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


@dataclass(frozen=True)
class Figures:
    """Those of one patient."""

    alternatives: list[Alternative]
    evidence: list[Evidence]


def figures_behind(model: Model, state: State, decisions: Decisions) -> list[Figures]:
    plan, count = decisions.plan, len(decisions.test)
    # What moves the probabilities is not what moves a protocol.
    evidence = [[]] * count if plan.route else _evidence(model, state, decisions)
    if plan.outlook is None:
        return [Figures([], each) for each in evidence]
    return list(map(Figures, _alternatives(model.catalogue, decisions, plan.outlook), evidence))


def _alternatives(
    catalogue: Catalogue, decisions: Decisions, outlook: Outlook
) -> list[list[Alternative]]:
    options, gains = decisions.options, np.maximum(outlook.gain, 0)
    others = options.allowed & ~np.isnan(gains) & ~decisions.round
    # Ranked by gain per price. By gain less price, the cheapest useless test would come first.
    merit = np.where(others, (gains / (options.prices + 1e-12)).round(9), -np.inf)
    best = np.argsort(-merit, axis=1, kind="stable")[:, :_ALTERNATIVES]
    return [
        [
            Alternative(
                test=catalogue.tests[test].name,
                title=title_at(catalogue, test),
                cost=decisions.options.bills.item(row, test),
                gain=gains.item(row, test),
            )
            for test in tests
            if others[row, test]
        ]
        for row, tests in enumerate(best.tolist())
    ]


def _evidence(model: Model, state: State, decisions: Decisions) -> list[list[Evidence]]:
    """How the odds of the diagnosis against its nearest rival move without each finding."""
    catalogue, options = model.catalogue, decisions.options
    unreported = (
        np.zeros(options.values.shape, bool) if state.unreported is None else state.unreported
    )
    known = ~np.isnan(options.values)
    if model.rules.blank_is_result.any():
        known |= model.rules.blanks(options.values) & ~unreported
    found: list[list[Evidence]] = [[] for _ in known]
    items = [
        (patient, *item)
        for patient, results in enumerate(known.tolist())
        for item in _known_items(catalogue, results)
    ]
    if not items:
        return found
    patients, rows = np.array([item[0] for item in items]), np.arange(len(items))
    values, unreported = options.values[patients], unreported[patients]
    for row, (_, _, _, columns) in enumerate(items):
        for column in columns:
            values[row, column], unreported[row, column] = np.nan, True
    now = np.log(options.probabilities[patients] + 1e-300)
    without = np.log(model.classifier.predict(model.classifier.encode(values, unreported)) + 1e-300)
    best = decisions.diagnosis[patients]
    rival = np.where(np.arange(now.shape[1]) == best[:, None], -np.inf, now).argmax(axis=1)
    weights = now[rows, best] - now[rows, rival] - (without[rows, best] - without[rows, rival])
    favoured, sizes = np.where(weights > 0, best, rival).tolist(), np.abs(weights)
    for row in np.argsort(-sizes.round(9), kind="stable").tolist():
        (patient, name, title, _), size = items[row], sizes.item(row)
        if size > 1e-6 and len(found[patient]) < _EVIDENCE:
            label = catalogue.labels[favoured[row]]
            found[patient].append(Evidence(finding=name, title=title, favours=label, weight=size))
    return found


def _known_items(catalogue: Catalogue, results: list[bool]) -> list[tuple[str, str, list[int]]]:
    """The name, title and columns of each thing to weigh."""
    known: dict[str, list[int]] = {}
    columns = catalogue.columns
    for column in compress(range(len(results)), results):
        known.setdefault(catalogue.test_of[columns[column]].name, []).append(column)
    items = []
    for test, own in known.items():
        if len(own) > _LISTED_FINDINGS:
            items.append((test, title_at(catalogue, catalogue.test_index[test]), own))
        else:
            items += [(columns[one], catalogue.finding_title(columns[one]), [one]) for one in own]
    return items
