"""Signs the console in: through the hospital's provider, or by a launch from a patient's chart."""

import secrets

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from workup_service.field_types import Name
from workup_service.settings import ServiceSettings
from workup_service.sign_in import (
    Freshness,
    directory_entry,
    hospital_provider,
    key_for_unsaved_values,
    launched,
    listed_issuer,
    member_of_staff,
    record_system_provider,
)
from workup_service.storage import Transaction
from workup_service.web import (
    Anyone,
    Body,
    ConsoleToken,
    GuardedRoute,
    Reader,
    Reply,
    SignIn,
    json_reply,
)

router = APIRouter(prefix="/sign-in", route_class=GuardedRoute, include_in_schema=False)


class SignInOptions(BaseModel):
    provider: bool
    idle_minutes: float


class SignInStart(Body):
    iss: str | None = Field(default=None, description="The record system, in a launch.")
    launch: str = ""
    ask_again: bool = Field(default=False, description="The provider may know someone else.")


class SignInAttempt(BaseModel):
    url: str
    secret: str


class SignInFinish(Body):
    secret: Name
    iss: str | None = None
    state: Name
    code: str


class IssuedToken(BaseModel):
    token: str


class KeyForUnsaved(BaseModel):
    key: list[int]


@router.get("")
async def sign_in_options(request: Request) -> SignInOptions:
    settings: ServiceSettings = request.app.state.settings
    return SignInOptions(provider=bool(settings.oidc_issuer), idle_minutes=settings.idle_minutes)


@router.post("/start", name="start_sign_in")
async def start_sign_in(call: Anyone, body: SignInStart) -> SignInAttempt:
    """Where to send the browser, and the secret that its tab must bring back."""
    if body.iss is None:
        provider = hospital_provider(call.settings)
        freshness = Freshness.asked(call.settings, again=body.ask_again)
        secret, parameters = freshness.new_secret(), freshness.parameters
    else:
        provider = record_system_provider(call.settings, listed_issuer(call.settings, body.iss))
        secret, parameters = secrets.token_urlsafe(32), {"aud": body.iss, "launch": body.launch}
    return SignInAttempt(url=await provider.authorisation_url(secret, **parameters), secret=secret)


@router.post("/finish", name="sign_in", response_model=IssuedToken)
async def finish_sign_in(call: Anyone, body: SignInFinish) -> Response:
    settings, proof = call.settings, (body.secret, body.state, body.code)
    if body.iss is None:
        grant = await hospital_provider(settings).redeem(*proof)
        Freshness.of(body.secret).check(grant)
        sign_in = SignIn(member_of_staff(settings, grant))
    else:
        issuer = listed_issuer(settings, body.iss)
        grant = await record_system_provider(settings, issuer).redeem(*proof)
        sign_in = await launched(settings, issuer, grant)
    call.caller, call.subject = sign_in.caller, directory_entry(sign_in.caller, grant)

    def work(tx: Transaction) -> Reply:
        token = ConsoleToken.issue(tx, sign_in, settings)
        return json_reply(IssuedToken(token=token.text), keep=False)

    return await call.run(work)


@router.post("/renew", name="renew_sign_in", status_code=204)
async def renew_sign_in(call: Reader) -> None:
    """Extend an active sign-in.

    It is not audited, since it reads nothing and comes every minute.
    """
    if token := ConsoleToken.of(call.request):
        await call.store.run(lambda tx: token.renew(tx, call.settings))


@router.get("/key", name="read_key_for_unsaved")
async def read_key_for_unsaved(call: Reader) -> KeyForUnsaved:
    """The key that encrypts unsaved entries. It is not audited, since it reads no record."""

    def work(tx: Transaction) -> bytes:
        call.authenticator.confirm(call.caller, tx.keys)
        return key_for_unsaved_values(tx, call.chart)

    return KeyForUnsaved(key=list(await call.store.run(work, caller=call.caller)))


@router.post("/end", name="sign_out")
async def sign_out(call: Reader) -> Response:
    """End a console sign-in. An API key or an identity provider's token stays valid."""

    def work(tx: Transaction) -> Reply:
        if token := ConsoleToken.of(call.request):
            token.end(tx)
        return Reply(b"{}")

    return await call.run(work)
