"""Which version of each model is in service: deployment, rollback and withdrawal."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self

from workup.errors import ModelFileError
from workup.model import model_from_files, read_files
from workup_service import storage
from workup_service.problems import Problem
from workup_service.sessions import Change, begin
from workup_service.storage import Transaction, put_in_service, releases, require_release


@dataclass(frozen=True)
class VerifiedModel:
    """The files of a model that loads and gives an answer at each of its error prices."""

    version: str
    files: dict[str, bytes]

    @classmethod
    def read(cls, folder: Path) -> Self:
        files = read_files(folder)
        model = model_from_files(files, str(folder))
        now = datetime.now().astimezone()
        try:
            for price in model.error_prices:
                begin(model, folder.name, Change(), now=now, tenant="", error_price=price)
        except (ValueError, IndexError, TypeError, KeyError, AttributeError) as error:
            raise ModelFileError(f"The model {folder} loads, but gives no answer.") from error
        return cls(model.version, files)


def deploy(tx: Transaction, name: str, model: VerifiedModel, *, from_folder: bool = False) -> None:
    """Store a model and put it in service."""
    if not (0 < len(name) <= 255 and name.isprintable()) or "/" in name or name[0] == ".":
        raise Problem("invalid_request", f"{name[:100]!a} cannot be a model's name.")
    storage.store_version(tx, model.version, model.files)
    put_in_service(tx, name, model.version)
    if from_folder:
        storage.update_name(tx, name, folder_version=model.version)


def activate(tx: Transaction, name: str, version: str) -> None:
    """Put back in service a version that this name has had."""
    tx.announce_change()
    require_release(tx, name, version)
    storage.stored_model(tx.read, version)
    put_in_service(tx, name, version)


def roll_back(tx: Transaction, name: str) -> None:
    """Return to the latest earlier version that was neither rolled back nor withdrawn."""
    tx.announce_change()
    earlier = [release.version for release in releases(tx, name) if release.state == "earlier"]
    if not earlier:
        raise Problem("no_earlier_version", f"'{name}' has no earlier version to return to.")
    storage.stored_model(tx.read, earlier[0])
    storage.mark_rolled_back(tx, name)
    put_in_service(tx, name, earlier[0])


def withdraw(tx: Transaction, name: str, version: str, reason: str) -> None:
    """Stop a version's advice for good, under every name and in every session."""
    tx.announce_change()
    require_release(tx, name, version)
    storage.mark_withdrawn(tx, version, reason)
    tx.touched_model = version
