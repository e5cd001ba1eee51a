"""Arithmetic on values that are only known to lie in a range, as after a result of "<5".

Every operation gives a range that holds all the true results. NaN means no result.
"""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from workup.arrays import Bools, Floats
from workup.catalogue.rounding import rounded, without_noise


class Ranges(NamedTuple):
    """The (n,) lower and upper ends of n ranges, both included.

    For an exact value they are equal.
    """

    low: Floats
    high: Floats

    @property
    def exact(self) -> Bools:
        return np.asarray(self.low == self.high)

    @property
    def known(self) -> Bools:
        return ~(np.isnan(self.low) | np.isnan(self.high))

    def only(self, rows: Bools) -> "Ranges":
        """The same ranges, with no result outside these rows."""
        return Ranges(np.where(rows, self.low, np.nan), np.where(rows, self.high, np.nan))

    def cleaned(self) -> "Ranges":
        return Ranges(without_noise(self.low), without_noise(self.high))


def _pick(rows: Bools, chosen: Ranges, other: Ranges) -> Ranges:
    return Ranges(np.where(rows, chosen.low, other.low), np.where(rows, chosen.high, other.high))


def _span(*ends: Floats) -> Ranges:
    return Ranges(reduce(np.minimum, ends), reduce(np.maximum, ends))


def _sum(a: Floats, b: Floats) -> Floats:
    # A difference inherits the rounding error of its operands, which may be far larger than itself.
    return without_noise(a + b, digits=14, size=np.maximum(np.abs(a), np.abs(b)))


def _add(a: Ranges, b: Ranges) -> Ranges:
    return Ranges(_sum(a.low, b.low), _sum(a.high, b.high))


def _negate(a: Ranges) -> Ranges:
    return Ranges(-a.high, -a.low)


def _multiply(a: Ranges, b: Ranges) -> Ranges:
    # An infinite limit is never reached, so zero times infinity is taken to be zero.
    products = (np.where((x == 0) | (y == 0), 0.0, x * y) for x in a for y in b)
    return _span(*products).only(a.known & b.known)


def _divide(a: Ranges, b: Ranges) -> Ranges:
    inverse = Ranges(
        np.where((b.low < 0) & (b.high >= 0), -np.inf, 1 / b.high),
        np.where((b.low <= 0) & (b.high > 0), np.inf, 1 / b.low),
    )
    return _multiply(a, inverse.only((b.low != 0) | (b.high != 0)))


def _absolute(a: Ranges) -> Ranges:
    return Ranges(np.maximum(np.maximum(a.low, -a.high), 0), np.maximum(-a.low, a.high))


def _power(base: Ranges, exponent: Ranges) -> Ranges:
    """Raise a range to a power. A base that may be negative needs a whole exponent."""
    of_size = _span(*(x**y for x in _absolute(base) for y in exponent))
    signed = _span(*(x**exponent.low for x in base))
    endless = np.full_like(signed.low, np.inf)
    signed = _pick((exponent.low < 0) & (base.high >= 0), Ranges(-endless, endless), signed)
    whole = exponent.exact & (exponent.low % 1 == 0)
    power = _pick((base.low < 0) & (exponent.low % 2 == 1), signed, of_size)
    return power.only(base.known & exponent.known & ((base.low >= 0) | whole))


def _log(a: Ranges, base: Ranges | None = None) -> Ranges:
    natural = Ranges(np.log(a.low), np.log(a.high))
    return natural if base is None else _divide(natural, _log(base)).only(base.high > 0)


def _round(a: Ranges, decimals: Ranges | None = None) -> Ranges:
    places = 0 if decimals is None else decimals.low
    return Ranges(rounded(a.low, places), rounded(a.high, places))


def _truth(surely: Bools, possibly: Bools, *operands: Ranges) -> Ranges:
    """A truth value as a range: 1, 0, or from 0 to 1 where it is undecided."""
    known = np.logical_and.reduce([operand.known for operand in operands])
    return Ranges(1.0 * surely, 1.0 * possibly).only(known)


def _below(a: Ranges, b: Ranges) -> Ranges:
    a, b = a.cleaned(), b.cleaned()
    return _truth(a.high < b.low, a.low < b.high, a, b)


def _equal(a: Ranges, b: Ranges) -> Ranges:
    a, b = a.cleaned(), b.cleaned()
    possibly = (a.low <= b.high) & (b.low <= a.high)
    return _truth(possibly & a.exact & b.exact, possibly, a, b)


def _not(a: Ranges) -> Ranges:
    return _truth((a.low == 0) & (a.high == 0), (a.low <= 0) & (a.high >= 0), a)


def _choose(condition: Ranges, then: Ranges, otherwise: Ranges) -> Ranges:
    false = _not(condition)
    either = _span(*then, *otherwise).only(condition.known)
    return _pick(false.low == 1, otherwise, _pick(false.high == 0, then, either))


def _or(a: Ranges, b: Ranges) -> Ranges:
    return _choose(a, Ranges(np.ones_like(a.low), np.ones_like(a.low)), _not(_not(b)))


def _each_end(function: Callable[[Floats, Floats], Floats]) -> Callable[..., Ranges]:
    return lambda *all_: Ranges(*(reduce(function, ends) for ends in zip(*all_, strict=True)))


# Saved models refer to operations by these names, so they must not change.
_OPERATIONS: dict[str, Callable[..., Ranges]] = {
    "+": _add,
    "-": lambda a, b: _add(a, _negate(b)),
    "*": _multiply,
    "/": _divide,
    "**": _power,
    "negate": _negate,
    "<": _below,
    ">": lambda a, b: _below(b, a),
    "<=": lambda a, b: _not(_below(b, a)),
    ">=": lambda a, b: _not(_below(a, b)),
    "==": _equal,
    "!=": lambda a, b: _not(_equal(a, b)),
    "not": _not,
    "or": _or,
    "and": lambda a, b: _not(_or(_not(a), _not(b))),
    "if": _choose,
    "abs": _absolute,
    "min": _each_end(np.minimum),
    "max": _each_end(np.maximum),
    "sqrt": lambda a: Ranges(np.sqrt(a.low), np.sqrt(a.high)),
    "log": _log,
    "round": _round,
}


def apply(operation: str, operands: list[Ranges]) -> Ranges:
    """Apply an operation. Division by zero, a negative's root and overflow give no result."""
    with np.errstate(all="ignore"):
        result = _OPERATIONS[operation](*operands)
    return result.only((result.low < np.inf) & (result.high > -np.inf))
