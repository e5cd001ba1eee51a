"""A short list of panels worth validating, found by forward selection on least squares.

Least squares needs no refit for each test that is tried, so hundreds of tests stay cheap.
"""

from collections.abc import Iterator

import numpy as np

from workup.arrays import Bools, Floats, Ints
from workup.catalogue import Rules

# All chosen by hand, for speed.
_LONGEST_PATH, _MEASURED_EXACTLY, _SHORT_LIST = 60, 8, 8
_RIDGE = 1e-3


def panel_price(rules: Rules, panel: Bools) -> float:
    """The panel's bill, burden and wait for its slowest test, in the catalogue's currency."""
    bill = rules.spend(np.flatnonzero(panel)[None])[0] + rules.burden[panel].sum()
    return float(bill + rules.waiting_for(panel))


def short_list(
    rules: Rules, table: Floats, test: Ints, labels: Ints, max_tests: int | None
) -> list[Bools]:
    """Candidate panels that obey the rules, cheapest first.

    `test` gives the index of the test behind each column of `table`.
    """
    # Add each number's distance from the mean, for findings that are abnormal both high and low.
    numbers = np.array([len(np.unique(column)) > 3 for column in table.T], bool)
    inputs, test = np.hstack([table, np.abs(table[:, numbers])]), np.append(test, test[numbers])
    both = np.hstack([inputs, labels[:, None] == np.unique(labels)])
    both -= both.mean(axis=0)
    covariance = both.T @ both / len(both)
    powers = (1.0, 0.5, 0.0) if len(np.unique(rules.cost[~rules.free])) > 1 else (0.0,)
    met = [
        (panel_price(rules, panel), unexplained, panel)
        for power in powers
        for panel, unexplained in _forward(rules, covariance, test, len(both), power, max_tests)
    ]
    frontier: list[Bools] = []
    least = np.inf
    for _, unexplained, panel in sorted(met, key=lambda entry: entry[:2]):
        if unexplained < least - 1e-9:
            frontier, least = [*frontier, panel], unexplained
    if len(frontier) <= _SHORT_LIST:
        return frontier
    # The first tests matter most, so keep fewer of the expensive panels.
    spare = np.geomspace(1, len(frontier) - _SHORT_LIST + 1, _SHORT_LIST).round().astype(int)
    return [frontier[place] for place in np.arange(_SHORT_LIST) + spare - 1]


def _forward(
    rules: Rules, covariance: Floats, test: Ints, rows: int, power: float, max_tests: int | None
) -> Iterator[tuple[Bools, float]]:
    """Add tests by gain over price to the `power`. Yields each panel and its residual variance."""
    inputs, residual = len(test), covariance.copy()
    panel = np.zeros_like(rules.root)
    for_everyone = rules.mandated(np.full((1, len(rules.test_of_column)), np.nan), None)
    added = rules.with_prerequisites(rules.root | for_everyone, panel[None])[0]
    with_prerequisites = rules.leads.T | np.eye(len(panel), dtype=bool)
    for _ in range(_LONGEST_PATH):
        panel = panel | added
        columns = np.flatnonzero(added[test])
        residual -= residual[:, columns] @ _coefficients(residual, columns, slice(None))
        left = residual[inputs:, inputs:].trace()
        yield panel, float(left)
        steps = with_prerequisites & ~panel
        legal = np.flatnonzero(~panel & (rules.room(steps | panel, max_tests) >= 0))
        if not len(legal):
            return
        prices = (steps @ (rules.prices(panel[None])[0] + rules.burden) + 1e-9) ** power
        singly = (residual[:inputs, inputs:] ** 2).sum(axis=1) / (
            residual.diagonal()[:inputs] + _RIDGE
        )
        rough = np.bincount(test, singly, len(panel)) / prices
        leaders = legal[np.argsort(-rough[legal], kind="stable")[:_MEASURED_EXACTLY]]
        gains = []
        for leader in leaders:
            columns = np.flatnonzero(steps[leader][test])
            fit = _coefficients(residual, columns, slice(inputs, None))
            # Subtract the variance that each column would explain by chance, about left / rows.
            gains.append((fit * residual[columns, inputs:]).sum() - len(columns) * left / rows)
        added = steps[leaders[np.argmax(gains / prices[leaders])]]


def _coefficients(covariance: Floats, columns: Ints, outputs: slice) -> Floats:
    gram = covariance[np.ix_(columns, columns)] + _RIDGE * np.eye(len(columns))
    return np.linalg.solve(gram, covariance[columns, outputs]).astype(float)
