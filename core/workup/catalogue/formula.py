"""A compiled formula, worked out for arrays of patients."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from workup.arrays import Floats, Ints
from workup.catalogue.ranges import Ranges, apply

# In postfix order: ("number", value), ("finding", column) or (operation, number of operands).
Program = tuple[tuple[str, float], ...]

# The range of "<5" ends just below 5, by this fraction of 5. The offset is far smaller than any
# laboratory prints, and far larger than floating-point error.
SHORT_OF_LIMIT = 1e-9


@dataclass(frozen=True)
class Formula:
    program: Program
    # The `min` and `max` of each column that the formula reads. They limit the range of a bound.
    inputs: Mapping[int, tuple[float | None, float | None]]

    def ranges(self, values: Floats, bounds: Ints | None) -> Ranges:
        def read(column: int) -> Ranges:
            if bounds is None or not bounds[:, column].any():
                return Ranges(values[:, column], values[:, column])
            return _allowed_by(values[:, column], bounds[:, column], *self.inputs[column])

        return _run(self.program, read, len(values))


def with_derived(values: Floats, programs: tuple[Program, ...]) -> Floats:
    """Append a column for each derived finding. As in all training, "<5" counts as 5."""
    if not programs:
        return values

    def read(column: int) -> Ranges:
        return Ranges(values[:, column], values[:, column])

    return np.column_stack([values, *(_run(each, read, len(values)).low for each in programs)])


def columns_read(program: Program) -> list[int]:
    return sorted({int(column) for operation, column in program if operation == "finding"})


def _run(program: Program, read: Callable[[int], Ranges], count: int) -> Ranges:
    stack: list[Ranges] = []
    known = np.ones(count, bool)
    for operation, argument in program:
        if operation == "number":
            stack.append(Ranges(*np.full((2, count), argument, float)))
        elif operation == "finding":
            stack.append(read(int(argument)))
            known &= stack[-1].known
        else:
            stack[-int(argument) :] = [apply(operation, stack[-int(argument) :])]
    return stack[0].cleaned().only(known)


def _allowed_by(limits: Floats, sides: Ints, least: float | None, most: float | None) -> Ranges:
    """The range that a result allows.

    With no `min`, "<5" is taken for a detection limit, so its range starts at 0.
    """
    floor = np.where(limits > 0, 0.0, -np.inf) if least is None else np.minimum(least, limits)
    ceiling = np.maximum(np.inf if most is None else most, limits)
    step = SHORT_OF_LIMIT * np.where(limits == 0, 1, np.abs(limits))
    low = np.where(sides < 0, floor, np.minimum(limits + step * (sides == 2), ceiling))
    high = np.where(sides > 0, ceiling, np.maximum(limits - step * (sides == -2), floor))
    return Ranges(low, high).only(~np.isnan(limits))
