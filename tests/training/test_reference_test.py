"""`refer_to`: a referral means one test, which the work-up itself never orders."""

import numpy as np
import pytest

from workup import CatalogueError, load_model, save_model
from workup.catalogue import (
    catalogue_data,
    loss_matrix,
    parse_catalogue,
    referral_for,
    with_every_test,
)
from workup.decision import REFER, RULE_OUT
from workup.model import recode
from workup.report import render_report
from workup_training.evaluation import USUAL_CARE_METHOD, validate_model
from workup_training.settings import TrainingSettings
from workup_training.tables import read_cohort
from workup_training.train import Listener, train

CT = {"name": "CT", "columns": ["ct"], "cost": 400, "burden": 100}
CATALOGUE = {
    "label": "injury",
    "positive": "yes",
    "refer_to": "CT",
    "categorical": ["ct"],
    "findings": {"ct": {"missing": ["none ordered"]}},
    "tests": [CT, {"name": "Bedside", "columns": ["signs"], "cost": 0}],
}


def write_patients(path, count=300, ct=True):
    """The doctors scanned those with clear signs. Returns who was injured, and who scanned."""
    rng = np.random.default_rng(0)
    ill = rng.random(count) < 0.2
    signs = rng.normal(2.0 * ill)
    results = np.where(
        signs > 0.3, np.where(ill, "injury", "normal"), ["", "none ordered"] * (count // 2)
    )
    rows = zip(signs.round(2), np.where(ill, "yes", "no"), results, strict=True)
    lines = [("signs", "injury", "ct"), *rows]
    path.write_text("\n".join(",".join(map(str, line[: 2 + ct])) for line in lines))
    return ill, signs > 0.3


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    ill, scanned = write_patients(folder / "patients.csv")
    cohort = read_cohort(folder / "patients.csv", parse_catalogue(CATALOGUE))
    settings = TrainingSettings(error_prices=[10_000], jobs=1)
    save_model(train(cohort, settings, Listener(), evaluate=False), folder / "model")
    return load_model(folder / "model"), cohort, ill, scanned


def test_the_reference_test_is_the_cost_of_a_referral_and_no_finding(trained):
    catalogue = trained[0].catalogue
    assert (catalogue.columns, catalogue.referral_cost, catalogue.refer_to) == (
        ("signs",),
        500,
        "CT",
    )
    assert parse_catalogue(catalogue_data(catalogue)).reference_test == catalogue.reference_test
    assert "ct" in with_every_test(catalogue).columns


def test_without_thresholds_a_patient_is_referred_where_that_is_cheaper_than_a_mistake(trained):
    catalogue = trained[0].catalogue
    referral = referral_for(catalogue, loss_matrix(catalogue), 10_000)
    assert (referral.rule_out, referral.rule_in) == pytest.approx((0.05, 0.95))
    dear = referral_for(catalogue, loss_matrix(catalogue), 600)
    assert not dear.answers(np.array([[0.49, 0.51], [0.9, 0.1]]))[1].any()


def test_usual_care_refers_those_who_had_the_test_and_clears_the_rest(trained):
    model, cohort, _, scanned = trained
    episodes = USUAL_CARE_METHOD.play(model, model.point(), cohort)
    assert (episodes.disposition == np.where(scanned, REFER, RULE_OUT)).all()
    page = render_report(model, validation=validate_model(model, cohort.take(np.arange(48))))
    assert "Sent for CT" in page and ">Referred<" not in page


def test_a_table_without_the_reference_test_is_read_with_a_warning(trained, tmp_path):
    write_patients(path := tmp_path / "later.csv", ct=False)
    warnings = []
    cohort = read_cohort(path, trained[0].catalogue, trained=True, warn=warnings.append)
    assert cohort.referred is None and "not known who had 'CT'" in warnings[0]


def test_recoding_keeps_the_reference_test_and_its_price(trained):
    model = trained[0]
    assert recode(model, parse_catalogue(CATALOGUE)).catalogue.referral_cost == 500
    dearer = parse_catalogue(CATALOGUE | {"tests": [CT | {"cost": 900}, CATALOGUE["tests"][1]]})
    assert recode(model, dearer, prices=True).catalogue.referral_cost == 1000
    with pytest.raises(CatalogueError, match="referral_cost"):
        recode(model, dearer)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"refer_to": "MRI"}, "unknown"),
        ({"positive": None}, "as 'positive'"),
        ({"referral_cost": 5}, "leave out referral_cost"),
        ({"diagnoses": {"yes": {"requires": ["CT"]}}}, "can need it"),
        ({"eligibility": [{"finding": "ct", "op": "==", "value": "normal"}]}, "read its findings"),
    ],
)
def test_a_catalogue_that_contradicts_its_reference_test_is_refused(change, words):
    with pytest.raises(CatalogueError, match=words):
        parse_catalogue(CATALOGUE | change)
