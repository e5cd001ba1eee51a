"""The public Python names, with their signatures and attributes.

Annotations are left out, since they name private classes, which may be renamed.
"""

import importlib
import inspect
from typing import get_args

import numpy as np
from pydantic import BaseModel

from workup import FindingError
from workup.client import ServiceError
from workup_training import PathwayClassifier

MODULES = ("workup", "workup.client", "workup_training", "workup_service", "workup_cli")
# A model comes from `load_model`, and docs/python.md promises only these of its attributes.
MODEL_ATTRIBUTES = ("catalogue", "default_error_price", "error_prices", "version")
# The base classes on which a caller may rely, in `except` or for their methods.
BASES = ("WorkupError", "Exception", "BaseModel", "BaseEstimator", "ClassifierMixin")


def python_names(shown):
    values = np.random.default_rng(0).normal(size=(60, 2))
    fitted = PathwayClassifier(error_price=100).fit(values[:, :1], values.sum(axis=1) > 0)
    # Attributes that a method sets can be seen only on an instance.
    instances = {type(each): each for each in (fitted, FindingError("no"), ServiceError("no"))}
    found = {}
    for module in map(importlib.import_module, MODULES):
        names = found[module.__name__] = {}
        for name in filter(shown, module.__all__):
            thing = getattr(module, name)
            if name == "Model":
                names[name] = {
                    "attributes": [n for n in MODEL_ATTRIBUTES if hasattr(fitted.model_, n)]
                }
            elif inspect.isclass(thing):
                names[name] = describe_class(thing, instances.get(thing), shown)
            else:
                names[name] = describe_function(thing)
    return found


def describe_function(function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    named = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    placed = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.POSITIONAL_ONLY)]
    return {
        "order": [p.name for p in placed],
        "keywords": [p.name for p in named],
        "required": list(dict.fromkeys(p.name for p in placed + named if p.default is p.empty)),
        "defaults": {p.name: repr(p.default) for p in parameters if p.default is not p.empty},
    }


def describe_class(cls, instance, shown):
    # What a library's base class provides changes with the library, and is not ours to promise.
    members = {
        name: member
        for base in reversed(cls.__mro__)
        if base.__module__.startswith("workup")
        for name, member in vars(base).items()
        if name in ("__init__", "__enter__", "__exit__")
        or (shown(name) and not name.startswith(("_", "model_config")))
    }
    methods = {name: member for name, member in members.items() if inspect.isfunction(member)}
    attributes = {*members, *(vars(instance) if instance is not None else ())} - set(methods)
    found = {
        "bases": [base.__name__ for base in cls.__mro__[1:] if base.__name__ in BASES],
        "methods": {name: describe_function(method) for name, method in methods.items()},
        "attributes": sorted(name for name in attributes if name[0] != "_" and shown(name)),
    }
    if issubclass(cls, BaseModel):
        found["fields"] = _fields(cls, shown)
    return found


def _fields(model, shown, within=()):
    """Nested models are described in place, since users reach them by attribute, not by name."""
    declared = {name: field for name, field in model.model_fields.items() if shown(name)}
    fields = {name: {} for name in declared}
    for name, field in declared.items():
        for inner in [each for each in _models_in(field.annotation) if each not in within][::-1]:
            fields[name] = _fields(inner, shown, (*within, model))
    return fields


def _models_in(annotation):
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
