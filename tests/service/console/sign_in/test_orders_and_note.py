"""What the console sends to the record system: draft orders and the note."""

from base64 import b64decode

from fhir.resources.R4B.servicerequest import ServiceRequest
from playwright.sync_api import expect

from tests.service.console.hospital_systems import HANDLE
from tests.service.console.sign_in.steps import BEDSIDE, BORN, framed, launch


def test_the_advised_round_goes_to_the_record_as_drafts(console, hospital):
    page, patient = console.page, hospital.admit("Rita", "Round", BORN)
    session = console.post("/sessions", model="heart", patient_ref=patient, observations=BEDSIDE)
    advised = [session["next"]["test"], *session["next"]["together"]]
    offered = {"smart_web_messaging_origin": hospital.origin, "smart_web_messaging_handle": HANDLE}
    frame = framed(console, hospital, patient, encounter="e7", **offered)
    send = frame.get_by_role("button", name="Send as draft orders")
    page.evaluate("title => { window.refuses = title }", session["next"]["title"])
    send.click()
    expect(frame.get_by_role("main")).to_contain_text("refused the draft")
    page.evaluate("() => { window.refuses = null }")
    send.click()
    expect(frame.get_by_role("main")).to_contain_text("Sign the drafts in the record system")
    page.wait_for_function("() => received.at(-1).messageType === 'ui.launchActivity'")

    *drafts, review = (message["payload"] for message in page.evaluate("() => received"))
    orders = [ServiceRequest.model_validate(draft["resource"]) for draft in drafts]
    assert len(orders) == len(advised)
    assert {(o.status, o.subject.reference, o.encounter.reference) for o in orders} == {
        ("draft", f"Patient/{patient}", "Encounter/e7")
    }
    locations = [f"ServiceRequest/{place + 1}" for place in range(len(orders))]
    assert review["activityParameters"] == {"draftOrderLocations": locations}
    assert console.api.get(f"/sessions/{session['id']}").json()["pending"] == []


def test_with_no_messaging_the_order_must_still_be_placed(console, hospital):
    patient = hospital.admit("Mona", "Mark", BORN)
    console.post("/sessions", model="heart", patient_ref=patient, observations=BEDSIDE)
    launch(console, hospital, patient)
    expect(console.advice).to_contain_text("Place the order in the record system")
    console.press("Mark as ordered")
    expect(console.advice).to_contain_text("The order must still be placed")


def test_the_note_is_copied_and_filed_from_a_frame(console, hospital):
    patient = hospital.admit("Nora", "Note", BORN)
    known = BEDSIDE | {"sex": "male", "cp": "atypical angina"}
    session = console.post("/sessions", model="heart", patient_ref=patient, observations=known)
    console.post(f"/sessions/{session['id']}/outcome", diagnosis="0")
    console.page.context.grant_permissions(["clipboard-read"], origin=hospital.origin)
    frame = framed(console, hospital, patient, scope="patient/DocumentReference.write")
    frame.get_by_role("button", name="Note", exact=True).click()
    dialog = frame.get_by_role("dialog")
    dialog.get_by_role("button", name="Copy").click()
    expect(dialog).to_contain_text("Copied.")
    copied = console.page.evaluate("() => navigator.clipboard.readText()")
    dialog.get_by_role("button", name="File in the record").click()
    expect(dialog).to_contain_text("Filed in the record.")
    [filed] = hospital.held("DocumentReference", patient)
    assert b64decode(filed["content"][0]["attachment"]["data"]).decode() == copied
