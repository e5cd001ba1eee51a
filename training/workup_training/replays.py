"""Plays a table of patients through a model, here or in a running service."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, compress

import numpy as np

from workup.catalogue import BOUND_CODES, Catalogue, Rules
from workup.client import Client, Session
from workup.decision import DISPOSITIONS, Clock, play
from workup.errors import SettingsError
from workup.model import Model, OperatingPoint
from workup_training.evaluation import protocol_disagreements
from workup_training.tables import Patients

_COMPARATORS = {code: comparator for comparator, code in BOUND_CODES.items()}
# How many sessions run at once, and how often progress is reported. Both were chosen by hand.
_SESSIONS_AT_ONCE, _REPORT_EVERY = 4, 200


@dataclass(frozen=True)
class ReplayRow:
    """How one work-up ended. An ineligible patient has no diagnosis."""

    diagnosis: str | None
    probability: float | None
    cost: float
    tests: list[str]
    conclusive: bool
    disposition: str | None  # if the catalogue has thresholds or red flags
    rounds: list[int]  # the number of tests in each
    minutes: float
    protocol_disagrees: bool = False


def replay_offline(model: Model, point: OperatingPoint, patients: Patients) -> list[ReplayRow]:
    episodes = play(model, point, patients.values, patients.bounds, unreported=patients.unreported)
    marks = protocol_disagreements(model, point, episodes)
    labels, tests = model.catalogue.labels, model.catalogue.tests
    return [
        ReplayRow(
            labels[diagnosis] if diagnosis >= 0 else None,
            float(episodes.probabilities[row, diagnosis]) if diagnosis >= 0 else None,
            float(episodes.cost[row]),
            [tests[test].name for test in asked[asked >= 0]],
            bool(episodes.conclusive[row]),
            DISPOSITIONS[episodes.disposition[row]] if episodes.disposition[row] >= 0 else None,
            np.bincount(episodes.round[row, asked >= 0]).tolist(),
            float(episodes.minutes[row]),
            marks is not None and bool(marks[row]),
        )
        for row, (diagnosis, asked) in enumerate(
            zip(episodes.diagnosis, episodes.asked, strict=True)
        )
    ]


def replay_served(
    client: Client,
    preferred_name: str,
    model: Model,
    point: OperatingPoint,
    patients: Patients,
    progress: Callable[[str], None],
) -> list[ReplayRow]:
    """One stored session per patient, with whichever served model has this one's version."""
    name, count = _served_name(client, preferred_name, model.version), len(patients.values)

    def one(row: int) -> ReplayRow:
        session = client.create_session(name, error_price=point.error_price)
        if session.model.version != model.version:
            raise SettingsError(f"The service replaced its model '{name}' during the replay.")
        return work_up(
            client, session, model.catalogue, observations_of(model.catalogue, patients, row)
        )

    results = []
    pool = ThreadPoolExecutor(_SESSIONS_AT_ONCE)
    try:
        for result in pool.map(one, range(count)):
            results.append(result)
            if len(results) % _REPORT_EVERY == 0:
                progress(f"Replayed {len(results)} of {count} patients")
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def work_up(
    client: Client,
    session: Session,
    catalogue: Catalogue,
    observations: dict[str, object],
) -> ReplayRow:
    """Answer each request from `observations`, until the session ends."""
    asked: list[str] = []
    rounds, names = [], list(catalogue.test_index)
    # No time passes in the service during a replay, so the clock is kept here.
    clock, patient = Clock(Rules(catalogue), np.zeros((1, len(names)), bool)), np.zeros(1, int)
    while (wanted := session.next) is not None:
        if wanted.test in asked:
            raise SettingsError(f"The service asked for '{wanted.test}' twice in one session.")
        together = wanted.together if catalogue.has_rounds else []
        others = (catalogue.tests[catalogue.test_index[name]].columns for name in together)
        findings = list(chain(wanted.findings, *others))
        asked += [wanted.test, *together]
        rounds.append(1 + len(together))
        clock.wait_for(patient, np.isin(names, [wanted.test, *together]))
        lapsed = compress(names, clock.lapsed(patient)[0])
        given = {name: observations[name] for name in findings if name in observations}
        # Calling its test unavailable tells the session that the other findings will not come.
        partial = {catalogue.test_of[name].name for name in findings if name not in given}
        session = client.observe(session.id, given, unavailable=sorted({*partial, *lapsed}))
    spent, found, minutes = session.cost.spent, session.diagnosis, clock.now.item()
    if found is None:
        disposition = "refer" if session.stop_reason == "red_flag" else None
        return ReplayRow(None, None, spent, asked, False, disposition, rounds, minutes)
    return ReplayRow(
        found.guess.label,
        found.guess.probability,
        spent,
        asked,
        found.conclusive,
        found.disposition,
        rounds,
        minutes,
        any(warning.code == "protocol_disagrees" for warning in session.warnings),
    )


def observations_of(catalogue: Catalogue, patients: Patients, row: int) -> dict[str, object]:
    """One patient's row as observations for the service.

    An empty cell becomes None. A cell such as 'pending' is left out, so that it is not read as a
    blank.
    """
    observations: dict[str, object] = {}
    for place, name in enumerate(catalogue.columns):
        value, finding = float(patients.values[row, place]), catalogue.finding(name)
        bound = None if patients.bounds is None else _COMPARATORS[patients.bounds[row, place]]
        if patients.unreported is not None and patients.unreported[row, place]:
            continue
        if math.isnan(value):
            observations[name] = None
        elif finding.choices:
            observations[name] = finding.levels[int(value)]
        else:
            observations[name] = {"value": value, "comparator": bound} if bound else value
    return observations


def _served_name(client: Client, preferred: str, version: str) -> str:
    served = client.models()
    names: list[str] = [entry["name"] for entry in served if entry["version"] == version]
    if not names:
        offered = ", ".join(f"{entry['name']} ({entry['version']})" for entry in served) or "none"
        raise SettingsError(
            f"The service does not serve this model, whose version is {version}. It serves: "
            f"{offered}. Start it with --models set to this folder's parent."
        )
    return preferred if preferred in names else names[0]
