"""What a CDS Hooks 2.0 client sends. The standard lets it add fields, so extra ones are ignored."""

from typing import Annotated, Any, Literal, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, alias_generators, model_validator

Hook = Literal["patient-view", "order-select", "order-sign"]

# PostgreSQL cannot store a null character.
Name = Annotated[str, Field(min_length=1, max_length=255, pattern=r"^[^\x00-\x1f]+$")]


class _Camel(BaseModel):
    model_config = ConfigDict(alias_generator=alias_generators.to_camel)


class Context(_Camel):
    user_id: Name
    # An id of only dots, such as "..", would escape the FHIR server's base path.
    patient_id: Annotated[str, Field(max_length=255, pattern=r"^\.*[^\x00-\x1f/.][^\x00-\x1f/]*$")]
    encounter_id: Name | None = None
    draft_orders: dict[str, Any] | None = None


class Authorization(BaseModel):
    access_token: str = Field(pattern=r"^[!-~]+$", repr=False)


class HookCall(_Camel):
    hook: Hook
    hook_instance: Name
    context: Context
    prefetch: dict[str, Any] | None = None
    fhir_server: str | None = None
    fhir_authorization: Authorization | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.hook != "patient-view" and self.context.draft_orders is None:
            raise ValueError(f"{self.hook} needs context.draftOrders")
        return self


class Accepted(_Camel):
    id: Name


class Reason(_Camel):
    system: Name | None = None
    code: Name | None = None
    display: Name | None = None


class Override(_Camel):
    reason: Reason | None = None
    user_comment: Annotated[str, Field(max_length=10_000)] | None = None


class Feedback(_Camel):
    card: Name
    outcome: Literal["accepted", "overridden"]
    outcome_timestamp: AwareDatetime
    accepted_suggestions: list[Accepted] = []
    override_reason: Override | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.outcome == "accepted" and not self.accepted_suggestions:
            raise ValueError("an accepted card needs acceptedSuggestions")
        return self


class FeedbackList(_Camel):
    feedback: list[Feedback] = Field(max_length=1000)
