"""The type check that `make lint` runs must notice a slip between the console and the API."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.tools import skip_outside_ci

ROOT = Path(__file__).resolve().parents[3]
SCRIPTS = "service/workup_service/console/static"
SLIPS = """
import { get, post } from "./api.js";

const session = await get("/sessions/{id}", { id: "1" });
session.cost.spend;
(await get("/chart")).sessions[0].patient_reference;
(await get("/models/{name}", { name: "heart" })).catalogue.tests[0].colums;
await get("/session/{id}");
await post("/sessions/{id}/observe", { retracts: [] }, session);
export const untyped = (reply) => reply.anything;
"""


@pytest.mark.slow
def test_a_misspelt_field_or_route_fails_the_type_check(tmp_path):
    if not (ROOT / "node_modules").is_dir():
        skip_outside_ci("the console's checks are not installed: run npm ci")
    for folder in (SCRIPTS, "tests/service/console/types"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for name in ("node_modules", "package.json", "tsconfig.json"):
        (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / SCRIPTS / "slips.js").write_text(SLIPS)
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(["npm", "run", "types"], cwd=tmp_path, env=env, check=True, capture_output=True)

    checked = subprocess.run(
        ["node_modules/.bin/tsc"], cwd=tmp_path, capture_output=True, text=True, check=False
    )

    errors = [line for line in checked.stdout.splitlines() if "/slips.js(" in line]
    slips = ["'spend'", "'patient_reference'", "'colums'", "/session/{id}", "'retracts'", "'reply'"]
    assert checked.returncode != 0
    assert [slip for slip in slips if not any(slip in error for error in errors)] == []
