"""Brings the models in service into line with the model folders, at start-up."""

from collections.abc import Sequence
from pathlib import Path

from workup.errors import ModelFileError, SettingsError
from workup.model import FILES
from workup_service import storage
from workup_service.callers import at_terminal
from workup_service.logs import log
from workup_service.operations.deployment import VerifiedModel, deploy
from workup_service.storage import Store, Transaction, update_name


def model_folders(roots: Sequence[Path]) -> dict[str, Path]:
    """By name. A root may itself be a model folder."""
    found: dict[str, Path] = {}
    for root in roots:
        for folder in _folders_in(root):
            name = folder.resolve().name if folder is root else folder.name
            if found.setdefault(name, folder).resolve() != folder.resolve():
                raise SettingsError(f"Two models are named '{name}': {found[name]} and {folder}.")
    return found


def serve_folders(store: Store, roots: Sequence[Path]) -> None:
    """Deploy only the folders that changed, so that a restart undoes no rollback or withdrawal."""
    folders = model_folders(roots)
    good: dict[str, VerifiedModel] = {}
    damaged: dict[str, ModelFileError] = {}
    for name, folder in folders.items():
        try:
            good[name] = VerifiedModel.read(folder)
        except ModelFileError as error:
            damaged[name] = error
    if not store.run_now(lambda tx: _reconcile(tx, good, set(folders)), at_terminal()):
        places = ", ".join(map(str, roots))
        raise next(iter(damaged.values()), None) or ModelFileError(
            f"There is no model folder in {places}. Make one with 'workup train --out DIR/NAME'."
        )
    for name, fault in damaged.items():
        log.error("model_refused", model=name, reason=str(fault))
    if not folders:
        log.warning("no_model_folders", advice="Serving the models stored in the database.")


def _reconcile(tx: Transaction, good: dict[str, VerifiedModel], present: set[str]) -> bool:
    """Returns whether there is anything to serve."""
    tx.announce_change()
    known = storage.stored_names(tx)
    for name, model in good.items():
        unchanged = name in known and known[name].folder_version == model.version
        if unchanged or storage.is_withdrawn(tx, model.version):
            storage.store_version(tx, model.version, model.files)
            update_name(tx, name, retired=False, folder_version=model.version)
        else:
            deploy(tx, name, model, from_folder=True)
            tx.audit("activate_model", subject=name)
    for name, row in known.items():
        # With no good folder at all, a missing mount is likelier than a wish to serve nothing.
        if good and name not in present and row.folder_version is not None and not row.retired:
            update_name(tx, name, retired=True)
            tx.touched_model = row.version
            tx.audit("retire_model", subject=name)
    return bool(good or known)


def _folders_in(root: Path) -> list[Path]:
    if not root.is_dir():
        return []
    inside = [path for path in sorted(root.iterdir()) if path.name[0] != "." and _is_model(path)]
    return inside or ([root] if _is_model(root) else [])


def _is_model(folder: Path) -> bool:
    try:
        return any((folder / name).is_file() for name in FILES)
    except OSError:
        # Such as lost+found, on a volume of its own.
        return False
