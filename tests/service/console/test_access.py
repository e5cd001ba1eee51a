"""The console on a service that has keys."""

import pytest
from playwright.sync_api import expect

from tests.service.console.driver import NEEDS_MARKER
from tests.support.server import Server
from workup_service.callers import at_terminal
from workup_service.operations import create_key, revoke_key
from workup_service.storage import open_store


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('keys') / 'workup.db'}"


@pytest.fixture(scope="module")
def server(models, database):
    with Server(models / "clinic", database) as server:
        yield server


@pytest.fixture
def store(server, database):
    with open_store(database) as store:
        yield store


@pytest.fixture
def console(open_tab):
    console = open_tab()
    console.expected_failures = [401]
    return console


def new_key(store, role="clinical", tenant="default", name="test"):
    return store.run_now(lambda tx: create_key(tx, name, role), at_terminal(tenant))[1]


def revoke(store, key):
    store.run_now(lambda tx: revoke_key(tx, key), at_terminal())


def sign_in(console, key):
    console.field("API key or token").fill(key)
    console.button("Sign in").click()


def open_work_up(console, writer, reader, **body):
    console.api.headers["Authorization"] = f"Bearer {writer}"
    session = console.post("/sessions", observations=NEEDS_MARKER, **body)
    console.open(f"/episodes/{session['id']}")
    sign_in(console, reader)
    expect(console.heading).to_have_text("Next test marker")
    return session


def test_a_key_is_asked_for_kept_in_the_tab_and_forgotten(console, store):
    page, key = console.page, new_key(store, tenant="empty")
    console.open("/episodes")
    sign_in(console, "wk_wrong")
    expect(console.alert()).to_have_text("That key or token was not accepted.")
    for _ in range(3):
        page.keyboard.press("Escape")
    sign_in(console, f" Bearer {key} ")
    expect(page.get_by_role("main")).to_contain_text("No work-up has been begun yet.")

    page.reload()
    console.link("New work-up").click()
    console.button("Start work-up").click()
    expect(console.panel("Pathway").locator(".node").first).to_be_visible()
    console.link("clinic").click()
    expect(page.frame_locator("iframe").get_by_role("heading", level=1)).to_be_visible()
    assert not any(key in url for url in console.requests)
    assert page.context.storage_state() == {"cookies": [], "origins": []}

    console.button("Sign out").click()
    expect(console.field("API key or token")).to_be_visible()
    assert key not in page.evaluate("() => JSON.stringify({ ...sessionStorage, ...localStorage })")
    for document in ("report", "flowchart"):
        assert console.api.get(f"/models/clinic/{document}").status_code == 401


def test_an_auditor_reads_and_is_offered_no_change(console, store):
    open_work_up(console, new_key(store), new_key(store, "audit"))
    main = console.page.get_by_role("main")
    expect(console.page.get_by_role("banner")).to_contain_text("read only")
    expect(main.get_by_role("button")).to_have_text(["Enlarge"])
    expect(main.get_by_role("textbox")).to_have_count(0)
    console.link("New work-up").click()
    expect(main).to_contain_text("cannot begin a work-up")


def test_a_colleague_finds_nothing_of_someone_whose_key_was_revoked(console, store):
    page, key = console.page, new_key(store)
    open_work_up(console, new_key(store), key, patient_ref="p-4711")
    address = page.url.partition("#")[2]
    revoke(store, key)
    console.field("marker").fill("6.54")
    console.button("Save result").click()
    expect(console.dialog).to_contain_text("no longer accepted. Your last change was not saved.")
    left = page.content() + page.url + page.evaluate("() => JSON.stringify({ ...sessionStorage })")
    assert not any(trace in left for trace in ("p-4711", "6.54", address))

    sign_in(console, new_key(store, "audit", name="Night auditor"))
    expect(page.get_by_role("main")).to_contain_text("cannot begin a work-up")
    console.open(address)
    assert "marker" not in console.session["observations"]
    expect(page.get_by_role("main").get_by_role("textbox")).to_have_count(0)


def test_back_after_signing_out_shows_nothing_of_the_last_user(console, store):
    page = console.page
    console.open("/episodes")
    sign_in(console, new_key(store, tenant="north"))
    console.field("Find a patient").fill("mrn|4711")
    console.button("Search").click()
    expect(page.get_by_role("main")).to_contain_text("No episodes match.")
    console.link("Models").click()
    console.button("Sign out").click()
    sign_in(console, new_key(store, tenant="west"))
    expect(page.get_by_role("banner")).to_contain_text("west")
    page.go_back()
    expect(console.field("Find a patient")).to_have_value("")
    assert not any("4711" in url for url in console.requests)


def test_a_waiting_request_does_not_pass_to_another_tenant(console, store):
    first, second = new_key(store, tenant="north"), new_key(store, tenant="south")
    console.open()
    sign_in(console, first)
    console.field("Patient reference (optional)").fill("of-the-north")
    revoke(store, first)
    console.button("Start work-up").click()
    sign_in(console, second)
    expect(console.page.get_by_role("banner")).to_contain_text("south")
    expect(console.field("Patient reference (optional)")).to_have_value("")
    listed = console.api.get("/sessions", headers={"Authorization": f"Bearer {second}"})
    assert listed.json()["sessions"] == []
