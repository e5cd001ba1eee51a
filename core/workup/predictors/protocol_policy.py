"""A written or learnt protocol, as a policy that a model folder can hold."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from workup.arrays import Ints
from workup.predictors.interfaces import Choice, Outlook, View
from workup.protocol import Protocol, Route


@dataclass(frozen=True)
class ProtocolPolicy:
    """Orders what the patient's step waits for. The decision step finds that step."""

    kind: ClassVar[str] = "protocol"
    graph: ClassVar[None] = None  # its steps are not sets of tests

    document: str  # as JSON, so that comments and layout are no part of a model's version

    @classmethod
    def of(cls, protocol: Protocol) -> Self:
        return cls(protocol.model_dump_json(exclude_defaults=True))

    @cached_property
    def protocol(self) -> Protocol:
        return Protocol.model_validate_json(self.document)

    def choose(self, view: View) -> Choice:
        route = _route(view)
        wanted = route.wanted
        if view.chains is not None:
            # No prerequisite is bought for a test that the budget has no room for.
            behind = (wanted & ~view.lost) @ view.chains.leads.T
            wanted = wanted | behind & route.prerequisites
        # A test that is still to be ordered comes before one that is only waited for.
        worth = np.where(wanted, 2.0 - route.on_order, -np.inf)
        return Choice(worth, route.step.copy(), wanted)

    def outlook(self, view: View, advised: Ints) -> Outlook:
        """A protocol estimates nothing. It only knows that a step's tests go together."""
        wanted = _route(view).wanted
        unknown = np.full(wanted.shape, np.nan)
        return Outlook(unknown, unknown, wanted & wanted[np.arange(len(wanted)), advised, None])


def _route(view: View) -> Route:
    if view.route is None:
        raise ValueError("A protocol is followed only through the decision step.")
    return view.route
