"""The input of the decision step: what is known about each patient."""

from dataclasses import dataclass
from typing import Self

from workup.arrays import Bools, Floats, Ints, Rows, take_rows


@dataclass
class State:
    """What is known of n patients, over F findings and T tests."""

    values: Floats  # (n, F): NaN where not known
    unavailable: Bools  # (n, T)
    paid: Bools  # (n, T): charged in this work-up; earns discounts and counts towards max_tests
    last: Ints  # (n,): the test done most recently, or -1
    bounds: Ints | None = None  # (n, F): see BOUND_CODES
    incomplete: Bools | None = None  # (n, T): started, with findings still to report
    unreported: Bools | None = None  # (n, F): pending or not measured, and so not blank
    settled: Bools | None = None  # (n, T): costs nothing more, though it was never paid for
    pending: Bools | None = None  # (n, T): ordered, so its price is set aside from the budget
    budget: Floats | None = None  # (n,): what is left to spend
    open_round: Bools | None = None  # (n, T): the tests of a round of which only a part is back
    # The effects of the patient's other results, which the model itself does not read.
    flagged: Bools | None = None  # (n, red flags): those that any standing result raises
    contraindicated: Bools | None = None  # (n, T): by any standing result
    mandated: Bools | None = None  # (n, T): called for by `must_order`, on any standing result
    objection: Ints | None = None  # (n,): a `Stop` reason to withhold any answer, or -1

    def take(self, rows: Rows) -> Self:
        return take_rows(self, rows)
