"""What a user may choose about training. Every choice is checked before any data is read."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral

from workup.errors import SettingsError, suggestion
from workup_training.floor import Floor
from workup_training.methods import METHODS, method_named

_PRICES = (1e-9, 1e15)
_MOST_PRICES = 50
_MOST_JOBS = 256
_LARGEST_SEED = 2**31 - 1


@dataclass(frozen=True)
class Settings:
    error_prices: Sequence[float] = ()
    default_error_price: float | None = None
    max_tests: int | None = None
    max_nodes: int | None = None
    min_sensitivity: float | None = None
    min_specificity: float | None = None
    max_mean_cost: float | None = None
    options: Mapping[str, str] = field(default_factory=dict)
    seed: int = 0
    jobs: int = 1
    scheduler: str | None = None

    def __post_init__(self) -> None:
        _check_whole("--max-tests", self.max_tests, 0)
        _check_whole("--max-nodes", self.max_nodes, 1)
        _check_whole("--seed", self.seed, 0, _LARGEST_SEED)
        if self.jobs != -1:
            _check_whole("--jobs (or -1, for every core)", self.jobs, 1, _MOST_JOBS)
        if self.max_mean_cost is not None and not 0 <= self.max_mean_cost < math.inf:
            raise SettingsError(f"--max-mean-cost must be 0 or more, got {self.max_mean_cost:g}.")
        self._check_prices()
        self.floor()

    def floor(self) -> Floor | None:
        if self.min_sensitivity is None and self.min_specificity is None:
            return None
        return Floor(self.min_sensitivity, self.min_specificity)

    def check_methods(self, names: Sequence[str], *, to_serve: bool) -> None:
        known = [option for name in names for option in method_named(name).options]
        for option in self.options:
            if option not in known:
                hint = suggestion(option, known) if known else "It takes none."
                raise SettingsError(f"{' or '.join(names)} has no --option '{option}'. {hint}")
        for name in names:
            if to_serve and not METHODS[name].servable:
                servable = ", ".join(name for name, method in METHODS.items() if method.servable)
                raise SettingsError(
                    f"The method '{name}' is for comparison, and cannot be saved or served. "
                    f"Use it with `workup evaluate`, or train one of: {servable}."
                )

    def _check_prices(self) -> None:
        default = () if self.default_error_price is None else (self.default_error_price,)
        for price in (*self.error_prices, *default):
            if not _PRICES[0] <= price <= _PRICES[1]:
                raise SettingsError(
                    "--error-price is what one wrong diagnosis costs, and must be above 0 "
                    f"(from {_PRICES[0]:g} to {_PRICES[1]:g}), got {price:g}."
                )
        if len(self.error_prices) > _MOST_PRICES:
            raise SettingsError(f"--error-price can be given at most {_MOST_PRICES} times.")
        if default and self.max_mean_cost is not None:
            raise SettingsError(
                "--default-error-price and --max-mean-cost both choose the default. Give one."
            )


def _check_whole(name: str, value: object, least: int, most: int = 1_000_000) -> None:
    if value is not None and not (isinstance(value, Integral) and least <= int(value) <= most):
        raise SettingsError(f"{name} must be a whole number from {least} to {most}, got {value}.")
