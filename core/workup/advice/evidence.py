"""The figures behind an answer: each finding's weight of evidence, and the runner-up tests."""

from itertools import compress

import numpy as np

from workup.advice.answer import Alternative, Evidence
from workup.advice.settling import Settling
from workup.advice.words import title_at
from workup.arrays import TIE, Floats
from workup.catalogue import Catalogue
from workup.decision import Decisions, State

# How many runners-up and findings an answer lists. These three limits were chosen by hand.
_ALTERNATIVES, _EVIDENCE = 3, 10
_LISTED_FINDINGS = 12  # a test with more known findings is weighed as a whole


def gains_of(decisions: Decisions, settling: Settling | None) -> Floats:
    """(T,): what each test is expected to save, in error prices, or NaN if nothing estimates it."""
    outlook = decisions.plan.outlook
    gains = np.full(decisions.round.shape[1], np.nan) if outlook is None else outlook.gain[0]
    if settling is not None:
        # The policy's estimate is rough, and may be zero for a test that could end the doubt.
        gains = np.where(settling.can_settle, np.fmax(gains, settling.gain), gains)
    return np.asarray(np.maximum(gains, 0))


def runners_up(decisions: Decisions, gains: Floats) -> list[Alternative]:
    options = decisions.options
    # For a doubtful patient, listing a gain of zero would wrongly imply that the test cannot help.
    listed = gains > TIE if decisions.doubtful[0] else ~np.isnan(gains)
    others = np.flatnonzero(options.allowed[0] & listed & ~decisions.round[0])
    # Rank by gain divided by price. Gain minus price would put the cheapest useless test first.
    merit = (gains / (options.prices[0] + 1e-12)).round(9)
    return [
        Alternative(
            test=options.catalogue.tests[test].name,
            title=title_at(options.catalogue, test),
            cost=options.bills.item(0, test),
            gain=gains.item(test),
        )
        for test in others[np.argsort(-merit[others], kind="stable")[:_ALTERNATIVES]].tolist()
    ]


def evidence_for(state: State, decisions: Decisions) -> list[Evidence]:
    """Each finding's weight of evidence for the diagnosis over the runner-up diagnosis.

    It is measured by how the odds change when that finding is left out.
    """
    options, catalogue = decisions.options, decisions.options.catalogue
    known = ~np.isnan(options.values)
    unreported = np.zeros_like(known) if state.unreported is None else state.unreported
    if options.rules.blank_is_result.any():
        known |= options.rules.blanks(options.values) & ~unreported
    if not (items := _known_items(catalogue, known[0].tolist())):
        return []
    left_out = np.zeros((len(items), known.shape[1]), bool)
    for row, (_, _, columns) in enumerate(items):
        left_out[row, columns] = True
    values, classifier = np.where(left_out, np.nan, options.values), options.classifier
    without = np.log(classifier.predict(classifier.encode(values, unreported | left_out)) + 1e-300)
    now, best = np.log(options.probabilities[0] + 1e-300), decisions.diagnosis.item(0)
    rival = int(np.where(np.arange(len(now)) == best, -np.inf, now).argmax())
    weights = now[best] - now[rival] - (without[:, best] - without[:, rival])
    strongest = np.argsort(-np.abs(weights).round(9), kind="stable")[:_EVIDENCE]
    return [
        Evidence(
            finding=items[row][0],
            title=items[row][1],
            favours=catalogue.labels[best if weight > 0 else rival],
            weight=abs(weight),
        )
        for row, weight in zip(strongest.tolist(), weights[strongest].tolist(), strict=True)
        if abs(weight) > 1e-6
    ]


def _known_items(catalogue: Catalogue, results: list[bool]) -> list[tuple[str, str, list[int]]]:
    """The name, title and columns of each known finding, or of a whole test with many findings."""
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
