"""Which of a model's pathways serves a request that names no error price."""

from dataclasses import replace

import numpy as np

from workup.arrays import TIE
from workup.errors import SettingsError
from workup.model import Model
from workup_training.error_prices import default_among
from workup_training.floor import within_mean_cost
from workup_training.misses import finding_half
from workup_training.settings import TrainingSettings


def with_default(model: Model, settings: TrainingSettings) -> Model:
    if settings.max_mean_cost is not None:
        return within_mean_cost(model, settings.max_mean_cost)
    price = settings.default_error_price or _usual_default(
        model, prices_given=bool(settings.error_prices)
    )
    if price not in model.error_prices:
        met = ", ".join(f"{price:.12g}" for price in model.error_prices)
        raise SettingsError(
            f"No pathway meets the floor at --default-error-price {price:.12g}. These do: {met}."
        )
    return replace(model, default_error_price=float(price))


def _usual_default(model: Model, *, prices_given: bool) -> float:
    """The price nearest to the usual one, among those whose pathways find half of the positives.

    If the user gave no prices, it rises to the first at which anyone is tested.
    """
    offered = finding_half(model) or model.error_prices
    usual = default_among(offered, model.catalogue)
    start = model.rules.spend(np.flatnonzero(model.rules.root)[None])[0]
    testing = [
        price
        for price in offered
        if price >= usual
        and model.point(price).summary["mean_cost"] > start + TIE
        and model.point(price).summary.get("referred_untested", 0) <= 0.5
    ]
    return usual if prices_given else min(testing, default=usual)
