"""The client against the real service."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.service import running
from workup.client import Client, ServiceError


@pytest.fixture
def client(described_models, tmp_path):
    with running(described_models, f"sqlite:///{tmp_path / 'workup.db'}") as http:
        yield Client("http://localhost", http=http)


def test_a_whole_work_up(client):
    identifiers = [{"system": "mrn", "value": "7"}]
    first = client.create_session("clinic", error_price=3000, budget=500, identifiers=identifiers)
    assert (first.next.test, first.model.name) == ("age", "clinic")
    age = {"value": 50, "observed_at": datetime.now(UTC)}
    session = client.observe(first.id, {"age": age}, pending={"scan"}, if_revision=first.revision)
    assert (session.observations, session.pending) == ({"age": 50}, ["scan"])
    with pytest.raises(ServiceError) as stale:
        client.observe(first.id, retract=["age"], if_revision=first.revision)
    assert (stale.value.status, stale.value.problem["code"]) == (412, "revision_mismatch")
    closed = client.record_outcome(first.id, "ill")
    assert (closed.status, closed.outcome["diagnosis"]) == ("closed", "ill")
    assert list(client.sessions(identifier="mrn|7")) == [closed]
    assert list(client.sessions(identifier="mrn|8")) == []
    assert [event["kind"] for event in client.events(first.id)] == [
        "created",
        "observed",
        "outcome",
    ]


def test_a_refusal_says_why(client):
    with pytest.raises(ServiceError, match="Did you mean 'enzyme'"):
        client.recommend(observations={"enzime": 3})


def test_advice_without_a_session(client):
    advice = client.recommend(observations={"age": 50, "enzyme": 90}, done=["enzyme"])
    assert advice.cost.spent == 8
    assert list(client.sessions()) == []
    assert client.model("clinic")["version"] == advice.model.version


def test_listing_follows_every_page(client):
    ids = [client.create_session().id for _ in range(53)]
    earlier = datetime.now(UTC) - timedelta(hours=1)
    assert [session.id for session in client.sessions(updated_since=earlier)] == ids
