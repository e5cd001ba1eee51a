"""`workup demo`, as a real process outside the checkout."""

import re
import socket
import time

import pytest

from tests.support.server import WORKUP, Process
from tests.support.tables import workup
from workup.client import Client

pytestmark = pytest.mark.slow


def test_the_demo_shows_two_patients_and_the_saving_and_keeps_serving(tmp_path):
    with Process([*WORKUP, "demo"], env={"TMPDIR": str(tmp_path)}) as demo:
        deadline = time.monotonic() + 300
        while "Ctrl-C" not in demo.log and time.monotonic() < deadline:
            time.sleep(0.05)
        printed = demo.log
        with Client(demo.url) as client:
            assert {model["name"] for model in client.models()} == {"thyroid", "heart"}
            stops, goes_on = map(client.session, re.findall(r"/episodes/(\S+)", printed))
            assert client.model("thyroid")["evaluation"]["patients"] == 700
            assert client.monitoring("thyroid")["by_error_price"][0]["expected"]["accuracy"]
            assert client.create_session().model.name == "heart"
            # The README's second patient, whom the demo's own model must treat as it says.
            history = {"age": 58, "sex": "female", "on_thyroxine": "no", "thyroid_surgery": "no"}
            raised = client.create_session("thyroid", observations=history | {"TSH": 45})
            assert raised.next.test == "TT4"
            assert client.observe(raised.id, {"TT4": 20}).diagnosis.label == "primary hypothyroid"
    assert "TSH" in stops.observations and "TT4" not in stops.observations
    assert {"TSH", "TT4"} <= set(goes_on.observations)
    assert stops.status == goes_on.status == "diagnosed"
    assert int(re.search(r"saves (\d+)%", printed)[1]) > 30
    assert not any(tmp_path.iterdir())


def test_a_busy_port_is_refused_before_training():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        result = workup("demo", "--port", busy.getsockname()[1])
    assert result.code == 2 and "--port" in result.err and "Training" not in result.err
