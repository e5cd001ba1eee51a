"""Signing in through a real OpenID provider, and what is kept when a sign-in ends."""

import time
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

from playwright.sync_api import expect
from sqlalchemy import create_engine, select

from tests.service.console.driver import NEEDS_MARKER, Console
from tests.service.console.sign_in.steps import (
    TOKENS,
    as_tab,
    authorise,
    expire_sign_ins,
    sign_in,
)
from workup_service.storage.tables import sign_ins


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
