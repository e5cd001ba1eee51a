"""What any release offered is still offered. `record.py` makes the JSON files."""

import json
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.released.compare import losses
from tests.released.record import surface

RELEASES = {
    path.stem: json.loads(path.read_text()) for path in sorted(Path(__file__).parent.glob("*.json"))
}

# Defaults that changed on purpose, because they alter no result.
HARMLESS = ("--jobs > default: was '1', and is '-1'",)


@pytest.fixture(scope="module")
def present(tmp_path_factory):
    return surface(tmp_path_factory.mktemp("surface"))


def test_the_present_version_is_recorded():
    assert version("workup") in RELEASES


@pytest.mark.parametrize(
    ("release", "part"), [(release, part) for release, parts in RELEASES.items() for part in parts]
)
def test_nothing_released_is_lost(present, release, part):
    lost = losses(RELEASES[release][part], present[part])
    lost = [line for line in lost if not line.endswith(HARMLESS)]
    assert not lost, "\n".join(lost)


@pytest.mark.parametrize("release", RELEASES)
def test_the_audit_action_of_every_route_is_recorded(release):
    """A new route needs a step in `audit_actions.py` before it is released."""
    assert set(RELEASES[release]["operations"]) <= set(RELEASES[release]["audit actions"])
