"""The one family of errors. The service maps it to statuses, the command line to exit code 2."""

import difflib
from collections.abc import Iterable


class WorkupError(Exception):
    """Anything a caller can act on."""


class CatalogueError(WorkupError):
    """A catalogue cannot be used."""


class ProtocolError(WorkupError):
    """A protocol cannot be used."""


class CohortError(WorkupError):
    """A table of patients cannot be used."""


class ModelFileError(WorkupError):
    """A model folder cannot be read or written."""


class SettingsError(WorkupError):
    """An option has a value that cannot work."""


class InvalidSetting(SettingsError):
    """One training setting is refused. Each caller words that with its own name for the setting."""

    def __init__(self, setting: str, shown_as: str, problem: str) -> None:
        super().__init__(f"{shown_as} {problem}")
        self.setting = setting
        self.problem = problem


class FindingError(WorkupError):
    """A reported finding or test is refused. The message never holds the patient's value."""

    def __init__(self, message: str, code: str = "invalid_value", name: str | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.name = name


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or lists the first few."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name[:100].casefold(), by_folded, n=1, cutoff=0.5)
    if nearest:
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    names = list(by_folded.values())
    return f"Known: {', '.join(names[:20])}{', …' if len(names) > 20 else '.'}"
