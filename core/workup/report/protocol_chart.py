"""Draws a protocol word for word, on one page: a column of steps, and the scores beside it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from workup.advice import condition_words, exit_words, order_words
from workup.model import PathwayNode
from workup.protocol import CompiledProtocol, Outcome
from workup.report import svg
from workup.report.svg import ACCENT, AMBER, INK, MUTED, PAPER, RULE, TINT, VIOLET, add
from workup.wording import counted, exact

_PAGE, _SCORES = 790, 240  # the widths of the page and of the scores' column
_MARGIN, _PAD, _LEADING, _DOWN, _BADGE, _LANE, _SIZE = 8, 8, 14, 13, 26, 9, 11
_EDGE = "#93aab4"
_BOLD = 1.13  # the width of bold type, relative to regular


@dataclass(frozen=True)
class _Row:
    left: str
    right: str = ""
    colour: str = INK  # of the right-hand text


def draw_protocol(protocol: CompiledProtocol, nodes: list[PathwayNode]) -> str:
    """A standalone SVG. The `nodes` say how many patients came to each step, if that is known."""
    patients = {node["id"]: node["patients"] for node in nodes}
    order = _reading_order(protocol)
    links = [
        (number, protocol.names.index(go))
        for number in order
        for go in dict.fromkeys(way.go for way in protocol.steps[number].exits if way.go)
    ]
    skipping = [link for link in links if order.index(link[1]) > order.index(link[0]) + 1]
    lanes = _lanes([(order.index(start), order.index(end)) for start, end in skipping])
    left = _MARGIN + _LANE * (max(lanes, default=-2) + 2)
    width = _PAGE - left - _MARGIN - (_SCORES + 2 * _PAD) * bool(protocol.written.scores)
    drawing, spans = Element("g"), {}
    top = start = _draw_title(drawing, protocol.written.title)
    for number in order:
        group = add(
            drawing, "g", class_="node", data_node=number, transform=f"translate({left} {top})"
        )
        height = _draw_step(group, protocol, number, patients.get(number), max(width, 2 * _SCORES))
        spans[number] = top, top + height
        top += height + _DOWN
    for link in links:
        lane = left - _LANE * (lanes[skipping.index(link)] + 1.5) if link in skipping else None
        _draw_arrow(drawing, link, spans, left, lane)
    right = left + max(width, 2 * _SCORES)
    bottom = max(top, _draw_scores(drawing, protocol, right + 2 * _PAD, start))
    whole = right + _MARGIN + (_SCORES + 2 * _PAD) * bool(protocol.written.scores)
    root = svg.canvas(whole, bottom, f"The protocol: {counted(len(order), 'step')}")
    add(root, "rect", width="100%", height="100%", fill=PAPER, class_="paper")
    root.append(drawing)
    return svg.markup(root)


def protocol_lines(protocol: CompiledProtocol, nodes: list[PathwayNode]) -> Iterator[str]:
    """The protocol as lines of plain text."""
    for name in protocol.written.scores:
        yield f"\n  Score {name}: add up"
        yield from (f"    {row.right}  {row.left}" for row in _score_rows(protocol, name))
    for node, step in zip(nodes, protocol.steps, strict=False):
        yield f"\n  Step {node['id']}, {_heading(protocol, node['id'])}"
        yield from (f"    {when}: {action}." for when, action in exit_words(protocol, step))
        yield f"    {counted(node['patients'] or 0, 'patient')}, {node['stops']:,} stop."


def _heading(protocol: CompiledProtocol, number: int) -> str:
    order = order_words(protocol.catalogue, protocol.steps[number])
    return f"{protocol.names[number]}: {order}" if order else protocol.names[number]


def _score_rows(protocol: CompiledProtocol, name: str) -> list[_Row]:
    return [
        _Row(
            " and ".join(condition_words(protocol.catalogue, each) for each in item.when),
            f"{'+' if item.points >= 0 else '−'}{exact(abs(item.points))}",
        )
        for item in protocol.written.scores[name]
    ]


def _reading_order(protocol: CompiledProtocol) -> list[int]:
    """The order of the steps, which is as written if every arrow then points down."""
    downwards = all(
        protocol.names.index(way.go) > number
        for number, step in enumerate(protocol.steps)
        for way in step.exits
        if way.go
    )
    return list(range(len(protocol.steps))) if downwards else protocol.working_order


def _lanes(spans: list[tuple[int, int]]) -> list[int]:
    """A lane in the margin for each arrow that skips a step. Arrows to one step share theirs."""
    lanes: list[int] = []
    for start, end in spans:
        earlier = zip(lanes, spans, strict=False)
        busy = {lane for lane, (_, other_end) in earlier if start < other_end != end}
        lanes.append(min(set(range(len(spans))) - busy))
    return lanes


def _draw_title(drawing: Element, title: str | None) -> int:
    lines = _wrapped(title or "", _PAGE - 2 * _MARGIN, 14 * _BOLD)
    for number, line in enumerate(lines, 1):
        add(drawing, "text", line, x=_MARGIN, y=20 * number, font_size=14, font_weight="600")
    return _MARGIN + 22 * len(lines)


def _draw_step(
    group: Element, protocol: CompiledProtocol, number: int, patients: int | None, width: int
) -> int:
    step = protocol.steps[number]
    heading = _heading(protocol, number)
    rows = [
        _Row(when, action, _colour(way))
        for (when, action), way in zip(exit_words(protocol, step), step.exits, strict=True)
    ]
    count = "" if patients is None else counted(patients, "patient")
    height = _draw_table(group, _Row(heading, count, MUTED), rows, width, 0.36 * width, _BADGE)
    add(group, "rect", x=_PAD - 2, y=_PAD - 3, width=22, height=15, rx=7.5, fill=ACCENT)
    badge = {"text_anchor": "middle", "font_weight": "600", "fill": PAPER}
    add(group, "text", str(number), x=_PAD + 9, y=_PAD + 8, font_size=10.5, **badge)
    return height


def _draw_scores(drawing: Element, protocol: CompiledProtocol, left: int, top: int) -> int:
    for name in protocol.written.scores:
        rows = _score_rows(protocol, name)
        group = add(drawing, "g", class_="score", transform=f"translate({left} {top})")
        top += _draw_table(group, _Row(f"Score {name}: add up"), rows, _SCORES, 34, 0) + _DOWN
    return top


def _draw_table(
    group: Element, heading: _Row, rows: list[_Row], width: int, right_width: float, indent: int
) -> int:
    """A box with a heading and two columns. Returns its height."""
    box = add(group, "rect", class_="box", width=width, rx=6, fill=TINT, stroke=_EDGE)
    divide, top = width - _PAD - right_width, _PAD - 3
    for row in (heading, *rows):
        first = row is heading
        x = _PAD + indent * first
        cells = (
            (x, divide - x - _PAD, row.left, INK, first),
            (divide, right_width, row.right, row.colour, not first),
        )
        most = 0
        for start, room, text, colour, bold in cells:
            lines = _wrapped(text, room, _SIZE * (_BOLD if bold else 1))
            style = {"fill": colour, "font_weight": "600" if bold else "normal"}
            for number, line in enumerate(lines, 1):
                y = top + number * _LEADING - 3
                add(group, "text", line, x=start, y=y, font_size=_SIZE, **style)
            most = max(most, len(lines))
        if not first:
            add(group, "path", d=f"M{_PAD} {top - 0.5}H{width - _PAD}", stroke=RULE)
        top += most * _LEADING + (3 if first else 1)
    box.set("height", str(top + 3))
    return top + 3


def _draw_arrow(
    drawing: Element,
    link: tuple[int, int],
    spans: dict[int, tuple[int, int]],
    left: int,
    lane: float | None,
) -> None:
    bottom, top = spans[link[0]][1], spans[link[1]][0]
    if lane is None:
        x = left + _PAD + 9
        course, head = f"M{x} {bottom}V{top - 6}", f"M{x - 5} {top - 7}h10l-5 7z"
    else:
        course = f"M{left + 6} {bottom}v5H{lane}V{top + 12}H{left - 6}"
        head = f"M{left - 7} {top + 7}v10l7-5z"
    ends = {"data_from": link[0], "data_to": link[1]}
    add(
        drawing,
        "path",
        None,
        class_="edge",
        d=course,
        fill="none",
        stroke=_EDGE,
        stroke_width=1.5,
        **ends,
    )
    add(drawing, "path", d=head, fill=_EDGE)


def _wrapped(text: str, width: float, size: float) -> list[str]:
    """Wrap text without truncating it. A word that is too long for a line is broken."""
    words = text.split()
    # Column names break best after an underscore.
    for pattern in (r"[^_]+_*|_+", f".{{1,{int(width / size)}}}"):
        words = [
            part
            for word in words
            for part in (
                [word] if svg.text_width(word, size) <= width else re.findall(pattern, word)
            )
        ]
    return svg.wrapped(" ".join(words), width, size, len(words))


def _colour(way: Outcome) -> str:
    return ACCENT if way.go else VIOLET if way.refer else AMBER
