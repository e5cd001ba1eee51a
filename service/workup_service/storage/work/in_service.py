"""A worker's copy of the API keys and the models in service, reloaded when either changes."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from sqlalchemy import Executable, Result, Row, select

from workup.errors import suggestion
from workup.model import FILES, Model, model_from_files
from workup_service.callers import Caller
from workup_service.logs import log
from workup_service.problems import Problem
from workup_service.settings import ServiceSettings
from workup_service.storage.tables import api_keys, change_token, model_names, model_versions

Read = Callable[[Executable], Result[Any]]

# How many models to cache that only older sessions still use. Chosen by hand, to bound memory.
_EARLIER_MODELS_KEPT = 32
# The default for clients that name no model, since it was once the only model shipped.
_SHIPPED_DEFAULT = "heart"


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
    # The reason for which each withdrawn version was withdrawn.
    withdrawn: dict[str, str] = field(default_factory=dict)
    # The model of a request that names none.
    default: str | None = None

    @property
    def serving(self) -> dict[str, str]:
        return {name: v for name, v in self.current.items() if v not in self.withdrawn}

    def resolve(self, name: str | None) -> tuple[str, str]:
        """The name and version with which a new work-up begins."""
        if name is None:
            name = self.default
        if name is None:
            known = ", ".join(self.current) or "none is in service"
            raise Problem("model_required", f"Say which 'model' to use: {known}.")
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


class InServiceCache:
    """Shared by a worker's threads. Nothing is read from the database while its lock is held."""

    def __init__(self, settings: ServiceSettings) -> None:
        self._settings = settings
        self.latest = InService()
        self._logged: InService | None = None
        self._models: OrderedDict[tuple[str, str | None], Model] = OrderedDict()
        self._lock = threading.Lock()

    def at(self, token: str, read: Read) -> InService:
        """The keys and models as of this change token or later, reloaded if the token is new."""
        known = self.latest
        if token == known.token:
            return known
        fresh = _load(read, self._settings)
        with self._lock:
            # If another thread has stored a copy meanwhile, keep that one, as it may be newer.
            if self.latest is known:
                self.latest = fresh
        return fresh

    def model(self, models: ModelsInService, version: str, read: Read) -> Model:
        """A model from the cache or the database. Models in service are never evicted."""
        key = (version, models.checksums.get(version))
        with self._lock:
            if key in self._models:
                self._models.move_to_end(key)
                return self._models[key]
        model = stored_model(read, version)
        current = {(each, models.checksums.get(each)) for each in models.current.values()}
        with self._lock:
            self._models[key] = model
            earlier = [each for each in self._models if each not in current]
            for least_recent in earlier[:-_EARLIER_MODELS_KEPT]:
                del self._models[least_recent]
        return model

    def log_changes(self) -> None:
        """Log a warning for each model whose version has changed since the last call."""
        before, self._logged = self._logged, self.latest
        if before is None or before is self._logged:
            return
        was, now = before.models.serving, self._logged.models.serving
        for name in sorted(was.keys() | now.keys()):
            if was.get(name) != now.get(name):
                log.warning("model_changed", model=name, was=was.get(name), now=now.get(name))


def stored_model(read: Read, version: str) -> Model:
    columns = model_versions.c
    query = select(columns.manifest, columns.catalogue, columns.arrays)
    row = read(query.where(columns.version == version)).first()
    if row is None:
        raise Problem("model_not_found", f"The database holds no model version {version}.")
    return model_from_files(dict(zip(FILES, row, strict=True)), f"{version} in the database")


def _load(read: Read, settings: ServiceSettings) -> InService:
    # The token is read first, so a change that comes between these queries causes another load.
    token = read(select(change_token)).scalar_one()
    keys = read(select(api_keys)).all()
    names = read(select(model_names).order_by(model_names.c.name)).all()
    columns = model_versions.c
    versions = read(
        select(columns.version, columns.checksum, columns.withdrawn_at, columns.withdrawn_reason)
    ).all()
    live = [key for key in keys if key.revoked_at is None]
    callers = {
        key.digest: Caller(key.tenant, f"key:{key.id}", key.role, person=key.name) for key in live
    }
    models = ModelsInService(
        current={row.name: row.version for row in names if not row.retired},
        checksums={row.version: row.checksum for row in versions},
        withdrawn={row.version: row.withdrawn_reason or "" for row in versions if row.withdrawn_at},
        default=_default_model([row for row in names if not row.retired], settings),
    )
    return InService(token, KeysInService(callers, any_made=bool(keys)), models)


def _default_model(names: list[Row[Any]], settings: ServiceSettings) -> str | None:
    if settings.default_model is not None:
        return settings.default_model
    if len(names) == 1:
        return str(names[0].name)
    if not settings.serves_shipped_models or all(row.name != _SHIPPED_DEFAULT for row in names):
        return None
    # There is no default once a site deploys a model under another name, since a request that names
    # no model may mean that one.
    deployed = {row.name for row in names if row.folder_version is None}
    return _SHIPPED_DEFAULT if deployed <= {_SHIPPED_DEFAULT} else None
