"""Reads a price list, and matches its entries to a table's columns."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from workup.catalogue import match_key
from workup.errors import CatalogueError
from workup.text import known_spelling
from workup_training.tables import (
    Column,
    FilePath,
    Header,
    NumberReader,
    Table,
    Warn,
    clean_name,
    means_no_result,
    name_key,
    read_table,
    table_under,
)

_HEADERS = {
    "name": ("test", "name", "test name", "item", "procedure", "investigation", "description"),
    "cost": ("price", "cost", "fee", "charge", "tariff", "amount", "unit price", "unit cost"),
    "columns": ("columns", "findings", "column", "finding"),
    "group": ("group",),
    "discounted": ("discounted cost", "discounted price", "discounted"),
    "turnaround": ("turnaround", "turnaround time", "minutes", "tat"),
    "currency": ("currency",),
}
_MOST_COMMAS = 8  # in one name, chosen by hand
_MINUTES = {"min": 1, "minute": 1, "h": 60, "hr": 60, "hour": 60, "d": 1440, "day": 1440}
_SIGNS = {"€": "EUR", "£": "GBP"}
_MONEY = r"[A-Z]{0,2}[$€£¥₹]|[A-Z]{3}|kr\.?|zł"
_AMOUNT = re.compile(rf"({_MONEY})?\s*([-+]?[\d.,][\d.,'’\s]*?)(?:[.,]-)?\s*({_MONEY})?")


@dataclass(frozen=True)
class Price:
    name: str
    cost: float | None
    columns: tuple[str, ...] = ()
    group: str | None = None
    discounted_cost: float | None = None
    turnaround: float | None = None


@dataclass(frozen=True)
class PriceList:
    prices: list[Price] = field(default_factory=list)
    currency: str | None = None


def read_prices(
    path: FilePath, findings: Collection[str], warn: Warn, encoding: str | None
) -> PriceList:
    """Read a price list. Each entry's `columns` are the `findings` that it pays for, if any."""
    expected = [name for names in _HEADERS.values() for name in names]
    table = read_table(
        path, expected, warn, encoding=encoding, words=findings, read_rows=_price_rows
    )
    role = _roles(table, findings)
    currencies = {cell.upper() for cell in _cells(table, role.get("currency")) if cell}
    currencies = currencies or set(re.findall(rf"[ (\[]({_MONEY})[)\]]?$", role["cost"].name))
    costs = _amounts(table, role["cost"], currencies)
    discounted = _amounts(table, role.get("discounted"), currencies)
    if len(currencies := {_SIGNS.get(sign, sign) for sign in currencies}) > 1:
        # A bare $ agrees with one dollar currency, such as USD or A$.
        if len(currencies - {"$"}) > 1 or not all(code[-1] in "D$" for code in currencies):
            raise CatalogueError(
                f"{path} mixes the currencies {', '.join(sorted(currencies))}. Convert it to one."
            )
        currencies.remove("$")
    waits, index = _turnarounds(table, role.get("turnaround"), warn), _index(findings)
    texts = (_cells(table, role.get(key)) for key in ("name", "columns", "group"))
    prices = [
        Price(name, cost, _paid_for(name, listed, index, warn), group or None, discount, minutes)
        for name, listed, group, cost, discount, minutes in zip(
            *texts, costs, discounted, waits, strict=True
        )
        if name
    ]
    return PriceList(prices, next(iter(currencies), None))


def loose_key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name_key(name))


def _price_rows(source: str, first: Header, warn: Warn) -> Table:
    """The price list's rows.

    If the first row has an amount, there is no header: each row is a name and a price.
    """
    if not any(_AMOUNT.fullmatch(cell.strip()) for cell in first.cells):
        return table_under(source, first, warn)
    lines = {row: [cell for cell in cells if cell.strip()] for row, cells in first.sheet.rows()}
    lines = {row: cells for row, cells in lines.items() if cells}
    if wide := [row for row, cells in lines.items() if len(cells) > 2]:
        raise CatalogueError(
            f"{source}, row {wide[0]}: it has more than a name and a price. "
            "Add a header row that names the columns 'test' and 'price'."
        )
    rows = np.array(list(lines))
    columns = tuple(
        Column.of(source, name, pa.array([[*cells, ""][place] for cells in lines.values()]), rows)
        for place, name in enumerate(("test", "price"))
    )
    return Table(source, columns, rows, first.sheet.delimiter)


def _roles(table: Table, findings: Collection[str]) -> dict[str, Column]:
    """The column for each key of `_HEADERS`, found by its header or else by its cells."""
    headed = {
        role: [c for c in table.columns if name_key(_without_unit(c.name)) in names]
        for role, names in _HEADERS.items()
    }
    roles = {role: columns[0] for role, columns in headed.items() if columns}
    amounts = [
        column
        for column in table.columns
        if column not in roles.values()
        and 2 * sum(bool(_AMOUNT.fullmatch(cell)) for cell in column.cells()) > len(table.rows)
    ]
    costs, index = headed["cost"] or amounts, _index(findings)
    if len(costs) != 1 or len(table.columns) < 2:
        raise CatalogueError(
            f"Cannot tell which column of {table.source} holds the prices. "
            "Name one column 'test' and exactly one 'price'."
        )

    def holds_names(column: Column) -> tuple[int, bool]:
        matched = sum(loose_key(text) in index for text in column.distinct())
        return 0 if "columns" in roles else matched, column in headed["name"]

    names = max((column for column in table.columns if column is not costs[0]), key=holds_names)
    return roles | {"cost": costs[0], "name": names}


def _cells(table: Table, column: Column | None) -> list[str]:
    if column is None:
        return [""] * len(table.rows)
    return [clean_name(cell).rstrip(":") for cell in column.cells()]


def _amounts(table: Table, column: Column | None, currencies: set[str]) -> list[float | None]:
    """Each row's price, or None. Currencies that the cells name are added to `currencies`."""
    if column is None:
        return [None] * len(table.rows)
    cells = ["0" if match_key(cell) == "free" else cell for cell in column.cells()]
    found = [_AMOUNT.fullmatch(cell) for cell in cells]
    currencies.update(sign for parts in found if parts for sign in (parts[1], parts[3]) if sign)
    digits = [parts[2] if parts else cell for parts, cell in zip(found, cells, strict=True)]
    texts, numbers = pa.array(digits, pa.string()), column.numbers[column.codes]
    bare = Column.of(column.source, column.name, texts, column.rows, numbers)
    numerals = NumberReader(Table(table.source, (bare,), table.rows, table.delimiter)).read(bare)
    if wrong := [
        place
        for place, text in enumerate(bare.distinct())
        if not means_no_result(match_key(text), among_numbers=True)
        and (
            place in numerals.suffixes or numerals.bounds[place] or not numerals.values[place] >= 0
        )
    ]:
        raise bare.error(wrong, "it is not a price. Write one amount of 0 or more, or nothing.")
    return [None if np.isnan(value) else float(value) for value in numerals.values[bare.codes]]


def _turnarounds(table: Table, column: Column | None, warn: Warn) -> list[float | None]:
    """Each row's turnaround in minutes. The unit comes from the cell, or else the header."""
    if column is None:
        return [None] * len(table.rows)
    numerals = NumberReader(table).read(column)
    in_header = re.findall(r"[a-z]+", column.name.casefold())[-1]
    units = (numerals.suffixes.get(place, in_header) for place in range(len(numerals.values)))
    minutes = numerals.values * [
        _MINUTES.get(unit.casefold().removesuffix("s"), np.nan) for unit in units
    ]
    minutes[numerals.values == 0] = 0
    if (unread := ~(minutes >= 0) & column.matching(".")).any():
        problem = (
            "no turnaround was drafted. Give a number with min, h or days, there or in the header."
        )
        warn(column.message(np.flatnonzero(unread), problem))
    return [float(each) if each >= 0 else None for each in minutes[column.codes]]


def _without_unit(name: str) -> str:
    return re.sub(rf"\s*(\(.*\)|\[.*\]|[ _](in )?({_MONEY}|min|minutes|h|hours|days))$", "", name)


def _index(findings: Collection[str]) -> dict[str, list[str]]:
    """The findings that each name may mean: one, or the numbered points of a curve."""
    stems: dict[str, list[str]] = {}
    alike: dict[str, list[str]] = {}
    for name in findings:
        if curve := re.fullmatch(r"(.+?)(?:[_ .-]\d+)+", name):
            stems.setdefault(loose_key(curve[1]), []).append(name)
        for key in {loose_key(name), loose_key(re.sub(r"\(.*\)$", "", name))} - {""}:
            alike.setdefault(key, []).append(name)
    # Two findings that differ only in punctuation cannot be told apart, so neither is priced.
    return stems | {key: names for key, names in alike.items() if len(names) == 1}


def _paid_for(name: str, listed: str, index: dict[str, list[str]], warn: Warn) -> tuple[str, ...]:
    def meant(text: str) -> list[str]:
        return index.get(known_spelling(loose_key(text), index), [])

    if not listed:
        return tuple(meant(name))
    # A column's own name may hold a comma, so the longest run of parts that names one is taken.
    parts, found = [part for part in re.split(r"[;,|]", listed) if part.strip()], []
    while parts:
        count = next(
            (
                n
                for n in range(min(len(parts), _MOST_COMMAS + 1), 1, -1)
                if meant(" ".join(parts[:n]))
            ),
            1,
        )
        text, parts = " ".join(parts[:count]), parts[count:]
        found += meant(text)
        if not meant(text):
            warn(f"The price of '{name}' names '{text.strip()}', which is no column of the table.")
    return tuple(found)
