"""A service that trusts a hospital's OpenID provider and its record system."""

import pytest

from tests.service.console.hospital_systems import Hospital
from tests.support.server import Server

KEY = "a-key-for-this-test-only-0123456789"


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
