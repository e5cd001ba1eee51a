"""Who is asking, and what each role may do."""

import getpass
import re
from dataclasses import dataclass
from typing import Literal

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
    # What the audit trail records: "key:ID", "jwt:SUBJECT", "cli:USER", "local" or "anonymous".
    name: str
    role: Role | None
    # A token may grant several roles.
    other_roles: frozenset[Role] = frozenset()

    def has_any(self, roles: frozenset[Role]) -> bool:
        return self.role in roles or not self.other_roles.isdisjoint(roles)


LOCAL = Caller(DEFAULT_TENANT, "local", "admin")
ANONYMOUS = Caller(DEFAULT_TENANT, "anonymous", None)


def at_terminal(tenant: str = DEFAULT_TENANT) -> Caller:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        # A container's user may have no name.
        user = "unknown"
    return Caller(tenant, f"cli:{user}", "admin")
