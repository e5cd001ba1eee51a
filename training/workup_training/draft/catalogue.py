"""Writes the draft as commented YAML. What cannot be known from the files is left blank."""

import difflib
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from workup.arrays import Ints
from workup.catalogue import Catalogue, Finding, parse_catalogue, spelling
from workup.errors import CohortError
from workup.text import without_accents
from workup_training.draft.columns import ColumnDraft, draft_column
from workup_training.draft.prices import Price, PriceList, loose_key, read_prices
from workup_training.tables import (
    Column,
    FilePath,
    NumberReader,
    Table,
    Warn,
    category_keys,
    diagnoses_in,
    diagnosis_key,
    doubtful_categories,
    no_result_warnings,
    read_table,
    refuse_long_format,
    refuse_repeating_rows,
    usual_spellings,
    worded_gaps,
)

_SHOWN = 10
_KEYWORDS = {"yes", "no", "y", "n", "on", "off", "true", "false", "null"}

_INTRODUCTION = """\
# A draft catalogue for {data}. Fill in the blanks, check the rest, then run:
#   workup train DATA --catalogue THIS_FILE --out models/NAME
"""
_ABOUT_TESTS = """\
# What is ordered and paid for. A cost of 0 means free, and always asked for first.
# Findings that come from one procedure belong in one test's columns.
# Tests that share a sample can share a `group`, and have a lower `discounted_cost`.
# Also: title, turnaround, delayed, requires, contraindicated_if, burden.
tests:"""
_ABOUT_FINDINGS = """\
# A finding can have a title, a unit, its possible min and max, the `choices` of a category
# (name: code in the table), `missing`, the codes for no result, and `aliases`."""
_OPTIONAL = """\
# Optional:
# missing: [-99, ND]              # codes that mean no result in any column
# intended_use: Who this is for, and who it is not for.
# eligibility: [{finding: age, op: ">=", value: 18}]
# min_confidence: 0.8             # below this, an answer is inconclusive"""


def draft_catalogue(
    path: FilePath,
    label: str,
    price_list: FilePath | None,
    warn: Warn,
    encoding: str | None,
    sheet: str | None,
) -> str:
    table = read_table(path, [label], warn, encoding=encoding, sheet=sheet)
    refuse_long_format(table)
    refuse_repeating_rows(table)
    return draft_for(table, label, warn, price_list, encoding)


def draft_for(
    table: Table,
    label: str | None,
    warn: Warn,
    price_list: FilePath | None = None,
    encoding: str | None = None,
    *,
    coded: Catalogue | None = None,
    id_column: str | None = None,
) -> str:
    """Draft a catalogue for the table.

    `coded` holds the findings that `workup cohort` made from results, and `id_column` is the column
    that linked them to visits.
    """
    target = table.column(label, "--label") if label else None
    diagnoses, labels = _diagnoses(target, warn) if target else ([], np.full(len(table.rows), -1))
    columns = {column.name: column for column in table.columns if column is not target}
    listed = read_prices(price_list, columns, warn, encoding) if price_list else PriceList()
    priced, reader = {n for price in listed.prices for n in price.columns}, NumberReader(table)
    priced.update(coded.columns if coded else ())
    drafts = [draft_column(c, labels, reader, priced=name in priced) for name, c in columns.items()]
    if coded and id_column:
        link = table.column(id_column, "--id").name
        drafts = [
            ColumnDraft(link, "links the results", ignored=True)
            if each.name == link
            else _with_codes(each, columns[each.name], coded.findings.get(each.name))
            for each in drafts
        ]
    findings = {found.name: found for found in drafts if not found.ignored}
    table.find(findings)  # Only ignored columns may share a name.
    if not findings:
        raise CohortError(f"{table.source} has no column of findings beside '{label}'.")
    for column in (columns[name] for name, found in findings.items() if found.choices):
        cells = category_keys(column)
        for doubt in (*doubtful_categories(column, cells), *no_result_warnings(column, cells)):
            warn(doubt)
    tests = _tests(findings, listed.prices, warn)
    # Skip findings with gaps such as "not done", since those gaps may explain the association.
    if blanks := [
        name
        for name in _telling_blanks(findings, tests, diagnoses, labels)
        if (gaps := findings[name].blank) is not None and not worded_gaps(columns[name], gaps).any()
    ]:
        findings |= {name: replace(findings[name], blank_is_result=True) for name in blanks}
        warn(
            f"Drafted 'blank_is_result' for {_listed(blanks)}: where the test was done, the blank "
            "goes with the diagnosis. Keep it only where a clinician leaves the blank on purpose."
        )
    spare = [price.name for price in listed.prices if not price.columns]
    _warn_of_blanks(drafts, tests, spare, warn)
    lines = [
        _INTRODUCTION.format(data=_comment(Path(table.source).name)),
        f"label: {_scalar(target.name)}"
        if target
        else "label:   # FILL IN: the column with the diagnosis",
        f"positive:   # the diagnosis not to miss, one of: {_listed(diagnoses)}",
        *_miss_cost_lines(diagnoses, labels),
        f"currency: {_scalar(listed.currency)}" if listed.currency else "currency:   # such as EUR",
        *_column_lines(drafts),
        _ABOUT_TESTS,
        *(line for test in tests for line in _test_lines(test, findings, spare)),
        *([f"# In the price list, but not in the table: {_listed(spare)}"] if spare else []),
        "",
        *_finding_lines(findings.values()),
        "",
        _OPTIONAL,
    ]
    return "\n".join(lines) + "\n"


def _diagnoses(column: Column, warn: Warn) -> tuple[list[str], Ints]:
    """The names of the diagnoses, and each row's index among them, or -1."""
    keys = category_keys(column, key_of=diagnosis_key)
    spelt = dict(sorted(diagnoses_in(column, keys).items()))
    for doubt in doubtful_categories(column, keys):
        warn(doubt)
    places = np.array([list(spelt).index(key) if key else -1 for key in keys])
    return list(spelt.values()), places[column.codes]


def _telling_blanks(
    findings: dict[str, ColumnDraft], tests: list[Price], diagnoses: list[str], labels: Ints
) -> list[str]:
    """The findings whose blanks are associated with the diagnosis, as `train` judges it."""
    # In a test of one finding, a blank only says that the test was not done.
    panels = [test.columns for test in tests if len(test.columns) > 1]
    if not panels or not diagnoses:
        return []
    # Imported here, since it loads scikit-learn.
    from workup_training.fitting import Cohort, telling_blanks

    entries = [
        {"name": str(n), "columns": list(names), "cost": 1} for n, names in enumerate(panels)
    ]
    catalogue = parse_catalogue({"label": "(label)", "tests": entries})
    blank = np.array([findings[name].blank for name in catalogue.columns]).T
    return telling_blanks(Cohort(catalogue, np.where(blank, np.nan, 0), labels).take(labels >= 0))


def _with_codes(draft: ColumnDraft, column: Column, finding: Finding | None) -> ColumnDraft:
    if finding is None:
        return draft
    # Keep each choice as the laboratory spells it, such as Y, since the codebook matches by name.
    names = usual_spellings(column, category_keys(column)).values() if draft.choices else ()
    choices = {name: name for name in sorted(names)}
    # Drop a `take` of "lowest" or "highest" for a category, whose choices have no order yet.
    take = None if choices and finding.take in ("lowest", "highest") else finding.take
    return replace(draft, unit=finding.unit, codes=finding.codes, choices=choices, take=take)


def _tests(findings: dict[str, ColumnDraft], prices: list[Price], warn: Warn) -> list[Price]:
    """The tests, in the table's order. A finding with two different prices is left unpriced."""
    offers: dict[str, list[Price]] = {name: [] for name in findings}
    for price in prices:
        columns = tuple(dict.fromkeys(name for name in price.columns if name in findings))
        # A test matched by its name takes the column's spelling.
        alike = (
            len(columns) == 1
            and len({without_accents(loose_key(n)) for n in (price.name, *columns)}) == 1
        )
        for name in columns:
            offers[name].append(replace(price, name=name if alike else price.name, columns=columns))
    disputed = [name for name, found in offers.items() if len(set(found)) > 1]
    if disputed:
        warn(f"The price list has more than one price for {_listed(disputed)}.")
    tests: dict[tuple[str, ...], Price] = {}
    for name, found in offers.items():
        test = found[0] if found and name not in disputed else Price(name, None, (name,))
        columns = tuple(column for column in test.columns if column not in disputed) or (name,)
        tests[columns] = replace(test, columns=columns)
    return list(tests.values())


def _warn_of_blanks(
    drafts: list[ColumnDraft], tests: list[Price], spare: list[str], warn: Warn
) -> None:
    for found in drafts:
        if found.warning:
            warn(f"The column '{found.name}' {found.warning}.")
    if ignored := [found.name for found in drafts if found.ignored]:
        warn(f"Put under 'ignore', with the reasons: {_listed(ignored)}.")
    if spare:
        warn(f"These prices match no column: {_listed(spare)}.")
    if blank := [test.name for test in tests if test.cost is None]:
        warn(f"Fill in the price of {len(blank)} of {len(tests)} tests: {_listed(blank)}.")
    warn("Fill in 'positive', and under 'error_costs' what it costs to miss that diagnosis.")


def _miss_cost_lines(diagnoses: list[str], labels: Ints) -> Iterator[str]:
    """Example lines for `error_costs`, assuming that the rarest diagnosis must not be missed."""
    missed, called = "ill", "well"
    if len(diagnoses) > 1:
        by_count = np.argsort(np.bincount(labels[labels >= 0]), kind="stable")
        missed, called = (_scalar(diagnoses[place]) for place in by_count[[0, -1]])
    yield "# What a miss costs, as a multiple of a false alarm. The true diagnosis comes first."
    yield _comment(f"# If a patient with {missed} who is called {called} costs five times as much:")
    yield _comment(f"# {{{missed}: {{{called}: 5}}}}")
    yield "error_costs:   # FILL IN"


def _column_lines(drafts: list[ColumnDraft]) -> Iterator[str]:
    ignored = [found for found in drafts if found.ignored]
    yield "\n# Columns that are not learnt from."
    yield "ignore:" if ignored else "ignore: []"
    yield from (f"  - {_scalar(found.name)}   # {found.remark}" for found in ignored)
    yield "\n# Findings whose values are names or codes, and not amounts."
    yield f"categorical: {_flow(found.name for found in drafts if found.choices)}\n"


def _test_lines(test: Price, findings: dict[str, ColumnDraft], spare: list[str]) -> Iterator[str]:
    yield f"  - name: {_scalar(test.name.replace(';', ','))}"
    for name in test.columns:
        if findings[name].warning:
            yield f"    # CHECK: {_comment(name)} {findings[name].warning}."
    remark = f"   # {findings[test.columns[0]].remark}" if len(test.columns) == 1 else ""
    yield f"    columns: {_flow(test.columns)}{remark}"
    if test.cost is None:
        near = difflib.get_close_matches(test.name.casefold(), [n.casefold() for n in spare], 1)
        yield f"    cost:   # FILL IN{f'; the price list has {_listed(near)}' if near else ''}"
    else:
        yield f"    cost: {_amount(test.cost)}"
    if test.turnaround:
        yield f"    turnaround: {_amount(test.turnaround)}   # minutes"
    if test.group:
        yield f"    group: {_scalar(test.group)}"
        if test.discounted_cost is not None:
            yield f"    discounted_cost: {_amount(test.discounted_cost)}"


def _finding_lines(findings: Iterable[ColumnDraft]) -> Iterator[str]:
    described = [
        found
        for found in findings
        if found.choices or found.unit or found.codes or found.blank_is_result
    ]
    yield _ABOUT_FINDINGS
    yield "findings:" if described else "findings: {}"
    for found in described:
        yield f"  {_scalar(found.name)}:"
        if found.unit:
            yield f"    unit: {_scalar(found.unit)}"
        if found.take:
            yield f"    take: {found.take}"
        if found.blank_is_result:
            yield "    blank_is_result: true   # CHECK: only if it is left blank on purpose"
        for code in found.codes:
            yield f"    codes: [{{system: {_scalar(code.system)}, code: {_scalar(code.code)}}}]"
        if found.choices:
            yield "    choices:"
            yield from (f"      {_scalar(n)}: {_scalar(code)}" for n, code in found.choices.items())


def _amount(value: float) -> str:
    return spelling(value) if value.is_integer() else np.format_float_positional(value)


def _scalar(text: str) -> str:
    """The text as YAML, quoted unless every YAML reader would read it back unchanged."""
    if re.fullmatch(r"[^\W\d]\w*( \w+)*", text) and text.casefold() not in _KEYWORDS:
        return text
    return "".join(
        letter if letter.isprintable() else f"\\U{ord(letter):08x}"
        for letter in json.dumps(text, ensure_ascii=False)
    )


def _flow(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(_scalar, texts))}]"


def _comment(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _listed(texts: Iterable[str]) -> str:
    names = [_comment(text) for text in texts]
    return ", ".join(names[:_SHOWN]) + (", …" if len(names) > _SHOWN else "")
