"""A trained model, in memory."""

from dataclasses import dataclass, field
from functools import cached_property

from workup.arrays import Floats
from workup.catalogue import Catalogue, Referral, Rules, referral_for
from workup.errors import SettingsError
from workup.model.evaluation import Evaluation
from workup.model.metadata import CohortReference, FloorPromise, PointSummary, TrainingRecord
from workup.model.packing import StoredForm, content_hash, pack_decisions
from workup.predictors import Classifier, Policy, ProtocolPolicy
from workup.protocol import CompiledProtocol


@dataclass(frozen=True, eq=False)
class OperatingPoint:
    """The policy for one error price."""

    error_price: float
    losses: Floats  # [true, predicted], in error prices
    policy: Policy
    # Aggregates for people, such as node counts. No decision reads them.
    summary: PointSummary = field(default_factory=PointSummary)


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A catalogue, a classifier and one policy per error price. Get one from `load_model`.

    Public attributes: `catalogue`, `version`, `error_prices` and `default_error_price`.
    """

    catalogue: Catalogue
    classifier: Classifier
    points: tuple[OperatingPoint, ...]
    default_error_price: float
    max_tests: int | None = None
    # The sensitivity and specificity that were promised, if any.
    floor: FloorPromise | None = None
    # The rest is plain JSON data about the model, and is no part of its version.
    training: TrainingRecord = field(default_factory=TrainingRecord)
    evaluation: Evaluation | None = None
    reference: CohortReference = field(default_factory=CohortReference)
    # The model as it was saved, kept if packing it now would give another hash.
    stored: StoredForm | None = None

    @cached_property
    def version(self) -> str:
        """A hash of everything that can change an answer, as it was first saved."""
        today = content_hash(pack_decisions(self, {}))
        return self.stored.version if self.stored and self.stored.hash_today == today else today

    @cached_property
    def rules(self) -> Rules:
        return Rules(self.catalogue)

    def referral(self, point: OperatingPoint) -> Referral | None:
        """When a patient is referred at this operating point, and at what cost."""
        if point not in self._referrals:
            self._referrals[point] = referral_for(self.catalogue, point.losses, point.error_price)
        return self._referrals[point]

    @cached_property
    def _referrals(self) -> dict[OperatingPoint, Referral | None]:
        return {}

    def protocol(self, point: OperatingPoint) -> CompiledProtocol | None:
        """The protocol that this operating point follows, if it follows one."""
        if not isinstance(point.policy, ProtocolPolicy):
            return None
        return point.policy.compiled(self.catalogue, self.rules)

    @property
    def error_prices(self) -> tuple[float, ...]:
        return tuple(point.error_price for point in self.points)

    def point(self, error_price: float | None = None) -> OperatingPoint:
        wanted = self.default_error_price if error_price is None else error_price
        for point in self.points:
            if point.error_price == wanted:
                return point
        valid = ", ".join(f"{price:.12g}" for price in self.error_prices)
        raise SettingsError(
            f"This model was not trained for the error price {wanted:.12g}. It offers: {valid}."
        )
