"""The page from a cohort to going live, run as written."""

import json
import re
import shlex

import pytest

from tests.support.manual import DOCS, blocks, shell
from tests.support.server import WORKUP, Process
from workup import load_model


@pytest.mark.slow
def test_the_way_to_going_live_runs_as_written(tmp_path):
    checkout, folder = tmp_path / "checkout", tmp_path / "workup-adoption"
    checkout.mkdir()
    (checkout / "docs").symlink_to(DOCS)
    script = "".join(blocks("going-live.md", "sh"))
    before, serve, after = re.split(r"(?m)^workup (serve .*)$", script)
    assert "edited" in shell(before, checkout)
    assert (folder / "edited.yaml").read_text() != (folder / "present.yaml").read_text()
    assert "business case" in (folder / "report.html").read_text("utf-8").lower()
    approved, local = (load_model(folder / name) for name in ("approved", "models/abdomen"))
    assert local.training["adapted_from"] == approved.version

    in_folder = f'cd {shlex.quote(str(folder))} && exec "$@"'
    with Process(["sh", "-c", in_folder, "sh", *WORKUP, *serve.split()]) as server:
        shell(after.replace("http://127.0.0.1:8000", server.url), folder)
    silent, trial, live = (
        json.loads((folder / f"{name}.json").read_text()) for name in ("silent", "trial", "live")
    )
    assert (silent["next"], silent["diagnosis"], silent["cost"]["spent"]) == (None, None, 326)
    assert (trial["worked_out"], trial["pathway"]["outcomes"]["correct"]) == (1, 1)
    assert trial["saving"]["value"] > 0
    assert live["next"] or live["diagnosis"]
