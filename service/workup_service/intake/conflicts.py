"""Resolves conflicts between items of one message that concern the same result."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from workup.catalogue import Finding, Unusable
from workup.messages import DETAILS_KEYS, Skipped
from workup_service.intake.claims import LedgerEntry

_DISAGREE = Unusable("ambiguous_code", "The message gives other answers for the same time.")


def reconciled(about: list[LedgerEntry], finding: Finding) -> Iterator[LedgerEntry | Skipped]:
    """One finding's entries from one message (`about`), with their conflicts resolved."""
    if finding.choices and not finding.threshold:
        about = _without_disagreements(about)
    valued = {(claim.key, claim.version.status) for claim in about if claim.version.counts}
    for claim in about:
        # A laboratory's comment on a correction repeats its code, and must not replace it.
        if claim.fault and not claim.key_is_unique and (claim.key, claim.version.status) in valued:
            yield Skipped.because(claim.source, claim.fault, claim.finding)
        else:
            yield claim


def _without_disagreements(about: list[LedgerEntry]) -> list[LedgerEntry]:
    """Mark as unusable the categorical results of one occasion that disagree with each other.

    A line such as "normal" in a report may not be the report's conclusion.
    """
    answers: dict[object, set[object]] = defaultdict(set)
    for claim in about:
        if claim.version.counts:
            answers[_occasion(claim)].add(claim.version.reading)
        elif claim.fault and claim.fault.code == "unknown_category":
            answers[_occasion(claim)].add(None)
    return [
        replace(claim, version=replace(claim.version, value=None), fault=_DISAGREE)
        if claim.version.counts and len(answers[_occasion(claim)]) > 1
        else claim
        for claim in about
    ]


def _occasion(claim: LedgerEntry) -> object:
    version = claim.version
    return (
        claim.key if claim.key in DETAILS_KEYS else None,
        version.status,
        version.observed_at,
        version.revised_at,
    )
