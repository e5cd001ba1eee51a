"""Finds the shipped models and migrations, in a wheel or in a checkout."""

from pathlib import Path


def bundled(name: str) -> Path:
    package = Path(__file__).resolve().parent
    installed = package / "_bundled" / name
    return installed if installed.is_dir() else package.parents[1] / name
