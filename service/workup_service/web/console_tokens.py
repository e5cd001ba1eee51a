"""The token that the console holds after a sign-in through a provider or a launch from a chart.

The database has only its hash, and a record of the sign-in encrypted with the token itself. So a
copy of the database gives away neither a patient's name nor the record system's access token.
"""

import hashlib
import secrets
from base64 import urlsafe_b64encode
from dataclasses import dataclass
from datetime import timedelta

from cryptography.fernet import Fernet, InvalidToken
from pydantic import TypeAdapter
from starlette.requests import Request

from workup.messages import Patient
from workup_service.callers import Caller
from workup_service.operations import digest
from workup_service.settings import ServiceSettings
from workup_service.storage import (
    Store,
    Transaction,
    delete_sign_in,
    extend_sign_in,
    find_sign_in,
    insert_sign_in,
)

_PREFIX = "workup-console_"
# However busy its user is, a sign-in ends after one long shift. Chosen by hand.
_LONGEST = timedelta(hours=12)
# The console reports activity once a minute at most, so the service waits that much longer.
_REPORTING_DELAY = timedelta(minutes=1)


@dataclass(frozen=True)
class Banner:
    """The patient's details that the console always shows after a launch from a chart."""

    name: str | None
    birth_date: str | None
    # The patient's numbers, each with a label that says of what kind it is.
    numbers: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Messaging:
    """The SMART Web Messaging target through which the console reaches the record system's page."""

    origin: str
    handle: str


@dataclass(frozen=True)
class Chart:
    """The patient for whom a record system launched the console, and the way to their record."""

    server: str
    access_token: str
    patient: Patient
    banner: Banner
    # The model whose card launched the console, if any.
    model: str | None = None
    # A reference to the clinician, and the id of the visit, for orders and notes.
    practitioner: str | None = None
    encounter: str | None = None
    may_file: bool = False
    messaging: Messaging | None = None


@dataclass(frozen=True)
class SignIn:
    caller: Caller
    chart: Chart | None = None


_RECORD = TypeAdapter(SignIn)


@dataclass(frozen=True, repr=False)
class ConsoleToken:
    text: str

    @classmethod
    def of(cls, request: Request) -> "ConsoleToken | None":
        text = request.headers.get("authorization", "").removeprefix("Bearer ")
        return cls(text) if text.startswith(_PREFIX) else None

    @classmethod
    def issue(cls, tx: Transaction, sign_in: SignIn, settings: ServiceSettings) -> "ConsoleToken":
        token = cls(_PREFIX + secrets.token_urlsafe(32))
        sealed = token._cipher.encrypt(_RECORD.dump_json(sign_in))
        insert_sign_in(tx, digest(token.text), sealed, tx.now + _idle_limit(settings))
        return token

    async def look_up(self, store: Store) -> SignIn | None:
        """The token's sign-in, or None if it is unknown, ended, idle for too long or too old."""
        sealed = await store.run(lambda tx: find_sign_in(tx, digest(self.text)))
        try:
            record = self._cipher.decrypt(sealed or b"", ttl=int(_LONGEST.total_seconds()))
        except InvalidToken:
            return None
        return _RECORD.validate_json(record)

    def renew(self, tx: Transaction, settings: ServiceSettings) -> None:
        extend_sign_in(tx, digest(self.text), tx.now + _idle_limit(settings))

    def end(self, tx: Transaction) -> None:
        delete_sign_in(tx, digest(self.text))

    @property
    def _cipher(self) -> Fernet:
        return Fernet(urlsafe_b64encode(hashlib.sha256(f"key {self.text}".encode()).digest()))


def _idle_limit(settings: ServiceSettings) -> timedelta:
    return timedelta(minutes=settings.idle_minutes) + _REPORTING_DELAY
