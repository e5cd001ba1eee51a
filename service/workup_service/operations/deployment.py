"""Which version of each model is in service: deployment, rollback and withdrawal."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel
from sqlalchemy import Row, select

from workup.errors import ModelFileError, suggestion
from workup.model import ARRAYS, CATALOGUE, MANIFEST, model_from_files, read_files
from workup_service.problems import Problem
from workup_service.sessions import Change, begin
from workup_service.storage import (
    Transaction,
    announce_change,
    deployments,
    model_names,
    model_versions,
    stored_model,
)


class Release(BaseModel):
    name: str
    version: str
    state: Literal["in_service", "earlier", "rolled_back", "withdrawn", "retired"]
    deployed_at: datetime
    withdrawn_reason: str | None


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
    store_version(tx, model)
    _put_in_service(tx, name, model.version)
    if from_folder:
        update_name(tx, name, folder_version=model.version)


def activate(tx: Transaction, name: str, version: str) -> None:
    """Put back in service a version that this name has had."""
    announce_change(tx.sql)
    require_release(tx, name, version)
    stored_model(tx.sql, version)
    _put_in_service(tx, name, version)


def roll_back(tx: Transaction, name: str) -> None:
    """Return to the latest earlier version that was neither rolled back nor withdrawn."""
    announce_change(tx.sql)
    known = releases(tx, name)
    earlier = [release.version for release in known if release.state == "earlier"]
    if not earlier:
        raise Problem("no_earlier_version", f"'{name}' has no earlier version to return to.")
    stored_model(tx.sql, earlier[0])
    current = select(model_names.c.version).where(model_names.c.name == name).scalar_subquery()
    undone = deployments.update().where(
        deployments.c.name == name, deployments.c.version == current
    )
    tx.sql.execute(undone.values(rolled_back=True))
    _put_in_service(tx, name, earlier[0])


def withdraw(tx: Transaction, name: str, version: str, reason: str) -> None:
    """Stop a version's advice for good, under every name and in every session."""
    announce_change(tx.sql)
    require_release(tx, name, version)
    columns = model_versions.c
    marked = model_versions.update().where(
        columns.version == version, columns.withdrawn_at.is_(None)
    )
    tx.sql.execute(marked.values(withdrawn_at=tx.now, withdrawn_reason=reason))
    tx.touched_model = version


def releases(tx: Transaction, name: str | None = None) -> list[Release]:
    """The versions that each name has had, the most recently deployed first."""
    stored, names = model_versions.c, model_names.c
    query = (
        select(deployments, stored.withdrawn_at, stored.withdrawn_reason, names.retired)
        .add_columns(names.version.label("current"))
        .join(model_versions, stored.version == deployments.c.version)
        .join(model_names, names.name == deployments.c.name)
        .order_by(deployments.c.name, deployments.c.id.desc())
    )
    rows = tx.sql.execute(query).all()
    found = [_release(row) for row in rows if name in (None, row.name)]
    if name is not None and not found:
        hint = suggestion(name, (row.name for row in rows))
        raise Problem("model_not_found", f"There is no model '{name[:100]}'. {hint}")
    return found


def store_version(tx: Transaction, model: VerifiedModel) -> None:
    announce_change(tx.sql)
    files, this = model.files, model_versions.c.version == model.version
    content = {
        "checksum": hashlib.sha256(files[MANIFEST]).hexdigest(),
        "manifest": files[MANIFEST],
        "catalogue": files[CATALOGUE],
        "arrays": files[ARRAYS],
    }
    # Writing it again also mends a stored copy that was damaged.
    if not tx.sql.execute(model_versions.update().where(this).values(content)).rowcount:
        tx.insert(model_versions, content | {"version": model.version, "stored_at": tx.now})


def update_name(tx: Transaction, name: str, **values: object) -> bool:
    changed = tx.sql.execute(model_names.update().where(model_names.c.name == name).values(values))
    return changed.rowcount > 0


def is_withdrawn(tx: Transaction, version: str) -> bool:
    query = select(model_versions.c.withdrawn_at).where(model_versions.c.version == version)
    return tx.sql.scalar(query) is not None


def _put_in_service(tx: Transaction, name: str, version: str) -> None:
    if is_withdrawn(tx, version):
        raise Problem("model_withdrawn", f"Version {version} was withdrawn, which is final.")
    if not update_name(tx, name, version=version, retired=False):
        tx.insert(model_names, {"name": name, "version": version, "retired": False})
    earlier = (deployments.c.name == name, deployments.c.version == version)
    tx.sql.execute(deployments.delete().where(*earlier))
    tx.insert(deployments, {"name": name, "version": version, "at": tx.now, "rolled_back": False})
    tx.touched_model = version


def require_release(tx: Transaction, name: str, version: str) -> None:
    versions = [release.version for release in releases(tx, name)]
    if version not in versions:
        raise Problem(
            "model_not_found", f"'{name}' has no such version. It has: {', '.join(versions)}."
        )


def _release(row: Row[Any]) -> Release:
    if row.withdrawn_at is not None:
        state = "withdrawn"
    elif row.version == row.current:
        state = "retired" if row.retired else "in_service"
    else:
        state = "rolled_back" if row.rolled_back else "earlier"
    return Release.model_validate(dict(row._mapping, state=state, deployed_at=row.at))
