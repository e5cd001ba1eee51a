"""The commands in the integration pages do what those pages say."""

import re
from pathlib import Path

import httpx

from tests.support.manual import blocks, shell
from tests.support.server import Server
from workup import load_catalogue, load_model
from workup.catalogue import Code

ROOT = Path(__file__).resolve().parents[3]


def test_each_format_runs_against_the_shipped_model(tmp_path):
    with Server() as server:
        script = "".join(blocks("integration.md", "sh"))
        output = shell(script.replace("http://localhost:8000", server.url), tmp_path)
        [session] = httpx.get(f"{server.url}/sessions", trust_env=False).json()["sessions"]
        assert "MRN-77" not in server.log and "239.754" not in server.log
    expected = {"trestbps": 150.012, "sex": "male", "chol": 239.754, "fbs": "yes"}
    assert session["observations"].items() > expected.items()
    for text in (
        "unknown_code",
        "MSA|AA|MSG-1",
        '"ServiceRequest"',
        f"Next test: {session['next']['title']}",
    ):
        assert text in output


def test_the_catalogue_example_loads_and_the_recode_example_adds_its_code(tmp_path):
    (tmp_path / "example.yaml").write_text(*blocks("codes.md", "yaml"))
    assert load_catalogue(tmp_path / "example.yaml").finding("fbs").threshold.value == 120
    (tmp_path / "models").symlink_to(ROOT / "models")
    shell("".join(blocks("codes.md", "sh")), tmp_path)
    codes = load_model(tmp_path / "site/models/heart").catalogue.finding("chol").codes
    assert Code(system="99LAB", code="CHOL") in codes


def test_every_reason_for_skipping_is_documented():
    files = (*ROOT.glob("service/**/*.py"), *ROOT.glob("core/workup/catalogue/*.py"))
    source = "".join(file.read_text("utf-8") for file in files)
    codes = set(re.findall(r'Unusable\(\s*"(\w+)"', source))
    page = (ROOT / "docs/integration.md").read_text("utf-8")
    assert len(codes) > 15 and not [code for code in codes if f"`{code}`" not in page]
