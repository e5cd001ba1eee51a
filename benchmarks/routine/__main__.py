"""Simulations of routine records, in an invented clinic whose truth is known.

    python -m benchmarks.routine [--only PART ...] [--cohorts N] [--jobs 2]

Prints Markdown tables.
"""

import argparse

from benchmarks.routine import estimates, generations, learning
from workup_training.fitting import Runner

# Each with its usual number of cohorts.
PARTS = {
    "estimates": (estimates.report, 60),
    "cross-validated": (learning.report_cross_validated, 12),
    "learning": (learning.report, 4),
    "generations": (generations.report, 3),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.routine", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--cohorts", type=int)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    for name in options.only:
        report, usual = PARTS[name]
        print(
            f"## {name}\n\n{report(options.cohorts or usual, Runner(options.jobs))}\n", flush=True
        )


if __name__ == "__main__":
    main()
