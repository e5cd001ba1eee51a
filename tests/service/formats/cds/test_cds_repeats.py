"""Cards for a repeated test, which has its first test's code and a window for its sample."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from fhir.resources.R4B.servicerequest import ServiceRequest

from tests.support.hospital import Chart, bundle, concept
from tests.support.repeated_troponin import TROPONIN, serial_model
from tests.support.service import running
from workup import save_model

ZONE = ZoneInfo("Asia/Kolkata")
DRAWN = datetime.now(UTC).replace(second=30, microsecond=0) - timedelta(minutes=20)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serial")
    save_model(serial_model(), folder / "models" / "serial")
    with running(folder / "models", f"sqlite:///{folder}/a.db", time_zone=ZONE) as client:
        yield client


@pytest.fixture
def chart(service):
    return Chart(service, "serial").open(observations={"wbc": 9})


def card_of(chart, *call, orders=(), second=None):
    results = [chart.observation(TROPONIN, 8, "ng/L", DRAWN.isoformat(), id="first")]
    results += [second] if second else []
    [card] = chart.cards(*call, prefetch=chart.prefetch(*results) | {"orders": bundle(*orders)})
    return card


def order_of(chart, minutes, status="active"):
    """It has the first test's code, which most record systems use for a repeat too."""
    placed = (DRAWN + timedelta(minutes=minutes)).isoformat()
    code = concept("Troponin", "urn:workup:serial")
    return chart.order(id=f"o{minutes}", status=status, authoredOn=placed) | {"code": code}


def test_the_card_and_its_draft_say_when_to_draw_the_sample(chart):
    card = card_of(chart)
    opens, closes = (DRAWN.astimezone(ZONE) + timedelta(minutes=after) for after in (51, 90))
    assert "Draw Second troponin between" in card["summary"]
    assert f"{opens:%H:%M} and" in card["summary"] and f"{closes:%H:%M} IST" in card["summary"]
    [suggestion] = card["suggestions"]
    period = ServiceRequest.model_validate(suggestion["actions"][0]["resource"]).occurrencePeriod
    assert (period.start, period.end) == tuple(DRAWN + timedelta(minutes=m) for m in (50, 90))


def test_only_an_order_after_the_first_sample_is_the_repeat_s(chart):
    first, again, draft = order_of(chart, -10), order_of(chart, 5), order_of(chart, 6, "draft")
    assert "suggestions" in card_of(chart, orders=[first])
    assert "suggestions" in card_of(chart, orders=[again]), "entered just after the first draw"
    drafted = card_of(chart, "order-select", [draft], orders=[first])
    assert drafted["summary"].startswith("Already drafted") and "suggestions" not in drafted
    chart.fhir(chart.observation(TROPONIN, 8, "ng/L", DRAWN.isoformat(), id="first"))
    chart.observe(pending=["Second troponin"])
    assert card_of(chart, orders=[first])["summary"].startswith("Still to be ordered: Second")
    assert card_of(chart, orders=[again])["summary"].startswith("Still to be ordered: Second")
    awaited = card_of(chart, orders=[first, again])
    assert awaited["summary"].startswith("Awaiting") and "suggestions" not in awaited
    assert "Draw Second troponin between" in awaited["summary"]


def test_a_repeat_that_was_scheduled_with_the_first_order_is_not_proposed_again(chart):
    first, twice = order_of(chart, -10), order_of(chart, -9)
    ahead = twice | {"occurrenceDateTime": (DRAWN + timedelta(minutes=60)).isoformat()}
    assert "suggestions" in card_of(chart, orders=[first, twice]), "it may be a duplicate"
    assert "suggestions" in card_of(chart, orders=[ahead]), "the first may have been drawn early"
    awaited = card_of(chart, orders=[first, ahead])
    assert awaited["summary"].startswith("Awaiting") and "suggestions" not in awaited
    chart.fhir(first)
    chart.fhir(ahead)
    chart.fhir(chart.observation(TROPONIN, 8, "ng/L", DRAWN.isoformat(), id="first"))
    assert chart.state["pending"] == ["Second troponin"]
    assert "suggestions" not in card_of(chart, orders=[first, ahead])
    chart.fhir(ahead | {"status": "revoked"})
    assert chart.state["pending"] == []


def test_a_sample_outside_the_window_is_shown_and_not_used(chart):
    early = chart.observation(TROPONIN, 9, "ng/L", (DRAWN + timedelta(minutes=10)).isoformat())
    card = card_of(chart, second=early)
    assert "9 ng/L" in card["detail"] and "outside the window for a repeat" in card["detail"]
    assert "suggestions" in card


def test_a_missed_window_gives_no_diagnosis(service):
    known = {
        "wbc": 9,
        "trop": {"value": 8, "observed_at": (DRAWN - timedelta(hours=2)).isoformat()},
    }
    chart = Chart(service, "serial").open(observations=known)
    [card] = chart.cards()
    assert chart.state["status"] == "inconclusive"
    assert (card["indicator"], "suggestions" in card) == ("warning", False)
    assert card["summary"] == "Refer this patient: no diagnosis can be given"
