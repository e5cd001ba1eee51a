"""Catalogues and trained models: load, check and save them.

Only the names in `__all__`, and `workup.client`, are public.
"""

from workup.catalogue import Catalogue, load_catalogue
from workup.errors import (
    CatalogueError,
    CohortError,
    FindingError,
    ModelFileError,
    SettingsError,
    WorkupError,
)
from workup.model import Model, load_model, save_model

__all__ = [
    "Catalogue",
    "CatalogueError",
    "CohortError",
    "FindingError",
    "Model",
    "ModelFileError",
    "SettingsError",
    "WorkupError",
    "load_catalogue",
    "load_model",
    "save_model",
]
