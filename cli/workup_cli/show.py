"""`workup show`: a model's pathways as text, JSON or a flowchart."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from workup_cli.terminal import say

if TYPE_CHECKING:
    from workup.model import Model, OperatingPoint


def show(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A model folder.")],
    error_price: Annotated[
        float | None,
        typer.Option(
            metavar="W",
            help="Only this pathway. With --svg or --protocol, by default the model's own.",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    svg: Annotated[
        bool, typer.Option("--svg", help="Print one pathway as an SVG flowchart.")
    ] = False,
    protocol: Annotated[
        bool, typer.Option("--protocol", help="Print one protocol as YAML, to edit and train with.")
    ] = False,
) -> None:
    """Show a model's pathways, with each step's rule in plain words."""
    from workup import SettingsError, load_model
    from workup.report import draw_flowchart

    if as_json and svg:
        raise SettingsError("Give --json or --svg, not both.")
    if protocol and (as_json or svg):
        raise SettingsError("--protocol prints YAML, so give it without --json or --svg.")
    model = load_model(folder)
    points = model.points if error_price is None else (model.point(error_price),)
    if protocol:
        print(_protocol_file(model, model.point(error_price)), end="")
    elif svg:
        if (drawing := draw_flowchart(model, error_price, rules=True)) is None:
            raise SettingsError("This model's method has no pathway to draw.")
        print(drawing)
    elif as_json:
        print(json.dumps(_document(model, [_pathway(model, point) for point in points]), indent=2))
    else:
        parts = [_definitions(model), *(_lines(model, _pathway(model, point)) for point in points)]
        say("\n\n".join(filter(None, map("\n".join, parts))))


def _definitions(model: "Model") -> Iterator[str]:
    """The repeats and the derived findings, which the steps name without explaining them."""
    from workup.wording import exact, title_of_test

    catalogue = model.catalogue
    for test in catalogue.tests:
        if test.repeats and test.after:
            yield (
                f"{title_of_test(catalogue, test.name)} repeats "
                f"{title_of_test(catalogue, test.repeats)}, {exact(test.after[0])} to "
                f"{exact(test.after[1])} minutes after its sample."
            )
    for name, derived in catalogue.derived.items():
        yield f"{f'{derived.title}: ' if derived.title else ''}{derived.in_words(name)}."


def _protocol_file(model: "Model", point: "OperatingPoint") -> str:
    from workup import SettingsError
    from workup.protocol import protocol_yaml
    from workup.wording import exact

    if (protocol := model.protocol(point)) is None:
        raise SettingsError(
            "This model follows no protocol. Train one with --method flowchart or --protocol."
        )
    source = f"# From model {model.version}, at the error price {exact(point.error_price)}."
    return f"{source}\n{protocol_yaml(protocol.written, model.catalogue)}"


def _document(model: "Model", pathways: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        "version": model.version,
        "currency": model.catalogue.currency,
        "default_error_price": model.default_error_price,
        "floor": model.floor,
        "pathways": pathways,
    }


def _pathway(model: "Model", point: "OperatingPoint") -> dict[str, Any]:
    from workup.model import at_price
    from workup.report import nodes_of, overall_fidelity

    nodes = nodes_of(model, point)
    figures = at_price(model.evaluation["points"], point.error_price) if model.evaluation else None
    agreement = {
        step["node"]: {"folds_agree": round(step["agreed"] / step["patients"], 4)}
        for step in (figures.get("step_agreement", ()) if figures else ())
        if step["patients"]
    }
    kept = ("patients", "mean_cost", "mean_tests", "nodes_before", "nodes_after")
    return {
        "error_price": point.error_price,
        **{key: point.summary.get(key) for key in kept},
        "fidelity": overall_fidelity(nodes),
        "navigator": point.summary.get("navigator", False),
        "nodes": [{**node, **agreement.get(node["id"], {})} for node in nodes],
    }


def _lines(model: "Model", pathway: dict[str, Any]) -> Iterator[str]:
    from workup.model import floor_levels
    from workup.report import (
        edge_title,
        ends_in_words,
        left_out_in_words,
        navigator_in_words,
        protocol_lines,
    )
    from workup.wording import counted, currency_name, exact, money, percent, title_of_test

    catalogue, price = model.catalogue, pathway["error_price"]
    default = " (the default)" if price == model.default_error_price else ""
    yield f"Error price {exact(price)} {currency_name(catalogue)}{default}"
    if model.floor:
        sure = percent(model.floor["confidence"], 0)
        for measure, level in floor_levels(model.floor).items():
            yield f"It has a {measure} of at least {exact(100 * level)}%, with {sure} confidence."
    if pathway["patients"]:
        yield (
            f"{counted(pathway['patients'], 'training patient')} had {pathway['mean_tests']:.1f} "
            f"tests each, costing {money(catalogue, pathway['mean_cost'])}."
        )
    if navigator := navigator_in_words(model.point(price)):
        yield navigator
    if protocol := model.protocol(model.point(price)):
        yield from protocol_lines(protocol, pathway["nodes"])
        return
    if not pathway["nodes"]:
        yield "This method has no pathway: it chooses each test afresh."
    for node in pathway["nodes"]:
        done = ", ".join(title_of_test(catalogue, test) for test in node["tests"])
        yield f"\n  Step {node['id']}: {f'after {done}' if done else 'start'}"
        if rule := node["rule"]:
            yield from (f"    {line}" for line in rule["lines"])
            yield (
                f"    {counted(node['patients'], 'patient')}, {node['stops']:,} stop. "
                f"These words fit {percent(rule['fidelity'], 0)} of them."
            )
            if others := left_out_in_words(rule):
                yield f"    {others}"
        if "referred" in node and node["stops"]:
            ends = [*ends_in_words(catalogue, node, 5), ("Referred", node["referred"])]
            flags = f" A red flag stopped {node['red_flags']:,}." if node["red_flags"] else ""
            yield f"    {'; '.join(f'{name}: {count:,}' for name, count in ends if count)}.{flags}"
        if (agreement := node.get("folds_agree")) is not None:
            yield f"    The folds agree on this step for {percent(agreement, 0)} of them."
        for name, count in node.get("navigator", {}).get("tests", {}).items():
            yield f"    {title_of_test(catalogue, name)} → the navigator ({count:,})"
        for step in node["next"]:
            target = "off the pathway" if step["node"] is None else f"step {step['node']}"
            went = "" if step["patients"] is None else f" ({step['patients']:,})"
            yield f"    {edge_title(catalogue, step)} → {target}{went}"
