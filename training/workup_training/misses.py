"""Refuses a model that misses most ill patients because nobody said what a miss costs."""

import math

import numpy as np

from workup.catalogue import loss_matrix
from workup.errors import SettingsError
from workup.model import Model, at_price
from workup.wording import exact, listed, percent
from workup_training.fitting import Cohort, play_blind

# The suggested cost is one at which the probabilities alone would find this share of the positives.
_SUGGESTED_SHARE = 0.8


def finding_half(model: Model) -> list[float]:
    """The error prices with a sensitivity of at least 50%. With no `positive`, all qualify."""
    return [price for price in model.error_prices if _sensitivity(model, price) >= 0.5]


def refuse_unpriced_misses(model: Model, cohort: Cohort, error_prices: list[float]) -> None:
    """Raise if a miss has no stated cost, and none of these prices reaches 50% sensitivity."""
    catalogue, finding = model.catalogue, finding_half(model)
    if catalogue.prices_a_miss or set(error_prices) & set(finding):
        return
    best = max(error_prices, key=lambda price: _sensitivity(model, price))
    cost, positive = _cost_that_finds_most(model, cohort, best), catalogue.positive
    others = ", ".join(f'"{label}": {cost:g}' for label in catalogue.labels if label != positive)
    # The thresholds decide every answer, so a dearer miss alone would change none.
    limit = f", with a 'rule_out' below {1 / (1 + cost):.2g}" if catalogue.thresholds else ""
    message = (
        f"The pathway finds only {percent(_sensitivity(model, best), 0)} of the patients with "
        f"'{positive}', because the catalogue does not say that a miss costs more than a false "
        "alarm. No model was saved. State what a miss costs: this would find most of them"
        f'{limit}.\n  error_costs: {{"{positive}": {{{others}}}}}\n'
        "Or ask for a floor, such as --min-sensitivity 0.9."
    )
    if finding:
        prices = listed([exact(price) for price in finding], "or")
        message += f" At the error price {prices}, the pathway does find half."
    raise SettingsError(message)


def _sensitivity(model: Model, error_price: float) -> float:
    """The sensitivity, held-out if there is an evaluation. It is 1 with no `positive` diagnosis."""
    row = at_price(model.evaluation["rows"], error_price) if model.evaluation else None
    # A row has no sensitivity where the records allow only a range.
    found = row["sensitivity"] if row else None
    found = model.point(error_price).summary.get("sensitivity") if found is None else found
    return 1.0 if found is None else found


def _cost_that_finds_most(model: Model, cohort: Cohort, error_price: float) -> float:
    """A round cost of a miss, in error prices, at which most ill patients would be found.

    If a miss costs m false alarms, it pays to diagnose anyone whose odds exceed 1 to m.
    """
    ill = model.rules.positive
    chances = play_blind(model, model.point(error_price), cohort).probabilities[:, ill]
    lowest = max(float(np.quantile(chances[cohort.labels == ill], 1 - _SUGGESTED_SHARE)), 1e-6)
    false_alarm = float(loss_matrix(model.catalogue)[:, ill].max())
    needed = max(false_alarm * (1 - lowest) / lowest, 1.5)
    power = 10.0 ** math.floor(math.log10(needed))
    return next(digit * power for digit in (2, 3, 5, 10) if digit * power > needed)
