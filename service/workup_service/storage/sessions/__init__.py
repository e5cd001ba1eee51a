"""Queries over many sessions: lists, the worklist and sweeps."""

from workup_service.storage.sessions.listing import QueryTime, SessionFilter, find_sessions
from workup_service.storage.sessions.selection import SessionSelection, models_used
from workup_service.storage.sessions.sweeps import (
    close_if_open,
    close_withdrawn,
    for_each_session,
    histories,
)
from workup_service.storage.sessions.worklist import WorklistFilter, worklist_page
