"""Who is asking, and what each role may do."""

import getpass
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

Role = Literal["clinical", "audit", "admin"]
ROLES: tuple[Role, ...] = ("clinical", "audit", "admin")

CLINICAL: frozenset[Role] = frozenset({"clinical", "admin"})
READER: frozenset[Role] = frozenset(ROLES)
AUDITOR: frozenset[Role] = frozenset({"audit", "admin"})
ADMIN: frozenset[Role] = frozenset({"admin"})

DEFAULT_TENANT = "default"
TENANT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")


@dataclass(frozen=True)
class Caller:
    tenant: str
    # What the audit trail records, such as "key:ID", "oidc:SUBJECT", "cli:USER" or "local".
    name: str
    role: Role | None
    # A token may grant several roles.
    other_roles: frozenset[Role] = frozenset()
    # The display name: the one in their token, or that of their key.
    person: str | None = None

    def has_any(self, roles: frozenset[Role]) -> bool:
        return self.role in roles or not self.other_roles.isdisjoint(roles)

    @property
    def may_see_trial_advice(self) -> bool:
        """A silent trial's advice for a patient is hidden from anyone who could act on it."""
        return self.has_any(AUDITOR) and not self.has_any(CLINICAL)

    @property
    def may_see_trial_figures(self) -> bool:
        """Trial figures are restricted, since a short period can reveal one patient's answer."""
        return self.has_any(AUDITOR)


LOCAL = Caller(DEFAULT_TENANT, "local", "admin")
ANONYMOUS = Caller(DEFAULT_TENANT, "anonymous", None)


def caller_from_claims(
    tenant: str, kind: str, claims: Mapping[str, Any], granted: Collection[object]
) -> Caller | None:
    """The caller for a verified token. None if its subject is not safe to log."""
    if not _is_name(claims["sub"]):
        return None
    roles = [role for role in ROLES if role in granted]
    names = (claims.get(claim) for claim in ("name", "preferred_username", "email"))
    return Caller(
        tenant,
        f"{kind}:{claims['sub']}",
        roles[-1] if roles else None,
        frozenset(roles),
        next(filter(_is_name, names), None),
    )


def _is_name(claim: object) -> bool:
    return isinstance(claim, str) and 0 < len(claim) <= 255 and claim.isprintable()


def at_terminal(tenant: str = DEFAULT_TENANT) -> Caller:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        # A container's user may have no name.
        user = "unknown"
    return Caller(tenant, f"cli:{user}", "admin")
