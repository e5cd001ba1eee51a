"""The commands with their flags, and the WORKUP_* settings."""

from typing import Literal, get_args, get_origin
from unittest.mock import patch

import typer
from pydantic_settings import BaseSettings

from workup_cli import main


def commands(shown):
    # `main` is the only public name, so the application is caught as `main` calls it.
    with patch.object(typer.Typer, "__call__", autospec=True) as call:
        main()
    return dict(_walk("workup", typer.main.get_command(call.call_args.args[0]), shown))


def settings(shown):
    """Each variable with its default, except that of the models, which is a path on this machine.

    Call it after a service has started, so that the class that declares them is loaded.
    """
    return {
        f"WORKUP_{name.upper()}": {} if name == "models" else {"default": repr(field.default)}
        for declared in BaseSettings.__subclasses__()
        if declared.model_config["env_prefix"] == "WORKUP_"
        for name, field in declared.model_fields.items()
        if shown(f"WORKUP_{name.upper()}")
    }


def _walk(name, command, shown):
    yield name, describe_command(command, shown)
    if hasattr(command, "list_commands"):
        for child in command.list_commands(None):
            yield from _walk(f"{name} {child}", command.get_command(None, child), shown)


def describe_command(command, shown):
    # An argument goes by its position, since nobody types its name.
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    inputs = {f"argument {number}": each for number, each in enumerate(arguments, 1)}
    for each in command.params:
        if each.param_type_name == "option":
            inputs |= dict.fromkeys(filter(shown, [*each.opts, *each.secondary_opts]), each)
    return {
        "inputs": {name: _input(each) for name, each in inputs.items()},
        "required": [name for name, each in inputs.items() if each.required],
    }


def _input(parameter):
    annotation = parameter.type_descriptor.annotation
    if get_origin(annotation) is list:
        [annotation] = get_args(annotation)
    # A path, a choice and a string are all text to the person who types them.
    kinds = {bool: "nothing", int: "a whole number", float: "a number"}
    found = {"takes": kinds.get(annotation, "text")}
    if get_origin(annotation) is Literal:
        found["choices"] = list(get_args(annotation))
    if parameter.multiple or parameter.nargs == -1:
        found["repeatable"] = True
    if parameter.default is not None:
        found["default"] = str(parameter.default)
    if parameter.envvar:
        found["variable"] = parameter.envvar
    return found
