"""The OpenAPI document as its users meet it: its examples, and a client generated from it."""

import json
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest

from tests.support.server import Server
from tests.support.service import running
from tests.support.tools import skip_outside_ci
from workup.bundled_files import bundled

pytestmark = pytest.mark.slow

REPORTING = ("/sessions/{id}/observe", "/sessions/{id}/fhir", "/sessions/{id}/hl7", "/hl7")
CLIENT = """
import io, sys
from generated import Client
from generated.api.hospital_formats import route_hl7_hl7_post as hl7
from generated.api.sessions import create_session_sessions_post as create
from generated.api.sessions import read_session_sessions_id_get as read
from generated.models import NewSession, PatientIdentifier
from generated.types import File

client = Client(sys.argv[1])
body = NewSession(model="heart", identifiers=[PatientIdentifier("EXAMPLE", "example-patient")])
session = create.sync(client=client, body=body)
ack = hl7.sync(client=client, body=File(io.BytesIO(sys.argv[2].encode())))
print(ack.split()[1][:6], read.sync(session.id, client=client).status)
"""


def examples(document, path, model="heart"):
    """As the arguments of a request."""
    content = document["paths"][path].get("post", {}).get("requestBody", {}).get("content", {})
    return [
        {"json" if "json" in media_type else "content": example["value"]}
        for media_type, body in content.items()
        for title, example in body.get("examples", {}).items()
        if title.startswith(f"{model}:")
    ]


@pytest.fixture(params=["heart", "thyroid", "site", "clinic"])
def served(request, heart_models, models, sqlite_url):
    folder = {"site": heart_models, "clinic": models}.get(request.param, bundled("models"))
    with running(folder, sqlite_url) as client:
        yield client, request.param, client.get("/openapi.json").json()


def test_the_examples_of_each_route_take_a_session_to_an_answer(served):
    client, model, document = served
    for opening in examples(document, "/sessions", model):
        for paths in (*([path] for path in REPORTING), REPORTING):
            session = client.post("/sessions", **opening).json()["id"]
            for path in paths:
                for example in examples(document, path, model):
                    reply = client.post(path.format(id=session), **example)
                    assert reply.is_success and ("json" in example or "MSA|AA" in reply.text)
                    assert client.get(f"/sessions/{session}").json()["status"] == "diagnosed", path
    [call] = examples(document, "/cds-services/{name}", model)
    assert client.post(f"/cds-services/{model}", **call).json()["cards"]


def test_every_other_example_works(served):
    client, model, document = served
    for path in document["paths"]:
        for example in examples(document, path, model):
            session = client.post("/sessions", **examples(document, "/sessions", model)[0]).json()
            reply = client.post(path.format(id=session["id"], name=model), **example)
            assert reply.is_success, (path, reply.text)


def test_no_optional_field_of_a_request_looks_required_to_openapi_typescript(api):
    document = api.get("/openapi.json").json()
    schemas, seen = document["components"]["schemas"], set()
    waiting = [
        each.get("requestBody") for path in document["paths"].values() for each in path.values()
    ]
    while waiting:
        text = json.dumps(waiting.pop())
        names = {name for name in schemas if f'/{name}"' in text} - seen
        seen |= names
        waiting += (schemas[name] for name in names)
    fields = ((name, each) for name in seen for each in schemas[name].get("properties", {}).items())
    assert "NewSession" in seen and [(n, field) for n, (field, s) in fields if "default" in s] == []


def test_a_generated_python_client_has_every_route_and_works(sqlite_url, tmp_path):
    if not (generator := shutil.which("openapi-python-client")):
        skip_outside_ci("openapi-python-client is not installed")
    (tmp_path / "config.json").write_text('{"post_hooks": []}')
    with Server(database_url=sqlite_url) as server:
        options = ["--meta", "none", "--output-path", "generated", "--config", "config.json"]
        command = [generator, "generate", "--url", f"{server.url}/openapi.json", *options]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
        document = httpx.get(f"{server.url}/openapi.json", trust_env=False).json()
        [message] = examples(document, "/hl7")
        # The generator's own environment has what its clients need.
        script = [
            Path(generator).resolve().with_name("python"),
            "-c",
            CLIENT,
            server.url,
            message["content"],
        ]
        done = subprocess.run(script, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.stdout == "MSA|AA diagnosed\n", done.stderr
    modules = [
        file for file in (tmp_path / "generated/api").glob("*/*.py") if file.stem != "__init__"
    ]
    assert len(modules) == sum(map(len, document["paths"].values()))
