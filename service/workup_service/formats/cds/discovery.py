"""Lists each model's CDS Hooks services, and maps a service's id back to its model."""

from typing import get_args

from workup.catalogue import Catalogue, Codebook
from workup_service.formats.cds.prefetch import templates
from workup_service.formats.cds.requests import Hook
from workup_service.formats.fhir import Json

_PURPOSE = "Proposes the next test, or gives the diagnosis once no test is worth its price."
_USAGE = (
    "Advises only a patient who has an unclosed workup session, or for whom one of the model's "
    "tests is being drafted. Send the prefetch keys patient and observations, null if there is no "
    "data; orders and reports are optional. Each hook is listed under two ids: register only one."
)


def services(name: str, catalogue: Catalogue) -> list[Json]:
    """Each hook under the model's name, and under an id of its own for clients that need one."""
    service = {
        "title": catalogue.title or name,
        "description": f"{_PURPOSE} {catalogue.intended_use or ''}".strip(),
        "prefetch": templates(Codebook(name, catalogue)),
        "usageRequirements": _USAGE,
    }
    ids = [(name, hook) for hook in get_args(Hook)] + [(f"{name}-{h}", h) for h in get_args(Hook)]
    return [{"id": service_id, "hook": hook} | service for service_id, hook in ids]


def model_names(service_id: str) -> list[str]:
    """The model names that a service id may stand for, the likeliest first."""
    suffixes = (f"-{hook}" for hook in get_args(Hook))
    return [service_id, *(service_id.removesuffix(s) for s in suffixes if service_id.endswith(s))]
