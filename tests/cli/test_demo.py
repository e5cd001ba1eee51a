"""`workup demo`, as a real process outside the checkout."""

import socket
import time

import pytest

from tests.support.server import WORKUP, Process
from tests.support.tables import workup
from workup.client import Client

pytestmark = pytest.mark.slow


def test_the_demo_shows_a_round_a_referral_and_a_red_flag_and_keeps_serving(tmp_path):
    with Process([*WORKUP, "demo"], env={"TMPDIR": str(tmp_path)}) as demo:
        deadline = time.monotonic() + 300
        while "Ctrl-C" not in demo.log and time.monotonic() < deadline:
            time.sleep(0.05)
        with Client(demo.url) as client:
            assert {model["name"] for model in client.models()} == {"breast", "heart"}
            ids = [rest.split()[0] for rest in demo.log.split("/sessions/")[1:]]
            ruled_out, referred, flagged = map(client.session, ids)
            assert client.monitoring("breast")["by_error_price"][0]["expected"]["accuracy"]
        for words in ("is ruled out", "Refer this patient", "Red flag: ", " together ("):
            assert words in demo.log
    assert ruled_out.diagnosis.disposition == "rule_out"
    assert (referred.diagnosis.disposition, flagged.stop_reason) == ("refer", "red_flag")
    assert not any(tmp_path.iterdir())


def test_a_busy_port_is_refused_before_training():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        result = workup("demo", "--port", busy.getsockname()[1])
    assert result.code == 2 and "--port" in result.err and "Training" not in result.err
