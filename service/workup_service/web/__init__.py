"""What every route needs of HTTP: callers, limits, request bodies and replies."""

from workup_service.formats import EventView, Recommendation, SessionView
from workup_service.web.authentication import Authenticator, is_loopback
from workup_service.web.background import Background
from workup_service.web.bodies import charset_of
from workup_service.web.call import Call, Work, etag
from workup_service.web.cds_access import CDS_PREFIX, ClientTokens, Cors, authenticate_cds
from workup_service.web.client_timeout import ClientTimeout
from workup_service.web.console_tokens import Banner, Chart, ConsoleToken, Messaging, SignIn
from workup_service.web.fhir_server import FhirServer
from workup_service.web.metrics import Metrics, shared_between
from workup_service.web.openapi import DESCRIPTION, complete
from workup_service.web.outbound import cause_of, http_client
from workup_service.web.replies import Reply, json_reply, problem_reply
from workup_service.web.request_log import RequestLog
from workup_service.web.requests import (
    Body,
    Cancellation,
    Checker,
    IdentityAnswer,
    NewSession,
    Observation,
    Opening,
    Outcome,
    PatientFields,
    Question,
)
from workup_service.web.routing import (
    Access,
    Admin,
    Anyone,
    Auditor,
    Clinical,
    GuardedRoute,
    Reader,
    problem_response,
)
from workup_service.web.signatures import CLOCK_LEEWAY, Jwt, SigningKeys
from workup_service.web.tokens import claim_at
from workup_service.web.views import (
    event_views,
    exported_event_views,
    recommendation_view,
    session_reply,
    session_view,
)
