"""Several real processes on one database."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.postgres import fresh_database
from tests.support.server import Server
from workup.client import Client, ServiceError

pytestmark = pytest.mark.slow

ROUNDS = 15


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def clients(request, described_models, tmp_path_factory):
    """One for each of three servers, which were started at once on an empty database."""
    with ExitStack() as stack:
        url = f"sqlite:///{tmp_path_factory.mktemp('workers') / 'workup.db'}"
        if request.param == "postgresql":
            url = stack.enter_context(fresh_database(request.getfixturevalue("postgres_server")))
        servers = [Server(described_models, url) for _ in range(3)]
        for server in servers:
            server.launch()
            stack.push(server)
        for server in servers:
            server.wait_until_ready()
        yield [stack.enter_context(Client(server.url, retries=0)) for server in servers]


def at_once(clients, act):
    """Each client's result, or its refusal."""
    together = threading.Barrier(len(clients))

    def run(place):
        together.wait(60)
        try:
            return act(clients[place], place)
        except ServiceError as refusal:
            return refusal

    with ThreadPoolExecutor(len(clients)) as pool:
        return list(pool.map(run, range(len(clients))))


def test_servers_that_start_together_share_one_schema_and_one_model(clients, described):
    for client in clients:
        assert [each["version"] for each in client.models()] == [described.version]


def test_results_posted_at_once_through_different_workers_all_count(clients):
    results = [{"enzyme": 90}, {"marker": 5.5}, {"pain": "dull"}]
    for _ in range(ROUNDS):
        id = clients[0].create_session(observations={"age": 50}).id
        replies = at_once(clients, lambda client, n, id=id: client.observe(id, results[n]))
        assert sorted(reply.revision for reply in replies) == [2, 3, 4]
        session = clients[1].session(id)
        assert session.observations == {"age": 50, "enzyme": 90, "marker": 5.5, "pain": "dull"}
        # Whichever blood test came second had the group's discount.
        assert session.cost.spent == 13


def test_one_key_sent_to_every_worker_at_once_opens_one_session(clients):
    for round in range(ROUNDS):
        ref = f"patient-{round}"
        replies = at_once(
            clients,
            lambda client, _, ref=ref: client.create_session(patient_ref=ref, idempotency_key=ref),
        )
        assert replies == 3 * list(clients[0].sessions(patient_ref=ref))


def test_only_one_of_several_changes_to_the_same_revision_succeeds(clients):
    for _ in range(ROUNDS):
        id = clients[0].create_session().id
        replies = at_once(
            clients, lambda client, n, id=id: client.observe(id, {"age": 40 + n}, if_revision=1)
        )
        assert [reply.status for reply in replies if isinstance(reply, ServiceError)] == [412, 412]
        assert clients[2].session(id) in replies


def samples(url, name):
    families = text_string_to_metric_families(httpx.get(f"{url}/metrics").text)
    return [sample for family in families for sample in family.samples if sample.name == name]


def test_any_worker_reports_the_metrics_of_all(described_models):
    def created(url):
        counts = samples(url, "workup_http_requests_total")
        return sum(s.value for s in counts if s.labels["route"] == "/sessions")

    with Server(described_models, workers=2) as server, ThreadPoolExecutor(8) as pool:
        # A new connection each, so that they spread over the workers.
        http = httpx.Client(base_url=server.url, headers={"Connection": "close"}, timeout=60)
        statuses = set(pool.map(lambda _: http.post("/sessions", json={}).status_code, range(120)))
        assert statuses == {201}
        assert set(pool.map(created, 12 * [server.url])) == {120}

        for secret in ("MRN-1", "MRN-2"):
            http.get(f"/sessions/{secret}")
            http.get(f"/{secret}?patient_ref={secret}")
        http.request("PROPFIND", "/sessions")
        text = http.get("/metrics").text
        assert "MRN" not in text and "PROPFIND" not in text
        refusals = {s.labels["code"]: s.value for s in samples(server.url, "workup_refusals_total")}
        assert refusals == {"session_not_found": 2, "not_found": 2, "method_not_allowed": 1}
        http.close()
