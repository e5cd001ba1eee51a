"""The price, contraindications and missing prerequisites of any test, for one patient."""

from typing import Literal

from pydantic import BaseModel

from workup.advice import case_state, condition_words
from workup.model import Model
from workup_service.sessions.charges import charge_for
from workup_service.sessions.session import Session


class Contraindication(BaseModel):
    condition: str
    state: Literal["met", "clear", "unknown"]


class Terms(BaseModel):
    test: str
    cost: float
    contraindications: list[Contraindication]
    missing_prerequisites: list[str]


def terms_of(session: Session, model: Model, name: str) -> Terms:
    catalogue, state = model.catalogue, case_state(model, session.case)
    index = catalogue.test_index[name]
    test, contraindications = catalogue.tests[index], []
    checks = [check for barred, check in model.rules.contraindications if barred == index]
    for condition, check in zip(test.contraindicated_if, checks, strict=True):
        (met,), (clear,) = check.judge(state.values, state.bounds)
        contraindications.append(
            Contraindication(
                condition=condition_words(catalogue, condition),
                state="met" if met else "clear" if clear else "unknown",
            )
        )
    # Prerequisites are judged by results, because a test stays charged after a retraction.
    done = {catalogue.test_of[n].name for n, r in session.results.items() if r.value is not None}
    charged = any(charge.test == test.name for charge in session.charges)
    return Terms(
        test=test.name,
        cost=0 if charged else charge_for(model, session.charges, test.name).cost,
        contraindications=contraindications,
        missing_prerequisites=[each for each in test.needs if each not in done],
    )
