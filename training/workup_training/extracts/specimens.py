"""Keeps a finding to one kind of specimen, since urine glucose is not blood glucose."""

import re
from collections import defaultdict
from collections.abc import Sequence

from duckdb import DuckDBPyConnection

from workup.catalogue import Catalogue
from workup.errors import CohortError, SettingsError, suggestion
from workup.messages import is_unexpected_specimen, names_blood, names_specimen
from workup_training.tables import Warn, listed, means_no_result, name_key

# PCORnet's codes for no information, unknown and other.
_UNSTATED = ("ni", "un", "ot")


def keep_one_specimen(
    database: DuckDBPyConnection, catalogue: Catalogue, keep: Sequence[str], warn: Warn
) -> None:
    """Drop each finding's results from other specimens. `keep` holds [FINDING=]WORD entries."""
    wanted, found = _wanted(catalogue, keep), defaultdict[str, list[str]](list)
    for name, word in database.execute(
        """SELECT DISTINCT finding, specimen FROM results
        WHERE finding IS NOT NULL AND specimen IS NOT NULL ORDER BY ALL"""
    ).fetchall():
        found[name].append(word)
    if keep and not found:
        raise SettingsError("--keep-specimen needs --specimen, the column that names it.")
    unexpected = {}
    for name, words in found.items():
        if kept := wanted.get(name) or wanted.get(""):
            # A retraction that names no specimen must still reach its result.
            database.execute(
                """UPDATE results SET finding = NULL, problem = ?
                WHERE finding = ? AND coalesce(list_contains(?::VARCHAR[], specimen), ?)
                    AND NOT (specimen = '' AND status IS NOT DISTINCT FROM 'retracted')""",
                [
                    f"It is not from a specimen that is kept for '{name}'.",
                    name,
                    [word for word in words if not _is_kept(word, kept)],
                    # A FHIR result that states no specimen is taken to be of blood.
                    not any(map(names_blood, kept)),
                ],
            )
        elif (word := _only_specimen(name, words)) and is_unexpected_specimen(
            catalogue, name, word
        ):
            unexpected[name] = word
        elif word and not names_specimen(word):
            warn(f"Every result of '{name}' is from '{word}', a specimen that is not known.")
    if unexpected:
        flags = " ".join(f"--keep-specimen '{name}={word}'" for name, word in unexpected.items())
        raise CohortError(
            f"No result of {listed(list(unexpected))} is from the specimen in its name or title, "
            f"or from blood if those name none. If that is meant, give {flags}, and name it in the "
            "title, or sessions will skip such results. Otherwise give --keep-specimen blood."
        )


def _wanted(catalogue: Catalogue, keep: Sequence[str]) -> dict[str, set[str]]:
    """The specimen to keep for each finding. The key '' holds the default for all others."""
    wanted = defaultdict[str, set[str]](set)
    for name, _, word in (each.rpartition("=") for each in keep):
        if name and name not in catalogue.column_index:
            hint = suggestion(name, catalogue.columns)
            raise SettingsError(f"--keep-specimen names '{name}', which is no finding. {hint}")
        wanted[name].add(name_key(word))
    return wanted


def _is_kept(word: str, kept: set[str]) -> bool:
    return name_key(word) in kept or ("blood" in kept and names_blood(word))


def _kind(word: str) -> str:
    """The kind of specimen.

    Serum, plasma and whole blood are one kind, but arterial blood is another because its gases
    differ.
    """
    key = name_key(word)
    if means_no_result(key) or key in _UNSTATED:
        return ""
    if names_blood(key):
        return "arterial" if re.search("arterial|blda", key) else "blood"
    return key


def _only_specimen(name: str, words: list[str]) -> str | None:
    """The finding's specimen, if any result states one.

    Raises `CohortError` if there are several.
    """
    shown = [word[:40] for word in words if _kind(word)]
    if len(set(map(_kind, words)) - {""}) > 1:
        raise CohortError(
            f"The results of '{name}' are from several specimens: {listed(shown)}. Say which to "
            f"keep, as in --keep-specimen '{name}={shown[0]}'. --keep-specimen blood keeps blood, "
            "serum and plasma for every finding."
        )
    return shown[0] if shown else None
