"""Every method, by the name that `--method` takes."""

from workup.errors import SettingsError, suggestion
from workup_training.fitting import Method
from workup_training.methods.flowchart import fit_flowchart
from workup_training.methods.panel import fit_panel
from workup_training.methods.papers import PAPER_METHODS
from workup_training.methods.pathway import fit_pathway

DEFAULT_METHOD = "pathway"

METHODS: dict[str, Method] = {
    DEFAULT_METHOD: Method(fit_pathway),
    "flowchart": Method(fit_flowchart, refers=True),
    "panel": Method(fit_panel, servable=False),
    **PAPER_METHODS,
}


def method_named(name: str) -> Method:
    if name not in METHODS:
        raise SettingsError(f"There is no method '{name}'. {suggestion(name, METHODS)}")
    return METHODS[name]
