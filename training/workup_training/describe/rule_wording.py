"""Puts a node's rule into a few plain lines, and counts how often they match the real rule.

An action is a place in the list of orders, or -1 - the diagnosis for a stop. Several simple
wordings of the patients' actions are tried, and the one that matches most, for its length, is kept.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from workup.arrays import Floats, Ints
from workup.catalogue import Catalogue, Referral
from workup.model import RuleInWords
from workup.wording import answer_rule, answer_threshold, diagnosis_name, listed
from workup_training.fitting import positive_of

# The limits in this file were chosen by hand, by reading the rules of the benchmark's models.
_MOST_LINES = 5
# A further line must put right this share of the node's patients, and more than two of them.
_LINE_SHARE, _LINE_PATIENTS = 0.02, 2.5
_PERCENTS = np.array([0.1, 0.2, 0.5, *range(1, 100), 99.5, 99.8, 99.9])
_FINDING_CUTS = 24
# Words about one finding read like a clinical criterion, so a loose fit would mislead.
_FINDING_FIT = 0.9
# With many diagnoses, the words leave the choice among them to the probabilities.
_STOP = -1


@dataclass(frozen=True)
class _Wording:
    clauses: list[tuple[str, int]]  # condition and action; an empty condition catches the rest
    agreed: int


def rule_in_words(
    catalogue: Catalogue,
    losses: Floats,
    probabilities: Floats,
    actions: Ints,
    values: Floats,
    orders: Sequence[str],
    referral: Referral | None = None,
) -> RuleInWords | None:
    """`values` holds the findings known at the node. None if no patient came here."""
    count, binary = len(actions), len(catalogue.labels) == 2
    if not count:
        return None
    final = bool((actions < 0).all())
    # A fitted cut could contradict the committee's thresholds, so these are quoted, not fitted.
    on_stopping = answer_rule(catalogue, referral)
    named = not on_stopping and (binary or not (final or len(np.unique(actions[actions < 0])) > 1))
    stops = [f"stop: {diagnosis_name(catalogue, label)}" for label in catalogue.labels]
    if not named:
        actions, stops = (
            np.maximum(actions, _STOP),
            ["stop" if on_stopping else "stop and diagnose"],
        )
    words = [*orders, *reversed(stops)]  # a stop's negative number counts from the end
    penalty = max(_LINE_PATIENTS, _LINE_SHARE * count)
    kinds, counts = np.unique_counts(actions)
    best = _Wording([("", _commonest(actions))], int(counts.max()))
    threshold = answer_threshold(catalogue, losses)
    answer_cut = None if threshold is None else float(f"{100 * threshold[1]:.3g}")
    if final and named and answer_cut is not None:
        best = _by_threshold(catalogue, answer_cut, probabilities, actions)
    elif best.agreed < count - penalty:
        answer = -1 - int(kinds[0]) if named and not binary and kinds[0] < 0 else None
        wordings = _wordings(catalogue, probabilities, actions, values, penalty, answer, answer_cut)
        best = max(best, *wordings, key=lambda found: found.agreed - penalty * len(found.clauses))
    said = {action for _, action in best.clauses}
    lines = [
        _line(condition, words[action], len(best.clauses)) for condition, action in best.clauses
    ]
    if on_stopping and _STOP in kinds:
        lines.append(f"On stopping, {on_stopping}.")
    return {
        "lines": lines,
        "branches": len(best.clauses),
        "left_out": [
            {"action": words[action], "patients": patients}
            for patients, action in sorted(zip(counts.tolist(), kinds.tolist(), strict=True))[::-1]
            if action not in said
        ],
        "agreed": best.agreed,
        "patients": count,
        "fidelity": round(best.agreed / count, 4),
    }


def _wordings(
    catalogue: Catalogue,
    probabilities: Floats,
    actions: Ints,
    values: Floats,
    penalty: float,
    answer: int | None,
    answer_cut: float | None,
) -> Iterator[_Wording]:
    """`answer` is set if, of many diagnoses, only one is ever given here.

    With two diagnoses, `answer_cut` is the percentage at which the answer changes.
    """
    subjects = (_subject(catalogue), answer)
    cuts = _PERCENTS if answer_cut is None else np.union1d(_PERCENTS, answer_cut)
    for label in dict.fromkeys(label for label in subjects if label is not None):
        subject = f"the probability of {diagnosis_name(catalogue, catalogue.labels[label])}"
        yield _by_bands(
            subject, 100 * probabilities[:, label], cuts, _percent, actions, penalty, answer_cut
        )
    # "If the leader is likely enough, stop: A" would be wrong advice whenever B leads.
    if len(catalogue.labels) > 2 and answer is None:
        yield from _by_leader(catalogue, probabilities, actions, penalty)
    for column, known in zip(catalogue.columns, values.T, strict=True):
        if not np.isnan(known).any():
            wording = _by_finding(catalogue, column, known, actions, penalty)
            if wording.agreed >= _FINDING_FIT * len(actions):
                yield wording


def _subject(catalogue: Catalogue) -> int | None:
    """The diagnosis whose probability the words usually speak of."""
    positive = positive_of(catalogue)
    return 1 if positive is None and len(catalogue.labels) == 2 else positive


def _by_threshold(
    catalogue: Catalogue, cut: float, probabilities: Floats, actions: Ints
) -> _Wording:
    """Where everyone stops, the real rule is short enough to print, however few came."""
    ill = int(_subject(catalogue) == 1)
    label, above, below = catalogue.labels[ill], -1 - ill, -1 - (1 - ill)
    clauses = [
        (f"the probability of {diagnosis_name(catalogue, label)} is below {_percent(cut)}", below),
        (f"it is {_percent(cut)} or more", above),
    ]
    said = np.where(100 * probabilities[:, ill] < cut, below, above)
    return _Wording(clauses, int((said == actions).sum()))


def _by_leader(
    catalogue: Catalogue, probabilities: Floats, actions: Ints, penalty: float
) -> Iterator[_Wording]:
    subject, lead = "the leading diagnosis’s probability", 100 * probabilities.max(axis=1)
    leader = probabilities.argmax(axis=1)
    names = [diagnosis_name(catalogue, label) for label in catalogue.labels]
    yield _by_bands(subject, lead, _PERCENTS, _percent, actions, penalty)
    yield _by_category("the leading diagnosis", leader, names, actions, penalty)
    if (stops := actions < 0).any() and not stops.all():
        stop = _commonest(actions[stops])
        # Stop when sure enough; below that, the leader picks the test.
        sure = lead[:, None] >= _PERCENTS
        cut = int((sure == stops[:, None]).sum(axis=0).argmax())
        if not (above := sure[:, cut]).all():
            rest = _by_category(
                "the leading diagnosis", leader[~above], names, actions[~above], penalty
            )
            first = (f"{subject} is {_percent(_PERCENTS[cut])} or more", stop)
            yield _Wording(
                [first, *rest.clauses], rest.agreed + int((actions[above] == stop).sum())
            )


def _by_finding(
    catalogue: Catalogue, column: str, known: Floats, actions: Ints, penalty: float
) -> _Wording:
    finding, title = catalogue.finding(column), catalogue.finding_title(column)
    if finding.choices:
        return _by_category(title, known.astype(int), finding.level_names, actions, penalty)
    steps = np.quantile(known, np.arange(1, _FINDING_CUTS) / _FINDING_CUTS, method="higher")
    cuts = np.unique([float(f"{step:.3g}") for step in steps])
    unit = f" {finding.unit}" if finding.unit else ""
    return _by_bands(title, known, cuts, lambda cut: f"{cut:.12g}{unit}", actions, penalty)


def _by_category(
    subject: str, levels: Ints, names: Sequence[str], actions: Ints, penalty: float
) -> _Wording:
    usual = _commonest(actions)
    taken = {level: _commonest(actions[levels == level]) for level in np.unique(levels).tolist()}
    gains = {}
    for action in sorted(set(taken.values()) - {usual}):
        members = [level for level in taken if taken[level] == action]
        among = actions[np.isin(levels, members)]
        gains[action] = int((among == action).sum() - (among == usual).sum()), members
    kept = sorted((a for a in gains if gains[a][0] > penalty), key=lambda a: -gains[a][0])
    kept = kept[: _MOST_LINES - 1]
    clauses = [
        (f"{subject} is {listed([names[level] for level in gains[action][1]], 'or')}", action)
        for action in kept
    ]
    agreed = int((actions == usual).sum()) + sum(gains[action][0] for action in kept)
    return _Wording([*clauses, ("", usual)], agreed)


def _by_bands(
    subject: str,
    scores: Floats,
    cuts: Floats,
    show: Callable[[float], str],
    actions: Ints,
    penalty: float,
    answer_cut: float | None = None,
) -> _Wording:
    """The best split of `scores` into bands at some of the `cuts`, with one action per band.

    Two stops meet at `answer_cut`, if that fits the patients as well as any other cut.
    """
    kinds, kind = np.unique(actions, return_inverse=True)
    counts = np.zeros((len(cuts) + 1, len(kinds)), int)
    np.add.at(counts, (np.searchsorted(cuts, scores, side="right"), kind), 1)
    used = np.flatnonzero(counts.any(axis=1))
    ends = _best_ends(counts[used], penalty)
    bands = [counts[used[start:end]].sum(axis=0) for start, end in pairwise([0, *ends])]
    stops = [kinds[band.argmax()] < 0 for band in bands]
    inner = []
    for end, meeting in zip(ends, pairwise(stops), strict=False):
        gap = cuts[used[end - 1] : used[end]]
        inner.append(
            show(
                answer_cut if answer_cut and all(meeting) and answer_cut in gap else _roundest(gap)
            )
        )
    ranges = [
        *(f"below {cut}" for cut in inner[:1]),
        *(f"between {low} and {high}" for low, high in pairwise(inner)),
        *(f"{cut} or more" for cut in inner[-1:]),
    ]
    conditions = [f"{'it' if i else subject} is {span}" for i, span in enumerate(ranges)] or [""]
    clauses = [
        (condition, int(kinds[band.argmax()]))
        for condition, band in zip(conditions, bands, strict=True)
    ]
    return _Wording(clauses, sum(int(band.max()) for band in bands))


def _best_ends(counts: Ints, penalty: float) -> list[int]:
    """Where each band ends, by dynamic programming over the (bin, action) counts."""
    totals = np.vstack([np.zeros_like(counts[:1]), counts.cumsum(axis=0)])
    agreed = (totals[None] - totals[:, None]).max(axis=2) - penalty  # [start, end]
    agreed[np.tril_indices(len(totals))] = -np.inf
    best, starts = [agreed[0]], []
    for _ in range(_MOST_LINES - 1):
        extended = best[-1][:, None] + agreed
        starts.append(extended.argmax(axis=0))
        best.append(extended.max(axis=0))
    ends = [len(counts)]
    for start in reversed(starts[: int(np.argmax([scores[-1] for scores in best]))]):
        ends.insert(0, int(start[ends[0]]))
    return ends


def _roundest(cuts: Floats) -> float:
    """One of several cuts that no patient lies between: a round one, near the middle."""
    middle = (cuts[0] + cuts[-1]) / 2
    return float(min(cuts, key=lambda c: (c % 50 > 0, c % 10 > 0, c % 5 > 0, abs(c - middle))))


def _commonest(actions: Ints) -> int:
    kinds, counts = np.unique(actions, return_counts=True)
    return int(kinds[counts.argmax()])


def _line(condition: str, action: str, lines: int) -> str:
    if condition:
        return f"If {condition}, {action}."
    return f"Otherwise, {action}." if lines > 1 else f"{action[0].upper()}{action[1:]}."


def _percent(cut: float) -> str:
    return f"{cut:g}%"
