"""Results go to stdout and everything else to stderr. Users' text is never read as markup."""

import re
import sys
import time
from collections.abc import Callable, Iterable, Sequence

# Control characters in a column's name or a note could redraw the terminal.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def say(text: str) -> None:
    """A result for people."""
    print(printable(text), flush=True)


def note(text: str) -> None:
    """Progress."""
    print(printable(text), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    note(f"Warning: {text}")


def money(amount: float, currency: str) -> str:
    """A catalogue that names no currency has "unit", which reads badly after a number."""
    return f"{amount:.2f}" if currency == "unit" else f"{amount:.2f} {currency}"


def stopwatch() -> Callable[[str], None]:
    """Reports each stage with the seconds since this call."""
    start = time.monotonic()
    return lambda stage: note(f"[{time.monotonic() - start:4.0f} s] {stage}")


def say_table(header: Sequence[str], rows: Iterable[Sequence[str]], *, left: int = 0) -> None:
    """Aligned columns that are never cut to fit. The first `left` of them are flush left."""
    lines = [[printable(cell).replace("\n", " ") for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        cells = (
            cell.ljust(width) if place < left else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(line, widths, strict=True))
        )
        say("  ".join(cells).rstrip())
