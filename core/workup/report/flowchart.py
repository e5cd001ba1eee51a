"""Draws a pathway from top to bottom, one row for each further test or round."""

from collections import Counter
from dataclasses import dataclass
from statistics import fmean
from xml.etree.ElementTree import Element

from workup.catalogue import Catalogue
from workup.model import Model, PathwayNode
from workup.report import svg
from workup.report.nodes import edge_title, ends_in_words, left_out_in_words, node_titles, nodes_of
from workup.report.protocol_chart import draw_protocol
from workup.report.svg import ACCENT, AMBER, INK, MUTED, PAPER, RED, RULE, TINT, VIOLET, add
from workup.wording import counted, exact, percent, referred, title_of_test

# Boxes share the width of a page, within these limits; those that hold rules are all wide.
_PAGE, _NARROWEST, _WIDEST, _WITH_RULES = 790, 140, 250, 320
_MARGIN, _ACROSS, _DOWN, _PAD, _LEADING, _BADGE = 8, 16, 42, 9, 15, 26
_EDGE = "#93aab4"
_BOLD = 1.13  # the width of bold type, relative to regular


@dataclass(frozen=True)
class _Line:
    text: str
    size: float = 11.5
    colour: str = INK
    weight: str = "normal"
    indent: float = 0
    space: float = 0  # the gap above this line


@dataclass
class _Box:
    node: PathwayNode
    lines: list[_Line]
    width: float
    depth: int
    x: float = 0
    y: float = 0
    row_bottom: float = 0

    @property
    def height(self) -> float:
        return 2 * _PAD + sum(_LEADING + line.space for line in self.lines)


def draw_flowchart(
    model: Model, error_price: float | None = None, *, rules: bool = False
) -> str | None:
    """A standalone SVG, or None if the method has no pathway. `rules` writes them in the boxes.

    Each node is `<g class="node" data-node="ID">`, with the ID that answers give as `node`.
    """
    point = model.point(error_price)
    if protocol := model.protocol(point):
        return draw_protocol(protocol, nodes_of(model, point))
    if not (nodes := nodes_of(model, point)):
        return None
    titles = node_titles(model.catalogue, nodes)
    depths = _depths(nodes)
    span = max(Counter(depths.values()).values())
    width = _WITH_RULES if rules else min(max(_PAGE // span - _ACROSS, _NARROWEST), _WIDEST)
    boxes = {
        node["id"]: _Box(
            node,
            _lines(model.catalogue, nodes, node, titles[node["id"]], width, rules),
            width,
            depths[node["id"]],
        )
        for node in nodes
    }
    label = f"The pathway at an error price of {exact(point.error_price)}"
    root = svg.canvas(*_place(boxes, width), f"{label}: {counted(len(nodes), 'step')}")
    add(root, "rect", width="100%", height="100%", fill=PAPER, class_="paper")
    edges, labels = (
        add(root, "g", fill="none"),
        add(root, "g", text_anchor="middle", font_size=10.5),
    )
    _draw_edges(model.catalogue, boxes, edges, labels)
    for box in boxes.values():
        _draw_box(model.catalogue, root, box)
    return svg.markup(root)


def _lines(
    catalogue: Catalogue,
    nodes: list[PathwayNode],
    node: PathwayNode,
    title: str,
    width: float,
    rules: bool,
) -> list[_Line]:
    room = width - 2 * _PAD
    lines = [
        _Line(text, 12, weight="600", indent=_BADGE)
        for text in svg.wrapped(title, room - _BADGE, 12 * _BOLD, 6)
    ]
    if node["patients"] is None:
        return lines
    counts = counted(node["patients"], "patient")
    if stops := node["stops"]:
        who = "all" if stops == node["patients"] > 1 else f"{stops:,}"
        counts += f", {who}\u00a0stop{'s' * (stops == 1)}"
    lines += [
        _Line(text, colour=MUTED, space=0 if i else 3)
        for i, text in enumerate(svg.wrapped(counts, room, 11.5, 2))
    ]
    for name, patients, colour in _outcomes(catalogue, node, most=3):
        count = f" ({patients:,})"
        # Wrap a long name onto more lines, since a truncated one could read as its opposite.
        *first, last = svg.wrapped(name + count.replace(" ", "\u00a0"), room, 11, 3)
        if last.endswith("…"):
            last = svg.clipped(last, room - svg.text_width(count, 11), 11) + count
        lines += [_Line(text, 11, colour) for text in (*first, last)]
    steps = [step for start in nodes for step in start["next"] if step["node"] == node["id"]]
    sent = sum(step["patients"] or 0 for step in steps)
    if node["id"] and (left := sent - node["patients"]):
        change = f"{left:,} left the pathway" if left > 0 else f"{-left:,} rejoined here"
        lines.append(_Line(svg.clipped(change, room, 10.5), 10.5, MUTED))
    if rules and node["rule"]:
        for sentence in node["rule"]["lines"]:
            parts = svg.wrapped(sentence, room, 11, 8)
            lines += [_Line(text, 11, space=0 if i else 4) for i, text in enumerate(parts)]
        match = f"These words fit {percent(node['rule']['fidelity'], 0)} of the decisions here."
        parts = svg.wrapped(f"{match} {left_out_in_words(node['rule'])}", room, 10.5, 5)
        lines += [_Line(text, 10.5, MUTED, space=0 if i else 4) for i, text in enumerate(parts)]
    return lines


def _outcomes(catalogue: Catalogue, node: PathwayNode, most: int) -> list[tuple[str, int, str]]:
    """What becomes of the patients who follow no arrow: the words, their count and the colour."""
    flagged = node.get("red_flags", 0)
    elsewhere = sum(step["patients"] or 0 for step in node["next"] if step["node"] is None)
    outcomes = [
        *((name, count, AMBER) for name, count in ends_in_words(catalogue, node, most)),
        (referred(catalogue), node.get("referred", 0), VIOLET),
        ("⚑ Stopped by a red flag", flagged, RED),
        ("Go on, off the pathway", elsewhere, MUTED),
    ]
    if handed := node.get("navigator"):
        outcomes.append(("Go on with the navigator", handed["patients"], ACCENT))
        outcomes += [
            (f"→ {title_of_test(catalogue, test)}", count, MUTED)
            for test, count in list(handed["tests"].items())[:most]
        ]
    return [outcome for outcome in outcomes if outcome[1]]


def _depths(nodes: list[PathwayNode]) -> dict[int, int]:
    """Each node's row, by its longest path. A node with no arrow to it goes below earlier nodes."""
    depths = {node["id"]: 0 for node in nodes}
    reached = {step["node"] for node in nodes for step in node["next"]}
    for node in sorted(nodes, key=lambda node: len(node["tests"])):
        if node["id"] not in reached:
            before = [depths[n["id"]] for n in nodes if set(n["tests"]) < set(node["tests"])]
            depths[node["id"]] = max(before, default=-1) + 1
        for step in node["next"]:
            if step["node"] is not None:
                depths[step["node"]] = max(depths[step["node"]], depths[node["id"]] + 1)
    return depths


def _place(boxes: dict[int, _Box], width: float) -> tuple[float, float]:
    """Set each box's corner, and return the size of the whole."""
    columns = _columns(boxes)
    rows: dict[int, list[_Box]] = {}
    for number, box in boxes.items():
        box.x = _MARGIN + columns[number] * (width + _ACROSS)
        rows.setdefault(box.depth, []).append(box)
    top: float = _MARGIN
    for depth in sorted(rows):
        bottom = top + max(box.height for box in rows[depth])
        for box in rows[depth]:
            box.y, box.row_bottom = top, bottom
        top = bottom + _DOWN
    return max(box.x for box in boxes.values()) + width + 2 * _MARGIN, top - _DOWN + _MARGIN


def _columns(boxes: dict[int, _Box]) -> dict[int, float]:
    """Each node's place across the page, in box widths.

    Each box goes as near below its parents as the widest row leaves room for. Ordering a row by
    that place keeps crossing arrows few (the barycentre heuristic).
    """
    steps = [
        (number, step["node"], 1 + (step["patients"] or 0))
        for number, box in boxes.items()
        for step in box.node["next"]
        if step["node"] is not None
    ]
    rows: dict[int, list[int]] = {}
    for number in boxes:
        rows.setdefault(boxes[number].depth, []).append(number)
    span = max(map(len, rows.values()))
    columns: dict[int, float] = {}
    for _, row in sorted(rows.items()):
        wanted = {}
        for number in row:
            above = [(columns[parent], flow) for parent, child, flow in steps if child == number]
            total = sum(flow for _, flow in above)
            wanted[number] = sum(x * flow for x, flow in above) / total if above else (span - 1) / 2
        row.sort(key=wanted.__getitem__)
        columns.update(zip(row, _spread([wanted[number] for number in row], span), strict=True))
    return columns


def _spread(wanted: list[float], span: int) -> list[float]:
    """The positions nearest to `wanted` that keep their order, do not overlap, and fit `span`."""
    runs: list[list[float]] = []
    for place, target in enumerate(wanted):
        runs.append([target - place])
        while len(runs) > 1 and fmean(runs[-2]) > fmean(runs[-1]):
            runs[-2:] = [runs[-2] + runs[-1]]
    starts = [min(max(fmean(run), 0), span - len(wanted)) for run in runs for _ in run]
    return [start + place for place, start in enumerate(starts)]


def _draw_edges(
    catalogue: Catalogue, boxes: dict[int, _Box], edges: Element, labels: Element
) -> None:
    steps = [(box, step) for box in boxes.values() for step in box.node["next"]]
    links = [(box, boxes[step["node"]], step) for box, step in steps if step["node"] is not None]
    most = max((step["patients"] or 1 for _, step in steps), default=1)
    for link, (source, target, step) in enumerate(links):
        leaving = {n: to for n, (start, to, _) in enumerate(links) if start is source}
        arriving = {n: start for n, (start, to, _) in enumerate(links) if to is target}
        x1, x2 = _port(source, link, leaving), _port(target, link, arriving)
        y1, y2 = source.row_bottom, target.y - 6
        course = f"M{x1:.1f} {source.y + source.height:.1f}V{y1:.1f}"
        if between := [box for box in boxes.values() if source.depth < box.depth < target.depth]:
            # An arrow that skips a row runs down the nearest gap between its boxes.
            sides = [x for box in between for x in (box.x - _ACROSS / 2 + 2, box.x + box.width + 6)]
            free = [
                x for x in (x1, x2, *sides) if not any(-5 < x - b.x < b.width + 5 for b in between)
            ]
            lane, top = min(free, key=lambda x: abs(x - x1) + abs(x - x2)), y1 + _DOWN - 8
            course += f"C{x1:.1f} {y1 + 18:.1f} {lane:.1f} {y1 + 8:.1f} {lane:.1f} {top:.1f}"
            x1, y1 = lane, max(box.row_bottom for box in between)
            course += f"V{y1:.1f}"
        course += f"C{x1:.1f} {y1 + 16:.1f} {x2:.1f} {y1 + 4:.1f} {x2:.1f} {y2 - 12:.1f}V{y2:.1f}"
        path = add(
            edges,
            "path",
            class_="edge",
            data_from=source.node["id"],
            data_to=target.node["id"],
            d=course,
            stroke=_EDGE,
            stroke_width=round(1 + 3.5 * (step["patients"] or 0) / most, 1),
            stroke_dasharray="3 3" if step["patients"] == 0 else "none",
        )
        add(path, "title", f"Order {edge_title(catalogue, step)}")
        add(edges, "path", d=f"M{x2 - 5:.1f} {y2 - 1:.1f}h10l-5 7z", fill=_EDGE)
        if step["patients"]:
            count = f"{step['patients']:,}"
            halo = {"stroke": PAPER, "stroke_width": "3", "paint_order": "stroke"}
            x = x2 + 7 + svg.text_width(count, 10.5) / 2
            add(labels, "text", count, x=round(x), y=y2 - 1, fill=MUTED, **halo)


def _port(box: _Box, link: int, far_ends: dict[int, _Box]) -> float:
    """Where an arrow meets `box`. Arrows keep their order, and no two share a place."""
    place = sorted(far_ends, key=lambda each: far_ends[each].x).index(link)
    return box.x + box.width * (place + 1) / (len(far_ends) + 1)


def _draw_box(catalogue: Catalogue, root: Element, box: _Box) -> None:
    node = box.node
    corner = f"translate({box.x:.1f} {box.y:.1f})"
    group = add(root, "g", class_="node", data_node=node["id"], transform=corner)
    unvisited = node["patients"] == 0
    add(
        group,
        "rect",
        class_="box",
        width=box.width,
        height=box.height,
        rx=6,
        fill=PAPER if unvisited else TINT,
        stroke=RULE if unvisited else _EDGE,
    )
    done = ", ".join(title_of_test(catalogue, test) for test in node["tests"]) or "nothing"
    words = node["rule"]["lines"] if node["rule"] else []
    notes = [f"Step {node['id']}. Done so far: {done}.", *words]
    notes += (f"{name} ({count:,})" for name, count, _ in _outcomes(catalogue, node, most=20))
    add(group, "title", "\n".join(notes))
    add(group, "rect", x=_PAD - 2, y=_PAD - 1, width=22, height=16, rx=8, fill=ACCENT)
    badge = {"text_anchor": "middle", "font_weight": "600", "fill": PAPER}
    add(group, "text", str(node["id"]), x=_PAD + 9, y=_PAD + 11, font_size=10.5, **badge)
    y: float = _PAD - 4
    for line in box.lines:
        y += _LEADING + line.space
        style = {"fill": line.colour, "font_weight": line.weight}
        add(group, "text", line.text, x=_PAD + line.indent, y=y, font_size=line.size, **style)
