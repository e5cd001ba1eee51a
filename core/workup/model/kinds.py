"""Every part that a model folder may hold.

Kinds and field names are part of the file format: renaming one needs a step in `upgrades.py`.
"""

from dataclasses import is_dataclass
from typing import Any

from workup import predictors
from workup.predictors import papers

# A part can be saved if it is a dataclass with a `kind`, and one of these packages exports it.
KINDS: dict[str, Any] = {
    part.kind: part
    for face in (predictors, papers)
    for part in vars(face).values()
    if is_dataclass(part) and hasattr(part, "kind")
}
