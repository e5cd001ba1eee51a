"""Every refusal's code and status, and its RFC 9457 document."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus

from pydantic import BaseModel, Field

from workup.errors import FindingError, ModelFileError, SettingsError, WorkupError

MEDIA_TYPE = "application/problem+json"

CODES: dict[str, int] = {
    "bad_request": 400,
    "invalid_json": 400,
    "invalid_idempotency_key": 400,
    "unauthenticated": 401,
    "forbidden": 403,
    "not_local": 403,
    "not_found": 404,
    "session_not_found": 404,
    "model_not_found": 404,
    "method_not_allowed": 405,
    "session_closed": 409,
    "model_withdrawn": 409,
    "no_earlier_version": 409,
    "legal_hold": 409,
    "no_patient": 409,
    "identity_conflict": 409,
    "no_conflict": 409,
    "nothing_to_acknowledge": 409,
    "erased": 410,
    "prefetch_missing": 412,
    "revision_mismatch": 412,
    "body_too_large": 413,
    "unsupported_media_type": 415,
    "invalid_request": 422,
    "invalid_message": 422,
    "too_deep": 422,
    "idempotency_key_reused": 422,
    "model_required": 422,
    "unknown_model": 422,
    "invalid_model": 422,
    "unknown_error_price": 422,
    "unknown_finding": 422,
    "unknown_test": 422,
    "unknown_result": 422,
    "unknown_category": 422,
    "unknown_diagnosis": 422,
    "unknown_unit": 422,
    "wrong_type": 422,
    "not_finite": 422,
    "impossible_value": 422,
    "invalid_value": 422,
    "unsettled_bound": 422,
    "too_old": 422,
    "in_the_future": 422,
    "contradiction": 422,
    "rate_limited": 429,
    "internal_error": 500,
    "unavailable": 503,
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
        self.status = CODES[code]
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
    """One problem for several faults, so that all can be put right at once."""
    more = f" And {len(faults) - 5} more." if len(faults) > 5 else ""
    detail = " ".join(fault.detail for fault in faults[:5]) + more
    return Problem(faults[0].code, detail, errors=faults[:20])


def pointer(*path: object) -> str:
    return "#" + "".join(
        f"/{str(part)[:100].replace('~', '~0').replace('/', '~1')}" for part in path
    )
