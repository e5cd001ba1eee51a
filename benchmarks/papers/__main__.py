"""Redraws the experiments of both papers, with the default method alongside.

    python -m benchmarks.papers DATA [--out DIR] [--only PART ...] [--redo METHOD ...]

DATA holds one folder per set, each with data.csv and tests.json. Prints Markdown tables.
"""

import argparse
from pathlib import Path

from benchmarks.papers import bernardino, figures, he, tables
from benchmarks.papers.runs import Store
from benchmarks.pathway.protocol import split
from workup_training.evaluation.cross_validation import FOLDS

PARTS = {
    "auc": (bernardino.AUC, figures.auc, tables.auc),
    "usage": (bernardino.USAGE, figures.usage, tables.usage),
    "curve": (bernardino.CURVE, figures.curve, tables.curve),
    "expansion": (bernardino.EXPANSION, figures.expansion, tables.expansion),
    "regularisation": (bernardino.REGULARISATION, figures.regularisation, tables.regularisation),
    "slides": (he.SLIDES, figures.slides, tables.slides),
}
_PICTURED, _PICTURED_ALPHA = "breast", 0.01


def _arguments() -> argparse.Namespace:
    methods = sorted({run.method for runs, _, _ in PARTS.values() for run in runs})
    parser = argparse.ArgumentParser(prog="python -m benchmarks.papers", description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--out", type=Path, default=Path("build/papers/figures"), help="for the figures"
    )
    parser.add_argument("--cache", type=Path, default=Path("build/papers"), help="finished folds")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--redo", nargs="+", choices=methods, default=[], help="measure afresh")
    parser.add_argument("--folds", type=int, choices=range(2, FOLDS + 1), default=FOLDS)
    options = parser.parse_args()
    for name in sorted({run.dataset for part in options.only for run in PARTS[part][0]}):
        for file in ("data.csv", "tests.json"):
            if not (options.data / name / file).is_file():
                parser.error(f"{options.data / name / file} is missing")
    return options


def _draw_pathways(data: Path, out: Path) -> None:
    train, price = split(data / _PICTURED, 0)[0].cohort, bernardino.REGULARISED_PRICES[_PICTURED]
    pictures = bernardino.pathway_pictures(train, price, _PICTURED_ALPHA)
    for name, picture in zip(("before", "after"), pictures, strict=True):
        (out / f"pathway-{name}.svg").write_text(picture, encoding="utf-8")


def main() -> None:
    options, seconds = _arguments(), 0.0
    store = Store(options.data, options.cache, options.folds)
    options.out.mkdir(parents=True, exist_ok=True)
    for part in options.only:
        runs, draw, tabulate = PARTS[part]
        for run in runs:
            if run.method in options.redo:
                store.forget(run)
        frame = store.frame(runs)
        draw(frame, options.out / f"{part}.png")
        print(f"## {part}\n\n{tabulate(frame)}", end="", flush=True)
        seconds += frame.drop_duplicates(["set", "method", "fold"])["seconds"].sum()
    if "regularisation" in options.only:
        _draw_pathways(options.data, options.out)
    print(f"Measuring took {seconds / 60:.1f} CPU minutes.")


if __name__ == "__main__":
    main()
