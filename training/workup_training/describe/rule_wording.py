"""Puts a node's rule into a few plain lines, and counts how often they match the real rule.

An action is an index into the list of orders or, for stopping with diagnosis k, `-1 - k`. The lines
cover every action that was taken. They use findings unless a probability describes the actions
better.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from workup.arrays import Bools, Floats, Ints
from workup.catalogue import Catalogue, Referral, with_derived
from workup.model import RuleInWords
from workup.wording import answer_rule, answer_threshold, counted, diagnosis_name
from workup_training.describe.clauses import Criterion, Taken, Wording
from workup_training.fitting import positive_of

# The limits in this file were chosen by hand, by reading the rules of the benchmark's models.
_PERCENTS = np.array([0.1, 0.2, 0.5, *range(1, 100), 99.5, 99.8, 99.9])
_FINDING_CUTS, _CUTS_IN_A_LIST, _FINDINGS_IN_A_LIST = 120, 40, 8
# A rule is worded by findings, and not by probability, if that misdescribes few extra patients: at
# most _SLACK of all at the step, and _SLACK_OF_AN_ACTION of those with any one action.
_SLACK, _SLACK_OF_AN_ACTION = 0.01, 0.1
_EXCEPTIONS_IN_FULL = 3
# The action for "stop" where the wording names no diagnosis, as when there are many.
_STOP = -1
_LEAD = "the leading diagnosis’s probability"


def rule_in_words(
    catalogue: Catalogue,
    losses: Floats,
    probabilities: Floats,
    actions: Ints,
    values: Floats,
    orders: Sequence[str],
    referral: Referral | None = None,
) -> RuleInWords | None:
    """Describe a node's rule in words, or return None if no patient reached the node.

    `values` holds the findings known at the node.
    """
    count, binary = len(actions), len(catalogue.labels) == 2
    if not count:
        return None
    final = bool((actions < 0).all())
    # A fitted cut could contradict the committee's thresholds, so these are quoted, not fitted.
    on_stopping = answer_rule(catalogue, referral)
    named = not on_stopping and (binary or not (final or len(np.unique(actions[actions < 0])) > 1))
    stops = [f"stop: {diagnosis_name(catalogue, label)}" for label in catalogue.labels]
    if not named:
        actions = np.maximum(actions, _STOP)
        stops = ["stop" if on_stopping else "stop and diagnose"]
    words = [*orders, *reversed(stops)]  # a stop's negative number counts from the end
    taken, threshold = Taken(actions), answer_threshold(catalogue, losses)
    answer_cut = None if threshold is None else float(f"{100 * threshold[1]:.3g}")
    if final and named and answer_cut is not None:
        best = _by_threshold(catalogue, answer_cut, probabilities)
    else:
        answer = -1 - int(taken.kinds[0]) if named and not binary and taken.kinds[0] < 0 else None
        fitted = _by_probabilities(catalogue, probabilities, taken, answer, answer_cut)
        best = max([taken.alike_for_all(), *fitted], key=taken.merit)
    if len(taken.kinds) > 1:
        as_good = [w for w in _by_findings(catalogue, values, taken) if _as_good(taken, w, best)]
        best = max(as_good, key=taken.merit, default=best)
    unsaid = np.setdiff1d(taken.kinds, [action for _, action in best.clauses]).tolist()
    lines = [_line(when, words[action], len(best.clauses)) for when, action in best.clauses]
    lines += _exceptions(catalogue, {words[a]: probabilities[actions == a] for a in unsaid})
    if on_stopping and _STOP in taken.kinds:
        lines.append(f"On stopping, {on_stopping}.")
    agreed = int(taken.agreed(best).sum())
    return {
        "lines": lines,
        "branches": len(best.clauses),
        "agreed": agreed,
        "patients": count,
        "fidelity": round(agreed / count, 4),
    }


def _as_good(taken: Taken, wording: Wording, rival: Wording) -> bool:
    lost = taken.agreed(rival) - taken.agreed(wording)
    return (
        len({action for _, action in wording.clauses}) > 1
        and lost.sum() <= _SLACK * len(taken.actions)
        and bool((lost <= _SLACK_OF_AN_ACTION * taken.counts).all())
    )


def _by_probabilities(
    catalogue: Catalogue,
    probabilities: Floats,
    taken: Taken,
    answer: int | None,
    answer_cut: float | None,
) -> Iterator[Wording]:
    """Candidate wordings that speak of probabilities.

    `answer` is set if, of many diagnoses, only one is ever given here.

    With two diagnoses, `answer_cut` is the percentage at which the answer changes.
    """
    cuts = _PERCENTS if answer_cut is None else np.union1d(_PERCENTS, answer_cut)
    for label in dict.fromkeys((_subject(catalogue), answer)):
        if label is not None:
            subject = _probability_of(catalogue, label)
            yield taken.by_bands(subject, 100 * probabilities[:, label], cuts, _percent, answer_cut)
    # Word the rule by the leading diagnosis only if its lines name no answer. "If the leader is
    # likely enough, stop: A" would be wrong whenever B leads.
    if len(catalogue.labels) > 2 and answer is None:
        yield from _by_leader(catalogue, probabilities, taken)


def _subject(catalogue: Catalogue) -> int | None:
    """The diagnosis whose probability the words usually speak of."""
    positive = positive_of(catalogue)
    return 1 if positive is None and len(catalogue.labels) == 2 else positive


def _probability_of(catalogue: Catalogue, label: int) -> str:
    return f"the probability of {diagnosis_name(catalogue, catalogue.labels[label])}"


def _by_threshold(catalogue: Catalogue, cut: float, probabilities: Floats) -> Wording:
    """The exact rule for a node at which everyone stops, which needs no fitting."""
    ill = int(_subject(catalogue) == 1)
    above, below = -1 - ill, -1 - (1 - ill)
    clauses = [
        (f"{_probability_of(catalogue, ill)} is below {_percent(cut)}", below),
        (f"it is {_percent(cut)} or more", above),
    ]
    return Wording(clauses, np.where(100 * probabilities[:, ill] < cut, below, above))


def _by_leader(catalogue: Catalogue, probabilities: Floats, taken: Taken) -> Iterator[Wording]:
    lead, leader = 100 * probabilities.max(axis=1), probabilities.argmax(axis=1)
    names = [diagnosis_name(catalogue, label) for label in catalogue.labels]
    yield taken.by_bands(_LEAD, lead, _PERCENTS, _percent)
    yield taken.by_category("the leading diagnosis", leader, names)
    if (stops := taken.actions < 0).any() and not stops.all():
        # Try the wording "stop above this probability, and else order a test that depends on the
        # leading diagnosis".
        sure = lead[:, None] >= _PERCENTS
        cut = int((sure == stops[:, None]).sum(axis=0).argmax())
        if (rows := ~sure[:, cut]).any():
            rest = Taken(taken.actions[rows]).by_category(
                "the leading diagnosis", leader[rows], names
            )
            yield _after(f"{_LEAD} is {_percent(_PERCENTS[cut])} or more", _STOP, rest, rows)


def _by_findings(catalogue: Catalogue, values: Floats, taken: Taken) -> Iterator[Wording]:
    """One wording for each finding, and a decision list over the most telling ones."""
    values = with_derived(values, catalogue.programs)
    findings = dict(zip(catalogue.all_findings, values.T, strict=True))
    singly = {
        column: _by_finding(catalogue, column, known, taken)
        for column, known in findings.items()
        if not np.isnan(known).all()
    }
    yield from singly.values()

    def separation(column: str) -> float:
        # Rank by the difference in means, since a finding may matter only together with another.
        known = findings[column]
        centred = np.nan_to_num(known - np.nanmean(known)) / (np.nanstd(known) or 1)
        return float(
            ((centred @ (taken.actions[:, None] == taken.kinds)) ** 2 / taken.counts).sum()
        )

    criteria = [
        criterion
        for column in sorted(singly, key=separation)[-_FINDINGS_IN_A_LIST:]
        for criterion in _criteria(catalogue, column, findings[column], taken)
    ]
    if len(singly) > 1:
        yield taken.by_list(criteria)


def _by_finding(catalogue: Catalogue, column: str, values: Floats, taken: Taken) -> Wording:
    finding, title = catalogue.finding(column), catalogue.finding_title(column)
    if not (known := ~np.isnan(values)).all():
        rest = _by_finding(catalogue, column, values[known], Taken(taken.actions[known]))
        [(_, action)] = Taken(taken.actions[~known]).alike_for_all().clauses
        return _after(f"{title} is not known", action, rest, known)
    if finding.choices:
        return taken.by_category(title, values.astype(int), finding.level_names)
    cuts = _cuts(values, taken.actions, _FINDING_CUTS)
    return taken.by_bands(title, values, cuts, _in_unit(finding.unit))


def _criteria(
    catalogue: Catalogue, column: str, values: Floats, taken: Taken
) -> Iterator[Criterion]:
    finding, title = catalogue.finding(column), catalogue.finding_title(column)
    for level, name in enumerate(finding.level_names):
        yield Criterion(f"{title} is {name}", values == level)
    show = _in_unit(finding.unit)
    for cut in () if finding.choices else _cuts(values, taken.actions, _CUTS_IN_A_LIST):
        yield Criterion(f"{title} is below {show(cut)}", values < cut)
        yield Criterion(f"{title} is {show(cut)} or more", values >= cut)


def _cuts(values: Floats, actions: Ints, count: int) -> Floats:
    """Round numbers near each action's quantiles, of two significant digits if those will do."""
    known = ~np.isnan(values)
    groups = [values[known & (actions == action)] for action in np.unique(actions[known])]
    shares = np.linspace(0, 1, max(count // len(groups), 2))
    steps = np.concatenate([np.quantile(group, shares, method="lower") for group in groups])
    coarse, fine = (np.unique([float(f"{x:.{digits}g}") for x in steps]) for digits in (2, 3))
    return coarse if 4 * len(coarse) >= len(fine) else fine


def _after(condition: str, action: int, rest: Wording, rows: Bools) -> Wording:
    """Put a new first clause before `rest`, which is the wording for the patients in `rows`."""
    said = np.full(len(rows), action)
    said[rows] = rest.said
    return replace(rest, clauses=[(condition, action), *rest.clauses], said=said)


def _exceptions(catalogue: Catalogue, groups: dict[str, Floats]) -> list[str]:
    """Extra lines for actions that no clause covers, with those patients' probabilities."""
    label, lines = _subject(catalogue), []
    ordered = sorted(groups, key=lambda action: -len(groups[action]))
    for action in ordered[:_EXCEPTIONS_IN_FULL]:
        chances = groups[action].max(axis=1) if label is None else groups[action][:, label]
        low, high = (_percent(float(f"{100 * end:.2g}")) for end in (min(chances), max(chances)))
        subject = _LEAD if label is None else _probability_of(catalogue, label)
        span = low if low == high else f"between {low} and {high}"
        patients = counted(len(chances), "training patient")
        lines.append(f"As an exception, {action} ({patients}, for whom {subject} was {span}).")
    if others := [f"{each} ({len(groups[each]):,})" for each in ordered[_EXCEPTIONS_IN_FULL:]]:
        lines.append(f"More rarely: {'; '.join(others)}.")
    return lines


def _line(condition: str, action: str, lines: int) -> str:
    if condition:
        return f"If {condition}, {action}."
    return f"Otherwise, {action}." if lines > 1 else f"{action[0].upper()}{action[1:]}."


def _in_unit(unit: str | None) -> Callable[[float], str]:
    return lambda cut: f"{cut:.12g} {unit}" if unit else f"{cut:.12g}"


def _percent(cut: float) -> str:
    return f"{cut:g}%"
