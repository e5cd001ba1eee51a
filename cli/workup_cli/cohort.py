"""`workup cohort`."""

import json
import sys
from collections.abc import Iterator
from dataclasses import asdict, fields
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from workup_cli.terminal import note, say, warn
from workup_cli.training_options import Encoding, Sheet

if TYPE_CHECKING:
    from workup_training.extracts import Account

_SHOWN = 15


class Take(StrEnum):
    FIRST = "first"
    LAST = "last"
    LOWEST = "lowest"
    HIGHEST = "highest"


def _column(help: str) -> object:
    return Option(metavar="COL", help=help)


def cohort(
    context: Context,
    visits: Annotated[
        Path, Argument(metavar="VISITS", help="A row per work-up. Its columns are kept.")
    ],
    id: Annotated[
        str, Option("--id", metavar="COL", help="The column that links results to visits.")
    ],
    results: Annotated[
        list[Path] | None,
        Argument(
            metavar="[RESULTS]...",
            help="A row per result or per draw, or FHIR NDJSON. With none, VISITS holds them.",
        ),
    ] = None,
    catalogue: Annotated[
        Path | None,
        Option(metavar="FILE", help="The findings and their codes. With none, one is drafted."),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The cohort to write: CSV or .parquet.")
    ] = None,
    start: Annotated[str | None, _column("The time from which a visit's results count.")] = None,
    within_hours: Annotated[
        float | None, Option(metavar="H", help="Count results for this long after --start.")
    ] = None,
    hours_before: Annotated[
        float, Option(metavar="H", help="Also count results from this long before --start.")
    ] = 0,
    until: Annotated[
        str | None, _column("When the diagnosis was made, or the patient left or died.")
    ] = None,
    code: Annotated[str | None, _column("Each result's code, or its finding's name.")] = None,
    value: Annotated[
        list[str] | None,
        _column("Each result's value. Repeatable: the first filled column counts."),
    ] = None,
    time: Annotated[
        str | None, _column("Each result's date and time, or DATE+TIME for two columns.")
    ] = None,
    unit: Annotated[
        str | None, _column("Each result's unit. By default, the catalogue's is assumed.")
    ] = None,
    status: Annotated[
        str | None, _column("Each result's status, as FHIR's word or HL7's letter.")
    ] = None,
    status_means: Annotated[
        list[str] | None,
        Option(metavar="WORD=MEANING", help="A status of your own, such as Edited=corrected."),
    ] = None,
    sample: Annotated[
        str | None, _column("The id that a result shares with its corrections.")
    ] = None,
    specimen: Annotated[
        str | None, _column("Each result's kind of specimen, such as urine.")
    ] = None,
    keep_specimen: Annotated[
        list[str] | None,
        Option(metavar="[FINDING=]WORD", help="Use only this kind of specimen. Repeatable."),
    ] = None,
    comparator: Annotated[
        str | None, _column("Each result's < or >, if that has its own column.")
    ] = None,
    result_id: Annotated[
        str | None, _column("The --id column's name in the results, if it differs.")
    ] = None,
    take: Annotated[
        Take | None,
        Option(help="Which of several results to take. By default the catalogue's, or the first."),
    ] = None,
    time_format: Annotated[
        str | None,
        Option(
            metavar="FORM", help="A format such as '%d/%m/%Y %H:%M', or 'minutes' since admission."
        ),
    ] = None,
    timezone: Annotated[
        str | None, Option(metavar="ZONE", help="The time zone of times that state none.")
    ] = None,
    label: Annotated[str | None, _column("The diagnosis column, for a drafted catalogue.")] = None,
    as_json: Annotated[
        bool, Option("--json", help="Print what became of the rows as JSON.")
    ] = False,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Build a table of patients from visits and a list of results."""
    from workup import SettingsError, load_catalogue
    from workup.catalogue import with_every_test
    from workup_training.draft import draft_for
    from workup_training.extracts import Extract, ExtractOptions, provisional_catalogue, write_table
    from workup_training.tables import typed_table

    given = {each.name: context.params[each.name] for each in fields(ExtractOptions)}
    given["take"] = take and take.value
    options = ExtractOptions(**given)
    drafting = catalogue is None and bool(results or code)
    if out is None and not drafting:
        raise SettingsError("Give --out, the file to write the cohort to.")
    if (
        out
        and out.exists()
        and any(p and p.exists() and out.samefile(p) for p in (visits, catalogue, *(results or ())))
    ):
        raise SettingsError(f"--out names {out}, which is one of the files to read.")
    if as_json if drafting else label:
        raise SettingsError("--label is for drafting a catalogue, and --json needs --catalogue.")
    # Drafting reads the results twice.
    warn_once = cache(warn)
    findings = with_every_test(load_catalogue(catalogue, warn=warn)) if catalogue else None
    extract = Extract(visits, results or [], options, findings, warn_once)
    if drafting:
        findings = provisional_catalogue(extract.build().account, options.take)
    built = extract.build(findings)
    if drafting:
        table = typed_table(
            str(out or "the cohort"), list(built.columns), list(built.columns.values()), first_row=2
        )
        sys.stdout.write(draft_for(table, label, warn_once, coded=findings, id_column=id))
    if out:
        write_table(built.columns, out)
    report = note if drafting else say
    if as_json:
        say(json.dumps(asdict(built.account), indent=2))
        return
    for line in _lines(built.account):
        report(line)
    if out:
        report(f"Wrote {built.account.visits} visits to {out}")


def _lines(account: "Account") -> Iterator[str]:
    if total := sum(account.rows.values()):
        yield f"Read {total} rows of results:"
        yield from (f"{count:>10}  {outcome}" for outcome, count in account.rows.items())
    if account.problems:
        yield "Unusable in the window:"
    for each in account.problems[:_SHOWN]:
        yield f"{each.rows:>10}  {f'{each.finding}: ' if each.finding else ''}{each.reason}"
    if account.unmapped:
        yield "The commonest unmapped codes in the window, with their units:"
    for code in account.unmapped[:_SHOWN]:
        units = ", ".join(unit or "(no unit)" for unit in code.units[:5])
        yield f"{code.rows:>10}  {code.code or '(none)'}  {units}"
    if account.filled:
        yield f"Of {account.visits} visits, those with a result:"
    yield from (f"{count:>10}  {finding}" for finding, count in account.filled.items())
