"""A worker's copy of the API keys and the models in service, reloaded when either changes."""

import threading
from collections import OrderedDict
from dataclasses import dataclass, field
from functools import cached_property

from sqlalchemy import Connection, select

from workup.errors import suggestion
from workup.model import FILES, Model, model_from_files
from workup_service.callers import Caller
from workup_service.problems import Problem
from workup_service.storage.tables import api_keys, change_token, model_names, model_versions

_TOKEN = select(change_token.c.token)
# Chosen by hand, to bound the memory that models take.
_MODELS_KEPT = 32


@dataclass(frozen=True)
class KeysInService:
    # The callers of the keys that are not revoked, by the key's hash.
    callers: dict[str, Caller] = field(default_factory=dict)
    # Revoked keys count, so that revoking the last one does not open the service.
    any_made: bool = True

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(caller.name for caller in self.callers.values())


@dataclass(frozen=True)
class ModelsInService:
    # The current version of each name, even if withdrawn.
    current: dict[str, str] = field(default_factory=dict)
    checksums: dict[str, str] = field(default_factory=dict)
    withdrawn: frozenset[str] = frozenset()

    @property
    def serving(self) -> dict[str, str]:
        return {name: v for name, v in self.current.items() if v not in self.withdrawn}

    def resolve(self, name: str | None) -> tuple[str, str]:
        """The name and version with which a new work-up begins."""
        if name is None:
            if len(self.current) != 1:
                known = ", ".join(self.current) or "none is in service"
                raise Problem("model_required", f"Say which 'model' to use: {known}.")
            [name] = self.current
        if name not in self.current:
            hint = suggestion(name, self.current)
            raise Problem("unknown_model", f"There is no model '{name[:100]}'. {hint}")
        if self.current[name] in self.withdrawn:
            raise Problem(
                "model_withdrawn",
                f"The model '{name}' was withdrawn, and no other version is in service yet.",
            )
        return name, self.current[name]


@dataclass(frozen=True)
class InService:
    """The keys and models as they stood when the database's change token was `token`."""

    token: str = ""
    keys: KeysInService = field(default_factory=KeysInService)
    models: ModelsInService = field(default_factory=ModelsInService)


def refreshed(connection: Connection, known: InService) -> InService:
    token = connection.execute(_TOKEN).scalar_one()
    if token == known.token:
        return known
    keys = connection.execute(select(api_keys)).all()
    names = connection.execute(select(model_names).order_by(model_names.c.name)).all()
    columns = model_versions.c
    stored = connection.execute(select(columns.version, columns.checksum, columns.withdrawn_at))
    versions = stored.all()
    live = [key for key in keys if key.revoked_at is None]
    callers = {key.digest: Caller(key.tenant, f"key:{key.id}", key.role) for key in live}
    models = ModelsInService(
        current={row.name: row.version for row in names if not row.retired},
        checksums={row.version: row.checksum for row in versions},
        withdrawn=frozenset(row.version for row in versions if row.withdrawn_at is not None),
    )
    return InService(token, KeysInService(callers, any_made=bool(keys)), models)


class ModelCache:
    """The most recently used models, verified as they are read from the database."""

    def __init__(self) -> None:
        self._models: OrderedDict[tuple[str, str | None], Model] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, connection: Connection, models: ModelsInService, version: str) -> Model:
        key = (version, models.checksums.get(version))
        with self._lock:
            if key not in self._models:
                self._models[key] = stored_model(connection, version)
            self._models.move_to_end(key)
            if len(self._models) > _MODELS_KEPT:
                self._models.popitem(last=False)
            return self._models[key]


def stored_model(connection: Connection, version: str) -> Model:
    columns = model_versions.c
    query = select(columns.manifest, columns.catalogue, columns.arrays)
    row = connection.execute(query.where(columns.version == version)).first()
    if row is None:
        raise Problem("model_not_found", f"The database holds no model version {version}.")
    return model_from_files(dict(zip(FILES, row, strict=True)), f"{version} in the database")
