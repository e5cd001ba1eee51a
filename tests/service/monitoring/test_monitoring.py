from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from itertools import compress

import numpy as np
import pytest

from tests.support.cohorts import clinic_cohort
from tests.support.service import key_headers, running
from workup import save_model
from workup.client import Client, ServiceError
from workup.decision import play
from workup.messages import Patient
from workup.record import Observation, Row
from workup_service.monitoring import drift, measured
from workup_service.sessions import Change, Charge, begin
from workup_training.describe import describe
from workup_training.describe.reference import binned

NOW = datetime(2026, 1, 1, tzinfo=UTC)


def findings_of(cohort, row):
    catalogue = cohort.catalogue
    return {
        name: levels[int(value)] if (levels := catalogue.finding(name).level_names) else value
        for name, value in zip(catalogue.columns, cohort.values[row].tolist(), strict=True)
    }


def follow_advice(client, findings, **options):
    session = client.create_session(**options)
    while session.next:
        session = client.observe(session.id, {n: findings[n] for n in session.next.findings})
    return session


def test_the_figures_are_those_of_the_sessions(described_models, database_url):
    cohort = clinic_cohort(30, seed=5)
    truth = [cohort.catalogue.labels[label] for label in cohort.labels]
    with running(described_models, database_url) as http:
        client = Client("http://localhost", http=http)
        done = [follow_advice(client, findings_of(cohort, row)) for row in range(30)]
        for session, label in zip(done[:24], truth, strict=False):
            client.record_outcome(session.id, label)
        client.cancel(follow_advice(client, findings_of(cohort, 0)).id, "Wrong patient.")
        # Against the advice, and closed before it reached a diagnosis.
        stray = client.observe(client.create_session(error_price=3000).id, {"marker": 5})
        client.record_outcome(stray.id, "ill")
        report = client.monitoring("clinic")

    spent = [session.cost.spent for session in done]
    pairs = [(label, s.diagnosis.label) for s, label in zip(done[:24], truth, strict=False)]
    right = sum(true == given for true, given in pairs)
    assert report["volume"]["sessions"] == 31
    assert report["volume"]["by_status"] == {"closed": 25, "diagnosed": 6}
    assert report["spend"]["total"] == pytest.approx(sum(spent) + 9)
    assert report["spend"]["mean"]["value"] == pytest.approx(np.mean(spent), abs=1e-5)
    assert report["advice"]["followed"] == sum(session.revision - 1 for session in done)
    assert report["advice"]["departed"] == 1
    outcomes = report["outcomes"]
    assert (outcomes["confirmed"], outcomes["scored"], outcomes["correct"]) == (25, 24, right)
    assert outcomes["unadjusted"]["accuracy"]["value"] == pytest.approx(right / 24, abs=1e-5)
    assert outcomes["accuracy"]["low"] < right / 24 <= outcomes["accuracy"]["high"]
    assert outcomes["coverage"]["value"] == 0.8
    assert outcomes["confusion"]["ill"]["well"] == pairs.count(("ill", "well"))
    assert outcomes["unadjusted"]["sensitivity"]["value"] == pytest.approx(
        pairs.count(("ill", "ill")) / truth[:24].count("ill"), abs=1e-5
    )
    by_price = {each["error_price"]: each["sessions"] for each in report["by_error_price"]}
    assert by_price == {300: 30, 3000: 1}


def test_a_report_covers_one_tenant_and_its_window(described_models, database_url):
    with running(described_models, database_url) as http:
        north, south = (key_headers(http, tenant=tenant) for tenant in ("north", "south"))
        times = [http.post("/sessions", headers=north).json()["created_at"] for _ in range(3)]

        def report(headers, **query):
            return http.get("/models/clinic/monitoring", headers=headers, params=query).json()

        assert report(north, since=times[1])["volume"]["sessions"] == 2
        assert report(north, until=times[1])["volume"]["sessions"] == 1
        limited = report(north, limit=2)["volume"]
        assert (limited["sessions"], limited["analysed"]) == (3, 2)
        empty = report(south)
        assert (empty["volume"]["by_version"], empty["outcomes"]["accuracy"]) == ({}, None)
        assert report({})["status"] == 401
        assert report(north, sinse=times[0])["status"] == 422
        assert report(north, version="none")["status"] == 404
        token = north["Authorization"].split()[1]
        with pytest.raises(ServiceError, match="Did you mean 'clinic'"):
            Client("http://localhost", token, http=http).monitoring("clinik")


def test_a_withdrawn_version_keeps_its_own_report(described, tmp_path):
    newer, url = (
        replace(described, points=described.points[:1]),
        f"sqlite:///{tmp_path / 'workup.db'}",
    )
    for version in (described, newer):
        save_model(version, tmp_path / "models" / "clinic")
        with running(tmp_path / "models", url) as http:
            follow_advice(Client("http://localhost", http=http), findings_of(clinic_cohort(1), 0))
    with running(tmp_path / "models", url) as http:
        withdrawal = {"version": described.version, "reason": "Harmful."}
        http.post("/models/clinic/withdraw", json=withdrawal).raise_for_status()
        report = http.get("/models/clinic/monitoring", params={"version": described.version}).json()
    assert (report["version"], report["spend"]["finished"]) == (described.version, 1)
    assert report["volume"]["by_status"] == {"closed": 1}
    assert report["volume"]["by_version"] == {described.version: 1, newer.version: 1}


@cache
def new_session(described):
    return begin(described, "clinic", Change(), now=NOW, tenant="t").session


def session_with(model, findings, brought=False):
    tests = {model.catalogue.test_of[name].name for name in findings}
    return replace(
        new_session(model),
        timeline={name: Observation(name, value) for name, value in findings.items()},
        row=Row(used={name: name for name in findings}),
        charges=tuple(Charge(test, 0, brought) for test in tests),
    )


def sessions_on_pathway(model, cohort):
    """What following the advice would store, without a request for each step."""
    asked = play(model, model.point(), cohort.values).tests_asked
    known = asked[:, model.rules.test_of_column]
    return [
        session_with(model, dict(compress(findings_of(cohort, row).items(), known[row])))
        for row in range(len(cohort))
    ]


def test_patients_like_the_cohort_seldom_raise_an_alarm(described):
    alarms = 0
    for seed in range(60):
        trained = describe(described, clinic_cohort(300, seed=1000 + seed))
        sessions = sessions_on_pathway(
            described, clinic_cohort((30, 300)[seed % 2], seed=2000 + seed)
        )
        alarms += bool(drift(trained, sessions).drifted)
    assert alarms <= 3  # 0.6 expected at worst, plus three standard deviations


def test_the_pathways_own_selection_is_not_drift(described):
    def enzymes_of_the_ill(seed):
        cohort = clinic_cohort(1000, seed=seed)
        return cohort.values[cohort.labels == 0, described.catalogue.column_index["enzyme"]]

    selected = binned(described.reference["findings"]["enzyme"], enzymes_of_the_ill(1))
    point = replace(described.point(), summary={"findings": {"enzyme": selected}})
    selective = replace(described, points=(point,))
    for brought, drifted in ((False, []), (True, ["enzyme"])):
        sessions = [
            session_with(described, {"enzyme": value}, brought) for value in enzymes_of_the_ill(2)
        ]
        assert drift(selective, sessions).drifted == drifted


def test_a_recalibrated_assay_is_named(described):
    cohort = clinic_cohort(200, seed=8)
    cohort.values[:, described.catalogue.column_index["enzyme"]] *= 1.4
    found = drift(described, sessions_on_pathway(described, cohort))
    enzyme = next(each for each in found.findings if each.finding == "enzyme")
    assert "enzyme" in found.drifted and "age" not in found.drifted
    assert enzyme.outside_training_range > 0
    assert enzyme.observed[-1] > 2 * enzyme.expected[-1]


def test_little_data_is_never_called_stable(described):
    sessions = sessions_on_pathway(described, clinic_cohort(100, seed=9))
    for found in (
        drift(described, sessions[:10]),
        drift(replace(described, reference={}), sessions),
    ):
        assert {finding.status for finding in found.findings} == {"too_few"}


def test_repeat_visits_do_not_narrow_the_interval(described):
    findings = findings_of(clinic_cohort(1), 0)
    change = Change(results={name: Observation(name, value) for name, value in findings.items()})
    session = begin(described, "clinic", change, now=NOW, tenant="t").session
    visits = [
        replace(session, patient=Patient(f"p{n}"), outcome=("ill", "well")[n % 2])
        for n in range(20)
    ]
    once = measured(described, visits)[None].logged.outcomes.accuracy
    assert (once.low, once.high) == pytest.approx((0.299, 0.701), abs=0.006)  # Wilson, 10 of 20
    assert measured(described, 5 * visits)[None].logged.outcomes.accuracy == once
