"""How much of the loss at a new hospital `workup adapt` wins back, on the heart cohort.

    python -m benchmarks.adapting DATA CATALOGUE [--error-price W]

DATA is the table that `workup data heart` writes. Prints a Markdown table.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.pathway.protocol import table, with_error
from workup import load_catalogue
from workup.catalogue import loss_matrix
from workup_training.adapting import adapting_method
from workup_training.evaluation import cross_validated_outcomes, outcomes_of
from workup_training.fitting import Target, Task, as_model
from workup_training.methods import DEFAULT_METHOD, METHODS
from workup_training.tables import read_cohort


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.adapting", description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("catalogue", type=Path)
    parser.add_argument("--error-price", type=float, default=1000)
    options = parser.parse_args()
    cohort = read_cohort(options.data, load_catalogue(options.catalogue), site_column="site")
    cohort = cohort.take(cohort.rules.eligible(cohort.values, cohort.bounds))
    assert cohort.sites is not None
    method = METHODS[DEFAULT_METHOD]
    task = Task(cohort, [Target(options.error_price, loss_matrix(cohort.catalogue))])
    included = cross_validated_outcomes(method, task)[0].returns()
    left_out, adapted = np.zeros((2, len(cohort)))
    groups = {site: cohort.sites == site for site in np.unique(cohort.sites).tolist()}
    for rows in groups.values():
        elsewhere, local = (replace(task, cohort=cohort.take(each)) for each in (~rows, rows))
        model = as_model(elsewhere, method.fit(elsewhere))
        left_out[rows] = outcomes_of(method, model, model.point(), local.cohort).returns()
        adapted[rows] = cross_validated_outcomes(adapting_method(model), local)[0].returns()
    header = ["Site", "Patients", "In training", "Left out", "Adapted", "Loss", "Won back"]
    lines = [
        [
            site,
            rows.sum(),
            *(f"{returns[rows].mean():.3f}" for returns in (included, left_out, adapted)),
            *(with_error((each - left_out)[rows], signed=True) for each in (included, adapted)),
        ]
        for site, rows in (groups | {"All": np.ones(len(cohort), bool)}).items()
    ]
    print(table(header, lines))


if __name__ == "__main__":
    main()
