"""Signing in through a real OpenID provider, and launching from a patient's chart."""

import time
from base64 import b64decode
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

import pytest
from fhir.resources.R4B.servicerequest import ServiceRequest
from playwright.sync_api import expect
from sqlalchemy import create_engine, func, select

from tests.service.console.driver import NEEDS_MARKER, Console
from tests.service.console.hospital_systems import HANDLE, Hospital
from tests.support.hospital import Chart
from tests.support.record_system import MRN
from tests.support.server import Server
from workup_service.storage.tables import sign_ins

KEY = "a-key-for-this-test-only-0123456789"
CHOLESTEROL, GLUCOSE, PRESSURE = "2093-3", "1558-6", "8480-6"
BORN = f"{datetime.now(UTC).year - 60}-01-01"
BEDSIDE = {"age": 60, "sex": "female", "cp": "asymptomatic", "trestbps": 140}
# The table's other rows are the keys for unsaved values.
TOKENS = func.length(sign_ins.c.sealed) > 32


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('sign-in') / 'workup.db'}"


@pytest.fixture(scope="module")
def running(models, database):
    server = Server(models, database, env={"WORKUP_BOOTSTRAP_KEY": KEY})
    with Hospital(server.url) as hospital:
        server.env |= hospital.settings()
        with server:
            yield server, hospital


@pytest.fixture
def server(running):
    return running[0]


@pytest.fixture
def hospital(running):
    running[1].scene(forged=None, down=False)
    return running[1]


@pytest.fixture
def console(open_tab, hospital):
    console = open_tab()
    console.origins += [hospital.provider, hospital.origin]
    console.expected_failures = [401]
    console.api.headers["Authorization"] = f"Bearer {KEY}"
    return console


def authorise(page, user):
    page.get_by_label("User").fill(user)
    page.get_by_role("button", name="Log in").click()


def sign_in(console, user):
    console.button("Sign in with your hospital account").click()
    authorise(console.page, user)


def launch_url(console, hospital, patient):
    return f"{console.url}/launch?{urlencode(hospital.launch(patient, appContext='heart'))}"


def launch(console, hospital, patient, user="ada"):
    console.page.context.clear_cookies()
    console.page.goto(launch_url(console, hospital, patient))
    authorise(console.page, user)


def as_tab(console):
    token = console.page.evaluate("() => JSON.parse(sessionStorage['workup.credential']).secret")
    return {"Authorization": f"Bearer {token}"}


def expire_sign_ins(database):
    """The rows are deleted, since a report of typing that is under way could extend them."""
    with create_engine(database).begin() as sql:
        sql.execute(sign_ins.delete().where(TOKENS))


def test_groups_give_roles_and_history_names_the_person(console, hospital):
    page, banner = console.page, console.page.get_by_role("banner")
    session = console.post("/sessions", model="heart")
    console.open(f"/episodes/{session['id']}")
    expect(console.button("Sign in with your hospital account")).to_be_focused()
    assert console.accessibility_faults() == []
    sign_in(console, "ada")
    expect(banner).to_contain_text("Ada Okafordefault · clinical")
    assert page.url == f"{console.url}/#/episodes/{session['id']}"
    console.press("Mark as ordered")
    console.link("History").click()
    expect(page.locator(".timeline > li").last).to_contain_text("Ada Okafor")

    ended = as_tab(console)
    with page.expect_response("**/sign-in"):
        console.button("Sign out").click()
    sign_in(console, "ben")
    expect(banner).to_contain_text("Ben Lindqvistdefault · read only")
    assert hospital.scene()["authorisations"][-1]["prompt"] == "login"
    assert console.api.get("/whoami", headers=ended).status_code == 401
    trail = console.api.get("/audit", params={"actor": "oidc:ada"}).json()["entries"]
    assert {"sign_in", "observe", "sign_out"} <= {entry["action"] for entry in trail}


def test_a_reply_that_fails_a_check_signs_nobody_in(console, hospital):
    console.expected_failures += [403, 503]
    console.open()
    start = console.button("Sign in with your hospital account")
    start.click()
    console.button("Deny").click()
    expect(console.dialog).to_contain_text("did not sign you in (access_denied)")

    start.click()
    console.page.wait_for_url("**/interaction/*")
    asked = hospital.scene()["authorisations"][-1] | {"state": "of-another-sign-in"}
    console.page.goto(f"{hospital.provider}/auth?{urlencode(asked)}")
    authorise(console.page, "ada")
    expect(console.dialog).to_contain_text("does not belong to the sign-in that this tab began")

    for claims, words in (
        ({"nonce": "of-another-sign-in"}, "'nonce'"),
        ({"iss": "https://another.example"}, "'iss'"),
        ({"aud": "another-client"}, "'aud'"),
        ({"exp": int(time.time()) - 120}, "expired"),
        ({"signature": "AAAA"}, "bad_signature"),
        ({"auth_time": int(time.time()) - 3600}, "did not ask you to log in"),
        ({"groups": ["porters"]}, "None of your groups has a role"),
    ):
        hospital.scene(forged=claims)
        # The provider remembers the last person, and must still ask who is there.
        sign_in(console, "ada")
        expect(console.dialog).to_contain_text(words)

    hospital.scene(forged=None, down=True)
    start.click()
    expect(console.alert()).to_contain_text("The sign-in provider cannot be reached.")
    hospital.scene(down=False)
    sign_in(console, "ada")
    expect(console.page.get_by_role("banner")).to_contain_text("Ada Okafor")


def test_an_idle_console_signs_out_although_it_polls(console, database):
    page = console.page
    page.clock.install()
    console.open("/episodes")
    sign_in(console, "ada")
    expect(console.field("Find a patient")).to_be_visible()
    token = as_tab(console)
    page.clock.fast_forward("10:00")
    with page.expect_response("**/sign-in/renew"):
        console.field("Find a patient").press("a")
    page.clock.fast_forward("14:00")
    assert as_tab(console) == token
    page.clock.fast_forward("01:10")
    expect(console.dialog).to_contain_text("signed out after 15 minutes without use")

    # A tab that was closed tells nobody, so the service has its own deadline.
    sign_in(console, "ada")
    expect(page.get_by_role("banner")).to_contain_text("Ada Okafor")
    expect(console.field("Find a patient")).to_have_value("a")
    with create_engine(database).begin() as sql:
        latest = max(sql.scalars(select(sign_ins.c.expires_at).where(TOKENS)))
        assert timedelta(minutes=15) < latest - datetime.now(UTC) <= timedelta(minutes=16)
    expire_sign_ins(database)
    console.return_to_tab()
    expect(console.dialog).to_contain_text("no longer accepted")


def test_signing_out_ends_every_tab_and_a_closed_tab_lets_nobody_in(console, hospital):
    console.open()
    sign_in(console, "ada")
    expect(console.button("Sign out")).to_be_visible()
    second = Console(console.page.context, console.url)
    second.open()
    console.page.keyboard.press("Shift")
    second.button("Sign in with your hospital account").click()
    expect(second.page.get_by_role("banner")).to_contain_text("Ada Okafor")
    token = as_tab(second)
    console.button("Sign out").click()
    expect(second.dialog).to_contain_text("signed out in another tab")
    assert console.api.get("/whoami", headers=token).status_code == 401

    sign_in(second, "ada")
    expect(second.button("Sign out")).to_be_visible()
    second.page.goto("about:blank")
    sign_in(console, "ben")
    expect(console.page.get_by_role("banner")).to_contain_text("Ben Lindqvist")
    second.api.close()


def test_values_and_patient_come_back_to_the_same_person_only(console, database):
    page = console.page
    session = console.post("/sessions", model="clinic", observations=NEEDS_MARKER)
    console.open(f"/episodes/{session['id']}")
    sign_in(console, "ada")
    console.field("marker").fill("6.54")
    console.button("Cancel work-up").click()
    console.field("Reason").fill("Seen elsewhere")
    expire_sign_ins(database)
    console.button("Cancel it for good").click()
    sign_in(console, "ben")
    expect(page.get_by_role("main")).to_contain_text("cannot begin a work-up")
    assert session["id"] not in page.url

    console.button("Sign out").click()
    sign_in(console, "ada")
    expect(console.field("marker")).to_have_value("6.54")
    expect(page.get_by_role("main")).to_contain_text("Reason: Seen elsewhere")
    console.press("Save result")
    assert console.session["observations"]["marker"] == 6.54
    expect(page.get_by_role("main")).not_to_contain_text("not saved yet")


def test_a_new_launch_gives_back_values_for_that_patient_only(console, hospital, database):
    patient, other = (hospital.admit(name, "Lind", "1960-02-02") for name in ("Una", "Tove"))
    launch(console, hospital, patient)
    console.field("Budget (optional)").fill("77")
    expire_sign_ins(database)
    console.button("Start work-up").click()
    expect(console.dialog).to_contain_text("Open workup from the chart")
    launch(console, hospital, other)
    expect(console.field("Budget (optional)")).to_have_value("")
    launch(console, hospital, patient)
    expect(console.field("Budget (optional)")).to_have_value("77")


def test_a_launch_offers_the_record_starts_a_work_up_and_resumes_it(console, hospital, server):
    page, banner = console.page, console.panel("Patient")
    patient = hospital.admit("Ngozi", "Müller", "1961-03-09")
    cholesterol = hospital.add_result(patient, CHOLESTEROL, 6.5, "mmol/L")
    hospital.add_result(patient, GLUCOSE, 150, "mg/dL")
    launch(console, hospital, patient)
    expect(banner).to_contain_text("Ngozi MüllerBorn9 Mar 1961")
    record = console.panel("Results in the record")
    taken = datetime.fromisoformat(cholesterol["effectiveDateTime"]).astimezone()
    expect(record.locator("li").filter(has_text="6.5 mmol/L")).to_contain_text(f"{taken:%Y, %H:%M}")
    assert console.accessibility_faults() == []
    record.get_by_label("Fasting glucose").uncheck()
    console.button("Start work-up").click()

    session = console.session
    assert session["observations"].keys() == {"age", "sex", "chol"}
    assert (session["patient_ref"], session["cost"]["spent"]) == (patient, 0)
    assert session["identifiers"][0]["system"] == MRN
    page.mouse.wheel(0, 2000)
    expect(banner).to_be_in_viewport()

    hospital.add_result(patient, PRESSURE, 150, "mmHg", days_ago=0)
    cholesterol["status"] = "entered-in-error"
    launch(console, hospital, patient, "cy")
    news = console.panel("New in the record")
    expect(news.locator("li")).to_contain_text(["150 mmHg", "taken back in the record"])
    expect(news).not_to_contain_text("glucose")
    assert console.session["revision"] == 1
    console.press("Accept what is ticked")
    resumed = console.session
    assert resumed["id"] == session["id"]
    assert resumed["observations"].keys() == {"age", "sex", "trestbps"}
    console.link("History").click()
    expect(page.locator(".timeline > li")).to_contain_text(["Dr Ada Okafor", "smart:cy"])
    assert not any(word in server.log for word in (patient, "Ngozi", *hospital.scene()["granted"]))


def test_only_what_was_shown_is_accepted_and_a_failed_read_says_so(console, hospital):
    console.expected_failures += [412, 503]
    patient = hospital.admit("Ida", "Berg", "1970-01-01")
    cholesterol = hospital.add_result(patient, CHOLESTEROL, 200, "mg/dL")
    launch(console, hospital, patient)
    record = console.panel("Results in the record")
    expect(record).to_contain_text("200 mg/dL")
    cholesterol["valueQuantity"]["value"] = 300
    console.button("Start work-up").click()
    expect(console.alert()).to_contain_text("The record has changed since it was shown.")
    expect(record).to_contain_text("300 mg/dL")

    hospital.scene(granted={})
    console.page.reload()
    expect(record).to_contain_text("The record could not be read")
    console.button("Start work-up").click()
    assert console.session["observations"] == {}


def test_a_card_launches_the_console_with_or_without_a_session(console, hospital):
    chart = Chart(console.api)
    chart.ref = hospital.admit("Lena", "Card", "1955-06-07")
    link = {"url": f"{console.url}/launch", "type": "smart", "appContext": "heart"}
    [with_session] = Chart(console.api).open().cards()
    [without] = chart.cards("order-select", [chart.order(status="draft")])
    assert with_session["links"] == without["links"] == [{"label": "Open in workup"} | link]


def test_the_chart_s_doubts_about_its_patient_reach_the_work_up(console, hospital):
    launch(console, hospital, hospital.admit("Old", "Gone", "1930-01-01", deceasedBoolean=True))
    expect(console.panel("Results in the record")).to_contain_text("has died")
    console.button("Start work-up").click()
    expect(console.heading).to_have_text("No advice No test is proposed")

    patient = hospital.admit("Wrong", "Age", "2000-01-01")
    console.post("/sessions", model="heart", patient_ref=patient, observations={"age": 80})
    launch(console, hospital, patient)
    expect(console.panel("New in the record")).to_contain_text("may be another patient's")
    console.press("Note this on the work-up")
    console.press("The message is right")
    expect(console.panel("New in the record")).to_contain_text("Sex: female")


def test_a_second_launch_leaves_nothing_of_the_first_patient(console, hospital):
    page = console.page
    first, second = (
        hospital.admit("Ann", "First", "1950-01-01"),
        hospital.admit("Bo", "Second", "1980"),
    )
    theirs = console.post("/sessions", model="heart", patient_ref=first)
    page.goto(hospital.chart_url(launch_url(console, hospital, first), "about:blank"))
    one, other = page.frames[1:]
    authorise(one, "ada")
    expect(one.get_by_role("region", name="Advice")).to_be_visible()
    expect(one.locator("#patient")).to_contain_text("Ann First")

    other.goto(launch_url(console, hospital, second))
    expect(other.locator("#patient")).to_contain_text("Bo SecondBorn1980")
    expect(other.get_by_role("button", name="Start work-up")).to_be_visible()
    one.locator("body").dispatch_event("visibilitychange")
    expect(one.get_by_role("dialog")).to_contain_text("Open workup from the chart")
    one.evaluate("() => location.reload()")
    expect(one.locator("#patient")).to_be_empty()
    expect(one.get_by_role("dialog")).to_contain_text("Open workup from the chart")

    console.expected_failures += [403]
    other.evaluate("id => { location.hash = `/episodes/${id}` }", theirs["id"])
    expect(other.get_by_role("main")).to_contain_text("reaches only that patient's work-ups")


def test_a_launch_reaches_no_other_patient_by_any_route(console, hospital):
    theirs = console.post("/sessions", model="heart", patient_ref="someone-else")
    launch(console, hospital, hospital.admit("Eve", "Third", "1975-05-05"))
    expect(console.panel("Patient")).to_be_visible()
    token, reached = as_tab(console), set()
    paths = console.api.get("/openapi.json").json()["paths"] | {"/worklist": ["post"]}
    for path, methods in paths.items():
        for method in methods:
            address = path.format(id=theirs["id"], name="heart")
            if console.api.request(method, address, headers=token).status_code != 403:
                reached.add((method, path.split("/")[1]))
    assert reached == {
        ("get", part) for part in ("models", "whoami", "healthz", "readyz", "metrics")
    }


def test_only_listed_systems_and_practitioners_launch_or_frame_it(console, hospital, server):
    console.expected_failures += [403]
    page, patient = console.page, hospital.admit("Kim", "Fourth", "1990-09-09")
    hospital.requests.clear()
    page.goto(f"{console.url}/launch?{urlencode({'iss': f'{hospital.origin}/other', 'launch': 1})}")
    expect(console.dialog).to_contain_text("not listed in WORKUP_SMART_ISSUERS")
    assert hospital.requests == []

    launch(console, hospital, patient, "portal")
    expect(console.dialog).to_contain_text("Only a practitioner may launch workup")
    asked = hospital.scene()["authorisations"][-1]
    assert (asked["aud"], asked["code_challenge_method"]) == (hospital.fhir, "S256")

    # The same chart page, under an origin that is not listed.
    unlisted = hospital.origin.replace("127.0.0.1", "localhost")
    console.origins.append(unlisted)
    page.goto(hospital.chart_url(f"{console.url}/").replace(hospital.origin, unlisted, 1))
    expect(page.frames[1].locator(".masthead")).to_have_count(0)
    console.faults = [fault for fault in console.faults if "frame-ancestors" not in fault]


def framed(console, hospital, patient, **context):
    """The console in a frame of the record system's page, which has another origin."""
    launched = urlencode(hospital.launch(patient, appContext="heart", **context))
    console.page.goto(hospital.chart_url(f"{console.url}/launch?{launched}"))
    authorise(console.page.frames[1], "ada")
    return console.page.frames[1]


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


def test_a_card_s_link_starts_a_work_up_for_its_patient(console):
    chart = Chart(console.api)
    prefetch, number = chart.prefetch(), {"system": "urn:oid:1.2.3", "value": "MRN-4471"}
    prefetch["patient"]["identifier"] = [number]
    [card] = chart.cards("order-select", [chart.order(status="draft")], prefetch=prefetch)
    console.open(f"/?model=heart&card={card['uuid']}")
    sign_in(console, "ada")
    console.button("Start work-up").click()
    assert (console.session["patient_ref"], console.session["identifiers"]) == (chart.ref, [number])


def test_an_open_work_up_follows_the_record(console, hospital):
    patient = hospital.admit("Olga", "Open", BORN)
    known = BEDSIDE | {"exang": "no", "oldpeak": 0, "slope": "upsloping"}
    console.post("/sessions", model="heart", patient_ref=patient, observations=known)
    console.expected_failures += [412]
    order = hospital.add_order(patient, CHOLESTEROL)
    launch(console, hospital, patient)
    expect(console.news).to_contain_text("Ordered: Total cholesterol")
    order["status"] = "revoked"
    console.return_to_tab()
    expect(console.news).to_contain_text("Order cancelled: Total cholesterol")
    expect(console.heading).to_contain_text("Total cholesterol")

    news = console.panel("New in the record")
    pressure = hospital.add_result(patient, PRESSURE, 170, "mmHg", days_ago=-0.001)
    hospital.add_result(patient, GLUCOSE, 150, "mg/dL")
    console.return_to_tab()
    expect(news).to_contain_text("in place of the typed 140")
    news.get_by_label("Fasting glucose").uncheck()
    pressure |= {"status": "corrected", "valueQuantity": {"value": 175, "unit": "mmHg"}}
    console.button("Accept what is ticked").click()
    expect(news).to_contain_text("175 mmHg")
    expect(news.get_by_label("Fasting glucose")).not_to_be_checked()
    assert console.accessibility_faults() == []
    console.press("Accept what is ticked")
    assert console.session["observations"]["trestbps"] == 175

    console.page.get_by_text("1 result in the record left out").click()
    console.redrawn_by(console.page.get_by_role("button", name="after all").click)
    assert console.session["observations"]["fbs"] == "yes"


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
