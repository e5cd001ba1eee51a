"""The bridge of docs/hl7.md, started by that page's command, over a real socket."""

import os
import shlex
import socket
import subprocess
import sys
import time

import httpx

from tests.support.hospital import Chart, obx
from tests.support.manual import blocks
from tests.support.server import Server, free_port

KEY = "k" * 40


def connect(port, bridge):
    while bridge.poll() is None:
        try:
            return socket.create_connection(("127.0.0.1", port), timeout=30)
        except ConnectionRefusedError:
            time.sleep(0.05)
    raise AssertionError("the bridge did not start")


def exchange(connection, message):
    connection.sendall(f"\x0b{message}\x1c\r".encode())
    reply = b""
    while not reply.endswith(b"\x1c\r") and (more := connection.recv(4096)):
        reply += more
    return reply


def test_messages_cross_the_bridge_and_their_acks_come_back(sqlite_url):
    [script], port = blocks("hl7.md", "sh"), free_port()
    with (
        Server(database_url=sqlite_url, env={"WORKUP_BOOTSTRAP_KEY": KEY}) as server,
        httpx.Client(
            base_url=server.url, headers={"Authorization": f"Bearer {KEY}"}, trust_env=False
        ) as client,
    ):
        line = script.splitlines()[-1].replace("$KEY", KEY).replace("2575", str(port))
        setting, program, *arguments = shlex.split(
            line.replace("http://localhost:8000", server.url)
        )
        command = [sys.executable, "-c", f"from mllp_http.main import {program}; {program}()"]
        name, _, value = setting.partition("=")
        chart = Chart(client).open()
        with subprocess.Popen([*command, *arguments], env=os.environ | {name: value}) as bridge:
            try:
                with connect(port, bridge) as laboratory:
                    order = chart.message("ORM^O01", "ORC|NW|P1", "OBR|1|||1558-6^^LN")
                    messages = order, chart.oru(obx()), chart.message("SIU^S12")
                    acks = [exchange(laboratory, message) for message in messages]
            finally:
                bridge.terminate()
        assert [ack.split(b"\r")[1][:6] for ack in acks] == [b"MSA|AA", b"MSA|AA", b"MSA|AR"]
        assert all(ack.startswith(b"\x0bMSH") and ack.endswith(b"\x1c\r") for ack in acks)
        assert (chart.found, chart.state["pending"]) == ({"chol": 233}, ["fbs"])
