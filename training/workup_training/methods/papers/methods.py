"""The papers' methods, by name."""

from functools import partial

from workup_training.fitting import Method
from workup_training.methods.papers.bernardino import fit_paper
from workup_training.methods.papers.eddi import fit_eddi
from workup_training.methods.papers.imitation import fit_imitation
from workup_training.methods.papers.oracle import fit_oracle, play_oracle
from workup_training.methods.papers.static import fit_static
from workup_training.methods.papers.wang import fit_wang

_SOLVING = ("alpha", "q", "double_q")
_SEARCHING = (*_SOLVING, "nodes", "patience")
_IMITATING = ("lambda", "rounds")

PAPER_METHODS = {
    "paper-exact": Method(partial(fit_paper, "exact"), options=_SOLVING),
    "paper-sampled": Method(partial(fit_paper, "sampled"), options=(*_SEARCHING, "samples")),
    "paper-random": Method(partial(fit_paper, "random"), options=_SEARCHING),
    "eddi": Method(fit_eddi, servable=False),
    "wang": Method(fit_wang, servable=False, options=("groups",)),
    "cloning": Method(partial(fit_imitation, "cloning"), options=_IMITATING),
    "dagger": Method(partial(fit_imitation, "dagger"), options=_IMITATING),
    "coaching": Method(partial(fit_imitation, "coaching"), options=_IMITATING),
    "static-weight": Method(partial(fit_static, "weight"), servable=False),
    "static-forward": Method(partial(fit_static, "forward"), servable=False),
    "oracle": Method(
        fit_oracle, servable=False, options=("lambda",), play=play_oracle, upper_bound=True
    ),
}
