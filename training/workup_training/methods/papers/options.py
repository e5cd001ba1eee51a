"""Reads `--option NAME=VALUE` for the papers' methods."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from workup.errors import SettingsError

_SWITCHES = {"true": 1.0, "yes": 1.0, "1": 1.0, "false": 0.0, "no": 0.0, "0": 0.0}


@dataclass(frozen=True)
class Option:
    name: str
    accepts: str
    holds: Callable[[float], bool]
    parse: Callable[[str], float] = float

    def given(self, options: Mapping[str, str]) -> float | None:
        if (text := options.get(self.name)) is None:
            return None
        try:
            value = self.parse(text)
            if math.isfinite(value) and self.holds(value):
                return value
        except (ValueError, KeyError, OverflowError):
            pass
        raise SettingsError(f"The option {self.name} must be {self.accepts}, got '{text}'.")

    def read(self, options: Mapping[str, str], default: float) -> float:
        value = self.given(options)
        return default if value is None else value


def _count(name: str, least: int, most: int) -> Option:
    accepts = f"a whole number from {least} to {most}"
    return Option(name, accepts, lambda value: least <= value <= most, int)


def _amount(name: str) -> Option:
    return Option(name, "a number from 0 to 1000", lambda value: 0 <= value <= 1000)


ALPHA = _amount("alpha")
Q = Option("q", "a number above 0 and below 1", lambda value: 0 < value < 1)
DOUBLE_Q = Option("double_q", "true or false", math.isfinite, lambda text: _SWITCHES[text.lower()])
NODES = _count("nodes", 1, 10_000)
PATIENCE = _count("patience", 1, 10_000)
SAMPLES = _count("samples", 1, 1000)
GROUPS = _count("groups", 1, 8)
LAMBDA = _amount("lambda")
ROUNDS = _count("rounds", 1, 100)
