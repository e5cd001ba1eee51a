"""Brings the models in service into line with the model folders, at start-up."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from workup.errors import ModelFileError, SettingsError
from workup.model import FILES
from workup_service import storage
from workup_service.logs import log
from workup_service.operations.deployment import VerifiedModel, deploy
from workup_service.settings import ServiceSettings
from workup_service.storage import Store, Transaction, update_name

_SAME_FOLDERS = "This holds for every server on this database. Give them all the same folders."


class _Change(NamedTuple):
    event: str
    name: str
    was: str | None
    now: str | None


def model_folders(roots: Sequence[Path]) -> dict[str, Path]:
    """The model folders, by model name. A root may itself be a model folder."""
    found: dict[str, Path] = {}
    for root in roots:
        for folder in _folders_in(root):
            name = folder.resolve().name if folder is root else folder.name
            if found.setdefault(name, folder).resolve() != folder.resolve():
                raise SettingsError(f"Two models are named '{name}': {found[name]} and {folder}.")
    return found


def serve_folders(store: Store, settings: ServiceSettings) -> None:
    """Deploy only the folders that changed, so that a restart undoes no rollback or withdrawal."""
    folders = model_folders(settings.models)
    if settings.serves_shipped_models:
        # An example that a new release ships must not replace a site's own model of that name.
        names = store.run_now(storage.stored_names)
        deployed = {name for name, row in names.items() if row.folder_version is None}
        folders = {name: folder for name, folder in folders.items() if name not in deployed}
    good: dict[str, VerifiedModel] = {}
    damaged: dict[str, ModelFileError] = {}
    for name, folder in folders.items():
        try:
            good[name] = VerifiedModel.read(folder)
        except ModelFileError as error:
            damaged[name] = error
    changes = store.run_now(lambda tx: _reconcile(tx, good, set(folders)), store.operator)
    if changes is None:
        places = ", ".join(map(str, settings.models))
        raise next(iter(damaged.values()), None) or ModelFileError(
            f"There is no model folder in {places}. Make one with 'workup train --out DIR/NAME'."
        )
    for event, name, was, now in changes:
        log.warning(event, model=name, was=was, now=now, advice=_SAME_FOLDERS)
    for name, fault in damaged.items():
        log.error("model_refused", model=name, reason=str(fault))
    if not folders:
        log.warning("no_model_folders", advice="Serving the models stored in the database.")


def _reconcile(
    tx: Transaction, good: dict[str, VerifiedModel], present: set[str]
) -> list[_Change] | None:
    """Update the stored models, and return the changes. None if there is nothing to serve."""
    tx.announce_change()
    known, changes = storage.stored_names(tx), []

    def record(action: str, name: str, event: str, now: str | None) -> None:
        was = known[name].version if name in known and not known[name].retired else None
        tx.touched_model = now or was
        tx.audit(action, subject=name)
        # The first start on an empty database affects no other server, so it logs no warning.
        if known:
            changes.append(_Change(event, name, was, now))

    for name, model in good.items():
        row = known.get(name)
        if (row and row.folder_version == model.version) or storage.is_withdrawn(tx, model.version):
            revised = storage.store_version(tx, model.version, model.files)
            update_name(tx, name, retired=False, folder_version=model.version)
            if row and row.retired:
                record("activate_model", name, "model_restored", row.version)
            elif row and revised:
                record("revise_model", name, "model_revised", model.version)
        else:
            deploy(tx, name, model, from_folder=True)
            record(
                "activate_model", name, "model_replaced" if row else "model_added", model.version
            )
    for name, row in known.items():
        # If no folder loaded, a volume is probably not mounted, so retire nothing.
        if good and name not in present and row.folder_version is not None and not row.retired:
            update_name(tx, name, retired=True)
            record("retire_model", name, "model_retired", None)
    return changes if good or known else None


def _folders_in(root: Path) -> list[Path]:
    if not root.is_dir():
        return []
    inside = [path for path in sorted(root.iterdir()) if path.name[0] != "." and _is_model(path)]
    return inside or ([root] if _is_model(root) else [])


def _is_model(folder: Path) -> bool:
    try:
        return any((folder / name).is_file() for name in FILES)
    except OSError:
        # An unreadable folder, such as a volume's lost+found, is not a model.
        return False
