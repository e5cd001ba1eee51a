"""Picks each rival's panel by validation, and plays the rivals under the catalogue's rules."""

import math
from collections.abc import Hashable, Sequence
from functools import partial

import numpy as np

from workup.arrays import Bools, Floats, Ints
from workup.catalogue import Catalogue, catalogue_data, parse_catalogue, referral_for
from workup.model import RIVALS, Model, RivalName, RivalTests
from workup_training.evaluation.outcomes import play_panels
from workup_training.evaluation.rivals.classifiers import Features, fit_rival
from workup_training.evaluation.rivals.panels import panel_price, short_list
from workup_training.evaluation.trial import Contender
from workup_training.fitting import Cohort, Target, Task, answers, as_in_service, last_tests

# Chosen by hand, for speed. Validation uses folds until it has seen _VALIDATED patients.
_FITTED, _SELECTED, _VALIDATED, _INNER_FOLDS = 20_000, 4000, 500, 3


def fit_rivals(task: Task) -> dict[Hashable, Contender]:
    """Fit each rival on its best panel and on every test, keyed by (rival, which tests)."""
    rows = np.random.default_rng([task.seed, 5]).permutation(len(task.cohort))[:_FITTED]
    cohort = task.cohort.take(rows)
    # Impute missing tests. Otherwise a rival would learn from which patients were tested, and that
    # pattern does not hold once it orders its own panel.
    cohort = as_in_service(cohort, _inner_folds(cohort))
    features = Features.of(cohort)
    table, labels = features.table(cohort.values, cohort.unreported), cohort.labels
    test = last_tests(cohort.rules, features.tests)
    panels = short_list(cohort.rules, table[:_SELECTED], test, labels[:_SELECTED], task.max_tests)
    catalogue, everything = _in_one_round(cohort.catalogue), np.ones_like(panels[0])
    contenders: dict[Hashable, Contender] = {}
    for name in RIVALS:
        best = _best_panels(name, task, features, panels, table[:_SELECTED], cohort)
        fitted: dict[bytes, Model] = {}
        options: dict[RivalTests, list[Bools]] = {
            "panel": best,
            "everything": [everything] * len(best),
        }
        for tests, masks in options.items():
            chosen = []
            for target, mask in zip(task.targets, masks, strict=True):
                if (key := mask.tobytes()) not in fitted:
                    rival = fit_rival(name, features, mask, table, labels, len(target.losses))
                    fitted[key] = Model(catalogue, rival, (), target.error_price)
                chosen.append((fitted[key], target, mask))
            contenders[name, tests] = Contender(partial(play_panels, chosen))
    return contenders


def _inner_folds(cohort: Cohort) -> Ints:
    patients = np.arange(len(cohort)) if cohort.patients is None else cohort.patients
    return np.unique(patients, return_inverse=True)[1] % _INNER_FOLDS


def _in_one_round(catalogue: Catalogue) -> Catalogue:
    """The catalogue with turnarounds, so that a panel is one round and is classified only once."""
    data = catalogue_data(catalogue)
    data["tests"] = [{"turnaround": 0} | test for test in data["tests"]]
    return catalogue if catalogue.has_rounds else parse_catalogue(data)


def _best_panels(
    name: RivalName,
    task: Task,
    features: Features,
    panels: Sequence[Bools],
    table: Floats,
    cohort: Cohort,
) -> list[Bools]:
    """For each target, the panel with the best return on patients that it was not fitted to."""
    labels, diagnoses = cohort.labels[: len(table)], len(cohort.catalogue.labels)
    folds = _inner_folds(cohort)[: len(table)]
    needed = math.ceil(_VALIDATED * _INNER_FOLDS / len(table))
    tried = [fold for fold in range(needed) if (folds == fold).any() and (folds != fold).any()]
    if not tried:
        return [panels[0]] * len(task.targets)
    truth = np.concatenate([labels[folds == fold] for fold in tried])
    error_prices = np.array([target.error_price for target in task.targets])
    best, least = [panels[0]] * len(error_prices), np.full(len(error_prices), np.inf)
    for panel in panels:
        bills = panel_price(features.rules, panel) / error_prices
        if (bills >= least).all():
            break  # even without one mistake, this panel and the dearer ones would lose
        fit = partial(fit_rival, name, features, panel, diagnoses=diagnoses, rough=True)
        probabilities = np.vstack(
            [fit(table[folds != f], labels[folds != f]).predict(table[folds == f]) for f in tried]
        )
        for place, target in enumerate(task.targets):
            cost = bills[place] + _answer_cost(cohort, panel, target, probabilities, truth)
            if cost < least[place]:
                best[place], least[place] = panel, cost
    return best


def _answer_cost(
    cohort: Cohort, panel: Bools, target: Target, probabilities: Floats, labels: Ints
) -> float:
    """The cost of mistakes, referrals, and tests outside the panel that a diagnosis requires."""
    catalogue, rules = cohort.catalogue, cohort.rules
    referral = referral_for(catalogue, target.losses, target.error_price)
    stop = answers(probabilities, target.losses, referral if catalogue.has_dispositions else None)
    required = (rules.diagnosis_requires & ~panel) @ (rules.cost + rules.burden + rules.waiting)
    owed = np.append(required, 0.0)[stop.answer] / target.error_price  # a referral requires none
    return float(np.mean(stop.losses[labels, stop.answer] + owed))
