"""Corrections that changed what stored models advise.

`workup audit verify` recomputes a logged answer without the mends that came after it, so the
decision step keeps the behaviour that each one replaced.
"""

from enum import Enum


class Mend(Enum):
    """In the order in which they were made. Add to the end: events record how many there were."""

    NEEDLESS_CONTRAINDICATION = "a contraindicated test withholds a diagnosis only if it is needed"
    LIMIT_ON_TESTS = "the limit on tests treats answers alike on and off the pathway"
    BUDGET_PLAN = "a budget plans ahead"


def mends_after(count: int) -> frozenset[Mend]:
    """Those that advice lacked, if it was given when there were `count`."""
    return frozenset(list(Mend)[count:])
