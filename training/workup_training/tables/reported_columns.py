"""Reads the columns that figures are reported by, and that nothing is learnt from."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from workup.arrays import Bools
from workup.errors import SettingsError
from workup_training.tables.categories import category_keys, usual_spellings
from workup_training.tables.table import Column, Warn
from workup_training.tables.vocabulary import TRUTH

# Chosen by hand, to keep the report readable. A group of a few would also single patients out.
_MOST_GROUPS, _FEWEST_IN_GROUP = 8, 5
_TRUTH = TRUTH | {"1": 1, "0": 0}


def refuse_learnt(column: Column, flag: str, learnt: Mapping[str, Column], label: str) -> None:
    """Refuse a reporting column that is the label or a finding. Only a site may be a finding."""
    if column is learnt[label] or (column in learnt.values() and flag != "--site-column"):
        raise SettingsError(
            f"{flag} names '{column.name}', which "
            f"{'holds the diagnosis' if column is learnt[label] else 'the catalogue learns from'}. "
            "It takes another column, which can be listed under 'ignore'."
        )


def group_names(column: Column) -> NDArray[np.str_]:
    """Each row's group. Tiny groups, and all but the commonest, are merged into "any other"."""
    keys = category_keys(column)
    spelt = usual_spellings(column, keys)
    names = np.array(["not recorded" if key is None else spelt[key] for key in keys])[column.codes]
    distinct, counts = np.unique_counts(names)
    common = np.argsort(-counts, kind="stable")[:_MOST_GROUPS]
    kept = distinct[common[counts[common] >= _FEWEST_IN_GROUP]]
    return np.where(np.isin(names, kept), names, "any other")


def has_outcome(column: Column, warn: Warn) -> Bools:
    keys = category_keys(column)
    if unread := [place for place, key in enumerate(keys) if key and key not in _TRUTH]:
        raise column.error(unread, "--also-outcome takes a column of yes and no, or of 1 and 0.")
    if empty := [place for place, key in enumerate(keys) if key is None]:
        warn(column.message(empty, "it is empty, so the patient counts as free of that outcome."))
    had: Bools = np.array([bool(key and _TRUTH[key]) for key in keys])[column.codes]
    return had
