"""The measurements behind Figures 2 to 7 of Bernardino et al. 2026."""

import time
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from benchmarks.papers.runs import Row, Run, fit, task_of
from workup.model import Model, OperatingPoint
from workup.report import draw_flowchart
from workup_training.describe import describe
from workup_training.evaluation.statistics import auc
from workup_training.fitting import Cohort, Fitted, as_model, patient_returns, play_blind
from workup_training.methods.papers.bernardino import (
    PaperOptions,
    new_induction,
    operating_point,
    validated_graph,
)
from workup_training.methods.papers.evidence import learn_evidence, validation_rows
from workup_training.methods.papers.exploration import SampledReturn, explore

CAPS = {"heart531": (3,), "breast": (3,), "spam": (3,), "waveforms": (1, 2)}
# Under a cap the paper does not count cost, so a test is made nearly free.
_CAPPED_ERROR_PRICE = 10_000.0
CURVE_PRICES = (30.0, 100.0, 300.0, 1000.0, 3000.0, 10_000.0)
USAGE_PRICE = 1000.0
SPAM_PRICES = (100.0, 20.0)  # a test costs 0.01 or 0.05 of a mistake
CHECKPOINTS = (1, 5, 10, 25, 50, 75, 100, 150, 200)
ALPHAS = (0.0, 0.002, 0.01, 0.05)
REGULARISED_PRICES = {"heart531": 300.0, "breast": 100.0, "waveforms": 50.0}


def _at_one_price(cohort: Cohort, price: float) -> Cohort:
    change = {"cost": price, "group": None, "discounted_cost": None}
    data = cohort.catalogue.model_dump()
    data["tests"] = [test | change for test in data["tests"]]
    return replace(cohort, catalogue=type(cohort.catalogue).model_validate(data))


def _outcome(model: Model, point: OperatingPoint, held: Cohort) -> Row:
    episodes = play_blind(model, point, held)
    accuracy, spend = (episodes.diagnosis == held.labels).mean(), episodes.spend.mean()
    asked = episodes.tests_asked
    return dict(point.summary) | {
        "error_price": point.error_price,
        "accuracy": accuracy,
        "spend": spend,
        "return": patient_returns(held, episodes, point.error_price).mean(),
        "auc": auc(held.labels, episodes.probabilities),
        "depth": int(asked.sum(axis=1).max()),
        "usage": dict(zip(model.catalogue.test_index, asked.mean(axis=0), strict=True)),
        "prices": {test.name: test.cost for test in model.catalogue.tests},
    }


def _capped(caps: tuple[int, ...], method: str, train: Cohort, held: Cohort) -> Iterator[Row]:
    for cap in caps:
        model = fit(method, task_of(_at_one_price(train, 1.0), [_CAPPED_ERROR_PRICE], cap))
        yield _outcome(model, model.points[0], held) | {"cap": cap}


def _priced(prices: tuple[float, ...], method: str, train: Cohort, held: Cohort) -> Iterator[Row]:
    model = fit(method, task_of(train, prices))
    return (_outcome(model, point, held) for point in model.points)


def _usage(method: str, train: Cohort, held: Cohort) -> Iterator[Row]:
    mean_price = train.rules.full_cost / len(train.catalogue.tests)
    for pricing, cohort in (("real", train), ("equal", _at_one_price(train, mean_price))):
        for row in _priced((USAGE_PRICE,), method, cohort, held):
            yield row | {"pricing": pricing}


def _expansion(samples: int | None, method: str, train: Cohort, held: Cohort) -> Iterator[Row]:
    """`fit_seconds` is the CPU time of a fit at one price, without the held-out patients."""
    start, task = time.process_time(), task_of(train, SPAM_PRICES)
    evidence, settings = learn_evidence(task), PaperOptions.of(task)
    classifier_seconds = time.process_time() - start
    # With one seed every fold would open the same random nodes, and hide how much luck matters.
    seed = zlib.crc32(train.values.tobytes())
    for target in task.targets:
        start = time.process_time() - classifier_seconds
        induction = new_induction(evidence, target, settings)
        heuristic = SampledReturn(evidence, target, samples, seed) if samples else None
        for opened, _ in enumerate(explore(induction, heuristic, seed), 1):
            if opened in CHECKPOINTS:
                point, paused = operating_point(induction, target, settings), time.process_time()
                model = as_model(task, Fitted(evidence.classifier, (point,)))
                yield _outcome(model, point, held) | {"fit_seconds": paused - start}
                start += time.process_time() - paused
            if opened == CHECKPOINTS[-1]:
                break


def _regularisation(price: float, method: str, train: Cohort, held: Cohort) -> Iterator[Row]:
    task = task_of(train, [price])
    evidence, settings, [target] = learn_evidence(task), PaperOptions.of(task), task.targets
    induction = new_induction(evidence, target, settings)
    induction.solve(validated_graph(evidence, validation_rows(task), target, settings))
    for alpha in ALPHAS:
        point = operating_point(induction, target, replace(settings, alpha=alpha))
        model = as_model(task, Fitted(evidence.classifier, (point,)))
        yield _outcome(model, point, held) | {"alpha": alpha}


def pathway_pictures(train: Cohort, price: float, alpha: float) -> Iterator[str]:
    """The flowcharts of one fit, without and with regularisation."""
    for strength in (0.0, alpha):
        model = fit("paper-sampled", task_of(train, [price], options={"alpha": str(strength)}))
        yield draw_flowchart(describe(model, train)) or ""


AUC = [
    Run("auc", name, method, partial(_capped, caps))
    for name, caps in CAPS.items()
    for method in ("paper-sampled", "wang", "eddi", "pathway")
]
USAGE = [Run("usage", "heart531", method, _usage) for method in ("paper-sampled", "pathway")]
CURVE = [
    Run("curve", "heart531", method, partial(_priced, CURVE_PRICES))
    for method in ("paper-sampled", "wang", "pathway")
]
EXPANSION = [
    Run("expansion", "spam", "samples=16", partial(_expansion, 16)),
    Run("expansion", "spam", "paper-random", partial(_expansion, None)),
    Run("expansion", "spam", "samples=1", partial(_expansion, 1)),
    Run("expansion", "spam", "pathway", partial(_priced, SPAM_PRICES)),
]
REGULARISATION = [
    Run("regularisation", name, method, measure)
    for name, price in REGULARISED_PRICES.items()
    for method, measure in (
        ("paper-sampled", partial(_regularisation, price)),
        ("pathway", partial(_priced, (price,))),
    )
]
