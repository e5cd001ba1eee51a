"""The console as its user meets it, with the API beside it to check what it shows."""

import httpx
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

PATIENCE_MS = 90_000
expect.set_options(timeout=PATIENCE_MS)

WCAG = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]

# The catalogue's rule orders the marker for this patient, whatever the model has learned.
NEEDS_MARKER = {"age": 60, "enzyme": 150}


class Console:
    """One tab. It records what no test may cause: errors, pop-ups and outside requests."""

    def __init__(self, context, url):
        self.url, self.page = url, context.new_page()
        self.api = httpx.Client(base_url=url, trust_env=False, timeout=PATIENCE_MS / 1000)
        self.origins = [url]
        self.faults, self.requests = [], []
        # A browser logs every refused request. A test that causes one names it here.
        self.expected_failures = []
        self.page.set_default_timeout(PATIENCE_MS)
        self.page.on("console", self._logged)
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("dialog", self._popped_up)
        context.on("request", self._requested)
        self.advice = self.page.get_by_role("region", name="Advice")
        self.heading = self.advice.get_by_role("heading", level=2)
        self.dialog = self.page.get_by_role("dialog")
        self.news = self.page.locator("main .news")

    def _logged(self, message):
        expected = message.text.startswith("Failed to load resource") and any(
            str(failure) in message.text for failure in self.expected_failures
        )
        if message.type in ("error", "warning") and not expected:
            self.faults.append(message.text)

    def _popped_up(self, dialog):
        self.faults.append(f"A script ran: {dialog.message}")
        dialog.dismiss()

    def _requested(self, request):
        self.requests.append(request.url)
        if not request.url.removeprefix("blob:").startswith(tuple(f"{o}/" for o in self.origins)):
            self.faults.append(f"A request left the server: {request.url}")

    def open(self, address="/"):
        self.page.goto(f"{self.url}/#{address}")

    def post(self, path, **body):
        return self.api.post(path, json=body).raise_for_status().json()

    def begin(self, observations=None, model="clinic", **body):
        """Begin a work-up through the API, and open it."""
        session = self.post("/sessions", model=model, observations=observations or {}, **body)
        self.open(f"/episodes/{session['id']}")
        expect(self.heading).to_be_visible()
        return session

    @property
    def session(self):
        """What the service holds for the work-up on show."""
        expect(self.heading).to_be_visible()
        return self.api.get(f"/sessions/{self.page.url.rpartition('/')[2]}").json()

    def panel(self, name):
        return self.page.get_by_role("region", name=name, exact=True)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.page.get_by_role("link", name=name, exact=True)

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def alert(self):
        return self.page.get_by_role("alert").filter(visible=True)

    def press(self, name):
        """Press a button that changes the work-up, and wait for the new advice."""
        self.redrawn_by(self.button(name).click)

    def redrawn_by(self, action, part=None):
        before = (part or self.heading).element_handle()
        action()
        before.wait_for_element_state("hidden")

    def open_test(self, name):
        self.field("Any other test").select_option(name)
        self.button("Open test").click()
        expect(self.dialog).to_be_visible()

    def find(self, text):
        """Search the board, on which other tests' patients have waited longer."""
        self.field("Find a patient").fill(text)
        self.redrawn_by(self.button("Search").click, self.page.locator(".listing > *").first)

    def return_to_tab(self):
        self.page.locator(":root > body").dispatch_event("visibilitychange")

    def accessibility_faults(self):
        # The report's frame runs no script, so axe cannot enter it.
        options = {"runOnly": WCAG, "resultTypes": ["violations"], "iframes": 0, "preload": 0}
        return Axe().run(self.page, options=options).response["violations"]

    def tab_to(self, control):
        for _ in range(60):
            if control.evaluate("control => control === document.activeElement"):
                return
            self.page.keyboard.press("Tab")
        raise AssertionError(f"The Tab key does not reach {control}.")


def shown_chance(probability):
    if 0.01 <= probability <= 0.99:
        return f"{int(100 * probability + 0.5)}%"
    return "<1%" if probability < 0.01 else ">99%"
