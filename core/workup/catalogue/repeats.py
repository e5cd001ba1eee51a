"""Repeated tests: which finding repeats which, within what window, and what it inherits."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from workup.catalogue.fields import match_key, require_known
from workup.catalogue.finding import Finding
from workup.catalogue.tests import Test

# A repeat inherits every other field, since those fields say how a result is read.
OWN_FIELDS = frozenset({"title", "aliases", "take"})


@dataclass(frozen=True)
class Repeat:
    """A finding that is another one measured again."""

    finding: str
    of: str  # the finding whose sample starts the clock, which may itself be a repeat
    original: str  # the first finding of the series, under whose codes every result arrives
    earliest: float  # minutes after the sample of `of`
    latest: float

    def admits(self, minutes: float) -> bool:
        """Whether a sample taken this many minutes after the earlier one is within the window."""
        return minutes > 0 and self.earliest <= minutes <= self.latest


def pair_repeats(tests: Sequence[Test]) -> dict[str, Repeat]:
    """The `Repeat` of each repeating finding, listed after the finding that it repeats."""
    by_name = {test.name: test for test in tests}
    repeats: dict[str, Repeat] = {}
    for test in sorted(tests, key=lambda test: len(_earlier(test, by_name))):
        if test.repeats is None or test.after is None:
            continue
        for column, of in zip(test.columns, by_name[test.repeats].columns, strict=False):
            original = repeats[of].original if of in repeats else of
            repeats[column] = Repeat(column, of, original, *test.after)
    return repeats


def inherit(own: Finding, original: Finding) -> Finding:
    kept = {name: getattr(own, name) for name in OWN_FIELDS}
    return original.model_copy(update=kept | {"take": "first"})


def check_repeated_tests(tests: Sequence[Test]) -> None:
    by_name = {test.name: test for test in tests}
    repeats = [(test, test.repeats) for test in tests if test.repeats is not None]
    for test, name in repeats:
        require_known(f"repeats of '{test.name}'", name, by_name)
    for test, name in repeats:
        _check_pairing(test, by_name[name], original=_earlier(test, by_name)[-1])
        if test.group and test.group in (each.group for each in _earlier(test, by_name)):
            raise ValueError(
                f"'{test.name}' needs a new sample, so it cannot be in the group '{test.group}' "
                "with the test that it repeats. Give the repeats a group of their own"
            )
    for (one, _), (other, _) in combinations(repeats, 2):
        if _windows_overlap(one, other, by_name):
            raise ValueError(
                f"one sample could be both '{one.name}' and '{other.name}'. "
                "Give them windows, under 'after', that do not meet"
            )


def check_repeated_findings(repeats: Mapping[str, Repeat], written: Mapping[str, Finding]) -> None:
    for name, repeat in repeats.items():
        own, original = (written.get(each, Finding()) for each in (name, repeat.original))
        if original.from_patient:
            raise ValueError(f"'{repeat.original}' comes from_patient, so it cannot be repeated")
        for column, finding in ((name, own), (repeat.original, original)):
            if finding.take not in (None, "first"):
                raise ValueError(
                    f"findings.{column}.take cannot be '{finding.take}'. A repeated finding and "
                    "its repeats each take their first result"
                )
        for field in own.model_dump(exclude_defaults=True, exclude=set(OWN_FIELDS)):
            if getattr(own, field) != getattr(original, field):
                raise ValueError(
                    f"'{name}' repeats '{repeat.original}' and inherits its '{field}'. "
                    f"State that under findings.{repeat.original} only"
                )


def _earlier(test: Test, by_name: Mapping[str, Test]) -> list[Test]:
    """The chain of earlier tests: the one that is repeated, the one before that, and so on."""
    chain = [test]
    while (name := chain[-1].repeats) is not None:
        if name in (each.name for each in chain):
            raise ValueError(f"the test '{name}' repeats itself")
        chain.append(by_name[name])
    return chain[1:]


def _check_pairing(test: Test, repeated: Test, *, original: Test) -> None:
    """Refuse columns whose names suggest that they are paired in the wrong order.

    Such a slip would read one analyte as another.
    """
    problem = f"the columns of '{test.name}' pair in order with those of '{repeated.name}'"
    if len(test.columns) > len(repeated.columns):
        raise ValueError(f"{problem}, which has only {len(repeated.columns)}")
    partial = len(test.columns) < len(repeated.columns)
    for column, partner in zip(test.columns, original.columns, strict=False):
        if _named_after(column, partner):
            namesakes = [each for each in original.columns if len(each) > len(partner)]
        else:
            namesakes = list(original.columns)
        meant = next((each for each in namesakes if _named_after(column, each)), None)
        if meant is not None:
            raise ValueError(
                f"{problem}, so '{column}' would repeat '{partner}' and not '{meant}'. "
                "List the findings in the same order in both tests"
            )
        if partial and not _named_after(column, partner):
            raise ValueError(
                f"{problem}, which has more. To repeat only some findings, list those first in "
                f"'{repeated.name}', and name each repeat after its finding, as in '{partner}_2'"
            )


def _named_after(column: str, other: str) -> bool:
    return f" {_words(other)} " in f" {_words(column)} "


def _words(column: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+|\d+", match_key(column)))


def _windows_overlap(one: Test, other: Test, by_name: Mapping[str, Test]) -> bool:
    chains = [[test, *_earlier(test, by_name)] for test in (one, other)]
    shared = [test for test in chains[0] if test in chains[1]]
    if not shared or shared[0] in (one, other):
        return False
    # Both windows are measured from the last sample that the two have in common.
    starts, ends = [], []
    for chain in chains:
        windows = [test.after for test in chain if test.after and test not in shared]
        starts.append(sum(earliest for earliest, _ in windows))
        ends.append(sum(latest for _, latest in windows))
    return max(starts) <= min(ends)
