"""Guards routes: checks who may call them, and audits refusals."""

from collections.abc import Awaitable, Callable, Collection, Coroutine
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute

from workup.errors import WorkupError, suggestion
from workup_service.callers import ADMIN, AUDITOR, CLINICAL, READER, ROLES, Caller, Role
from workup_service.logs import describe, log
from workup_service.problems import Fault, Problem, as_problem, pointer, refusal_of
from workup_service.settings import ServiceSettings
from workup_service.web.background import ADMITTED
from workup_service.web.bodies import LimitedRequest, size_as_json
from workup_service.web.call import Call
from workup_service.web.launch_scope import keep_to_chart
from workup_service.web.replies import problem_reply

# A JSON body of this size takes up to about a tenth of a second to read. A larger one goes to a
# background process, where it does not slow other requests down. Chosen by hand.
_LARGE_BYTES = 128 * 1024


@dataclass(frozen=True)
class Access:
    """The dependency that guards a route, and gives it its `Call`."""

    roles: frozenset[Role]
    # A custom authenticator, tried first. If it returns None, keys and tokens are checked as usual.
    authenticate: Callable[[Request], Awaitable[Caller | None]] | None = None
    # Other sites whose pages may call this route while the service has no keys.
    origins: Callable[[ServiceSettings], Collection[str]] | None = None

    async def __call__(self, request: Request) -> Call:
        call: Call = request.scope["call"]
        return call

    async def admit(self, call: Call) -> None:
        request = call.request
        if ADMITTED in request.scope:
            call.caller = request.scope[ADMITTED]
            return
        if not self.roles:
            call.authenticator.unknown_callers.take(request.client.host if request.client else "")
            return
        origins = self.origins(call.settings) if self.origins else ()
        own = await self.authenticate(request) if self.authenticate else None
        caller = call.caller = own or await call.authenticator.authenticate(request, origins)
        request.scope["actor"] = caller.name
        call.authenticator.callers.take(f"{caller.tenant} {caller.name}")
        if not caller.has_any(self.roles):
            needed = " or ".join(role for role in ROLES if role in self.roles)
            raise Problem("forbidden", f"This needs the role {needed}.")
        if call.chart is not None:
            await keep_to_chart(call, call.chart)


# For the sign-in routes, which run before the caller is known.
Anyone = Annotated[Call, Depends(Access(frozenset()))]
Clinical = Annotated[Call, Depends(Access(CLINICAL))]
Reader = Annotated[Call, Depends(Access(READER))]
Auditor = Annotated[Call, Depends(Access(AUDITOR))]
Admin = Annotated[Call, Depends(Access(ADMIN))]


class GuardedRoute(APIRoute):
    """Admits the caller before the body is read, and audits every refusal."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        if self.access is not None:
            if not options.get("name"):
                raise TypeError(f"Give {self.path} a name: it is the action in the audit trail.")
            roles = [role for role in ROLES if role in self.access.roles]
            self.openapi_extra = (self.openapi_extra or {}) | {"x-roles": roles}

    @property
    def access(self) -> Access | None:
        guards = (dependency.call for dependency in self.dependant.dependencies)
        return next((guard for guard in guards if isinstance(guard, Access)), None)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler, access = super().get_route_handler(), self.access
        if access is None:
            return handler

        async def guarded(plain: Request) -> Response:
            request = LimitedRequest(plain.scope, plain.receive)
            call = request.scope["call"] = Call(request, self.name)
            try:
                await access.admit(call)
                request.require_single_parameters()
                # A caller with no credential must not be able to occupy the background processes.
                large = size_as_json(await request.body()) > _LARGE_BYTES and access.roles
                if large and (answered := await call.in_background("message")):
                    return answered
                if self.body_field is not None:
                    await request.require_json()
                return await handler(request)
            except Exception as error:
                return problem_response(request, await call.refuse(self._problem(error)))
            finally:
                # Breaks the cycle between the call and its request, so both are freed at once.
                del request.scope["call"]

        return guarded

    def _problem(self, error: Exception) -> Problem:
        if isinstance(error, RequestValidationError):
            return refusal_of([self._fault(fault) for fault in error.errors()[:100]])
        return as_problem(error) if isinstance(error, WorkupError) else internal_error(error)

    def _fault(self, fault: dict[str, Any]) -> Fault:
        """Reword a validation error, since pydantic's own text repeats the value that was sent."""
        part, *path = fault["loc"]
        name = ".".join(str(step)[:100] for step in path)
        detail = f"{name or 'The body'}: {fault['msg'].removeprefix('Value error, ')}."
        if fault["type"] == "extra_forbidden":
            hint = suggestion(name, self._field_names(part)) if len(path) == 1 else ""
            detail = f"'{name}' is not a field of this request. {hint}".strip()
        elif (part, name) == ("query", "cursor"):
            detail = "cursor: Send `next_cursor` from the page before, unchanged."
        place = pointer(*path) if part == "body" else name
        return Fault(pointer=place, code="invalid_request", detail=detail)

    def _field_names(self, part: str) -> list[str]:
        fields = self.dependant.body_params if part == "body" else self.dependant.query_params
        kinds = [field.field_info.annotation for field in fields]
        kinds += [member for kind in kinds for member in getattr(kind, "__args__", ())]
        return [name for kind in kinds for name in getattr(kind, "model_fields", ())]


def internal_error(error: Exception) -> Problem:
    log.error("internal_error", **describe(error))
    return Problem("internal_error", "The service failed. Its log has this request's id.")


def problem_response(request: Request, problem: Problem) -> Response:
    request.scope["refusal"] = problem.code
    return problem_reply(problem, request.scope.get("request_id")).response()
