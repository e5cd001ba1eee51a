"""Signing in and launching, as a person does them, and the patient data that tests share."""

from datetime import UTC, datetime
from urllib.parse import urlencode

from sqlalchemy import create_engine, func

from workup_service.storage.tables import sign_ins

CHOLESTEROL, GLUCOSE, PRESSURE = "2093-3", "1558-6", "8480-6"
BORN = f"{datetime.now(UTC).year - 60}-01-01"
BEDSIDE = {"age": 60, "sex": "female", "cp": "asymptomatic", "trestbps": 140}
# The table's other rows are the keys for unsaved values.
TOKENS = func.length(sign_ins.c.sealed) > 32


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


def framed(console, hospital, patient, **context):
    """The console in a frame of the record system's page, which has another origin."""
    launched = urlencode(hospital.launch(patient, appContext="heart", **context))
    console.page.goto(hospital.chart_url(f"{console.url}/launch?{launched}"))
    authorise(console.page.frames[1], "ada")
    return console.page.frames[1]
