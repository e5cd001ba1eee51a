"""The stored versions of models, and which of them each name has had."""

import hashlib
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel
from sqlalchemy import Row, select

from workup.errors import suggestion
from workup.model import ARRAYS, CATALOGUE, MANIFEST
from workup_service.problems import Problem
from workup_service.storage.tables import deployments, model_names, model_versions
from workup_service.storage.work import Transaction


class Release(BaseModel):
    name: str
    version: str
    state: Literal["in_service", "earlier", "rolled_back", "withdrawn", "retired"]
    deployed_at: datetime
    withdrawn_reason: str | None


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
    rows = tx.read(query).all()
    found = [_release(row) for row in rows if name in (None, row.name)]
    if name is not None and not found:
        hint = suggestion(name, (row.name for row in rows))
        raise Problem("model_not_found", f"There is no model '{name[:100]}'. {hint}")
    return found


def store_version(tx: Transaction, version: str, files: dict[str, bytes]) -> bool:
    """Store a model's files. True if its manifest changed, as it does with a new evaluation."""
    tx.announce_change()
    this = model_versions.c.version == version
    content = {
        "checksum": hashlib.sha256(files[MANIFEST]).hexdigest(),
        "manifest": files[MANIFEST],
        "catalogue": files[CATALOGUE],
        "arrays": files[ARRAYS],
    }
    before = tx.read(select(model_versions.c.checksum).where(this)).scalar()
    # Writing it again also mends a stored copy that was damaged.
    if not tx.sql.execute(model_versions.update().where(this).values(content)).rowcount:
        tx.insert(model_versions, content | {"version": version, "stored_at": tx.now})
    return before not in (None, content["checksum"])


def stored_names(tx: Transaction) -> dict[str, Row[Any]]:
    return {row.name: row for row in tx.read(select(model_names))}


def mark_rolled_back(tx: Transaction, name: str) -> None:
    current = select(model_names.c.version).where(model_names.c.name == name).scalar_subquery()
    this = (deployments.c.name == name, deployments.c.version == current)
    tx.sql.execute(deployments.update().where(*this).values(rolled_back=True))


def mark_withdrawn(tx: Transaction, version: str, reason: str) -> None:
    this = (model_versions.c.version == version, model_versions.c.withdrawn_at.is_(None))
    marked = model_versions.update().where(*this)
    tx.sql.execute(marked.values(withdrawn_at=tx.now, withdrawn_reason=reason))


def update_name(tx: Transaction, name: str, **values: object) -> bool:
    changed = tx.sql.execute(model_names.update().where(model_names.c.name == name).values(values))
    return changed.rowcount > 0


def is_withdrawn(tx: Transaction, version: str) -> bool:
    query = select(model_versions.c.withdrawn_at).where(model_versions.c.version == version)
    return tx.read(query).scalar() is not None


def put_in_service(tx: Transaction, name: str, version: str) -> None:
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
