"""The model folder: a manifest, the completed catalogue and plain arrays."""

import io
import json
import os
import shutil
import uuid
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from workup.catalogue import parse_catalogue
from workup.errors import ModelFileError, WorkupError
from workup.model.model import Model, OperatingPoint
from workup.model.packing import (
    Arrays,
    StoredForm,
    array_name,
    content_hash,
    pack_decisions,
    unpack,
)
from workup.model.upgrades import FORMAT_VERSION, upgraded

MANIFEST, CATALOGUE, ARRAYS = FILES = ("manifest.json", "catalogue.json", "arrays.npz")

# What parsing a damaged file can raise.
_DAMAGE = (
    *(ValueError, KeyError, TypeError, AttributeError, IndexError, RuntimeError),
    *(EOFError, OSError, zipfile.BadZipFile, zlib.error),
)


def load_model(folder: str | os.PathLike[str]) -> Model:
    """Read and verify a model folder. It runs no code from it. Raises `ModelFileError`."""
    return model_from_files(read_files(Path(folder)), str(folder))


def save_model(model: Model, folder: str | os.PathLike[str]) -> None:
    """Write a model folder atomically, replacing any model that it held."""
    target = Path(folder).resolve()
    check_destination(target)
    files = model_files(model)
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex}")
    try:
        draft.mkdir(parents=True)
        for name, content in files.items():
            with (draft / name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        _swap_in(draft, target)
    except OSError as error:
        shutil.rmtree(draft, ignore_errors=True)
        raise ModelFileError(f"Cannot write the model to {folder}: {error.strerror}.") from error


def check_destination(folder: Path) -> None:
    """Refuse a folder that holds anything but a model, before any time is spent on training."""
    if folder.is_dir() and any(folder.iterdir()) and not _holds_model(folder):
        raise ModelFileError(f"{folder} holds other files and no model. Choose a new folder.")
    existing = next(path for path in (folder, *folder.resolve().parents) if path.exists())
    if not existing.is_dir():
        raise ModelFileError(f"Cannot write the model to {folder}: {existing} is a file.")


def read_files(folder: Path) -> dict[str, bytes]:
    if not (folder / MANIFEST).is_file():
        raise ModelFileError(f"{folder} is not a model folder: it has no {MANIFEST}.")
    try:
        return {name: (folder / name).read_bytes() for name in FILES if (folder / name).exists()}
    except OSError as error:
        raise ModelFileError(f"Cannot read {error.filename}: {error.strerror}.") from error


def model_files(model: Model) -> dict[str, bytes]:
    arrays: Arrays = {}
    decisions, format_version = pack_decisions(model, arrays), FORMAT_VERSION
    if (stored := model.stored) and stored.version == model.version:
        decisions, arrays = dict(stored.decisions), stored.arrays
        format_version = stored.format_version
    version = content_hash(decisions)
    catalogue = decisions.pop("catalogue")
    manifest = {
        "format_version": format_version,
        "version": version,
        "training": model.training,
        "evaluation": model.evaluation,
        "reference": model.reference,
        "summaries": [point.summary for point in model.points],
        "decisions": decisions,
    }
    manifest["checksum"] = content_hash(manifest)
    archive = io.BytesIO()
    np.savez_compressed(archive, allow_pickle=False, **arrays)
    return {MANIFEST: _json(manifest), CATALOGUE: _json(catalogue), ARRAYS: archive.getvalue()}


def model_from_files(files: Mapping[str, bytes], source: str) -> Model:
    try:
        return _build(files)
    except WorkupError as error:
        raise ModelFileError(f"The model {source} cannot be used: {error}.") from error
    except _DAMAGE as error:
        raise ModelFileError(
            f"The model {source} is damaged: its files cannot be parsed. "
            "Restore it from a copy, or train it again."
        ) from error


def _build(files: Mapping[str, bytes]) -> Model:
    manifest = _verified_manifest(files)
    catalogue = json.loads(files[CATALOGUE])
    as_stored = {"catalogue": catalogue} | manifest["decisions"]
    if content_hash(as_stored) != manifest["version"]:
        raise ModelFileError(f"{CATALOGUE} is damaged or was edited after training")
    with np.load(io.BytesIO(files[ARRAYS]), allow_pickle=False) as archive:
        arrays = {name: archive[name] for name in archive.files}
    if any(array_name(array) != name for name, array in arrays.items()):
        raise ModelFileError(f"{ARRAYS} is damaged")
    decisions = upgraded(manifest["decisions"], manifest["format_version"])
    model = Model(
        catalogue=parse_catalogue(catalogue),
        classifier=unpack(decisions["classifier"], arrays),
        points=tuple(
            OperatingPoint(
                point["error_price"],
                unpack(point["losses"], arrays),
                unpack(point["policy"], arrays),
                summary,
            )
            for point, summary in zip(decisions["points"], manifest["summaries"], strict=True)
        ),
        default_error_price=decisions["default_error_price"],
        max_tests=decisions["max_tests"],
        floor=decisions["floor"],
        training=manifest["training"],
        evaluation=manifest["evaluation"],
        reference=manifest["reference"],
    )
    if model.version == manifest["version"]:
        return model
    stored = StoredForm(
        version=manifest["version"],
        format_version=manifest["format_version"],
        decisions=as_stored,
        arrays=arrays,
        hash_today=model.version,
    )
    return replace(model, stored=stored)


def _verified_manifest(files: Mapping[str, bytes]) -> dict[str, Any]:
    manifest: dict[str, Any] = json.loads(files[MANIFEST])
    if manifest["format_version"] > FORMAT_VERSION:
        raise ModelFileError(
            f"it has the newer format {manifest['format_version']}, and this workup reads "
            f"format {FORMAT_VERSION}. Upgrade workup"
        )
    if missing := [name for name in FILES if name not in files]:
        raise ModelFileError(f"it is damaged, since {missing[0]} is missing")
    if manifest.pop("checksum") != content_hash(manifest):
        raise ModelFileError(f"{MANIFEST} is damaged or was edited after training")
    return manifest


def _holds_model(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() and (folder / ARRAYS).is_file()


def _swap_in(draft: Path, target: Path) -> None:
    if not target.exists():
        draft.rename(target)
        return
    # Keep the user's other files in the old model's folder, such as a report.
    shutil.copytree(
        target,
        draft,
        symlinks=True,
        ignore=lambda folder, _: FILES if Path(folder) == target else (),
        dirs_exist_ok=True,
    )
    old = target.rename(draft.with_name(f"{draft.name}.old"))
    try:
        draft.rename(target)
    except OSError:
        old.rename(target)
        raise
    shutil.rmtree(old, ignore_errors=True)


def _json(data: object) -> bytes:
    return json.dumps(data, indent=1, ensure_ascii=False, allow_nan=False).encode() + b"\n"
