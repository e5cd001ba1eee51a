"""The service's pages under docs/, and the OpenAPI examples, against the service itself."""

import re
import shutil
import subprocess

import pytest

from tests.support.manual import DOCS, page, shell
from tests.support.server import Server
from tests.support.tools import skip_outside_ci

pytestmark = pytest.mark.slow


def test_every_route_is_documented(api):
    manual = "".join(path.read_text(encoding="utf-8") for path in DOCS.glob("*.md"))
    paths = api.get("/openapi.json").json()["paths"]
    assert [path for path in paths if f"{path}`" not in manual] == []


def test_the_docs_page_needs_no_internet(api):
    addresses = re.findall(r'(?:src|href)="([^"]+)"', api.get("/docs").text)
    assert len(addresses) >= 2
    assert all(address.startswith("/") and api.get(address).is_success for address in addresses)


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        (
            "../README.md",
            ['"TSH"', '["Not hypothyroid",22.78]', '"Total thyroxine', '["Primary hypothyroidism"'],
        ),
        ("api.md", ['"closed"', '"outcome"', "Did you mean 'chol'?"]),
        (
            "security.md",
            ['"roles":["admin"]', '"entries":', "Differences: 0.", "Nothing was erased"],
        ),
    ],
)
def test_the_commands_on_a_page_run(name, printed, sqlite_url, tmp_path):
    if not shutil.which("jq") or "--json" not in subprocess.getoutput("curl --help all"):
        skip_outside_ci("jq, or a curl with --json, is not installed")
    with Server(database_url=sqlite_url) as server:
        commands = "\n".join(re.findall(r"^\$ (.+)", page(name), re.MULTILINE))
        script = f"export WORKUP_DATABASE='{sqlite_url}'\n{commands}"
        output = shell(script.replace("localhost:8000", server.url), tmp_path)
    assert [words for words in printed if words not in output] == []
