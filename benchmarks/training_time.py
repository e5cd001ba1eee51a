"""The processor time of `workup train`, side by side with another installation of workup.

    python -m benchmarks.training_time DATA OTHER

DATA is as for `python -m benchmarks`, and OTHER is the path of the other `workup` command.
"""

import argparse
import resource
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.pathway.protocol import table

RUNS = {
    "hypothyroid": ["--error-price=2000"],
    "spam": [*(f"--error-price={price}" for price in (20, 50, 100, 200)), "--no-evaluate"],
}


def processor_seconds(command: Sequence[str], folder: Path, options: Sequence[str]) -> float:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    with TemporaryDirectory() as out:
        inputs = [str(folder / "data.csv"), f"--catalogue={folder / 'tests.json'}"]
        before = used()
        subprocess.run(
            [*command, "train", *inputs, *options, "--jobs=1", f"--out={out}/model"],
            check=True,
            capture_output=True,
            cwd=out,
        )
        return used() - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("other")
    arguments, rows = parser.parse_args(), []
    for name, options in RUNS.items():
        theirs, ours = (
            processor_seconds(command, arguments.data.resolve() / name, options)
            for command in ([arguments.other], [sys.executable, "-m", "workup_cli"])
        )
        rows.append([name, f"{theirs:.0f} s", f"{ours:.0f} s", f"{ours / theirs:.2f}"])
    print(table(["Set", "The other", "This", "Ratio"], rows))


if __name__ == "__main__":
    main()
