"""Stored sessions as the rows of a cohort that `train` reads."""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial

from workup.catalogue import Catalogue, match_key, spelling, unit_key
from workup.errors import SettingsError
from workup.record import Observation
from workup_service.callers import at_terminal
from workup_service.sessions import Session, as_worked_up, unknown_not_blank
from workup_service.storage import (
    SessionSelection,
    Store,
    Transaction,
    models_used,
    releases,
    require_release,
)

_PAGE = 500
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r\n]")
_NEGATIVE = re.compile(r"-[0-9]+(\.[0-9]+)?(e[+-]?[0-9]+)?")


def only_model(store: Store, tenant: str) -> str:
    """The model to export when none is named."""
    with store.reading() as connection:
        names = models_used(connection, tenant)
    if not names:
        models = store.run_now(lambda tx: tx.in_service)
        names = [models.default] if models.default else list(models.current)
    if len(names) != 1:
        known = ", ".join(sorted(names)) or "this database has none"
        raise SettingsError(f"Say which --model to export: {known}.")
    return names[0]


def cohort_rows(
    store: Store, selection: SessionSelection, *, confirmed_only: bool, warn: Callable[[str], None]
) -> Iterator[list[str]]:
    """The header, then one row per session, oldest first. Each session read is audited."""

    @cache
    def catalogue_of(version: str) -> Catalogue:
        return store.run_now(lambda tx: tx.model(version).catalogue)

    def read_page(last: Session | None, tx: Transaction) -> list[Session]:
        page = selection.following(tx, last, _PAGE)
        tx.touched |= {s.id: s.version for s in page if s.outcome or not confirmed_only}
        if tx.touched or last is None:
            tx.audit("export_cohort", subject=selection.model)
        return page

    catalogue = catalogue_of(store.run_now(partial(_version_for_columns, selection)))
    with store.reading() as connection:
        versions = {version for version, _, _ in selection.count(connection)}
    for version in sorted(versions):
        _check_alike(catalogue_of(version), catalogue, version, warn)
    own = (*catalogue.columns, catalogue.label)
    notes = {name: note for name, note in _NOTES.items() if name not in own}
    yield [as_text(name) for name in (*own, *notes)]
    caller, last = at_terminal(selection.tenant), None
    while page := store.run_now(partial(read_page, last), caller):
        last = page[-1]
        for session in page:
            if session.version not in versions:
                # This version was deployed while the export ran.
                _check_alike(catalogue_of(session.version), catalogue, session.version, warn)
                versions.add(session.version)
            if session.outcome or not confirmed_only:
                its_own = catalogue_of(session.version)
                cells = _finding_cells(catalogue, its_own, as_worked_up(session, its_own))
                cells += [session.outcome or "", *(note(session) for note in notes.values())]
                yield [as_text(cell) for cell in cells]


def as_text(cell: str) -> str:
    """Prefix a formula-like cell with an apostrophe, which the cohort reader drops again."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NEGATIVE.fullmatch(cell) else cell


# Columns that the cohort reader knows to skip.
_NOTES: dict[str, Callable[[Session], str]] = {
    "session_id": lambda session: session.id,
    "patient_ref": lambda session: session.patient.ref or "",
    "model_version": lambda session: session.version,
    "workup_created_at": lambda session: session.created_at.isoformat(timespec="seconds"),
    "workup_status": lambda session: session.status,
    "workup_error_price": lambda session: spelling(session.error_price),
    "workup_spent": lambda session: spelling(session.spent),
}


def _version_for_columns(selection: SessionSelection, tx: Transaction) -> str:
    if selection.version is None:
        return (
            tx.in_service.current.get(selection.model) or releases(tx, selection.model)[0].version
        )
    require_release(tx, selection.model, selection.version)
    return selection.version


def _check_alike(old: Catalogue, new: Catalogue, version: str, warn: Callable[[str], None]) -> None:
    def meaning(catalogue: Catalogue, name: str) -> tuple[str, bool]:
        finding = catalogue.finding(name)
        return unit_key(finding.unit or ""), bool(finding.choices)

    for name in old.columns:
        if name not in new.column_index:
            warn(f"'{name}' is left out: version {version} had it, but the current one does not.")
        elif meaning(old, name) != meaning(new, name):
            raise SettingsError(
                f"'{name}' had another unit or type in version {version}, so one column cannot "
                "hold both. Export each --version by itself."
            )


def _finding_cells(catalogue: Catalogue, its_own: Catalogue, session: Session) -> list[str]:
    """A session's cells. An unknown finding is "not obtained", so it is not read as a blank."""
    # A null counts as a blank only if the session's own model version set `blank_is_result`.
    results = {
        name: result
        for name, result in session.results.items()
        if name in catalogue.column_index and result.is_evidence(its_own.finding(name))
    }
    unknown = unknown_not_blank(catalogue, results)
    return [
        "not obtained" if name in unknown else _cell(catalogue, name, results.get(name))
        for name in catalogue.columns
    ]


def _cell(catalogue: Catalogue, name: str, result: Observation | None) -> str:
    if result is None or result.value is None:
        return ""
    finding = catalogue.finding(name)
    # A category is written as its code, which reads back with or without the catalogue's names.
    if (level := finding.level_of.get(match_key(result.value))) is not None:
        return finding.levels[level]
    return f"{result.comparator or ''}{spelling(result.value)}"
