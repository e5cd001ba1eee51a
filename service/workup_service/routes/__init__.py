"""The HTTP routes. Each parses, runs one unit of work, and formats."""

from workup_service.routes import (
    audit,
    cds,
    chart,
    console,
    documents,
    health,
    messages,
    models,
    monitoring,
    notes,
    orders,
    patients,
    sessions,
    sign_in,
    worklist,
)

ROUTERS = [
    sessions.router,
    messages.router,
    cds.router,
    models.router,
    monitoring.router,
    documents.router,
    patients.router,
    audit.router,
    health.router,
    sign_in.router,
    chart.router,
    orders.router,
    notes.router,
    worklist.router,
    console.router,
]
