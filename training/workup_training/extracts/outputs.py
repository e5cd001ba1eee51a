"""Writes the outputs of `workup cohort`: the table, and the findings for a draft catalogue."""

import csv
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from workup.catalogue import Catalogue, Take, parse_catalogue
from workup.errors import CohortError
from workup_training.extracts.account import Account

# Chosen by hand: as many findings as an analyst will review in one draft.
_DRAFTED = 50
# Cells that a spreadsheet would run as formulas. Numbers and results such as +ve do not match.
_FORMULA = r"(?s)^([=@].*|[+-].*[(|!].*)$"


def provisional_catalogue(account: Account, take: Take | None) -> Catalogue:
    """A finding for each of the commonest codes, named after its code and in its usual unit."""
    findings: dict[str, dict[str, Any]] = {}
    categorical = []
    for unmapped in account.unmapped[:_DRAFTED]:
        system, _, code = (
            unmapped.code.rpartition("|") if ":" in unmapped.code else ("", "", unmapped.code)
        )
        if not code or code in findings:
            continue
        findings[code] = {"codes": [{"system": system or "urn:local", "code": code}]}
        if not unmapped.numeric:
            categorical.append(code)
        elif unmapped.units != [""]:
            findings[code] |= {"unit": unmapped.units[0] or "1"}
        if take and (unmapped.numeric or take in ("first", "last")):
            findings[code]["take"] = take
    if not findings:
        raise CohortError("No result in a visit's window has a code, so there is nothing to draft.")
    tests = [{"name": "all", "columns": list(findings), "cost": 0}]
    return parse_catalogue(
        {"label": "(label)", "tests": tests, "findings": findings, "categorical": categorical}
    )


def write_table(columns: dict[str, Any], path: Path) -> None:
    """Write the cohort as Parquet if the name ends in .parquet, and otherwise as CSV."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix.lower() == ".parquet":
            pq.write_table(
                pa.table({n: pc.if_else(pc.equal(c, ""), None, c) for n, c in columns.items()}),
                path,
            )
            return
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(_inert(pa.array(columns)).to_pylist())
            for batch in pa.table(columns).to_batches(10_000):
                writer.writerows(
                    zip(*(_inert(cells).to_pylist() for cells in batch.columns), strict=True)
                )
    except OSError as error:
        raise CohortError(f"Cannot write {path}: {error.strerror or error}.") from error


def _inert(texts: Any) -> Any:
    return pc.replace_substring_regex(texts, _FORMULA, r"'\1")
