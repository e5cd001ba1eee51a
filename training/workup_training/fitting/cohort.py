"""Past patients, as arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from workup.adjustment import Unseen
from workup.arrays import Bools, Floats, Ints
from workup.catalogue import Catalogue, Rules
from workup.model import array_name, content_hash


@dataclass(frozen=True, eq=False)
class Cohort:
    """The catalogue is completed: it lists every diagnosis, and `choices` for every category."""

    catalogue: Catalogue
    values: Floats  # (n, F) in `catalogue.columns` order: NaN if empty, a category by its level
    labels: Ints  # (n,): indices in `catalogue.labels`, or -1 if no diagnosis was confirmed
    bounds: Ints | None = None  # (n, F): see BOUND_CODES
    patients: Ints | None = None  # (n,): rows of one patient always share a fold
    sites: NDArray[np.str_] | None = None  # (n,)
    usual_answers: Ints | None = None  # (n,): the doctors' answers, coded like `labels`; -1 if none
    unreported: Bools | None = None  # (n, F): unknown cells, such as 'pending', that are not blanks
    minutes_available: Floats | None = None  # (n,): until the patient left or died; NaN if unknown
    referred: Bools | None = None  # (n,): who had the test of `refer_to`
    unseen: Unseen | None = None  # set before splitting into folds: see `with_unseen_kinds`
    # (n,) each, by column. Figures are reported by these, and nothing is learnt from them.
    groups: Mapping[str, NDArray[np.str_]] = field(default_factory=dict)
    other_outcomes: Mapping[str, Bools] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def rules(self) -> Rules:
        return Rules(self.catalogue)

    @property
    def confirmed(self) -> Bools:
        return self.labels >= 0

    @property
    def counts(self) -> Ints:
        """(K,): the rows with each confirmed diagnosis."""
        return np.bincount(self.labels[self.confirmed], minlength=len(self.catalogue.labels))

    @property
    def confirmed_patients(self) -> int:
        """The number of distinct patients with a confirmed diagnosis."""
        patients = np.arange(len(self)) if self.patients is None else self.patients
        return len(np.unique(patients[self.confirmed]))

    @property
    def blanks(self) -> Bools:
        """(n, F): the blanks that are results."""
        blanks = self.rules.blanks(self.values)
        return blanks if self.unreported is None else blanks & ~self.unreported

    def with_labels(self, labels: Ints) -> Self:
        return self if labels is self.labels else replace(self, labels=labels)

    def take(self, rows: Ints | Bools) -> Self:
        def part(array: Any) -> Any:
            return None if array is None else array[rows]

        return replace(
            self,
            values=self.values[rows],
            labels=self.labels[rows],
            bounds=part(self.bounds),
            patients=part(self.patients),
            sites=part(self.sites),
            usual_answers=part(self.usual_answers),
            unreported=part(self.unreported),
            minutes_available=part(self.minutes_available),
            referred=part(self.referred),
            unseen=self.unseen and self.unseen.take(rows),
            groups={column: names[rows] for column, names in self.groups.items()},
            other_outcomes={column: had[rows] for column, had in self.other_outcomes.items()},
        )


def positive_of(catalogue: Catalogue) -> int | None:
    """The index of the `positive` diagnosis among the labels."""
    return None if catalogue.positive is None else catalogue.labels.index(catalogue.positive)


def data_hash(cohort: Cohort) -> str:
    """A hash of the parsed arrays, which is the same however the table was saved."""
    # NaN has many bit patterns, and infinity is never a finding's value.
    values = np.nan_to_num(cohort.values, nan=np.inf)
    arrays: list[Any] = [values, cohort.labels, cohort.bounds, cohort.patients]
    if cohort.unreported is not None:
        arrays.append(cohort.unreported)
    return content_hash([None if array is None else array_name(array) for array in arrays])
