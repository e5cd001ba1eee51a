"""Launching from a chart or a card: who may launch, and which patient they reach."""

from urllib.parse import urlencode

from playwright.sync_api import expect

from tests.service.console.sign_in.steps import (
    as_tab,
    authorise,
    expire_sign_ins,
    launch,
    launch_url,
    sign_in,
)
from tests.support.hospital import Chart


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


def test_a_card_launches_the_console_with_or_without_a_session(console, hospital):
    chart = Chart(console.api)
    chart.ref = hospital.admit("Lena", "Card", "1955-06-07")
    link = {"url": f"{console.url}/launch", "type": "smart", "appContext": "heart"}
    [with_session] = Chart(console.api).open().cards()
    [without] = chart.cards("order-select", [chart.order(status="draft")])
    assert with_session["links"] == without["links"] == [{"label": "Open in workup"} | link]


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


def test_a_card_s_link_starts_a_work_up_for_its_patient(console):
    chart = Chart(console.api)
    prefetch, number = chart.prefetch(), {"system": "urn:oid:1.2.3", "value": "MRN-4471"}
    prefetch["patient"]["identifier"] = [number]
    [card] = chart.cards("order-select", [chart.order(status="draft")], prefetch=prefetch)
    console.open(f"/?model=heart&card={card['uuid']}")
    sign_in(console, "ada")
    console.button("Start work-up").click()
    assert (console.session["patient_ref"], console.session["identifiers"]) == (chart.ref, [number])
