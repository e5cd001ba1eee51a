"""A work-up's note, and filing it exactly once."""

import base64
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from fhir.resources.R4B.documentreference import DocumentReference

from tests.service.sign_in.vendor import bearer
from tests.support.service import key_headers, report, start

NOTES = "/fhir/DocumentReference"
TAKEN = datetime.now(UTC) - timedelta(hours=2)


class Workup:
    def __init__(self, vendor, service, scope="patient/DocumentReference.crs", **opening):
        self.vendor, self.service, self.key = vendor, service, key_headers(service)
        self.patient = vendor.admit("Ida", "Berg", "1970-01-01")
        known = {"age": 60, "chol": {"value": 400, "observed_at": TAKEN.isoformat()}}
        opening |= {"model": "heart", "patient_ref": self.patient, "observations": known}
        self.session = start(service, self.key, **opening)
        self.path = f"/sessions/{self.session['id']}/note"
        vendor.context |= {"scope": scope, "encounter": "e7"}
        self.launch()

    def launch(self):
        self.token = bearer(self.vendor.launch(self.service, self.patient))
        self.note = self.service.get(self.path, headers=self.token).json()

    def file(self):
        return self.service.post(self.path, json={"id": self.note["id"]}, headers=self.token)

    @property
    def filed(self):
        return self.vendor.held("DocumentReference", self.patient)


@pytest.fixture
def workup(vendor, service):
    return Workup(vendor, service)


def test_the_note_gives_the_answer_its_results_and_its_model(workup):
    model = workup.session["model"]
    for words in (
        "Likely diagnosis: Coronary artery disease",
        f"- Total cholesterol: 400 mg/dL ({TAKEN:%Y-%m-%d %H:%M} UTC)",
        f"version {model['version']}",
        " ".join(model["intended_use"].split()),
    ):
        assert words in workup.note["text"]


def test_it_is_filed_once_by_racing_requests_and_later_launches(workup):
    with ThreadPoolExecutor(4) as pool:
        assert 200 in pool.map(lambda _: workup.file().status_code, range(4))
    workup.launch()
    assert workup.note["filed"] and workup.file().is_success
    [sent] = workup.filed
    document = DocumentReference.model_validate(sent)
    assert document.author[0].reference == "Practitioner/ada"
    assert document.context.encounter[0].reference == "Encounter/e7"
    text = base64.b64decode(sent["content"][0]["attachment"]["data"]).decode()
    assert text == workup.note["text"]


@pytest.mark.parametrize("keeps_id", [True, False])
def test_a_retry_after_a_lost_reply_files_nothing_more(workup, monkeypatch, keeps_id):
    monkeypatch.setattr("workup_service.sessions.filings._SETTLES_IN", timedelta(0))
    monkeypatch.setattr(workup.service.app.state.settings, "cds_fetch_timeout", 1)
    workup.vendor.delays = {NOTES: 1.5}
    assert "may have been filed" in workup.file().json()["detail"]
    workup.vendor.delays = {}
    if not keeps_id:
        for field in ("identifier", "description", "content"):
            del workup.filed[0][field]
    assert workup.file().is_success == keeps_id
    assert len(workup.filed) == 1


@pytest.mark.parametrize(
    ("status", "words"), [(403, "was not filed"), (500, "may have been filed")]
)
def test_a_note_that_did_not_arrive_is_sent_again(workup, status, words):
    workup.vendor.refusals = {NOTES: status}
    assert words in workup.file().json()["detail"]
    workup.vendor.refusals = {}
    assert workup.file().json()["filed"] and len(workup.filed) == 1


def test_a_request_that_may_still_arrive_is_waited_for(workup):
    workup.vendor.refusals = {NOTES: 504}
    workup.file()
    workup.vendor.refusals = {}
    assert "still on its way" in workup.file().json()["detail"] and not workup.filed


def test_only_the_note_that_was_shown_is_filed(workup):
    report(workup.service, workup.session, {"chol": 120}, workup.key)
    assert (workup.file().status_code, workup.filed) == (412, [])


def test_filing_needs_the_scope_and_a_silent_trial_has_no_note(vendor, service):
    reader = Workup(vendor, service, scope="patient/DocumentReference.rs patient/*.read")
    assert (reader.note["may_file"], reader.file().status_code) == (False, 403)
    assert Workup(vendor, service, shadow=True).note["status"] == 404
