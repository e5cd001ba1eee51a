"""Results go to stdout and everything else to stderr. Users' text is never read as markup."""

import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

# Control characters in a column's name or a note could redraw the terminal.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_PARTS = re.compile(r"(\d+) of (\d+)")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def say(text: str) -> None:
    """Print a result for people."""
    print(printable(text), flush=True)


def note(text: str) -> None:
    """Print a remark to stderr, apart from the command's result."""
    print(printable(text), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    note(f"Warning: {text}")


class TimeLeft:
    """Estimates when a stage that counts its parts, as in "2 of 5", will end."""

    def __init__(self, now: float) -> None:
        self._began = self._stage_began = now
        self._seconds_a_fit: float | None = None

    def after(self, done: int, total: int | None, now: float) -> float | None:
        """The seconds left after `done` of `total` parts, or None if there is no estimate yet."""
        if total is None or done == 0:
            self._stage_began = now
        if total is None:
            return None
        if done:
            return (now - self._stage_began) / done * (total - done)
        # A stage that announces "0 of 5" repeats the training that came before it, for each part.
        if self._seconds_a_fit is None:
            self._seconds_a_fit = now - self._began
        return self._seconds_a_fit * total if self._seconds_a_fit >= 1 else None


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Show each stage as a line and, on a terminal, as a bar that fills if it says "2 of 5"."""
    from rich import progress as bars
    from rich.console import Console
    from rich.text import Text

    class Countdown(bars.ProgressColumn):
        def render(self, task: bars.Task) -> Text:
            end = task.fields["end"]
            return Text("" if end is None else _left_in_words(end - time.monotonic()))

    start = time.monotonic()
    time_left = TimeLeft(start)
    bar = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        Countdown(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        # Otherwise a result printed meanwhile would be moved to stderr.
        redirect_stdout=False,
        disable=not sys.stderr.isatty(),
    )

    def show(stage: str) -> None:
        parts, now = _PARTS.search(stage), time.monotonic()
        done, total = map(int, parts.groups()) if parts else (0, None)
        left = time_left.after(done, total, now)
        for earlier in bar.task_ids:
            bar.remove_task(earlier)
        bar.add_task(
            printable(stage), total=total, completed=done, end=now + left if left else None
        )
        if bar.disable or not parts:
            note(f"[{now - start:4.0f} s] {stage}{f', {_left_in_words(left)}' if left else ''}")

    with bar:
        yield show


def _left_in_words(seconds: float) -> str:
    if seconds < 1:
        return "nearly done"
    return f"about {seconds:.0f} s left" if seconds < 90 else f"about {seconds / 60:.0f} min left"


def say_table(header: Sequence[str], rows: Iterable[Sequence[str]], *, left: int = 0) -> None:
    """Aligned columns that are never cut to fit. The first `left` of them are flush left."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for place, title in enumerate(header):
        table.add_column(printable(title), justify="left" if place < left else "right")
    for row in rows:
        table.add_row(*(printable(cell).replace("\n", " ") for cell in row))
    console = Console(width=sys.maxsize, markup=False, emoji=False, highlight=False)
    # Rich would handle a closed pipe itself, with an exit code of its own.
    with console.capture() as drawn:
        console.print(table)
    print(*(line.rstrip() for line in drawn.get().splitlines()), sep="\n", flush=True)
