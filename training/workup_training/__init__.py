"""Train pathways from Python. Only the names in `__all__` are public."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from workup_training.estimator import PathwayClassifier

__all__ = ["PathwayClassifier"]


def __getattr__(name: str) -> "type[PathwayClassifier]":
    # Imported on first use, so that commands which only read a table start quickly.
    if name in __all__:
        from workup_training.estimator import PathwayClassifier

        return PathwayClassifier
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
