"""Applies a hospital message, in any format, to a session. Pure: no SQL, HTTP or clock.

A session's ledger remembers the versions of results and orders that messages have given, so that
duplicates, corrections and late messages can be recognised.
"""

from workup_service.intake.intake import resolve_identity, take_in
from workup_service.intake.orders import ENDED, unplaced_orders, which_test
from workup_service.intake.outcome import Intake, OrderUsed, Used
