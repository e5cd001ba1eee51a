"""Gives a model another hospital's prices, where its steps still make sense under them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from workup.catalogue import Catalogue
from workup.errors import CatalogueError, SettingsError
from workup.model import Model, recode
from workup.wording import title_of_test

_OF_A_TEST = {
    "cost": "price",
    "discounted_cost": "discounted price",
    "burden": "burden",
    "turnaround": "turnaround",
}
_OF_THE_CATALOGUE = {"waiting_price": "price of an hour's wait", "referral_cost": "referral cost"}


class PriceChange(NamedTuple):
    name: str  # such as "price of CT scan"
    field: str  # the catalogue field that changed
    old: float | None  # in the new currency; None if it was not stated
    new: float | None


def with_local_catalogue(
    model: Model, catalogue: Catalogue, exchange_rate: float | None = None
) -> Model:
    """The model with the local catalogue's prices.

    `exchange_rate` is how many units of the new currency one unit of the model's is worth.
    """
    old, new = model.catalogue.currency, catalogue.currency
    if old != new and exchange_rate is None:
        raise SettingsError(
            f"The model's error prices are in {old}, and the catalogue's prices in {new}. "
            f"Say with --exchange-rate how many {new} one {old} is worth."
        )
    if old == new and exchange_rate is not None:
        raise SettingsError(
            f"--exchange-rate needs a catalogue in another currency than the model's, {old}."
        )
    if exchange_rate is not None and not 1e-9 <= exchange_rate <= 1e9:
        raise SettingsError(f"--exchange-rate must be above 0, got {exchange_rate:g}.")
    local = recode(model, catalogue, prices=True)
    _check_same_steps(model, local)

    def converted(price: float) -> float:
        return price if exchange_rate is None else float(f"{price * exchange_rate:.6g}")

    points = tuple(replace(p, error_price=converted(p.error_price)) for p in model.points)
    return replace(local, points=points, default_error_price=converted(model.default_error_price))


def changed_prices(model: Model, local: Model) -> Iterator[PriceChange]:
    """Every amount of money and turnaround that differs, after converting the old currency."""
    rate = local.default_error_price / model.default_error_price
    before, after = model.catalogue, local.catalogue
    stated = [
        (f"{words} of {title_of_test(after, new.name)}", key, getattr(old, key), getattr(new, key))
        for old, new in zip(before.tests, after.tests, strict=True)
        for key, words in _OF_A_TEST.items()
    ]
    stated += [
        (words, key, getattr(before, key), getattr(after, key))
        for key, words in _OF_THE_CATALOGUE.items()
    ]
    for name, key, was, now in stated:
        was = was if was is None or key == "turnaround" else was * rate
        if len({each if each is None else f"{each:.4g}" for each in (was, now)}) > 1:
            yield PriceChange(name, key, was, now)


def _check_same_steps(model: Model, local: Model) -> None:
    names = model.catalogue.test_index
    if freed := [name for name, i in names.items() if model.rules.free[i] != local.rules.free[i]]:
        raise CatalogueError(
            "Everyone gets a free test at the start, so a test that becomes free, or stops being "
            f"free, changes the steps: {', '.join(freed[:20])}. Keep it as it was, or train again."
        )
    if model.rules.has_waiting != local.rules.has_waiting:
        raise CatalogueError(
            "Putting a price on waiting, or taking it off, changes which tests are ordered "
            "together. Keep 'waiting_price' and the turnarounds as they were, or train again."
        )
