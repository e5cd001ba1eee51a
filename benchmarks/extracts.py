"""Time and memory of `workup cohort`, on invented laboratory extracts of two sizes.

    python -m benchmarks.extracts [--results 10000000]

Every result lies in its visit's window and has a finding, which is the most work per row.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from pyarrow import csv

_FINDINGS, _RESULTS_PER_VISIT, _CHUNK = 30, 100, 100_000
_COMMAND = (
    "cohort visits.csv results.csv --catalogue tests.json --id visit --start arrived --code code "
    "--value value --unit unit --time time --within-hours 24 --out cohort.csv"
)


def invent(folder: Path, results: int) -> None:
    rng, visits = np.random.default_rng(0), results // _RESULTS_PER_VISIT
    arrived = np.datetime64("2024-01-01T00:00:00") + 60 * rng.integers(0, 1_000_000, visits)
    csv.write_csv(pa.table({"visit": np.arange(visits), "arrived": arrived}), folder / "visits.csv")
    with (folder / "results.csv").open("wb") as file:
        for done in range(0, results, _CHUNK):
            visit = rng.integers(0, visits, count := min(_CHUNK, results - done))
            rows = {
                "visit": visit,
                "code": 50_000 + rng.integers(0, _FINDINGS, count),
                "value": rng.lognormal(2, 1, count).round(2),
                "unit": rng.choice(["mg/dL", "mg/L"], count, p=[0.9, 0.1]),
                "time": arrived[visit] + 60 * rng.integers(0, 24 * 60, count),
            }
            csv.write_csv(pa.table(rows), file, csv.WriteOptions(include_header=not done))
    names = [str(50_000 + number) for number in range(_FINDINGS)]
    catalogue = {
        "label": "diagnosis",
        "tests": [{"name": name, "columns": [name], "cost": 1} for name in names],
        "findings": {name: {"unit": "mg/dL", "conversions": {"mg/L": 0.1}} for name in names},
    }
    (folder / "tests.json").write_text(json.dumps(catalogue))


def measure(results: int) -> tuple[float, float]:
    """The command's processor seconds, and its peak memory in GB."""
    with TemporaryDirectory() as folder:
        invent(Path(folder), results)
        command = [sys.executable, "-m", "workup_cli", *_COMMAND.split()]
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("workup cohort failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.extracts", description=__doc__)
    parser.add_argument("--results", type=int, default=10_000_000)
    most = parser.parse_args().results
    print(
        "| Results | Processor seconds | Times the first | Peak memory, GB |\n|---:|---:|---:|---:|"
    )
    first = None
    for results in (most // 10, most):
        seconds, memory = measure(results)
        first = first or seconds
        print(f"| {results:,} | {seconds:.1f} | {seconds / first:.1f} | {memory:.2f} |", flush=True)


if __name__ == "__main__":
    main()
