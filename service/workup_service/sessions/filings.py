"""Which notes a session has filed in the record, so that none is filed twice."""

from dataclasses import dataclass
from datetime import datetime, timedelta

# How long a record system may still be working on a request that it did not answer.
# Chosen by hand.
_SETTLES_IN = timedelta(minutes=1)


@dataclass(frozen=True)
class Filing:
    """An attempt to file a note. It is stored before sending, so that it survives a crash."""

    sent_at: datetime
    filed: bool = False
    # The record system has finished with the request, but did not say whether it kept the note.
    failed: bool = False

    def may_still_arrive(self, now: datetime) -> bool:
        return not self.failed and now - self.sent_at < _SETTLES_IN
