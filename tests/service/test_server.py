"""A real server: clients that stall, a log that nobody reads, and its background processes."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path

import httpx
import pytest

from tests.support.server import Server, free_port
from tests.support.service import refusal, start
from tests.support.waiting import eventually
from workup_service.logs import lines

pytestmark = pytest.mark.slow

HEAD = b"POST /sessions HTTP/1.1\r\nHost: localhost\r\n"
WHOLE = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def server(described_models):
    with Server(described_models, env={"WORKUP_CLIENT_TIMEOUT": "1"}) as server:
        yield server


@pytest.fixture
def http(server):
    with httpx.Client(base_url=server.url, headers={"Connection": "close"}, timeout=60) as http:
        yield http


def test_clients_that_stall_are_closed(server):
    beginnings = [b"", HEAD, HEAD + b"Content-Length: 99\r\n\r\n{", WHOLE + HEAD, WHOLE + b"\r\n"]
    connections = [socket.create_connection(("127.0.0.1", server.port), 30) for _ in beginnings]
    for connection, beginning in zip(connections, beginnings, strict=True):
        connection.sendall(beginning)
    for connection in connections:
        with closing(connection), suppress(ConnectionResetError):
            while connection.recv(4096):
                pass


def test_a_client_that_trickles_is_closed(server):
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(HEAD + b"X-Slow: ")
        with pytest.raises(ConnectionError):
            eventually(lambda: connection.sendall(b"a"), 30)


def test_a_client_that_reads_no_reply_is_closed(server):
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(WHOLE.replace(b"healthz", b"openapi.json") * 400)
        with pytest.raises(ConnectionError):
            eventually(lambda: connection.sendall(b"\r\n"), 30)


def large(**body):
    return json.dumps(body) + " " * 200_000


def has_ended(pid):
    """A killed process shows as a zombie while its other threads are still ending."""
    status = Path(f"/proc/{pid}/status").read_text()
    return "zombie" in status and "\nThreads:\t1\n" in status


def background_processes(server):
    tasks = Path(f"/proc/{server.process.pid}/task").glob("*/children")
    children = [int(pid) for task in tasks for pid in task.read_text().split()]
    living = [pid for pid in children if not has_ended(pid)]
    return [pid for pid in living if os.getpriority(os.PRIO_PROCESS, pid) > os.nice(0)]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_large_request_is_answered_by_a_background_process(server, http):
    """The process takes longer to start than the client's timeout, which must not count it."""
    session = start(http)
    path, once = f"/sessions/{session['id']}/observe", JSON | {"Idempotency-Key": "large"}
    assert background_processes(server) == []
    first = http.post(path, content=large(observations={"age": 50}), headers=once)
    assert (first.json(), first.headers["etag"]) == (http.get(path[:-8]).json(), '"2"')
    [request_id] = first.headers.get_list("x-request-id")
    assert http.get(f"{path[:-8]}/events").json()["events"][1]["request_id"] == request_id
    refused = http.post(path, content=large(observations={"aeg": 50}), headers=JSON)
    assert refusal(refused) == (422, "unknown_finding")
    assert 'workup_refusals_total{code="unknown_finding"} 1' in http.get("/metrics").text

    for pid in background_processes(server):
        os.kill(pid, signal.SIGKILL)
    eventually(lambda: background_processes(server) == [])
    again = http.post(path, content=large(observations={"age": 50}), headers=once)
    assert (again.content, again.headers["idempotent-replayed"]) == (first.content, "true")

    [orphan] = background_processes(server)
    server.process.kill()
    status = Path(f"/proc/{orphan}/status")
    eventually(lambda: not status.exists() or "zombie" in status.read_text())


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_hung_background_process_is_replaced_and_cannot_keep_the_service_up(described_models):
    server = Server(described_models, env={"WORKUP_DATABASE_TIMEOUT": "1"})
    with server, httpx.Client(base_url=server.url, timeout=60) as http:

        def send():
            return http.post("/recommend", content=large(observations={"age": 50}), headers=JSON)

        assert send().status_code == 200
        [hung] = background_processes(server)
        os.kill(hung, signal.SIGSTOP)
        assert refusal(send()) == (503, "unavailable")
        assert send().status_code == 200
        [replacement] = background_processes(server)
        assert replacement != hung
        os.kill(replacement, signal.SIGSTOP)
        server.process.terminate()
        server.process.wait(30)
        assert "background_process_hung" in server.log


def test_a_log_that_nobody_reads_loses_lines_and_counts_them(described_models, tmp_path):
    port = free_port()
    small_queue = "import workup_service.logs as logs, workup_cli; logs._MOST_WAITING = 20"
    command = [sys.executable, "-c", f"{small_queue}; workup_cli.main()", "serve"]
    command += ["--port", str(port), "--models", described_models]
    with (
        subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, pipesize=4096) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=30) as http,
    ):
        try:
            assert any(b'"serving"' in line for line in process.stderr)
            eventually(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0)
            assert {http.get("/healthz").status_code for _ in range(100)} == {200}
            assert start(http)["revision"] == 1
            assert "workup_log_lines_dropped_total 0" not in http.get("/metrics").text
            events = map(json.loads, process.stderr)
            assert next(e for e in events if e["event"] == "log_lines_dropped")["count"] > 0
        finally:
            process.kill()


def test_healthz_fails_once_the_logs_thread_has_died(api, monkeypatch):
    dead = threading.Thread()
    dead.start()
    dead.join()
    monkeypatch.setattr(lines, "_thread", dead)
    assert refusal(api.get("/healthz")) == (503, "unavailable")
