"""Durable /observe on both databases: against a bare route, with a long history or a heavy caller.

    python -m benchmarks.load [--only alone|rate|history]

The things compared take short turns, so that whatever else the machine does slows all alike.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial

from benchmarks.load import against_bare, long_history
from benchmarks.load.clinic import Databases

_KINDS = ("SQLite", "PostgreSQL")


def measure(kind: str, options: argparse.Namespace) -> dict[str, str]:
    parts: dict[str, Callable[[Databases, int], dict[str, str]]] = {
        "alone": against_bare.alone,
        "rate": against_bare.under_load,
        "history": partial(long_history.measure, events=options.events),
    }
    rows: dict[str, str] = {}
    for name in [options.only] if options.only else parts:
        print(f"{kind}: {name}", file=sys.stderr)
        with Databases(kind) as databases:
            rows |= parts[name](databases, options.rounds)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.load", description=__doc__)
    parser.add_argument("--database", choices=_KINDS, help="by default both")
    parser.add_argument("--only", choices=("alone", "rate", "history"), help="by default all")
    parser.add_argument("--rounds", type=int, default=8, choices=range(1, 101), metavar="N")
    parser.add_argument("--events", type=int, default=1_000_000)
    options = parser.parse_args()
    kinds = [options.database] if options.database else _KINDS
    columns = [measure(kind, options) for kind in kinds]
    print(f"| | {' | '.join(kinds)} |")
    print("|---" * (len(kinds) + 1) + "|")
    for row in columns[0]:
        print(f"| {row} | {' | '.join(column[row] for column in columns)} |")


if __name__ == "__main__":
    main()
