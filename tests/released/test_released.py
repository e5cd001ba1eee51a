"""What the last release's manual showed is still offered. `record.py` makes surface.json."""

import json

import pytest

from tests.released.compare import losses
from tests.released.record import RECORD, surface
from tests.support.manual import page

RELEASED = json.loads(RECORD.read_text())

# Each deliberate break, as a part of its line in the comparison, with the words in the changelog
# that tell an upgrader of it. A release empties this.
BREAKS = {}


@pytest.fixture(scope="module")
def present(tmp_path_factory):
    return surface(tmp_path_factory.mktemp("surface"))


@pytest.mark.parametrize("part", RELEASED)
def test_nothing_released_is_lost_without_an_upgrade_step(present, part):
    changelog = page("../CHANGELOG.md")
    told = [loss for loss, words in BREAKS.items() if words in changelog]
    lost = losses(RELEASED[part], present[part])
    lost = [line for line in lost if not any(loss in line for loss in told)]
    assert not lost, "\n".join(lost)
