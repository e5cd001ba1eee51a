import shutil
from contextlib import ExitStack, closing

import pytest
from playwright.sync_api import sync_playwright

from tests.service.console.driver import Console
from tests.service.console.models import write_models
from tests.support.server import Server
from tests.support.tools import skip_outside_ci

_BROWSERS = ("chromium", "chromium-browser", "google-chrome")
_QUIET = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


@pytest.fixture(scope="session")
def chromium():
    return next(filter(None, map(shutil.which, _BROWSERS)), None) or skip_outside_ci(
        "the console's tests need chromium on PATH"
    )


# Not for the whole session: Playwright keeps an event loop running, which other tests would meet.
@pytest.fixture(scope="module")
def browser(chromium):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_QUIET)


@pytest.fixture(scope="session")
def models(chromium, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    write_models(folder)
    return folder


@pytest.fixture(scope="session")
def server(models):
    with Server(models) as server:
        yield server


@pytest.fixture
def open_tab(browser, server):
    """Opens consoles, and fails the test if any of them met a fault."""
    consoles = []
    with ExitStack() as stack:

        def opened(url=server.url, **device):
            context = stack.enter_context(browser.new_context(locale="en-GB", **device))
            consoles.append(Console(context, url))
            stack.enter_context(closing(consoles[-1].api))
            return consoles[-1]

        yield opened
    assert [fault for console in consoles for fault in console.faults] == []


@pytest.fixture
def console(open_tab):
    return open_tab()
