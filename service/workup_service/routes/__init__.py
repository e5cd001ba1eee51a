"""The HTTP routes. Each parses, runs one unit of work, and formats."""

from workup_service.routes import (
    audit,
    cds,
    console,
    documents,
    health,
    messages,
    models,
    monitoring,
    patients,
    sessions,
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
    console.router,
]
