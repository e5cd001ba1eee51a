"""Does a safety floor hold as often as promised, and how often is it refused?

    python -m benchmarks.safety_floor [--cohorts 200] [--pathway-cohorts 30]

Cohorts are drawn from one known population, so every model's true sensitivity and specificity
can be measured on fresh patients. The guarantee does not depend on the method, so most cohorts
use a quick stand-in; the last settings use the default method. With thresholds, a miss is an ill
patient who is ruled out, and a false alarm a well patient who is ruled in.
"""

import argparse
import time
from dataclasses import dataclass, replace
from functools import cache
from typing import ClassVar

import numpy as np
from scipy import stats
from threadpoolctl import threadpool_limits

from workup.arrays import Bools, Floats, softmax
from workup.catalogue import catalogue_data, loss_matrix, parse_catalogue
from workup.decision import REFER, play
from workup.errors import CohortError
from workup.model import OperatingPoint
from workup.predictors import Choice, Options, Unexplained
from workup_training.fitting import Cohort, Fitted, Method, Target, Task, as_model, calls
from workup_training.floor import Floor, floored
from workup_training.methods import DEFAULT_METHOD, METHODS

PREVALENCE = 0.3
PRICES = np.array([1.0, 5.0, 20.0, 60.0])
SHIFTS = np.array([1.0, 1.2, 1.6, 2.2])  # of each result among the ill, in standard deviations
ERROR_PRICES = (200.0, 1000.0)
FRESH_PATIENTS = 2**12  # of each diagnosis
CATALOGUE = parse_catalogue(
    {
        "label": "diagnosis",
        "positive": "ill",
        "diagnoses": {"well": None, "ill": None},
        "tests": [
            {"name": f"t{i}", "columns": [f"t{i}"], "cost": price}
            for i, price in enumerate(PRICES.tolist())
        ],
    }
)

# Chosen by hand, and loose, so that the floor has work to do.
THRESHOLDS = {"thresholds": {"rule_out": 0.15, "rule_in": 0.8}}


@dataclass(frozen=True)
class Setting:
    floor: Floor
    patients: int
    visits: int = 1  # nearly identical rows per patient
    thresholds: bool = False
    # The share of those with the lowest first result who have each later test, and a confirmed
    # diagnosis. It rises to everyone with the highest.
    tested: float = 1.0
    confirmed: float = 1.0


@dataclass(frozen=True)
class Outcome:
    """The truth about one model: the lowest value of each figure among its points."""

    sensitivity: float
    specificity: float
    spend: float
    referred: float

    def breaks(self, floor: Floor) -> bool:
        return any(getattr(self, measure) < level for measure, level in floor.levels.items())


@dataclass(frozen=True)
class _NaiveBayes:
    kind: ClassVar[str] = "naive_bayes"

    means: Floats  # (F, K)
    log_prior: Floats

    def encode(self, values: Floats, unreported: Bools | None = None) -> Floats:
        return values

    def predict(self, scores: Floats) -> Floats:
        known = ~np.isnan(scores)
        evidence = np.where(known, scores, 0) @ self.means - known @ self.means**2 / 2
        return softmax(evidence + self.log_prior)


class _CheapestFirst(Unexplained):
    """Orders the next cheapest test while a third of the expected error cost would pay for it."""

    kind: ClassVar[str] = "cheapest_first"

    def choose(self, options: Options) -> Choice:
        stake = (options.probabilities @ options.losses).min(axis=1, keepdims=True)
        return Choice(stake / 3 - options.prices, np.full(len(stake), -1))


def _fit_quick(task: Task) -> Fitted:
    values, labels = task.cohort.values, task.cohort.labels
    means = np.column_stack([np.nanmean(values[labels == label], axis=0) for label in (0, 1)])
    points = (OperatingPoint(t.error_price, t.losses, _CheapestFirst()) for t in task.targets)
    return Fitted(_NaiveBayes(means, np.log(np.bincount(labels))), tuple(points))


QUICK = Method(_fit_quick, servable=False)

SETTINGS = (
    Setting(Floor(0.95), 400),
    Setting(Floor(0.95), 1000),
    Setting(Floor(0.95), 4000),
    Setting(Floor(0.90), 400),
    Setting(Floor(0.90), 400, visits=4),
    Setting(Floor(None, 0.95), 1000),
    Setting(Floor(0.85, 0.85), 1000),
    Setting(Floor(0.90, 0.90), 1000),
    Setting(Floor(0.95), 1000, thresholds=True),
    Setting(Floor(0.90), 3000, tested=0.1),
    Setting(Floor(0.90), 3000, confirmed=0.1),
)


def _with_gaps(cohort: Cohort, setting: Setting, rng: np.random.Generator) -> Cohort:
    suspicion = stats.norm.cdf(cohort.values[:, :1]) ** 4
    lots = rng.random((len(cohort), len(SHIFTS)))
    values = cohort.values.copy()
    values[:, 1:][lots[:, 1:] > setting.tested + (1 - setting.tested) * suspicion] = np.nan
    confirmed = lots[:, 0] <= setting.confirmed + (1 - setting.confirmed) * suspicion[:, 0]
    return replace(cohort, values=values, labels=np.where(confirmed, cohort.labels, -1))


def draw_task(setting: Setting, seed: int) -> Task:
    rng = np.random.default_rng([seed, setting.patients, setting.visits])
    ill = rng.random(setting.patients) < PREVALENCE
    own = rng.standard_normal((setting.patients, len(SHIFTS)))
    patients = np.repeat(np.arange(setting.patients), setting.visits)
    noise = 0.95 * own[patients] + np.sqrt(1 - 0.95**2) * rng.standard_normal(own[patients].shape)
    catalogue = (
        parse_catalogue(catalogue_data(CATALOGUE) | THRESHOLDS) if setting.thresholds else CATALOGUE
    )
    cohort = Cohort(catalogue, noise + np.outer(ill[patients], SHIFTS), ill[patients].astype(int))
    cohort = _with_gaps(cohort, setting, rng)
    if setting.visits > 1:
        cohort = replace(cohort, patients=patients)
    return Task(cohort, [Target(price, loss_matrix(CATALOGUE)) for price in ERROR_PRICES], seed)


def simulate(
    method: Method, setting: Setting, cohorts: int, fresh: int = FRESH_PATIENTS
) -> list[Outcome]:
    """One outcome for each cohort that was not refused."""
    outcomes = []
    for seed in range(cohorts):
        task = draw_task(setting, seed)
        try:
            model = as_model(task, floored(method, setting.floor).fit(task))
        except CohortError:
            continue
        rates = []
        for point in model.points:
            well, ill = (play(model, point, values) for values in _fresh_patients(fresh))
            spend = PREVALENCE * ill.spend.mean() + (1 - PREVALENCE) * well.spend.mean()
            shares = [np.mean(episodes.disposition == REFER) for episodes in (ill, well)]
            referred = PREVALENCE * shares[0] + (1 - PREVALENCE) * shares[1]
            rates.append(
                (1 - calls(ill, 1)[1].mean(), 1 - calls(well, 1)[0].mean(), spend, referred)
            )
        outcomes.append(Outcome(*np.min(rates, axis=0).tolist()))
    return outcomes


@cache
def _fresh_patients(count: int) -> tuple[Floats, Floats]:
    """The well and the ill. Evenly spread draws measure a rate far better than random ones."""
    noise = stats.qmc.MultivariateNormalQMC(np.zeros(len(SHIFTS)), seed=0).random(count)
    return noise, noise + SHIFTS


def _row(name: str, setting: Setting, cohorts: int, outcomes: list[Outcome]) -> str:
    floor = " and ".join(
        f"{measure} {level:.0%}" for measure, level in setting.floor.levels.items()
    )
    floor += ", with thresholds" * setting.thresholds
    size = f"{setting.patients:,}" + (f" × {setting.visits} rows" if setting.visits > 1 else "")
    size += ", few tested" * (setting.tested < 1) + ", few confirmed" * (setting.confirmed < 1)
    broken = sum(outcome.breaks(setting.floor) for outcome in outcomes)
    cells = [name, floor, size, str(cohorts), f"{1 - len(outcomes) / cohorts:.1%}"]
    cells.append(f"{broken} ({broken / cohorts:.1%})")
    styles = {"sensitivity": ".1%", "specificity": ".1%", "spend": ".0f", "referred": ".1%"}
    for measure, style in styles.items():
        values = [getattr(outcome, measure) for outcome in outcomes]
        cells.append(format(np.median(values), style) if values else "–")
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=200)
    parser.add_argument("--pathway-cohorts", type=int, default=30)
    arguments = parser.parse_args()
    runs = [("stand-in", QUICK, setting, arguments.cohorts) for setting in SETTINGS]
    runs += [
        (DEFAULT_METHOD, METHODS[DEFAULT_METHOD], setting, arguments.pathway_cohorts)
        for setting in (SETTINGS[1], SETTINGS[-1])
    ]
    counts = "| Method | Floor | Patients | Cohorts | Refused | Broken |"
    print(counts, "Sensitivity | Specificity | Spend | Referred |")
    print("|---" * 10 + "|")
    with threadpool_limits(1):
        for name, method, setting, cohorts in runs:
            if cohorts:
                print(_row(name, setting, cohorts, simulate(method, setting, cohorts)), flush=True)
    print(f"\n{time.process_time():.0f} s of processor time")


if __name__ == "__main__":
    main()
