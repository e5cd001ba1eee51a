"""The service in this process, for tests that need no real server."""

from contextlib import contextmanager

import pytest
from fastapi.testclient import TestClient
from sqlalchemy import text

from workup.advice import advice
from workup_cli import main
from workup_service.app import create_app
from workup_service.callers import at_terminal
from workup_service.operations import create_key
from workup_service.settings import ServiceSettings


@contextmanager
def running(models, database_url, **settings):
    """A client of one worker. Two of these on one database behave as two workers."""
    app = create_app(ServiceSettings(models=models, database=database_url, **settings))
    with TestClient(app, base_url="http://localhost") as client:
        yield client


def key_headers(client, role="clinical", tenant="default", name="test"):
    """Make a key, which also secures the service, and return the header that sends it."""
    store = client.app.state.store
    _, key = store.run_now(lambda tx: create_key(tx, name, role), at_terminal(tenant))
    return {"Authorization": f"Bearer {key}"}


def start(client, headers=None, **body):
    response = client.post("/sessions", json=body, headers=headers)
    assert response.status_code == 201, response.text
    return response.json()


def report(client, session, observations=None, headers=None, **body):
    body["observations"] = observations or {}
    response = client.post(f"/sessions/{session['id']}/observe", json=body, headers=headers)
    assert response.status_code == 200, response.text
    return response.json()


def refusal(response):
    """The status and code of a well-formed problem."""
    assert response.headers["content-type"] == "application/problem+json", response.text
    problem = response.json()
    assert problem["status"] == response.status_code
    assert problem["title"] and problem["detail"]
    return response.status_code, problem["code"]


def warning_codes(session):
    return [warning["code"] for warning in session["warnings"]]


def meanwhile(monkeypatch, act, when=lambda case: True):
    """Call `act` in the middle of the next such advice. It would hang if that held any lock."""
    case_state = advice.case_state

    def interrupted(model, *cases):
        if any(map(when, cases)):
            monkeypatch.setattr(advice, "case_state", case_state)
            act()
        return case_state(model, *cases)

    monkeypatch.setattr(advice, "case_state", interrupted)


def sql(client, statement, **parameters):
    """Run a statement on the service's database, behind its back."""
    with client.app.state.store.engine.begin() as connection:
        result = connection.execute(text(statement), parameters)
        # Plain tuples, since a row's own text is cut short, and tests search it.
        return [tuple(row) for row in result] if result.returns_rows else None


def command(monkeypatch, capsys, *arguments):
    """Run the command line in this process. Returns its exit code, stdout and stderr."""
    capsys.readouterr()
    monkeypatch.setattr("sys.argv", ["workup", *map(str, arguments)])
    with pytest.raises(SystemExit) as ended:
        main()
    return ended.value.code, *capsys.readouterr()
