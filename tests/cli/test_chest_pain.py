"""The manual's page on repeats and formulas: its commands run, and do what it says."""

import csv
import json
import re
import shlex
import subprocess
import sys

import pytest
import yaml

from tests.support.manual import DOCS, blocks, page, shell
from tests.support.server import WORKUP, Process
from workup.catalogue import Reading, parse_catalogue, read_quantity

PAGE = "repeats-and-formulas.md"


@pytest.mark.slow
def test_the_commands_run_as_written(tmp_path):
    (checkout := tmp_path / "checkout").mkdir()
    (checkout / "docs").symlink_to(DOCS)
    before, serve, after = re.split(r"(?m)^workup (serve .*)$", "".join(blocks(PAGE, "sh")))
    printed, folder = shell(before, checkout), tmp_path / "chest-pain"
    assert "Change in troponin: rise = abs(trop_2 - trop), in ng/L." in printed
    assert "Second troponin repeats Troponin, 50 to 90 minutes after its sample." in printed
    with (folder / "replay.csv").open() as file:
        bills = {(row["cost"], row["minutes"]) for row in csv.DictReader(file)}
    assert bills == {("12", "45"), ("24", "95")}

    in_checkout = f'cd {shlex.quote(str(checkout))} && exec "$@"'
    with Process(["sh", "-c", in_checkout, "sh", *WORKUP, *serve.split()]) as server:
        shell(after.replace("http://127.0.0.1:8000", server.url), checkout)
        shell("head -21 docs/chest-pain/patients.csv > few.csv", checkout)
        served = shell(f"workup replay {folder}/written few.csv --url {server.url}", checkout)
    assert served.splitlines() == (folder / "replay.csv").read_text().splitlines()[:21]
    first, second = (json.loads((folder / f"{n}.json").read_text()) for n in ("first", "second"))
    assert first["next"]["test"] == "Second troponin" and first["next"]["not_after"]
    assert second["observations"]["trop_2"] == 24 and second["derived"] == {"rise": 13}
    assert second["diagnosis"]["disposition"] == "rule_in"


def test_the_excerpts_are_from_the_files_and_the_patients_are_invented():
    catalogue, protocol = blocks(PAGE, "yaml")[:2]
    assert set(catalogue.splitlines()) <= set(page("chest-pain/catalogue.yaml").splitlines())
    assert protocol in page("chest-pain/protocol.yaml")
    script = DOCS / "chest-pain/invent_patients.py"
    drawn = subprocess.check_output([sys.executable, script], text=True)
    assert drawn == page("chest-pain/patients.csv")


def test_the_other_examples_are_valid():
    take, formulas, rounding = map(yaml.safe_load, blocks(PAGE, "yaml")[2:])
    columns = ["lactate", "hba1c", "age", "d_dimer", "creatinine", "sex"]
    catalogue = parse_catalogue(
        {
            "label": "dx",
            "tests": [{"name": "All", "columns": columns, "cost": 1}],
            "categorical": ["sex"],
            "findings": take["findings"] | rounding["findings"],
        }
        | formulas
    )
    assert catalogue.inputs("d_dimer_excess") == ("age", "d_dimer")
    assert read_quantity(catalogue, "hba1c", 47, "mmol/mol") == Reading(6.5)
