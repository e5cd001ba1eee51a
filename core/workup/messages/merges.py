"""Follows merges of patient records, whatever the order in which they became known."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from workup.messages.patients import Patient


@dataclass(frozen=True)
class RecordMerge:
    """The record `prior` became a part of `survivor`. It is stored as JSON."""

    prior: Patient
    survivor: Patient
    at: datetime

    @cached_property
    def retired_keys(self) -> set[str]:
        """The keys that only the prior record has. A shared national number is not retired."""
        return self.prior.keys - self.surviving_keys

    @cached_property
    def surviving_keys(self) -> set[str]:
        return self.survivor.keys

    def retires(self, record: Patient, keys: set[str]) -> bool:
        return not self.retired_keys.isdisjoint(keys) and self.prior.same_as(record)


def current_record(patient: Patient, merges: Iterable[RecordMerge]) -> Patient:
    """The patient under the surviving record's numbers. `merges` are in order of arrival."""
    known = list(merges)
    in_force = _in_force(known)
    for merge in (each for each in known if each not in in_force):
        patient = _taken_back(patient, merge, in_force)
    return _followed(patient, in_force)


def whole_record(patient: Patient, merges: Iterable[RecordMerge]) -> Patient:
    """Like `current_record`, with the numbers of every merged record in `former`."""
    known = list(merges)
    return _with_former(current_record(patient, known), _in_force(known))


def _taken_back(patient: Patient, overruled: RecordMerge, in_force: list[RecordMerge]) -> Patient:
    """Undo an overruled merge, if a later merge gives the record to another patient."""
    if not overruled.retires(Patient(None, patient.former), patient.keys):
        return patient
    other = _with_former(_followed(overruled.survivor, in_force), in_force)
    if not overruled.retired_keys.isdisjoint(other.keys):
        return patient
    theirs = other.keys - overruled.prior.keys
    numbers = (*patient.identifiers, *patient.former)
    own = tuple(each for each in numbers if theirs.isdisjoint(Patient(None, (each,)).keys))
    return replace(patient, identifiers=own, former=())


def _with_former(patient: Patient, merges: list[RecordMerge]) -> Patient:
    waiting = list(merges)
    while ours := [each for each in waiting if patient.survives(each.survivor, each.prior)]:
        for merge in ours:
            patient = patient.with_retired(merge.prior)
            waiting.remove(merge)
    return patient


def _followed(patient: Patient, merges: list[RecordMerge]) -> Patient:
    waiting = sorted(merges, key=lambda merge: merge.at)
    while merge := next((m for m in waiting if patient.is_retired_by(m.survivor, m.prior)), None):
        patient = patient.merged_into(merge.survivor, merge.prior)
        waiting.remove(merge)
    return patient


def _in_force(merges: Iterable[RecordMerge]) -> list[RecordMerge]:
    """The merges that stand. Of two that contradict each other, the later wins.

    Merges contradict each other if they retire one record into two others, or form a cycle.
    """
    kept: list[RecordMerge] = []
    for merge in sorted(merges, key=lambda merge: merge.at)[::-1]:
        rivals = (later for later in kept if later.retires(merge.prior, merge.retired_keys))
        is_outdated = any(not later.survivor.same_as(merge.survivor) for later in rivals)
        if merge.retired_keys and not is_outdated and not _closes_a_circle(merge, kept):
            kept.append(merge)
    return kept


def _closes_a_circle(merge: RecordMerge, others: list[RecordMerge]) -> bool:
    last = merge
    for _ in others:
        following = (each for each in others if each.retires(last.survivor, last.surviving_keys))
        if (step := next(following, None)) is None:
            return False
        if merge.retires(step.survivor, step.surviving_keys):
            return True
        last = step
    return False
