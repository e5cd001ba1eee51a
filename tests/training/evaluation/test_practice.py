"""Usual care and a present protocol as rivals, through to the business case."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.safety_floor import CATALOGUE, PRICES, QUICK, SHIFTS
from tests.core.report.test_page import text_of
from tests.support.cohorts import clinic_cohort, task_for
from tests.support.committee import REQUIRES
from tests.support.protocols import following
from workup import CohortError, SettingsError
from workup.catalogue import parse_catalogue
from workup.decision import REFER, play
from workup.protocol import Origin, load_protocol
from workup.report import business_case, practice_notes, render_report
from workup_training.describe import describe
from workup_training.evaluation import (
    USUAL_CARE_METHOD,
    Outcomes,
    cross_validated_evaluation,
    validate_model,
)
from workup_training.evaluation.differences import cost_per_error_avoided
from workup_training.fitting import Cohort, as_model
from workup_training.methods import written_method
from workup_training.tables import read_cohort

PROTOCOL = """
steps:
  only:
    order: [t0]
    then:
      - {when: [{finding: t0, op: ">", value: 0.5}], answer: ill}
      - {answer: well}
"""


def draw_records(patients, seed):
    """The same patients as recorded, and complete. Later tests follow a high first result."""
    rng = np.random.default_rng([seed, 0])
    ill = rng.random(patients) < 0.3
    noise = 0.6 * rng.standard_normal((patients, 1)) + 0.8 * rng.standard_normal((patients, 4))
    values = noise + np.outer(ill, SHIFTS)
    done = rng.random(values.shape) < 1 / (1 + np.exp(0.5 - values[:, :1]))
    done[:, 0] = True
    complete = Cohort(CATALOGUE, values, ill.astype(int))
    return replace(complete, values=np.where(done, values, np.nan)), complete


@pytest.fixture(scope="module")
def hospital(tmp_path_factory):
    """A model, records whose doctors call everyone ill, and figures without and with a protocol."""
    recorded, complete = draw_records(400, seed=1)
    task = task_for(complete, (200, 1000))
    model = describe(as_model(task, QUICK.fit(task)), complete)
    vars(model)["version"] = "stand-in"  # its parts cannot be saved, and so have no hash
    # Too few patients for the plain rivals, which are not the subject here.
    cohort = replace(recorded, usual_answers=np.ones(400, int)).take(np.arange(48))
    (path := tmp_path_factory.mktemp("protocol") / "today.yaml").write_text(PROTOCOL)
    protocol = load_protocol(path, model.catalogue)
    return model, cohort, validate_model(model, cohort), validate_model(model, cohort, protocol)


def test_usual_care_is_the_recorded_tests_and_the_doctors_answer(hospital):
    _, cohort, evaluation, _ = hospital
    usual, row = evaluation["usual_care"][1], evaluation["rows"][1]
    spend = (~np.isnan(cohort.values) @ PRICES).mean()
    assert usual["mean_cost"]["value"] == pytest.approx(spend, abs=1e-5) and spend < PRICES.sum()
    assert (usual["sensitivity"]["value"], usual["specificity"]["value"]) == (1, 0)
    assert usual["difference"]["spend"]["value"] == pytest.approx(
        row["mean_cost"] - spend, abs=1e-5
    )


def test_the_business_case_scales_to_a_year_and_reprices_exactly(hospital):
    model, cohort, evaluation, _ = hospital
    case, row = business_case(model.catalogue, evaluation, 1000, 4800), evaluation["rows"][1]
    misses = (1 - row["sensitivity"]) * cohort.labels.sum()
    [ours] = [choice for choice in case.alternatives if choice.error_price == 1000]
    assert ours.misses == pytest.approx(100 * misses, abs=0.1)
    savings = {name: -cash["value"] for name, cash, _, _ in case.scenarios}
    usage = evaluation["points"][1]["test_usage"]["t3"]["value"]
    spared = 4800 * 60 * (np.mean(~np.isnan(cohort.values[:, 3])) - usage)
    assert savings["t3 at 2 × its price"] - savings["As measured"] == pytest.approx(spared, abs=1)
    assert [choice.spend for choice in case.alternatives] == sorted(
        c.spend for c in case.alternatives
    )
    [today] = [choice for choice in case.alternatives if choice.error_price is None]
    # Today is dearer and makes more mistakes, but it misses nobody.
    cheapest = case.alternatives[0]
    assert today.spend > cheapest.spend and today.errors > cheapest.errors and not today.dominated


def test_against_a_cheap_protocol_the_page_says_that_there_is_no_saving(hospital):
    model, _, _, evaluation = hospital
    text = text_of(render_report(model, 1000, validation=evaluation, patients_per_year=5000))
    assert text.index("The business case") < text.index("The model proposes")
    assert "a year, against the present protocol" in text and "There is no saving on tests" in text
    first_page = text[text.index("The business case") : text.index("The model proposes")]
    assert "Cash for tests (units) 1,000" in first_page and "--" not in first_page
    assert "business case" not in render_report(model, validation=evaluation).lower()


def test_a_choice_with_fewer_misses_is_not_dominated_where_a_miss_is_dearer(hospital):
    model, cohort, evaluation, _ = hospital
    dearer = model.catalogue.model_copy(update={"error_costs": {"ill": {"well": 20.0}}})
    choices = {c.error_price: c for c in business_case(dearer, evaluation, 1000, 48).alternatives}
    missed = (1 - evaluation["rows"][1]["sensitivity"]) * cohort.labels.sum()
    assert choices[None].misses == 0 < choices[1000].misses == pytest.approx(missed, abs=0.01)
    assert not choices[None].dominated


def test_the_verdict_names_more_mistakes_and_a_stand_in_for_the_doctors(hospital):
    model, cohort, _, _ = hospital
    guessing = replace(model, max_tests=0)
    for answers, words in (
        (cohort.labels, "more patients would be given a wrong"),
        (None, "stands in for them"),
    ):
        evaluation = validate_model(guessing, replace(cohort, usual_answers=answers))
        assert words in " ".join(practice_notes(model, evaluation, 1000, 100))


def test_a_choice_is_dominated_by_one_that_is_shown_to_miss_no_more(hospital):
    model, _, evaluation, _ = hospital
    practice = deepcopy(evaluation["usual_care"][0])
    practice["difference"]["misses"] = {"value": -0.1, "low": -0.15, "high": -0.05}
    case = business_case(model.catalogue, evaluation | {"usual_care": [practice]}, 200, 100)
    assert [choice.error_price for choice in case.alternatives if choice.dominated] == [None]


def test_a_protocol_pays_no_more_than_the_model_for_a_test_that_the_record_lacks(
    hospital, tmp_path
):
    model, cohort = hospital[:2]
    (path := tmp_path / "today.yaml").write_text(PROTOCOL.replace("t0", "t3"))
    [today, _] = validate_model(model, cohort, load_protocol(path, model.catalogue))["protocol"]
    assert np.isnan(cohort.values[:, 3]).any() and today["difference"]["referrals"]["value"] == 0


def test_usual_care_is_the_same_beside_any_model():
    """A protocol's right to refer and a floor's weights belong to the model."""
    model, cohort = following(rules=REQUIRES), clinic_cohort(300, seed=3, missing=0.3)
    cohort = cohort.take(model.rules.eligible(cohort.values, None))
    point = model.point()
    floored = replace(point, losses=point.losses * [[30], [1]])
    plain, beside_floor = (USUAL_CARE_METHOD.play(model, p, cohort) for p in (point, floored))
    assert (plain.diagnosis == beside_floor.diagnosis).all()
    assert not plain.conclusive.all() and not (plain.disposition == REFER).any()


def test_a_present_protocol_is_measured_in_the_folds_and_its_referrals_are_priced(
    hospital, tmp_path
):
    model, cohort = hospital[:2]
    (path := tmp_path / "today.yaml").write_text(PROTOCOL.replace("answer: well", "refer: true"))
    protocol = load_protocol(path, model.catalogue)
    method = written_method(protocol)
    task = method.prepared(replace(task_for(cohort, (1000,)), present_protocol=protocol))
    evaluation = cross_validated_evaluation("protocol", method, task)
    for measure in ("accuracy", "auc", "return"):
        assert evaluation["protocol"][0][measure] == evaluation["points"][0][measure]

    learnt = protocol.model_copy(update={"learnt_from": Origin(patients=9, fingerprint="c0")})
    evaluation = validate_model(model, cohort, learnt)
    assert "The protocol was learnt from" in evaluation["warnings"][-1]
    page = render_report(model, 1000, validation=evaluation, patients_per_year=5000)
    assert "a referral counts as 500" in text_of(page)


def test_the_cost_per_error_avoided_has_an_interval_or_says_why_not(hospital):
    model, _, _, evaluation = hospital

    def intervals(ratio):
        """Of a model that is made to avoid errors against the cheap protocol."""
        practice = deepcopy(evaluation["protocol"][1])
        practice["difference"]["errors"]["value"] = -0.1
        practice["per_error_avoided"][0]["ratio"] = ratio
        if ratio == "stored before there were intervals":
            del practice["per_error_avoided"]
        case = business_case(model.catalogue, evaluation | {"protocol": [practice]}, 1000, 100)
        return [choice.interval for choice in case.alternatives]

    assert intervals({"value": 90, "low": 60, "high": 1500}) == ["", "60 to 1,500"]
    assert intervals(None) == ["", "cannot be bounded"]
    assert intervals("stored before there were intervals") == ["", "not measured"]


def test_the_interval_of_the_cost_per_error_avoided_holds_the_true_cost(hospital):
    model, count, rng = hospital[0], 400, np.random.default_rng(0)
    cohort = draw_records(count, seed=2)[1]
    played = play(model, model.point(), cohort.values)

    def choice(wrong, spend):
        episodes = replace(played, diagnosis=cohort.labels ^ wrong, spend=spend)
        return Outcomes(cohort, 1000, episodes)

    held = []
    for _ in range(300):
        # A fifth of the patients get a test for 100, which prevents an error in half of them.
        tested = rng.random(count) < 0.2
        today = choice(tested & (rng.random(count) < 0.5), np.zeros(count))
        ours = choice(np.zeros(count, bool), 100.0 * tested)
        found = cost_per_error_avoided(ours, today)
        assert found == cost_per_error_avoided(today, ours)
        assert found["high"] < 2.5 * found["low"]
        held.append(found["low"] < 200 < found["high"])
    assert np.mean(held) >= 0.93
    assert cost_per_error_avoided(ours, choice(np.arange(count) < 2, np.zeros(count))) is None


def test_a_business_case_needs_an_evaluation(hospital):
    with pytest.raises(SettingsError, match="without --no-evaluate"):
        render_report(hospital[0], patients_per_year=100)


def test_the_doctors_answers_are_read_and_never_guessed(tmp_path):
    catalogue = parse_catalogue(
        {"label": "y", "tests": [{"name": "t", "columns": ["t"], "cost": 1}]}
    )
    said = ["Ill", "well", "", "sprain"] * 5
    rows = [f"{n},{'ill' if n % 2 else 'well'},{answer},x" for n, answer in enumerate(said)]
    (path := tmp_path / "cohort.csv").write_text("\n".join(["t,y,said,other", *rows]))
    catalogue, warnings = catalogue.model_copy(update={"ignore": ("other", "said")}), []
    cohort = read_cohort(path, catalogue, usual_answer="said", warn=warnings.append)
    labels = cohort.catalogue.labels
    assert cohort.usual_answers[:4].tolist() == [labels.index("ill"), labels.index("well"), -1, -1]
    assert any(text.startswith("10 cells of 'said', first in row 4") for text in warnings)
    with pytest.raises(SettingsError, match="holds the diagnosis"):
        read_cohort(path, catalogue, usual_answer="y")
    with pytest.raises(CohortError, match="No cell of 'other'"):
        read_cohort(path, catalogue, usual_answer="other")
