"""Requests generated from the OpenAPI document, valid and not, against a real server."""

import httpx
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.support.server import Server

pytestmark = pytest.mark.slow

EXAMPLES = 20
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]


def fuzz(operation, real):
    """The statuses that the operation answered with."""
    statuses = set()
    cases = st.one_of(*(operation.as_strategy(generation_mode=mode) for mode in GenerationMode))

    @settings(
        max_examples=EXAMPLES, suppress_health_check=list(HealthCheck), phases=[Phase.generate]
    )
    @given(cases, st.integers(0, 3))
    def send(case, draw):
        # Made-up ids and revisions would be refused before the body is looked at.
        if draw < 3:
            case.path_parameters = {name: real[name] for name in case.path_parameters or ()}
            case.headers = {}
        statuses.add(case.call_and_validate(checks=CHECKS).status_code)

    send()
    return statuses


def test_no_request_gets_a_server_error_or_an_undocumented_reply(database_url):
    with Server(None, database_url) as server, httpx.Client(base_url=server.url) as http:
        schema = schemathesis.openapi.from_url(f"{server.url}/openapi.json")
        statuses = {}
        for operation in (result.ok() for result in schema.get_all_operations()):
            session = http.post("/sessions", json={"model": "heart"}, timeout=60).json()
            statuses[operation.label] = fuzz(operation, {"id": session["id"], "name": "heart"})
        assert "internal_error" not in server.log
    assert {200, 422} <= statuses["POST /sessions/{id}/observe"]
    assert {201, 422} <= statuses["POST /sessions"]
