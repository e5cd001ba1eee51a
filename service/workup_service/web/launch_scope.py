"""Restricts a console launched from a chart to that patient, the only one it was authorised for."""

from workup_service.problems import Problem
from workup_service.web.call import Call
from workup_service.web.console_tokens import Chart

# Routes are listed one by one, so that a new route is closed to a launch by default. Monitoring is
# left out, since figures over a short period can reveal another patient's data.
_OPEN_ROUTES = {
    "/whoami",
    "/sign-in/renew",
    "/sign-in/key",
    "/sign-in/end",
    "/chart",
    "/chart/record",
    "/chart/sessions",
    "/models",
    *(f"/models/{{name}}{part}" for part in ("", "/versions", "/report", "/flowchart")),
}
# The FHIR and HL7 routes are left out, since a merge message could give the session another
# patient's number, and so their results.
_SESSION_ROUTES = {
    f"/sessions/{{id}}{part}"
    for part in (
        *("", "/observe", "/events", "/identity", "/outcome", "/cancel", "/acknowledge"),
        *("/test", "/record", "/orders", "/note"),
    )
}


async def keep_to_chart(call: Call, chart: Chart) -> None:
    route = call.request.scope["route"].path
    if route in _SESSION_ROUTES:
        session_id = call.request.path_params["id"]
        patient = await call.store.run(
            lambda tx: tx.whole_record(tx.session(session_id).patient), caller=call.caller
        )
        if patient.same_as(chart.patient):
            return
    elif route in _OPEN_ROUTES:
        return
    raise Problem("forbidden", "A launch from a chart reaches only that patient's work-ups.")
