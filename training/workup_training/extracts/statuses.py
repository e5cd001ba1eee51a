"""Maps the status words in a table of results to their meanings."""

from collections.abc import Sequence
from typing import get_args

from workup.catalogue import FHIR_STATUSES, HL7_STATUSES, ResultStatus
from workup.errors import SettingsError
from workup_training.tables import listed, name_key

# Status words that mean the same in every laboratory, in addition to FHIR's and HL7's.
_PLAIN: dict[str, str] = {
    **{status: status for status in get_args(ResultStatus)},
    **dict.fromkeys(("final result", "auth (verified)", "complete", "completed"), "final"),
    **dict.fromkeys(("modified", "revised", "correction", "corrected result"), "corrected"),
    **dict.fromkeys(("in error", "deleted", "withdrawn"), "retracted"),
    "canceled": "cancelled",
    "unknown": "unknown",
}
_MEANINGS = ("final", "corrected", "retracted", "preliminary", "cancelled")


def status_key(word: str) -> str:
    return name_key(word.replace("-", " "))


def status_words(status_means: Sequence[str]) -> dict[str, str]:
    """Map each status word to its meaning, including the site's WORD=MEANING entries."""
    words = _PLAIN | FHIR_STATUSES | HL7_STATUSES
    for pair in status_means:
        word, sign, meaning = pair.rpartition("=")
        if not sign or meaning not in _MEANINGS:
            raise SettingsError(
                f"--status-means must be WORD=MEANING, where MEANING is one of "
                f"{listed(_MEANINGS)}, got '{pair}'."
            )
        words.pop(word, None)
        words[word] = meaning
    return {status_key(word): meaning for word, meaning in words.items()}


def unknown_statuses(source: str, column: str, words: Sequence[str]) -> SettingsError:
    """The error for unknown statuses.

    Such a row cannot simply be skipped, since it may withdraw or correct another row.
    """
    shown = [word[:40] for word in words]
    return SettingsError(
        f"'{column}' of {source} has statuses that are not known: {listed(shown, 20)}. Say what "
        f"each means, as in --status-means '{shown[0]}=final'. The meanings are "
        f"{listed(_MEANINGS)}. If the column is no result's status, give --status ''."
    )
