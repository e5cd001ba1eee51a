"""Return, calibration and speed of the default method.

    python -m benchmarks DATA [--only PART ...] [--seeds 3] [--jobs 2] [--cache DIR]

DATA holds one folder per set, each with data.csv and tests.json. Prints Markdown tables.
"""

import argparse
from pathlib import Path

from joblib import Memory

from benchmarks.pathway import (
    ablation,
    context,
    flowchart,
    hospital,
    off_pathway,
    returns,
    routine_records,
    scale,
    speed,
)
from benchmarks.pathway.protocol import Setup
from workup_training.fitting import Runner

PARTS = {
    "returns": returns.report,
    "hospital": hospital.report,
    "routine": routine_records.report,
    "routine-estimates": routine_records.report_estimates,
    "ablation": ablation.report,
    "flowchart": flowchart.report,
    "off-pathway": off_pathway.report,
    "context": context.report,
    "speed": speed.report,
    "scale": scale.report,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--sets", nargs="+", help="default: every folder in DATA")
    parser.add_argument("--seeds", type=int, default=3, help="training seeds for the returns")
    parser.add_argument("--jobs", type=int, default=1, help="processes; times are processor times")
    parser.add_argument("--cache", type=Path, help="keep finished folds; empty it after a change")
    options = parser.parse_args()
    found = sorted(path.parent.name for path in options.data.glob("*/tests.json"))
    if not found or not set(options.sets or ()) <= set(found):
        parser.error(f"the sets in {options.data} are: {', '.join(found) or 'none'}")
    memory = Memory(options.cache, verbose=0)
    setup = Setup(options.data, options.sets or found, options.seeds, Runner(options.jobs), memory)
    for part in options.only:
        print(f"## {part}\n\n{PARTS[part](setup)}\n", flush=True)


if __name__ == "__main__":
    main()
