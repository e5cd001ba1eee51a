"""Does `--match-present` miss no more than today, and does its upper limit hold?

    python -m benchmarks.match_present [--cohorts 100]

Cohorts come from the population of `benchmarks.safety_floor`, with its quick stand-in for a method.
Today's protocol refers everyone whose third test is above a cut-off, for a scan that costs 300.
Each shipped model's true extra misses are measured on fresh patients.
"""

import argparse
from dataclasses import dataclass

import numpy as np
from scipy import stats
from threadpoolctl import threadpool_limits

from benchmarks.safety_floor import CATALOGUE, QUICK, SHIFTS
from workup.arrays import Bools
from workup.catalogue import catalogue_data, loss_matrix, parse_catalogue
from workup.decision import REFER
from workup.errors import CohortError
from workup.protocol import Protocol
from workup_training.error_prices import matching_price
from workup_training.evaluation import cross_validated_outcomes
from workup_training.evaluation.differences import paired_difference
from workup_training.evaluation.practice import protocol_outcomes
from workup_training.fitting import Cohort, Target, Task, as_model, calls
from workup_training.floor import matched_to_present

_PLAIN = catalogue_data(CATALOGUE)
_SCAN = {"name": "scan", "columns": ["scan"], "cost": 300.0}
WITH_SCAN = parse_catalogue(_PLAIN | {"tests": [*_PLAIN["tests"], _SCAN], "refer_to": "scan"})
_FRESH_PATIENTS = 8000  # of each diagnosis


@dataclass(frozen=True)
class Setting:
    patients: int
    prevalence: float
    missed_today: float  # of the ill


@dataclass(frozen=True)
class Truth:
    """About one shipped model. Misses are shares of the ill patients, less today's share."""

    extra_misses: float
    upper_limit: float  # as its report states it
    referred: float


SETTINGS = (Setting(400, 0.3, 0.05), Setting(2000, 0.02, 0.05))


def draw_task(setting: Setting, seed: int) -> Task:
    rng = np.random.default_rng([seed, setting.patients])
    cohort = _patients(rng.random(setting.patients) < setting.prevalence, rng)
    high = {"finding": "t2", "op": ">", "value": float(_cut_off(setting))}
    step = {"order": ["t2"], "then": [{"when": [high], "refer": True}, {"answer": "well"}]}
    target = Target(matching_price(WITH_SCAN), loss_matrix(WITH_SCAN))
    return Task(cohort, [target], present_protocol=Protocol.model_validate({"steps": {"t2": step}}))


def simulate(setting: Setting, cohorts: int) -> list[Truth]:
    """One entry for each cohort that was not refused."""
    fresh = _patients(np.repeat([False, True], _FRESH_PATIENTS), np.random.default_rng(0))
    ill, found = fresh.labels == 1, []
    missed_today = np.mean(fresh.values[ill, 2] <= _cut_off(setting))
    for seed in range(cohorts):
        try:
            task = matched_to_present(QUICK, draw_task(setting, seed))
        except CohortError:
            continue
        assert task.present_protocol is not None
        model, [ours] = as_model(task, QUICK.fit(task)), cross_validated_outcomes(QUICK, task)
        [today] = protocol_outcomes(task.present_protocol, model, task.cohort)
        most = paired_difference(ours, today, "protocol")["misses"]["high"] or 0.0
        episodes = QUICK.play(model, model.point(), fresh)
        mix = np.where(ill, setting.prevalence, 1 - setting.prevalence)
        found.append(
            Truth(
                extra_misses=float(calls(episodes, 1)[1][ill].mean() - missed_today),
                upper_limit=most / task.cohort.labels.mean(),
                referred=float(np.average(episodes.disposition == REFER, weights=mix)),
            )
        )
    return found


def _cut_off(setting: Setting) -> float:
    return float(SHIFTS[2] + stats.norm.ppf(setting.missed_today))


def _patients(ill: Bools, rng: np.random.Generator) -> Cohort:
    values = rng.standard_normal((len(ill), len(SHIFTS))) + np.outer(ill, SHIFTS)
    return Cohort(WITH_SCAN, values, ill.astype(int))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=100)
    cohorts = parser.parse_args().cohorts
    print(
        "| Patients | Ill | Missed today | Refused | Extra misses | Worst tenth | Limit broken "
        "| Referred | Referred today |"
    )
    for setting in SETTINGS:
        found, cut = simulate(setting, cohorts), _cut_off(setting)
        extra = [each.extra_misses for each in found]
        today = np.dot(
            [1 - setting.prevalence, setting.prevalence], stats.norm.sf([cut, cut - SHIFTS[2]])
        )
        cells = (
            f"{setting.patients:,}",
            f"{setting.prevalence:.0%}",
            f"{setting.missed_today:.0%}",
            f"{1 - len(found) / cohorts:.1%}",
            f"{100 * np.mean(extra):+.1f}",
            f"{100 * np.quantile(extra, 0.9):+.1f}",
            f"{np.mean([each.extra_misses > each.upper_limit for each in found]):.1%}",
            f"{np.mean([each.referred for each in found]):.1%}",
            f"{today:.0%}",
        )
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
