"""Keeps a launch from a chart to its patient: the record system vouched for no other access."""

from workup_service.problems import Problem
from workup_service.web.call import Call
from workup_service.web.console_tokens import Chart

# The routes that concern no patient, or only the launched one.
_OPEN_ROUTES = ("/whoami", "/sign-in", "/chart", "/models")
_SESSION_ROUTES = "/sessions/{id}"


async def keep_to_chart(call: Call, chart: Chart) -> None:
    route = call.request.scope["route"].path
    if route.startswith(_SESSION_ROUTES):
        session_id = call.request.path_params["id"]
        session = await call.store.run(lambda tx: tx.session(session_id), caller=call.caller)
        if session.patient.same_as(chart.patient):
            return
    elif route.startswith(_OPEN_ROUTES):
        return
    raise Problem("forbidden", "A launch from a chart reaches only that patient's work-ups.")
