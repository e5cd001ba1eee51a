"""The options that `train` and `evaluate` share."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import Field, fields
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args, get_origin

from typer import Argument, BadParameter, Option

from workup_training.settings import TrainingSettings

if TYPE_CHECKING:
    from workup_training.fitting import Cohort
    from workup_training.train import Listener

_Command = Callable[..., None]

Data = Annotated[
    list[Path],
    Argument(
        metavar="DATA...",
        help="Tables of past patients, one a row: CSV, XLSX, Parquet, SPSS, Stata or SAS.",
    ),
]
CatalogueFile = Annotated[
    Path, Option("--catalogue", metavar="FILE", help="The tests and their prices: YAML or JSON.")
]
UsualAnswer = Annotated[
    str | None,
    Option(metavar="COL", help="The doctors' own answer, for the figures of usual care."),
]
GroupColumns = Annotated[
    list[str] | None,
    Option(
        "--group-column",
        metavar="COL",
        help="Also report by this column, which is not used in training. Repeatable.",
    ),
]
AlsoOutcomes = Annotated[
    list[str] | None,
    Option(
        "--also-outcome",
        metavar="COL",
        help="Count the ruled-out patients who had this other outcome. Repeatable.",
    ),
]
PresentProtocol = Annotated[
    Path | None, Option(metavar="FILE", help="The hospital's written protocol, to compare with.")
]
PatientsPerYear = Annotated[
    int | None,
    Option(
        metavar="N",
        min=1,
        max=10**9,
        help="Start the report with a business case for N patients a year.",
    ),
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="The encoding of non-Unicode text, such as cp1250.")
]
Sheet = Annotated[
    str | None, Option(metavar="NAME", help="The worksheet. By default, the one with the patients.")
]
PatientColumn = Annotated[
    str | None, Option(metavar="COL", help="Keep the rows of one patient in one fold.")
]
SiteColumn = Annotated[
    str | None, Option(metavar="COL", help="Also evaluate with each site left out in turn.")
]


def with_settings(*, omit: Container[str] = ()) -> Callable[[_Command], _Command]:
    """Give a command one flag for each field of `TrainingSettings`, passed as its `settings`."""
    flags = [_flag(each) for each in fields(TrainingSettings) if each.name not in omit]

    def decorate(command: _Command) -> _Command:
        @wraps(command)
        def run(**given: Any) -> None:
            chosen = {flag.name: given.pop(flag.name) for flag in flags}
            chosen["options"] = _method_options(chosen["options"])
            typed = {name: value for name, value in chosen.items() if value is not None}
            command(settings=TrainingSettings(**typed), **given)

        # Typer reads a command's flags from its signature.
        own = [each for each in signature(command).parameters.values() if each.name != "settings"]
        vars(run)["__signature__"] = Signature([*own, *flags])
        return run

    return decorate


def _flag(setting: Field[Any]) -> Parameter:
    kind, flag, *_ = get_args(setting.type)
    default = setting.default
    if get_origin(kind) in (Sequence, Mapping):
        item: Any = get_args(kind)[0]
        kind, default = list[item] | None, None
    annotation: Any = Annotated[kind, Option(flag.name, metavar=flag.metavar, help=flag.help)]
    return Parameter(setting.name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _method_options(pairs: list[str] | None) -> dict[str, str]:
    options: dict[str, str] = {}
    for pair in pairs or ():
        name, _, value = (part.strip() for part in pair.partition("="))
        if not name or not value or name in options:
            raise BadParameter(
                f"give each as NAME=VALUE, once; got '{pair}'.", None, None, "--option"
            )
        options[name] = value
    return options


def load_cohort(
    data: list[Path], catalogue: Path, listener: "Listener", **reading: Any
) -> "Cohort":
    """Read the catalogue and the tables. `reading` holds the keyword arguments of `read_cohort`."""
    from workup import load_catalogue
    from workup_training.tables import read_cohort

    def warn(message: str) -> None:
        # Warnings are kept in the model, which must not tell where the tables were stored.
        for path in data:
            message = message.replace(str(path), path.name)
        listener.warn(message)

    cohort = read_cohort(data, load_catalogue(catalogue, warn=listener.warn), warn=warn, **reading)
    tests, diagnoses = len(cohort.catalogue.tests), len(cohort.catalogue.labels)
    listener.progress(f"Read {len(cohort)} patients, {tests} tests and {diagnoses} diagnoses")
    return cohort
