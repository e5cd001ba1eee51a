"""How near are the two estimates of return to the truth, where doctors chose the tests?

    python -m benchmarks.drawn_tests [--cohorts 5]

Patients are drawn from a known population, and the later tests are then hidden as doctors would
leave them out. A model is trained on half of the records. The other half is played as recorded,
with the missing tests drawn, and with the results that were hidden, which is the truth.
"""

import argparse
from dataclasses import replace

import numpy as np
from scipy.special import expit
from threadpoolctl import threadpool_limits

from benchmarks.safety_floor import CATALOGUE, PREVALENCE, SHIFTS
from workup.arrays import Floats
from workup.catalogue import loss_matrix
from workup_training.evaluation.drawn_tests import with_drawn_tests
from workup_training.fitting import Cohort, Method, Target, Task, as_model, patient_returns
from workup_training.methods import DEFAULT_METHOD, METHODS

ERROR_PRICE = 1000.0
# What the doctors go by. The last breaks the estimate's assumption.
REASONS = ("the first test", "the first test and the diagnosis", "the result that they expect")


def draw_records(reason: str, patients: int, seed: int) -> tuple[Cohort, Cohort]:
    """The same patients as recorded, and complete. Results share a cause besides the illness."""
    rng = np.random.default_rng([seed, REASONS.index(reason)])
    ill = rng.random(patients) < PREVALENCE
    noise = 0.6 * rng.standard_normal((patients, 1)) + 0.8 * rng.standard_normal(
        (patients, len(SHIFTS))
    )
    values = noise + np.outer(ill, SHIFTS)
    suspicion = (values[:, :1], values[:, :1] + ill[:, None], 1.5 * values)[REASONS.index(reason)]
    done = rng.random(values.shape) < expit(suspicion - 0.5)
    done[:, 0] = True
    complete = Cohort(CATALOGUE, values, ill.astype(int))
    return replace(complete, values=np.where(done, values, np.nan)), complete


def estimates(method: Method, reason: str, patients: int, seed: int) -> Floats:
    """Mean return as recorded, with drawn tests, and in truth."""
    recorded, complete = draw_records(reason, patients, seed)
    first = np.arange(patients) < patients // 2
    task = Task(recorded.take(first), [Target(ERROR_PRICE, loss_matrix(CATALOGUE))], seed)
    model, held_out = as_model(task, method.fit(task)), recorded.take(~first)
    drawn = with_drawn_tests(held_out, task.cohort, np.arange(len(SHIFTS)))
    return np.array(
        [
            patient_returns(cohort, method.play(model, model.point(), cohort), ERROR_PRICE).mean()
            for cohort in (held_out, drawn, complete.take(~first))
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=5)
    cohorts = parser.parse_args().cohorts
    print("| Doctors go by | True return | Error as recorded | Error with drawn tests |")
    print("|---" * 4 + "|")
    with threadpool_limits(1):
        for reason in REASONS:
            found = np.array(
                [estimates(METHODS[DEFAULT_METHOD], reason, 4000, seed) for seed in range(cohorts)]
            )
            errors = (found[:, :2] - found[:, 2:]).T
            cells = (f"{e.mean():+.3f} ± {e.std(ddof=1) / np.sqrt(cohorts):.3f}" for e in errors)
            print(f"| {reason} | {found[:, 2].mean():.3f} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
