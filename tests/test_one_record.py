"""The same results give the same row from an extract, HL7, FHIR and JSON, in any order."""

import csv
import json
import random
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.hospital import Chart, obx
from tests.support.repeated_troponin import (
    LACTATE,
    SERIAL,
    TROPONIN,
    UNITS,
    WHITE_CELLS,
    serial_model,
)
from tests.support.service import running
from tests.support.tables import workup, write_csv
from workup import save_model
from workup.catalogue import parse_catalogue

NAMES = {TROPONIN: "trop", WHITE_CELLS: "wbc", LACTATE: "lactate"}
START = datetime.now(UTC).replace(second=0, microsecond=0) - timedelta(hours=6)
PATIENTS = 6


@dataclass(frozen=True)
class Version:
    sample: str
    code: str
    at: datetime
    value: int
    bound: str
    status: str


def history(rng):
    """A patient's results, of which some were then corrected or retracted."""
    versions = []
    for code, count in ((TROPONIN, 4), (WHITE_CELLS, 3), (LACTATE, 2)):
        for minutes in rng.sample(range(0, 150, 10), count):
            at, bound = START + timedelta(minutes=minutes), rng.choice(["", "", "<"])
            first = Version(f"{code}-{minutes}", code, at, rng.randint(1, 9), bound, "F")
            corrected = replace(first, value=first.value + 10, status="C")
            versions += [first, *rng.choice([[], [], [corrected], [replace(first, status="W")]])]
    return versions


def by_hl7(chart, versions):
    for each in versions:
        value, at = f"{each.bound}^{each.value}", f"{each.at:%Y%m%d%H%M%z}"
        result = obx(each.code, value, UNITS[each.code], each.status, "SN", at)
        chart.hl7(chart.oru(result, order=each.sample))


def by_fhir(chart, versions):
    for each in versions:
        status = {"F": "final", "C": "corrected", "W": "entered-in-error"}[each.status]
        resource = chart.observation(
            each.code, each.value, UNITS[each.code], each.at.isoformat(), id=each.sample
        )
        resource["valueQuantity"] |= {"comparator": each.bound} if each.bound else {}
        chart.fhir(resource | {"status": status})


def by_json(chart, versions):
    """A person can only correct or retract what is already there, so those come last."""
    ids = {}
    for each in sorted(versions, key=lambda each: each.status != "F"):
        value = {"value": each.value, "comparator": each.bound or None}
        if each.status == "W":
            chart.observe(retract_results=[ids[each.sample]])
        elif each.status == "C":
            chart.observe(observations={NAMES[each.code]: value | {"corrects": ids[each.sample]}})
        else:
            value["observed_at"] = each.at.isoformat()
            results = chart.observe(observations={NAMES[each.code]: value})["results"]
            [ids[each.sample]] = {result["id"] for result in results} - set(ids.values())


def from_extract(folder, catalogue, histories):
    rows = [
        [visit, v.code, f"{v.bound}{v.value}", UNITS[v.code], v.at.isoformat(), v.status, v.sample]
        for visit, versions in enumerate(histories)
        for v in versions
    ]
    header = ["visit", "code", "value", "unit", "time", "status", "accession"]
    visits = [[visit, START.isoformat(), "ill"] for visit in range(len(histories))]
    write_csv(folder / "results.csv", [header, *rows])
    write_csv(folder / "visits.csv", [["visit", "arrived", "diagnosis"], *visits])
    (folder / "tests.json").write_text(json.dumps(catalogue | {"ignore": ["visit", "arrived"]}))
    done = workup(
        *("cohort", folder / "visits.csv", folder / "results.csv", "--out", folder / "out.csv"),
        *("--catalogue", folder / "tests.json", "--id", "visit", "--start", "arrived"),
        *("--within-hours", 6, "--code", "code", "--value", "value", "--time", "time"),
    )
    assert done.code == 0, done.err
    table = csv.DictReader((folder / "out.csv").read_text().splitlines())
    columns = parse_catalogue(catalogue).columns
    return [{name: row[name] for name in columns if row[name]} for row in table]


def as_cell(value):
    return f"{value['comparator']}{value['value']}" if isinstance(value, dict) else str(value)


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "take"), [(0, "first"), (1, "last"), (2, "lowest")])
def test_every_route_gives_the_same_row(tmp_path, seed, take):
    rng, findings = random.Random(seed), SERIAL["findings"]
    catalogue = SERIAL | {"findings": findings | {"wbc": findings["wbc"] | {"take": take}}}
    save_model(replace(serial_model(), catalogue=parse_catalogue(catalogue)), tmp_path / "serial")

    def shuffled(versions):
        return rng.sample(versions, len(versions))

    histories = [history(rng) for _ in range(PATIENTS)]
    rows = from_extract(tmp_path, catalogue, [shuffled(each) for each in histories])
    assert any("trop_2" in row for row in rows)
    with running([tmp_path / "serial"], f"sqlite:///{tmp_path}/workup.db") as client:
        for versions, row in zip(histories, rows, strict=True):
            for send in (by_hl7, by_fhir, by_json):
                chart = Chart(client, "serial").open()
                send(chart, shuffled(versions))
                assert {name: as_cell(value) for name, value in chart.found.items()} == row
