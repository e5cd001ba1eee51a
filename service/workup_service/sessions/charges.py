"""What a session has been charged, and the rules that a reported test broke."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from workup.advice import Case, Caution
from workup.arrays import TIE
from workup.model import Model


@dataclass(frozen=True)
class Charge:
    test: str
    cost: float
    # The result was known before the session began, so it is free and earns no group discount.
    prior: bool = False


def total(charges: Iterable[Charge]) -> float:
    # Nine decimals remove floating-point error, so that 0.1 + 0.2 is shown as 0.3.
    return round(sum((charge.cost for charge in charges), 0.0), 9)


def charge_for(model: Model, earlier: Sequence[Charge], test: str) -> Charge:
    index = model.catalogue.test_index
    paid = np.zeros((1, len(index)), bool)
    for charge in earlier:
        paid[0, index[charge.test]] = not charge.prior
    return Charge(test, float(model.rules.prices(paid)[0, index[test]]))


def breaches(model: Model, case: Case, charges: Iterable[Charge]) -> Iterator[Caution]:
    """Warn of new charges that broke the budget or a prerequisite. `case` includes the charges."""
    catalogue = model.catalogue
    for charge in charges:
        if charge.prior:
            continue
        test = catalogue.tests[catalogue.test_index[charge.test]]
        if case.budget is not None and charge.cost > 0 and case.spent > case.budget + TIE:
            yield _breach("over_budget", test.name, "took the spend over the budget")
        if missing := [name for name in test.needs if name not in case.paid | case.settled]:
            yield _breach("prerequisite_missing", test.name, f"came before '{missing[0]}'")


def still_holds(model: Model, case: Case, breach: Caution) -> bool:
    """Whether a warning's cause remains. Contraindications are left to the advice's warnings."""
    if breach.code == "over_budget":
        return case.budget is not None and case.spent > case.budget + TIE
    if breach.code != "prerequisite_missing" or breach.test is None:
        return False
    test = model.catalogue.tests[model.catalogue.test_index[breach.test]]
    reported = any(case.readings.get(name) for name in test.columns)
    return reported and not (case.paid | case.settled).issuperset(test.needs)


def _breach(code: str, test: str, what: str) -> Caution:
    return Caution(code=code, test=test, message=f"'{test}' {what}. It was kept and charged.")
