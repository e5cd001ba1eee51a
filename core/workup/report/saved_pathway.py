"""Says when the saved pathway tests otherwise than the folds' pathways, which the figures describe.

Spend and referrals need no diagnosis, so the training patients measure them with little optimism.
"""

from workup.intervals import Estimate, is_above, is_below
from workup.model import Evaluation, Model, PointFigures
from workup.wording import money, percent

# Chosen by hand: a difference that would matter to a committee, as a share of the spend, and as a
# share of the patients.
_NOTABLE_SPEND, _NOTABLE_REFERRALS = 0.1, 0.02


def unlike_the_folds(model: Model, evaluation: Evaluation, figures: PointFigures) -> list[str]:
    """One sentence if the saved pathway's spend or referrals are outside the stated intervals."""
    if evaluation["design"] != "cross-validation":
        return []
    own, catalogue = model.point(figures["error_price"]).summary, model.catalogue
    spend, referred, found = figures["mean_cost"], figures["inconclusive"], []
    if _differs(own["mean_cost"], spend, _NOTABLE_SPEND * spend["value"]):
        amounts = (money(catalogue, each) for each in (own["mean_cost"], spend["value"]))
        found.append("spends {} a patient, not {}".format(*amounts))
    if _differs(own["inconclusive"], referred, _NOTABLE_REFERRALS):
        shares = map(percent, (own["inconclusive"], referred["value"]))
        found.append("refers {} of the patients, not {}".format(*shares))
    if not found:
        return []
    return [
        "These figures are of pathways that were each fitted without some of the patients. The "
        f"saved pathway was fitted on them all, and differs: it {', and '.join(found)}."
    ]


def _differs(value: float, measured: Estimate, notable: float) -> bool:
    outside = is_above(measured, value) or is_below(measured, value)
    return outside and abs(value - measured["value"]) > notable
