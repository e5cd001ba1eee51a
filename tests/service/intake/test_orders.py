"""Orders start a wait, and their cancellation ends it."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.hospital import (
    CHOLESTEROL,
    SYSTOLIC,
    Chart,
    bundle,
    obx,
    ordered,
    reasons,
    verdict,
)

LIPIDS = "57698-3^Lipid panel^LN"


@pytest.fixture(params=["fhir", "ORM^O01", "OML^O21"])
def send(request, chart):
    """Sends a version of an order, stamped with `hour`."""

    def version(new, name="P1", hour=1):
        if request.param == "fhir":
            meta = {"lastUpdated": f"2024-03-01T{hour:02}:00:00Z"}
            chart.fhir(
                chart.order("57698-3", id=name, status="active" if new else "revoked", meta=meta)
            )
            return
        lines = f"ORC|{'NW' if new else 'CA'}|{name}^EHR", f"OBR|1|{name}^EHR||{LIPIDS}"
        reply = chart.hl7(chart.message(request.param, *lines, sent=f"20240301{hour:02}"), "/hl7")
        assert verdict(reply) == "AA"

    return version


def test_an_order_is_awaited_until_every_order_of_the_test_is_cancelled(chart, send):
    chart.observe(observations={"age": 66})
    for version, pending in (
        ((True, "P1"), ["chol"]),
        ((True, "P2"), ["chol"]),
        ((False, "P1", 2), ["chol"]),
        ((False, "P2", 2), []),
        ((True, "P2"), []),
        ((True, "P2", 3), ["chol"]),
    ):
        send(*version)
        assert chart.state["pending"] == pending
        assert ordered(*chart.cards()) == (set() if pending else {CHOLESTEROL})


def test_a_cancellation_may_come_first(chart, send):
    send(False, hour=2)
    send(True)
    assert chart.state["pending"] == []


def test_an_order_sent_again_does_not_undo_a_clinician(chart, send):
    send(True)
    chart.observe(unavailable=["chol"])
    send(True, hour=2)
    assert (chart.state["pending"], chart.state["unavailable"]) == ([], ["chol"])


def test_the_receipt_names_the_orders_and_what_is_none(chart):
    not_orders = [
        chart.order(),
        chart.order(status="active", intent="proposal"),
        chart.order(status="active", doNotPerform=True),
        chart.order(status="unknown"),
        chart.order("2089-1", status="active"),
        chart.order(status="active", subject={"reference": "Patient/other"}),
        chart.order(status="active", subject={}),
    ]
    receipt = chart.fhir(bundle(*not_orders))
    expected = ["not_ordered"] * 3 + [
        "unknown_status",
        "other_patient",
        "no_subject",
        "unknown_code",
    ]
    assert (receipt["pending"], reasons(receipt)) == ([], expected)
    receipt = chart.fhir(chart.order(id="1", status="on-hold"))
    assert receipt["orders"] == [{"source": "ServiceRequest/1", "test": "chol", "pending": True}]


@pytest.mark.parametrize(
    ("orc", "pending", "found"),
    [
        *((f"{code}|P1", [], {}) for code in ("CA", "OC", "CR")),
        ("SC|P1|||CA", [], {}),
        ("DC|P1", [], {"trestbps": 135}),
        ("SC|P1|||IP", ["chol"], {"trestbps": 135}),
        ("CA|P1^OTHER", ["chol"], {"trestbps": 135}),
    ],
)
def test_an_orc_alone_speaks_for_every_test_under_its_number(chart, orc, pending, found):
    orders = (f"ORC|NW|P1^EHR\rOBR|1|||{code}" for code in (LIPIDS, "85354-9^^LN"))
    chart.hl7(chart.message("ORM^O01", *orders, sender="EHR"))
    chart.hl7(chart.message("ORU^R01", "OBR|1|P1^EHR|F9|85354-9^^LN", obx(SYSTOLIC, "135", "mmHg")))
    chart.hl7(chart.message("ORM^O01", f"ORC|{orc}", sender="EHR", sent="20240302"))
    assert (chart.state["pending"], chart.found) == (pending, found)


def test_a_refused_cancellation_restores_the_wait(chart):
    for day, control, pending in ((1, "NW", ["chol"]), (2, "CA", []), (3, "UC", ["chol"])):
        lines = f"ORC|{control}|P1", f"OBR|1|||{LIPIDS}"
        chart.hl7(chart.message("ORM^O01", *lines, sent=f"2024030{day}"))
        assert chart.state["pending"] == pending


def test_what_was_asked_at_order_entry_is_no_result_and_starts_no_wait(chart):
    reply = chart.hl7(chart.oru(obx(SYSTOLIC, "150", "mmHg", status="O")))
    order = chart.hl7(chart.message("OML^O21", "ORC|NW|P1", "OBR|1|||1558-6^^LN", obx()))
    assert reasons(reply) == reasons(order) == ["order_detail"]
    assert (chart.state["pending"], chart.found) == (["fbs"], {})


def test_a_prefetched_order_counts_unless_it_is_old_or_cancelled(chart):
    def proposes(*orders):
        return bool(ordered(*chart.cards(prefetch=chart.prefetch() | {"orders": bundle(*orders)})))

    active, now = chart.order(id="1", status="active"), datetime.now(UTC)
    old = active | {"authoredOn": (now - timedelta(days=200)).isoformat()}
    revoked = chart.order(id="2", status="revoked")
    done = active | {"status": "completed"}
    assert not proposes(active) and not proposes(revoked, active)
    assert not proposes(done | {"authoredOn": now.isoformat()})
    assert proposes(old) and proposes(revoked) and proposes(old | {"status": "completed"})
    chart.fhir(active)
    assert not proposes(revoked) and proposes(active | {"status": "revoked"})


@pytest.mark.parametrize("session", [True, False])
def test_a_signed_order_is_not_proposed_again_until_it_is_cancelled(hospital, session):
    chart = Chart(hospital).open() if session else Chart(hospital)
    chart.cards("order-select", [chart.order(id="1")])
    assert ordered(*chart.cards("order-select", [chart.order("18752-6")])) == {CHOLESTEROL}
    chart.cards("order-sign", [chart.order(id="1")])
    if not session:
        chart.open()
    [card] = chart.cards()
    assert card["summary"].startswith("Awaiting") and not ordered(card)
    for name, proposed in (("0", set()), ("1", {CHOLESTEROL})):
        revoked = chart.order(id=name, status="revoked", authoredOn="2024-01-01")
        assert (
            ordered(*chart.cards(prefetch=chart.prefetch() | {"orders": bundle(revoked)}))
            == proposed
        )
    chart.hl7(chart.message("ORM^O01", "ORC|CA|P1", f"OBR|1|||{LIPIDS}"), "/hl7")
    assert ordered(*chart.cards()) == {CHOLESTEROL}


def test_an_earlier_cancellation_in_the_chart_does_not_undo_a_signed_order(chart):
    chart.cards("order-sign", [chart.order(id="1")])
    read_now = {"meta": {"lastUpdated": datetime.now(UTC).isoformat()}}
    for fields in ({}, read_now | {"authoredOn": "2024-01-01"}):
        orders = bundle(chart.order(id="0", status="revoked") | fields)
        assert not ordered(*chart.cards(prefetch=chart.prefetch() | {"orders": orders}))


@pytest.mark.parametrize("orc", [(), ("ORC||P1",)])
def test_an_order_with_no_control_code_is_an_error(chart, orc):
    reply = chart.hl7(chart.message("ORM^O01", *orc, f"OBR|1|P1||{LIPIDS}"))
    assert (verdict(reply), reasons(reply)) == ("AE", ["missing_field"])
