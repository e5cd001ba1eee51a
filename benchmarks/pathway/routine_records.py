"""Return after training on routine records, in which only a fifth had each dear test.

Results are hidden in a complete cohort as doctors would leave them out. The model is then tested on
complete patients, as it would meet them in service.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import rankdata
from sklearn.feature_selection import f_classif
from sklearn.linear_model import LogisticRegression

from benchmarks.pathway.protocol import Setup, read_set, returns_of, table, task_at, with_error
from workup.arrays import Bools, Floats
from workup.decision import play
from workup.intervals import Estimate, is_above, is_below, mean
from workup_training.evaluation import MODEL, Played, Trial, lineup_of
from workup_training.evaluation.cross_validation import FOLDS, benchmark_folds
from workup_training.fitting import Cohort, as_model, assign_folds
from workup_training.methods import DEFAULT_METHOD, METHODS, fit_model
from workup_training.methods.pathway import fit_pathway

ERROR_PRICES = {
    "thyroid": 3000,
    "segmentation": 100,
    "spam": 100,
    "breast": 100,
    "heart531": 3000,
    "pima": 1000,
}
_DRAWS, _DRAWS_OF_ESTIMATES = 3, 5  # of who was tested
_DEAR = 10  # CAD
_LEAST_CHANCE, _HIGHEST_CHANCE = 0.05, 0.5
_HABIT = 0.7  # how often one lot decides all of a patient's dear tests
_LARGE = 1000  # patients, from which one fold is enough


def as_routine_records(cohort: Cohort, seed: int) -> Cohort:
    """Everyone has the cheap tests, and the dear ones are likelier where those look bad."""
    rng, test_of = np.random.default_rng(seed), cohort.rules.test_of_column
    shares = rankdata(cohort.values, axis=0, nan_policy="omit") / (~np.isnan(cohort.values)).sum(0)
    ranks, labels = np.nan_to_num(shares - 0.5) * np.sqrt(12), cohort.labels
    dear = _dear_tests(cohort, ranks)
    ill = labels != np.bincount(labels).argmax() if labels.max() < 3 else labels % 2 == 1
    cheap = ranks[:, ~dear[test_of]]
    suspicion = rankdata(LogisticRegression(max_iter=300).fit(cheap, ill).decision_function(cheap))
    chance = _LEAST_CHANCE + (_HIGHEST_CHANCE - _LEAST_CHANCE) * (suspicion / len(cohort)) ** 2
    by_habit, own_lots = rng.random((2, len(cohort), len(dear)))
    lots = np.where(by_habit < _HABIT, rng.random((len(cohort), 1)), own_lots)
    hidden = dear & (lots >= chance[:, None])
    return replace(cohort, values=np.where(hidden[:, test_of], np.nan, cohort.values))


def _dear_tests(cohort: Cohort, ranks: Floats) -> Bools:
    """Where all tests cost the same, the more informative half."""
    rules = cohort.rules
    if cohort.catalogue.currency == "CAD":
        return rules.cost > _DEAR
    worth = np.nan_to_num(f_classif(ranks, cohort.labels)[0])
    by_test = np.maximum.reduceat(worth, rules.first_column)
    return np.asarray(rankdata(by_test) > len(by_test) // 2)


def run_draw(folder: Path, draw: int) -> Floats:
    cohort = read_set(folder)
    records, folds = as_routine_records(cohort, 100 + draw), benchmark_folds(cohort)
    price, returns = ERROR_PRICES[folder.name], []
    for fold in range(1 if len(cohort) >= _LARGE else FOLDS):
        task, test = task_at(records.take(folds != fold), [price]), cohort.take(folds == fold)
        model = as_model(task, fit_pathway(task))
        returns.append(returns_of(play(model, model.point(), test.values), test, price))
    return np.concatenate(returns)


def estimate_errors(folder: Path) -> Floats:
    """(draws, 3): the error of the plain return and of the adjusted, and if its interval holds.

    A third of the complete patients train a model. It is measured on routine records of the others,
    and the truth is its return on their complete records.
    """
    cohort, price, method = read_set(folder), ERROR_PRICES[folder.name], METHODS[DEFAULT_METHOD]
    measured = assign_folds(cohort, 3, 0) != 0
    lineups = [lineup_of(method, fit_model(method, task_at(cohort.take(~measured), [price])))]

    def return_of(played: Played) -> Estimate:
        return mean(played[MODEL][0].returns())

    truth, errors = Trial(cohort.take(measured), lineups).adjusted(return_of)["value"], []
    for draw in range(_DRAWS_OF_ESTIMATES):
        trial = Trial(as_routine_records(cohort, 200 + draw).take(measured), lineups)
        plain, found = return_of(trial.as_recorded(MODEL)), trial.adjusted(return_of)
        holds = not (is_below(found, truth) or is_above(found, truth))
        errors.append([plain["value"] - truth, found["value"] - truth, holds])
    return np.array(errors)


def report_estimates(setup: Setup) -> str:
    names = [name for name in ERROR_PRICES if name in setup.sets]
    found = setup.run(estimate_errors, [(setup.data / name,) for name in names])
    rows = [
        [
            name,
            *(f"{e:+.3f}" for e in each.mean(axis=0)[:2]),
            f"{each[:, 2].sum():g} of {len(each)}",
        ]
        for name, each in zip(names, found, strict=True)
    ]
    return table(["Set", "Error, unadjusted", "Error, adjusted", "Interval held"], rows)


def report(setup: Setup) -> str:
    names = [name for name in ERROR_PRICES if name in setup.sets]
    done = setup.run(run_draw, [(setup.data / n, draw) for n in names for draw in range(_DRAWS)])
    by_set = [np.array(done[start : start + _DRAWS]) for start in range(0, len(done), _DRAWS)]
    rows = []
    for name, draws in zip(names, by_set, strict=True):
        spread = f"{draws.mean(axis=1).min():.3f} to {draws.mean(axis=1).max():.3f}"
        rows.append([name, f"{ERROR_PRICES[name]:,}", with_error(draws.mean(axis=0)), spread])
    rows.append(["**Mean**", "", f"{np.mean([draws.mean() for draws in by_set]):.4f}", ""])
    return table(["Set", "Error price", "Return", "Range over the draws"], rows)
