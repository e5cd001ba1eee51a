"""The tables in which `evaluate` says what a protocol, or an edit to one, costs."""

from collections.abc import Iterator, Sequence
from typing import Any, cast

from workup.catalogue import Catalogue
from workup.intervals import Estimate, is_above, is_below
from workup.model import Difference, EvaluationRow
from workup.wording import amount, currency_name, decimal, exact
from workup_cli.terminal import say, say_table

_EVENTS = {
    "errors": "Wrong answers",
    "misses": "  misses",
    "false_alarms": "  false alarms",
    "referrals": "Referrals",
}


def say_differences(catalogue: Catalogue, rows: Sequence[EvaluationRow]) -> None:
    pairs: dict[tuple[str, str], dict[float, Difference]] = {}
    for row in rows:
        for found in row.get("differences", ()):
            pairs.setdefault((row["method"], found["against"]), {})[row["error_price"]] = found
    for (ours, theirs), by_price in pairs.items():
        say(f"\n{ours} minus {theirs}, on the same patients:")
        say_table(("", "Change", "95% interval", ""), list(_lines(catalogue, by_price)), left=1)


def _lines(catalogue: Catalogue, by_price: dict[float, Difference]) -> Iterator[list[str]]:
    """The table's lines.

    A figure gets a line for each error price only if it depends on the price.
    """
    measures = [
        *(
            (key, f"{name} per 100 patients", lambda x: f"{100 * x:.1f}")
            for key, name in _EVENTS.items()
        ),
        ("spend", f"Spend per patient, {currency_name(catalogue)}", amount),
        ("minutes", "Minutes per patient", lambda x: f"{x:.1f}"),
        ("return", "Return", decimal),
    ]
    for key, name, style in measures:
        found = {price: cast(dict[str, Any], each).get(key) for price, each in by_price.items()}
        first = next(iter(found.values()))
        constant = key != "return" and all(each == first for each in found.values())
        for price, change in found.items():
            if change is not None:
                ends = (_signed(end, style) for end in (change["low"], change["high"]))
                title = name if constant else f"{name}, at {exact(price)}"
                yield [
                    title,
                    " to ".join(_signed(e, style) for e in change.get("range", [change["value"]])),
                    " to ".join(ends),
                    _verdict(key, change),
                ]
            if constant:
                break


def _signed(value: float | None, style: Any) -> str:
    return "?" if value is None else f"{'+' * (value > 0)}{'−' * (value < 0)}{style(abs(value))}"


def _verdict(key: str, change: Estimate) -> str:
    if not (is_above(change, 0) or is_below(change, 0)):
        return ""
    return "better" if is_above(change, 0) == (key == "return") else "worse"
