"""Takes a hospital message, in any format, into a session. Pure: no SQL, HTTP or clock."""

from workup_service.intake.intake import resolve_identity, take_in
from workup_service.intake.orders import ENDED, unplaced_orders, which_test
from workup_service.intake.outcome import Intake, OrderUsed, Used
