"""For the console: the advised tests that must still be ordered, with their drafts."""

from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from workup.catalogue import Codebook
from workup_service.formats import draft_order, orders_to_place
from workup_service.intake import unplaced_orders
from workup_service.storage import Transaction
from workup_service.web import (
    Clinical,
    GuardedRoute,
    Messaging,
    Reply,
    json_reply,
    session_view,
)

router = APIRouter(prefix="/sessions/{id}", route_class=GuardedRoute, include_in_schema=False)


class OrderToPlace(BaseModel):
    test: str
    marked: bool = Field(description="It was marked as ordered, and the record does not show it.")
    draft: dict[str, Any] | None = Field(description="A ServiceRequest, if there is `messaging`.")


class OrdersToPlace(BaseModel):
    orders: list[OrderToPlace]
    messaging: Messaging | None


@router.get("/orders", name="read_orders", response_model=OrdersToPlace)
async def read_orders(call: Clinical, id: str) -> Response:
    messaging = call.chart.messaging if call.chart else None

    def work(tx: Transaction) -> Reply:
        session = tx.session(id)
        view, catalogue = session_view(session, tx), tx.model(session.version).catalogue
        codebook = Codebook(session.model, catalogue)
        unplaced = unplaced_orders(session, codebook, tx.now)

        def order(test: str) -> OrderToPlace:
            draft = None
            if call.chart and messaging:
                patient_id = str(call.chart.patient.ref)
                draft = draft_order(test, view, codebook, patient_id, call.chart.encounter)
            return OrderToPlace(test=test, marked=test in unplaced, draft=draft)

        orders = [order(test) for test in orders_to_place(view, catalogue, unplaced)]
        return json_reply(OrdersToPlace(orders=orders, messaging=messaging))

    return await call.run(work)
