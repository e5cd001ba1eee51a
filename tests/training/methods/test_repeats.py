"""Every kind of policy chooses a repeat, pays for it and waits for it."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.special import expit, logit, ndtr

from tests.support.cohorts import fit_model, task_for
from tests.support.protocols import read
from workup import CatalogueError, load_model, save_model
from workup.catalogue import parse_catalogue
from workup.decision import REFER, Stop, play
from workup.errors import ProtocolError
from workup.model import recode
from workup.report import render_report
from workup_training.evaluation.rivals import fit_rivals
from workup_training.fitting import Cohort, as_model
from workup_training.methods import written_method
from workup_training.methods.classifier.layout import fit_layout
from workup_training.settings import TrainingSettings
from workup_training.train import Listener, train

FIRST = {"name": "First", "columns": ["trop"], "cost": 12, "turnaround": 45}
SECOND = FIRST | {"name": "Second", "columns": ["trop_2"], "repeats": "First", "after": [60, 90]}
SCAN = {"name": "Scan", "columns": ["noise"], "cost": 30, "turnaround": 40}
SERIAL = {
    "label": "dx",
    "diagnoses": {"well": None, "ill": None},
    "tests": [FIRST, SECOND, SCAN],
    "derived": {"rise": "trop_2 - trop"},
    "waiting_price": 30,
}
ERROR_PRICE, SHARE_ILL = 1000, 0.3
# How many standard deviations apart the ill and the well are: in log troponin, and in its rise.
LEVEL, RISE = 1.8, 3.0


def curves(count, seed, **fields):
    """The rise is small beside the level, so only their difference shows it."""
    rng = np.random.default_rng(seed)
    ill = rng.random(count) < SHARE_ILL
    first = 20 * np.exp(rng.normal(LEVEL * ill))
    values = np.column_stack([first, first + rng.normal(RISE * ill), rng.normal(size=count)])
    return Cohort(parse_catalogue(SERIAL | fields), values, ill.astype(int))


def achieved(cohort, answers, cost, minutes):
    return np.mean((answers == cohort.labels) - (cost + minutes * 30 / 60) / ERROR_PRICE)


def best_possible(cohort):
    """Bayes' rule, which repeats if the errors avoided are worth 12 and a further 60 minutes."""
    first, second, _ = cohort.values.T
    odds = logit(SHARE_ILL) + LEVEL * (np.log(first / 20) - LEVEL / 2)
    chance, cut = expit(odds), RISE / 2 - odds / RISE
    errors_after = chance * ndtr(cut - RISE) + (1 - chance) * ndtr(-cut)
    repeats = np.minimum(chance, 1 - chance) - errors_after > (12 + 30) / ERROR_PRICE
    answers = np.where(repeats, second - first > cut, odds > 0)
    return achieved(cohort, answers, 12 + 12 * repeats, 45 + 60 * repeats), repeats.mean()


@pytest.mark.slow
@pytest.mark.parametrize(
    "method, fields", [("pathway", {"derived": {}}), ("pathway", {}), ("flowchart", {})]
)
def test_what_is_learnt_is_close_to_the_best_policy(method, fields, tmp_path):
    cohort = curves(2000, seed=0, **fields)
    save_model(fit_model(cohort, [ERROR_PRICE], method), tmp_path / "model")
    model, fresh = load_model(tmp_path / "model"), curves(40_000, seed=1)
    played = play(model, model.point(), fresh.values)
    best, share = best_possible(fresh)
    repeated = (played.asked == 1).any(axis=1)
    assert best - achieved(fresh, played.diagnosis, played.cost, played.minutes) < 0.01
    assert 0.2 < share < 0.8 and repeated.mean() == pytest.approx(share, abs=0.1)
    assert set(zip(played.cost, played.minutes, strict=True)) == {(12, 45), (24, 105)}


def test_a_derived_score_is_hidden_until_all_its_tests_are_done():
    cohort = curves(60, seed=0, derived={"mixed": "trop * noise"})
    layout = fit_layout(cohort, np.random.default_rng(0))
    for done in product([False, True], repeat=3):
        scores = layout.encode(np.where(done, cohort.values, np.nan))
        assert (layout.revealed(np.array(done)) == ~np.isnan(scores)).all()
    assert set(layout.unit) == {0, 1, 2, 3, 4}  # the last is the change at the repeat


def test_the_plain_rivals_read_the_change_too():
    rivals, fresh = fit_rivals(task_for(curves(150, seed=0), [ERROR_PRICE])), curves(500, seed=1)
    given = rivals["boosted_trees", "everything"].play(fresh)[0].episodes.diagnosis
    assert np.mean(given == fresh.labels) > 0.9  # the levels alone allow 0.84


@pytest.mark.parametrize(
    "scan_minutes, minutes, repeated", [(10, 105, True), (45, 135, True), (46, 91, False)]
)
def test_a_repeat_waits_for_its_window_and_is_lost_after_it(scan_minutes, minutes, repeated):
    tests = [FIRST, SECOND, SCAN | {"turnaround": scan_minutes}]
    cohort = curves(30, seed=0, tests=tests, referrals=True)
    text = """
steps:
  first: {order: [First], then: [{go: scan}]}
  scan: {order: [Scan], then: [{go: second}]}
  second:
    order: [Second]
    then: [{when: [{finding: rise, op: ">", value: 1}], answer: ill}, {answer: well}]
"""
    task = task_for(cohort, [ERROR_PRICE])
    # It is read for a quick scan, since a file that always misses the window is refused.
    model = as_model(task, written_method(read(text, parse_catalogue(SERIAL))).fit(task))
    played = play(model, model.point(), cohort.values)
    assert set(played.minutes) == {minutes} and set(played.cost) == {42 + 12 * repeated}
    assert ((played.disposition != REFER) == repeated).all()


@pytest.mark.parametrize(
    "rounds, longest_scan",
    [
        (["First", "Scan", "Second"], 45),
        (["First, Scan", "Second"], 90),
        (["First, Scan, Second"], 90),
        (["First", "Scan, Second"], None),
        (["Scan", "First", "Second"], None),
    ],
)
def test_a_protocol_that_always_misses_a_window_is_refused(rounds, longest_scan):
    def read_with(scan_minutes):
        tests = [FIRST, SECOND, SCAN | {"turnaround": scan_minutes}]
        return read("steps:\n" + "\n".join(steps), parse_catalogue(SERIAL | {"tests": tests}))

    ways = [f"go: s{n}" for n in range(1, len(rounds))] + ["answer: well"]
    steps = [f"  s{n}: {{order: [{rounds[n]}], then: [{{{way}}}]}}" for n, way in enumerate(ways)]
    assert len(read_with(longest_scan or 1000).steps) == len(rounds)
    if longest_scan:
        with pytest.raises(ProtocolError, match=f"line {len(rounds) + 1}.*'Second' here.* 91 min"):
            read_with(longest_scan + 1)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["pathway", "flowchart"])
def test_what_is_learnt_never_asks_for_a_repeat_too_late(method):
    """The scan is the better second test, but the window closes while it is awaited."""
    tests = [
        FIRST,
        SECOND | {"cost": 40},
        SCAN | {"cost": 8, "turnaround": 50, "requires": "First"},
    ]
    cohort = curves(900, seed=0, tests=tests, waiting_price=None)
    cohort.values[:, 2] += 2.2 * cohort.labels
    model = fit_model(cohort, [ERROR_PRICE], method)
    played = play(model, model.point(), cohort.values)
    assert (played.asked == 1).any() and (played.stop_reason != Stop.UNAVAILABLE).all()


@pytest.mark.slow
def test_the_report_counts_the_answers_that_would_have_come_too_late():
    cohort = curves(40, seed=0)
    stay = np.resize([104, 105, 300, np.nan], 40)
    text = "steps: {one: {order: [First, Second], then: [{answer: ill}]}}"
    cohort = replace(cohort, catalogue=parse_catalogue(SERIAL | {"positive": "ill"}))
    model = train(
        replace(cohort, minutes_available=stay),
        TrainingSettings(error_prices=[ERROR_PRICE], jobs=1),
        Listener(),
        protocol=read(text, cohort.catalogue),
    )
    late, ill = cohort.labels[::4].sum(), cohort.labels[~np.isnan(stay)].sum()
    page = render_report(model)
    assert f"had left or died, for 10 of 30 patients, and for {late} of the {ill} with" in page
    assert "Repeats First, 60 to 90 minutes after its sample" in page
    assert "rise = trop_2 - trop" in page


CODED = {"codes": [{"system": "lab", "code": "TN"}]}


@pytest.mark.parametrize(
    "fields, message",
    [
        (
            {"findings": {"trop": CODED, "noise": CODED}},
            "one result would fill both.*'repeats: First'",
        ),
        ({"tests": [FIRST | {"turnaround": 91}, SECOND, SCAN]}, "'Second' could never be chosen"),
    ],
)
def test_training_refuses(fields, message):
    with pytest.raises(CatalogueError, match=message):
        train(curves(30, seed=0, **fields), TrainingSettings(), Listener())


def test_recoding_reaches_the_repeats_and_cannot_change_what_was_learnt():
    model = fit_model(curves(30, seed=0, findings={"trop_2": {"title": "Later"}}), [ERROR_PRICE])

    def recoded(**fields):
        return recode(model, parse_catalogue(SERIAL | fields)).catalogue

    titled = {"rise": {"formula": "trop_2 - trop", "title": "Rise"}}
    catalogue = recoded(findings={"trop": CODED}, derived=titled)
    assert catalogue.finding("trop_2").codes and catalogue.finding_title("rise") == "Rise"
    with pytest.raises(CatalogueError, match=r"derived\.rise\.formula"):
        recoded(derived={"rise": "trop - trop_2"})
    with pytest.raises(CatalogueError, match="one result would fill both"):
        recoded(findings={"trop": CODED, "noise": CODED})
