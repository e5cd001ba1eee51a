"""Kills the service under load, then fails PostgreSQL over, and checks every acknowledged result.

    python -m benchmarks.soak [--kills 1000] [--failovers 20]

The kills are split between the two databases. It fails if any result is lost or doubled.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

from tests.support.cohorts import clinic_model
from tests.support.crashes import Load, fail_over_under_load, kill_under_load
from tests.support.postgres import Cluster
from tests.support.server import WORKUP
from workup import save_model


def _report(fault: str, times: int, load: Load) -> None:
    counts = (times, len(load.acknowledged), load.cut_short)
    print(f"| {fault} | {' | '.join(f'{count:,}' for count in counts)} |", flush=True)


def _kill(name: str, models: Path, url: str, kills: int) -> None:
    load = kill_under_load(models, url, kills)
    subprocess.run([*WORKUP, "audit", "verify", "--database", url], check=True, capture_output=True)
    _report(f"`kill -9`, on {name}", kills, load)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--failovers", type=int, default=20)
    options = parser.parse_args()
    if options.kills < 2 or options.failovers < 1 or not __debug__:
        parser.error("it needs at least 2 kills and 1 failover, and Python without -O")
    print("| Fault | Times | Results acknowledged | Requests cut short |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory(prefix="workup-soak-") as folder:
        models, half = Path(folder, "clinic"), options.kills // 2
        save_model(clinic_model(), models)
        _kill("SQLite", models, f"sqlite:///{folder}/workup.db", options.kills - half)
        with Cluster() as cluster:
            _kill("PostgreSQL", models, cluster.url, half)
        load = fail_over_under_load(models, options.failovers)
        _report("Failover to a synchronous standby", options.failovers, load)
    print("\nNo acknowledged result was lost or doubled.")


if __name__ == "__main__":
    main()
