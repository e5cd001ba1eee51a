"""Every refusal's code and status, and its RFC 9457 document."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import NamedTuple

from pydantic import BaseModel, Field

from workup.errors import FindingError, ModelFileError, SettingsError, WorkupError

MEDIA_TYPE = "application/problem+json"


class Refusal(NamedTuple):
    """An error code's HTTP status, and its cause as docs/api.md gives it."""

    status: int
    cause: str


_UNKNOWN = "The request names something that the service, model or session does not have."
_BAD_VALUE = "The finding cannot take the value, such as text, NaN or a number beyond its limits."

CODES: dict[str, Refusal] = {
    "bad_request": Refusal(400, "The request cannot be read."),
    "invalid_json": Refusal(400, "The body is not valid JSON."),
    "invalid_idempotency_key": Refusal(400, "The `Idempotency-Key` is malformed."),
    "unauthenticated": Refusal(401, "The request has no valid key or token."),
    "forbidden": Refusal(
        403, "The caller's role, the patient of a chart launch or a silent trial forbids this."
    ),
    "not_local": Refusal(403, "A service with no keys takes only local requests."),
    "not_found": Refusal(404, "There is no such route or resource."),
    "session_not_found": Refusal(404, "No session matches."),
    "model_not_found": Refusal(404, "No such model or version is stored."),
    "method_not_allowed": Refusal(405, "The route does not take that method."),
    "session_closed": Refusal(409, "The session is closed."),
    "model_withdrawn": Refusal(409, "The model version was withdrawn."),
    "no_earlier_version": Refusal(409, "There is no version to roll back to."),
    "legal_hold": Refusal(409, "A legal hold blocks the erasure."),
    "no_patient": Refusal(409, "FHIR needs a session that names its patient."),
    "identity_conflict": Refusal(409, "The message's birth date contradicts the session."),
    "no_conflict": Refusal(409, "The session has no identity conflict to resolve."),
    "nothing_to_acknowledge": Refusal(409, "The session shows no referral or red flag."),
    "erased": Refusal(410, "The retried request's session has been erased."),
    "prefetch_missing": Refusal(412, "A CDS Hooks call lacks data that cannot be fetched."),
    "revision_mismatch": Refusal(412, "`If-Match` does not name the current revision."),
    "body_too_large": Refusal(413, "The body exceeds `WORKUP_MAX_BODY_BYTES`."),
    "unsupported_media_type": Refusal(415, "The body was not sent as JSON."),
    "invalid_request": Refusal(422, "A field or parameter is unknown, missing or malformed."),
    "invalid_message": Refusal(422, "A FHIR or HL7 message cannot be used."),
    "too_deep": Refusal(422, "The JSON's nesting exceeds `WORKUP_MAX_DEPTH`."),
    "idempotency_key_reused": Refusal(422, "The key was used for a different request."),
    "model_required": Refusal(422, "The request names no model, and there is no default."),
    "unknown_model": Refusal(422, _UNKNOWN),
    "invalid_model": Refusal(422, "The model's files are damaged."),
    "unknown_error_price": Refusal(422, _UNKNOWN),
    "unknown_finding": Refusal(422, _UNKNOWN),
    "unknown_test": Refusal(422, _UNKNOWN),
    "unknown_result": Refusal(422, _UNKNOWN),
    "unknown_category": Refusal(422, _UNKNOWN),
    "unknown_diagnosis": Refusal(422, _UNKNOWN),
    "unknown_unit": Refusal(422, _UNKNOWN),
    "wrong_type": Refusal(422, _BAD_VALUE),
    "not_finite": Refusal(422, _BAD_VALUE),
    "impossible_value": Refusal(422, _BAD_VALUE),
    "invalid_value": Refusal(422, _BAD_VALUE),
    "unsettled_bound": Refusal(422, "A bound could lie on either side of the finding's threshold."),
    "too_old": Refusal(422, "The result is older than the finding's `max_age_days`."),
    "in_the_future": Refusal(422, "The result is dated more than a day ahead."),
    "contradiction": Refusal(422, "A name appears twice, or in lists that contradict each other."),
    "rate_limited": Refusal(429, "The caller must wait for `Retry-After`."),
    "internal_error": Refusal(500, "The service has a fault."),
    "unavailable": Refusal(
        503, "The database or identity provider is not answering, or the session is locked."
    ),
}


class Fault(BaseModel):
    pointer: str = Field(description="Where the fault is: a JSON pointer, or a parameter's name.")
    code: str
    detail: str


class ProblemDocument(BaseModel):
    """An RFC 9457 problem. Act on `code`, and show `detail`."""

    type: str = "about:blank"
    title: str
    status: int
    code: str
    detail: str
    errors: list[Fault] | None = None
    request_id: str | None = None


class Problem(WorkupError):
    """A refusal. Its detail never holds a patient's value."""

    def __init__(
        self,
        code: str,
        detail: str,
        *,
        errors: Sequence[Fault] = (),
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
        self.status = CODES[code].status
        self.errors = list(errors)
        self.headers = dict(headers or {})

    def document(self, request_id: str | None) -> bytes:
        document = ProblemDocument(
            title=HTTPStatus(self.status).phrase,
            status=self.status,
            code=self.code,
            detail=self.detail,
            errors=self.errors or None,
            request_id=request_id,
        )
        return document.model_dump_json(exclude_none=True).encode()


def as_problem(error: WorkupError) -> Problem:
    """The one place where workup's errors become statuses."""
    if isinstance(error, Problem):
        return error
    if isinstance(error, FindingError):
        return Problem(error.code if error.code in CODES else "invalid_value", str(error))
    if isinstance(error, ModelFileError):
        return Problem("invalid_model", str(error))
    if isinstance(error, SettingsError):
        return Problem("invalid_request", str(error))
    return Problem("bad_request", str(error))


def unavailable(detail: str) -> Problem:
    return Problem("unavailable", detail, headers={"Retry-After": "1"})


def refusal_of(faults: Sequence[Fault]) -> Problem:
    """Combine several faults into one problem, so that the caller can fix them all at once."""
    more = f" And {len(faults) - 5} more." if len(faults) > 5 else ""
    detail = " ".join(fault.detail for fault in faults[:5]) + more
    return Problem(faults[0].code, detail, errors=faults[:20])


def pointer(*path: object) -> str:
    return "#" + "".join(
        f"/{str(part)[:100].replace('~', '~0').replace('/', '~1')}" for part in path
    )
