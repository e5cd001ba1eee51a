"""The report's charts. Each takes stored figures and returns SVG."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal
from xml.etree.ElementTree import Element

from workup.intervals import Estimate
from workup.model import Calibration, Evaluation, Figures, NetBenefit, PracticeFigures
from workup.report import svg
from workup.report.first_page import Group, benefit_of_practice
from workup.report.svg import ACCENT, AMBER, INK, MUTED, PAPER, RULE, TINT, VIOLET, add
from workup.wording import exact, tally

Point = tuple[float, float]

_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 18, 34, 44


@dataclass(frozen=True)
class _Axis:
    title: str
    ticks: Sequence[float]  # the first and last ticks are the ends of the axis
    show: Callable[[float], str]
    stretch: Callable[[float], float] = float

    def share(self, value: float) -> float:
        low, high = self.ticks[0], self.ticks[-1]
        start, end, here = map(self.stretch, (low, high, min(max(value, low), high)))
        return (here - start) / (end - start)


class _Plot:
    def __init__(self, label: str, width: int, height: int, x: _Axis, y: _Axis) -> None:
        self.root, self.x, self.y = svg.canvas(width, height, label), x, y
        self.right, self.bottom, self.legend_x = width - _RIGHT, height - _BOTTOM, float(_LEFT)
        grid = add(self.root, "g", font_size=11, fill=MUTED)
        for tick in y.ticks:
            _, level = self.at((x.ticks[0], tick))
            add(grid, "path", d=f"M{_LEFT} {level}H{self.right}", stroke=RULE, stroke_width=0.7)
            add(grid, "text", y.show(tick), x=_LEFT - 7, y=level + 4, text_anchor="end")
        for tick in x.ticks:
            place, _ = self.at((tick, y.ticks[0]))
            add(grid, "path", d=f"M{place} {self.bottom}v4", stroke=MUTED, stroke_width=0.7)
            add(grid, "text", x.show(tick), x=place, y=self.bottom + 17, text_anchor="middle")
        titles = add(self.root, "g", text_anchor="middle", font_size=11.5)
        add(titles, "text", x.title, x=(_LEFT + self.right) / 2, y=height - 7)
        add(titles, "text", y.title, transform=f"translate(12 {height / 2}) rotate(-90)")

    def at(self, point: Point) -> Point:
        return (
            round(_LEFT + self.x.share(point[0]) * (self.right - _LEFT), 1),
            round(self.bottom - self.y.share(point[1]) * (self.bottom - _TOP), 1),
        )

    def path(self, points: Sequence[Point], **style: str | float) -> Element:
        course = "M" + "L".join("{} {}".format(*self.at(point)) for point in points)
        return add(self.root, "path", None, d=course, **{"fill": "none", **style})

    def line(self, name: str, points: Sequence[Point], colour: str, dashes: str = "none") -> None:
        """A line and its entry in the legend. Dashes tell lines apart in black and white."""
        style = {"stroke": colour, "stroke_width": "1.7", "stroke_dasharray": dashes}
        self.path(points, **style)
        add(self.root, "path", d=f"M{self.legend_x:.0f} 12h22", **style)
        add(self.root, "text", name, x=round(self.legend_x + 28), y=16, font_size=11.5)
        self.legend_x += 42 + svg.text_width(name, 11.5)

    def marker(self, x: float, estimate: Estimate, colour: str, *, hollow: bool = False) -> Point:
        self.path([(x, end) for end in _ends(estimate)], stroke=colour, opacity=0.5)
        cx, cy = self.at((x, estimate["value"]))
        fill = PAPER if hollow else colour
        add(self.root, "circle", cx=cx, cy=cy, r=3.6, fill=fill, stroke=colour, stroke_width=1.5)
        return cx, cy


def cost_chart(evaluation: Evaluation, chosen: float, currency: str, referred: str) -> str:
    """Accuracy against spend, for the pathways, the fixed panels and ordering everything.

    Where patients can be referred, tests buy fewer referrals, so their share is drawn instead.
    """
    refers = "dispositions" in evaluation["everything"]
    measure: Literal["inconclusive", "accuracy"] = "inconclusive" if refers else "accuracy"
    title = referred if refers else "Accuracy"
    points, panels, everything = (
        evaluation["points"],
        evaluation["panels"],
        evaluation["everything"],
    )
    shown: list[Figures] = [*points, *panels, everything]
    most = max(figures["mean_cost"]["value"] for figures in shown) or 1.0
    ends = [end for figures in shown for end in _ends(figures[measure])]
    plot = _Plot(
        f"{title} against spend per patient",
        760,
        330,
        _Axis(
            f"Spend per patient ({currency}), on a square-root scale",
            _root_ticks(most),
            exact,
            math.sqrt,
        ),
        _Axis(title, _ticks(min(ends), max(ends)), _percent),
    )
    for name, series, colour in (
        ("This model", points, ACCENT),
        ("Best fixed panel", panels, AMBER),
    ):
        if course := sorted((f["mean_cost"]["value"], f[measure]["value"]) for f in series):
            plot.line(name, course, colour, "none" if series is points else "6 3")
    level, spend = everything[measure]["value"], everything["mean_cost"]["value"]
    plot.line("Ordering everything", [(0, level), (spend, level)], INK, "1.5 3.5")
    plot.marker(spend, everything[measure], INK)
    for panel in panels:
        plot.marker(panel["mean_cost"]["value"], panel[measure], AMBER, hollow=True)
    for figures in points:
        x, y = plot.marker(figures["mean_cost"]["value"], figures[measure], ACCENT)
        if figures["error_price"] == chosen:
            add(plot.root, "circle", cx=x, cy=y, r=8, fill="none", stroke=ACCENT, stroke_width=1.5)
    return svg.markup(plot.root)


def calibration_chart(calibration: Calibration) -> str:
    rare = calibration.get("logarithmic", False)
    axes = (_risk_axis(title, 0.0001 * rare) for title in ("Stated probability", "Observed share"))
    plot = _Plot("Observed share against stated probability", 372, 310, *axes)
    bins = calibration["bins"]
    plot.line("This model", [(b["stated"], b["observed"]["value"]) for b in bins], ACCENT)
    plot.line("Perfect", [(0, 0), (1, 1)], MUTED, "1.5 3.5")
    for entry in bins:
        plot.marker(entry["stated"], entry["observed"], ACCENT)
    return svg.markup(plot.root)


def benefit_chart(curve: Sequence[NetBenefit], today: PracticeFigures | None) -> str:
    """The decision curve, cut off a little below the level of treating nobody."""
    ends = [(entry["threshold"], *_ends(entry["model"])) for entry in curve]
    top = max(0.002, curve[0]["treat_all"], *(high for _, _, high in ends))
    ticks, least = _ticks(-top / 10, top), curve[0]["threshold"]
    plot = _Plot(
        "Net benefit against the threshold for treatment",
        372,
        310,
        _risk_axis("Probability at which one would act", least if least < 0.01 else 0),
        _Axis("Net benefit", ticks, lambda tick: f"{tick + 0.0:g}".replace("-", "−")),
    )
    band = [*((x, low) for x, low, _ in ends), *((x, high) for x, _, high in reversed(ends))]
    plot.path(band, fill=ACCENT, opacity=0.13)
    plot.line("Model", [(e["threshold"], e["model"]["value"]) for e in curve], ACCENT)
    if today:
        course = [(e["threshold"], benefit_of_practice(today, e["threshold"])) for e in curve]
        plot.line("Today", _down_to(ticks[0], course), VIOLET, "8 2 2 2")
    everyone = [(entry["threshold"], entry["treat_all"]) for entry in curve]
    plot.line("All", _down_to(ticks[0], everyone), AMBER, "6 3")
    plot.line("None", [(0, 0), (1, 0)], INK, "1.5 3.5")
    return svg.markup(plot.root)


def participant_flow(steps: Sequence[str], ends: Sequence[Sequence[str]]) -> str:
    """A column of boxes, the last of which branches into the `ends`, each of a few lines."""
    width, top = 760, 46 * len(steps) + 10
    root = svg.canvas(width, top + 14 + 17 * max(map(len, ends)), "Flow of participants")

    def box(middle: float, y: float, size: float, lines: Sequence[str]) -> None:
        add(root, "path", d=f"M{middle:.0f} {y}v-18", stroke=MUTED, opacity=int(y > 1))
        height = 11 + 17 * len(lines)
        add(root, "rect", x=middle - size / 2, y=y, width=size, height=height, rx=4, fill=TINT)
        for place, line in enumerate(lines):
            text = svg.clipped(line, size - 12, 12)
            add(root, "text", text, x=middle, y=y + 18 + 17 * place, text_anchor="middle")

    for place, step in enumerate(steps):
        box(width / 2, 1 + 46 * place, 480, [step])
    room = width / len(ends)
    bar = f"M{width / 2} {top - 27}v9M{room / 2:.0f} {top - 18}H{width - room / 2:.0f}"
    add(root, "path", d=bar, stroke=MUTED)
    for place, lines in enumerate(ends):
        box(room * (place + 0.5), top, room - 16, lines)
    return svg.markup(root)


def patients_picture(groups: Sequence[Group], today: str, patients: int) -> str:
    """Two blocks of dots, one for each patient, with a legend that gives the counts."""
    across, step, width = 50, 7.2, 760
    bottom = 24 + step * patients / across
    root = svg.canvas(
        width, bottom + 10 + 16 * len(groups), f"What becomes of {patients:,} patients"
    )
    sides = (
        (0, today, [group.today for group in groups]),
        (400, "This model", [group.model for group in groups]),
    )
    for left, title, shares in sides:
        add(root, "text", title, x=left, y=13, font_weight=600, font_size=13)
        first = 0
        for line, (group, share, dots) in enumerate(
            zip(groups, shares, _dots(shares, patients), strict=True)
        ):
            course = "".join(
                f"M{left + step * (column + 0.5):.1f} {24 + step * (row + 0.5):.1f}h0"
                for row, column in (divmod(dot, across) for dot in range(first, first + dots))
            )
            first, level = first + dots, bottom + 16 * (line + 1)
            course += f"M{left + step / 2} {level - 4:.1f}h0"
            add(root, "path", d=course, stroke=group.colour, stroke_width=6, stroke_linecap="round")
            count = tally(round(patients * share, 3))
            add(root, "text", count, x=left + 40, y=level, text_anchor="end", font_weight=600)
            add(root, "text", svg.clipped(group.name, 310, 12), x=left + 48, y=level)
    return svg.markup(root)


def _dots(shares: Sequence[float], patients: int) -> list[int]:
    """Dots per group. Every non-empty group gets one, and the largest absorbs the rounding."""
    dots = [max(round(patients * share), int(share > 1e-6)) for share in shares]
    dots[dots.index(max(dots))] += patients - sum(dots)
    return dots


def interval_bar(estimate: Estimate | None, reference: float | None = None) -> str:
    """Draw a share on a bar from 0 to 100%, for a table's cell. `reference` draws a tick."""
    if estimate is None:
        return ""
    root = svg.canvas(130, 14, f"{estimate['value']:.0%}")
    low, high, value = (round(5 + 120 * x, 1) for x in (*_ends(estimate), estimate["value"]))
    add(root, "path", d="M5 7H125", stroke=RULE)
    if reference is not None:
        add(root, "path", d=f"M{5 + 120 * reference:.1f} 0v14", stroke=MUTED, stroke_width=0.8)
    add(root, "path", d=f"M{low} 7H{high}", stroke=ACCENT, stroke_width=2)
    add(root, "circle", cx=value, cy=7, r=3.2, fill=ACCENT)
    return svg.markup(root)


def _ends(estimate: Estimate) -> tuple[float, float]:
    """The ends of the interval, or the value twice if there were too few patients for one."""
    low, value, high = estimate["low"], estimate["value"], estimate["high"]
    return (value, value) if low is None or high is None else (low, high)


def _down_to(floor: float, points: list[Point]) -> list[Point]:
    """The points of a falling line, cut off where it drops below `floor`."""
    kept = [point for point in points if point[1] >= floor] or points[:1]
    if len(kept) < len(points) and points[0][1] >= floor:
        (x1, y1), (x2, y2) = kept[-1], points[len(kept)]
        kept.append((x1 + (x2 - x1) * max(y1 - floor, 0) / (y1 - y2), floor))
    return kept


def _risk_axis(title: str, least: float) -> _Axis:
    """A logarithmic axis that starts at `least`, a power of ten. It is linear if that is 0."""
    if not least:
        return _Axis(title, _ticks(0, 1), _percent)
    ticks = [10.0**power for power in range(round(math.log10(least)), 1)]
    return _Axis(title, ticks, _percent, math.log)


def _percent(tick: float) -> str:
    return f"{100 * tick:.3g}%"


def _ticks(low: float, high: float) -> list[float]:
    """Round numbers that enclose the range."""
    rough = max(high - low, 1e-3) / 7
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(size * unit for size in (1, 2, 5, 10) if size * unit >= rough)
    first = math.floor(low / step + 1e-9)
    last = max(math.ceil(high / step - 1e-9), first + 1)
    return [round(place * step, 12) for place in range(first, last + 1)]


def _root_ticks(most: float) -> list[float]:
    """Round numbers that stay apart on a square-root scale."""
    ticks = [_ticks(0, 1.02 * most)[-1]]
    power = math.ceil(math.log10(ticks[0]))
    for tick in (size * 10.0**e for e in range(power, power - 4, -1) for size in (5, 2, 1)):
        gaps = math.sqrt(ticks[0]) - math.sqrt(tick), math.sqrt(tick)
        if min(gaps) > 0.07 * math.sqrt(ticks[-1]):
            ticks.insert(0, round(tick, 12))
    return [0, *ticks]
