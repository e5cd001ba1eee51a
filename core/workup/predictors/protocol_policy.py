"""A written or learnt protocol, as a policy that a model folder can hold."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from workup.catalogue import Catalogue, Rules
from workup.predictors.options import Options
from workup.predictors.plan import Outlook, Plan, Stop
from workup.predictors.scoring_policy import Choice, ScoringPolicy
from workup.protocol import CompiledProtocol, Protocol, Route


@dataclass(frozen=True)
class ProtocolPolicy(ScoringPolicy):
    """Follows a protocol: orders the tests that the current step needs, then gives its answer."""

    kind: ClassVar[str] = "protocol"
    graph: ClassVar[None] = None  # its steps are not sets of tests

    document: str  # as JSON, so that comments and layout are no part of a model's version

    @classmethod
    def of(cls, protocol: Protocol) -> Self:
        return cls(protocol.model_dump_json(exclude_defaults=True))

    @cached_property
    def protocol(self) -> Protocol:
        return Protocol.model_validate_json(self.document)

    def compiled(self, catalogue: Catalogue, rules: Rules) -> CompiledProtocol:
        """The compiled protocol, cached for each model's `rules`."""
        if rules not in self._compiled:
            self._compiled[rules] = CompiledProtocol(self.protocol, catalogue)
        return self._compiled[rules]

    def plan(self, options: Options) -> Plan:
        route = self._follow(options)
        plan = self.plan_from(_choice_at(route, options), options, route.ended)
        referred_for_want = (route.answer < 0) & (route.lacking >= 0)
        stop_reason = np.where(route.ended, Stop.PROTOCOL, plan.stop_reason)
        return replace(
            plan,
            stop_reason=np.where(referred_for_want, Stop.UNAVAILABLE, stop_reason),
            missed=np.where(referred_for_want, route.lacking, plan.missed),
            route=route,
        )

    def choose(self, options: Options) -> Choice:
        return _choice_at(self._follow(options), options)

    def _follow(self, options: Options) -> Route:
        done, incomplete = options.done, options.incomplete
        closed = options.barred | (done if incomplete is None else done & ~incomplete)
        protocol = self.compiled(options.catalogue, options.rules)
        return protocol.follow(options.values, options.bounds, closed, options.pending)

    @cached_property
    def _compiled(self) -> dict[Rules, CompiledProtocol]:
        return {}


def _choice_at(route: Route, options: Options) -> Choice:
    wanted, outlook = route.wanted, None
    if options.explain:
        # A protocol estimates no gains, so its outlook only says which tests go together.
        unknown = np.full(wanted.shape, np.nan)
        own_step = np.where(wanted, np.arange(len(wanted))[:, None], -1)
        outlook = Outlook(gain=unknown, change=unknown, sequel=own_step, sequels=wanted)
    if options.chains is not None:
        # No prerequisite is bought for a test that the budget has no room for.
        behind = (wanted & ~options.lost) @ options.chains.leads.T
        wanted = wanted | behind & route.prerequisites
    # A test that is still to be ordered comes before one that is only waited for.
    return Choice(np.where(wanted, 2.0 - route.on_order, -np.inf), route.step, wanted, outlook)
