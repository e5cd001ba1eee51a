"""Keeps a finding to one kind of specimen, since urine glucose is not blood glucose."""

import re
from collections import defaultdict
from collections.abc import Sequence

from duckdb import DuckDBPyConnection

from workup.catalogue import Catalogue
from workup.errors import CohortError, SettingsError, suggestion
from workup_training.tables import Warn, listed, means_no_result, name_key

_BLOOD = re.compile(
    r"(?:(?:whole|venous|arterial|capillary|peripheral|edta|or|blood|blut|bld[acv]?|ser(?:um)?"
    r"|plas(?:ma)?|sr|pls|ppp)(?:[ ,/]+|$))+"
)
_OTHER = re.compile(r"(?:\w+ )?(?:urine?|csf|liquor|stool|fa?eces|sputum|ascites|[\w ]+ fluid)")
# PCORnet's codes for no information, unknown and other.
_UNSTATED = ("ni", "un", "ot")


def names_specimen(text: str) -> bool:
    return bool(_BLOOD.fullmatch(name_key(text)) or _OTHER.fullmatch(name_key(text)))


def keep_one_specimen(
    database: DuckDBPyConnection, catalogue: Catalogue, keep: Sequence[str], warn: Warn
) -> None:
    """Takes from each finding the results of other specimens. `keep` has [FINDING=]WORD."""
    wanted, found = _wanted(catalogue, keep), defaultdict[str, list[str]](list)
    for name, word in database.execute(
        """SELECT DISTINCT finding, specimen FROM results
        WHERE finding IS NOT NULL AND specimen IS NOT NULL ORDER BY ALL"""
    ).fetchall():
        found[name].append(word)
    if keep and not found:
        raise SettingsError("--keep-specimen needs --specimen, the column that names it.")
    for name, words in found.items():
        if kept := wanted.get(name) or wanted.get(""):
            database.execute(
                """UPDATE results SET finding = NULL, problem = ?
                WHERE finding = ? AND list_contains(?::VARCHAR[], specimen)""",
                [
                    f"It is not from a specimen that is kept for '{name}'.",
                    name,
                    [word for word in words if not _is_kept(word, kept)],
                ],
            )
        else:
            _check(catalogue, name, [word for word in words if _kind(word)], warn)


def _wanted(catalogue: Catalogue, keep: Sequence[str]) -> dict[str, set[str]]:
    """The words by finding, and under '' those for every other finding."""
    wanted = defaultdict[str, set[str]](set)
    for name, _, word in (each.rpartition("=") for each in keep):
        if name and name not in catalogue.column_index:
            hint = suggestion(name, catalogue.columns)
            raise SettingsError(f"--keep-specimen names '{name}', which is no finding. {hint}")
        wanted[name].add(name_key(word))
    return wanted


def _is_kept(word: str, kept: set[str]) -> bool:
    return name_key(word) in kept or ("blood" in kept and bool(_BLOOD.fullmatch(name_key(word))))


def _kind(word: str) -> str:
    """Serum, plasma and whole blood are one kind. Arterial blood has other gases."""
    key = name_key(word)
    if means_no_result(key) or key in _UNSTATED:
        return ""
    if _BLOOD.fullmatch(key):
        return "arterial" if re.search("arterial|blda", key) else "blood"
    return key


def _check(catalogue: Catalogue, name: str, words: list[str], warn: Warn) -> None:
    kinds, shown = set(map(_kind, words)), [word[:40] for word in words]
    if len(kinds) > 1:
        raise CohortError(
            f"The results of '{name}' are from several specimens: {listed(shown)}. Say which to "
            f"keep, as in --keep-specimen '{name}={shown[0]}'. --keep-specimen blood keeps blood, "
            "serum and plasma for every finding."
        )
    called = name_key(f"{name} {catalogue.finding(name).title or ''}")
    if any(kind not in called for kind in kinds - {"blood", "arterial"}):
        warn(f"Every result of '{name}' is from {listed(shown)}. Check that this is meant.")
