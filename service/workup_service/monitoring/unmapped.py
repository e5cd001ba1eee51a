"""The codes that messages brought to sessions, and that the catalogue lacks."""

from collections import Counter
from collections.abc import Iterable

from pydantic import BaseModel, Field

from workup_service.sessions import Session

# Enough to show a renamed test among a laboratory's routine ones. Chosen by hand.
_MOST_LISTED = 200


class UnmappedCode(BaseModel):
    code: str = Field(description="SYSTEM|CODE, as it was sent.")
    count: int = Field(description="Results and orders that came under it, repeats included.")


def unmapped_codes(sessions: Iterable[Session]) -> list[UnmappedCode]:
    counts = Counter[str]()
    for session in sessions:
        counts.update(session.sources.unmapped)
    return [UnmappedCode(code=code, count=n) for code, n in counts.most_common(_MOST_LISTED)]
