"""What a user may choose about training, each declared once.

A field's `Flag` makes it an option of `workup train` and `workup evaluate`, and its `Accepts` is
checked before any data is read. A model records every field but those that say where to compute.
`--help` imports this file, which must therefore stay light.
"""

from collections.abc import Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from typing import Annotated, Any, NamedTuple, NoReturn, Self, get_args, get_origin


class Flag(NamedTuple):
    """How a setting appears on the command line."""

    name: str
    metavar: str
    help: str


class Accepts(NamedTuple):
    """The valid values: in words for the error message, and as arguments of `pydantic.Field`."""

    words: str
    limits: Mapping[str, float]


# The upper limits in this file were chosen by hand, far above any real use, to catch slips.
def _whole(least: int, most: int = 1_000_000) -> Accepts:
    return Accepts(f"a whole number from {least} to {most}", {"ge": least, "le": most})


_PRICE = Accepts("above 0 (from 1e-09 to 1e+15)", {"ge": 1e-9, "le": 1e15})
_SHARE = Accepts("above 0 and below 1, such as 0.95", {"gt": 0, "lt": 1})
_AMOUNT = Accepts("0 or more", {"ge": 0, "allow_inf_nan": False})
_MOST_PRICES = 50
# These change no result, and a cluster's address does not belong in a model that is passed on.
_WHERE_TO_COMPUTE = ("jobs", "scheduler")


@dataclass(frozen=True, kw_only=True)
class FitSettings:
    """The settings that a method reads. A `Task` has them all."""

    max_tests: Annotated[
        int | None,
        Flag("--max-tests", "K", "Order at most K tests a patient, besides the free ones."),
        _whole(0),
    ] = None
    max_nodes: Annotated[
        int | None, Flag("--max-nodes", "N", "Keep each pathway to N nodes."), _whole(1)
    ] = None
    options: Annotated[
        Mapping[str, str], Flag("--option", "NAME=VALUE", "A setting of one method. Repeatable.")
    ] = field(default_factory=dict)

    def fit_settings(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(FitSettings)}


@dataclass(frozen=True, kw_only=True)
class TrainingSettings(FitSettings):
    """Adds the settings for which pathways to fit and keep, and where to compute them."""

    error_prices: Annotated[
        Sequence[float],
        Flag(
            "--error-price",
            "W",
            "What one wrong diagnosis costs. Repeatable. By default, four that suit the prices.",
        ),
        _PRICE,
    ] = ()
    default_error_price: Annotated[
        float | None,
        Flag("--default-error-price", "W", "The error price of a session that names none."),
        _PRICE,
    ] = None
    match_present: Annotated[
        bool,
        Flag(
            "--match-present",
            "",
            "Ship the cheapest pathway that misses no more than --present-protocol, or usual care.",
        ),
    ] = False
    miss_margin: Annotated[
        float | None,
        Flag(
            "--miss-margin",
            "P",
            "The extra misses, as a share of the ill, that count as non-inferior. By default 0.02.",
        ),
        Accepts("above 0 and below 1, such as 0.02", {"gt": 0, "lt": 1}),
    ] = None
    min_sensitivity: Annotated[
        float | None,
        Flag(
            "--min-sensitivity",
            "P",
            "The lowest acceptable sensitivity, such as 0.95, to prove on held-out patients.",
        ),
        _SHARE,
    ] = None
    min_specificity: Annotated[
        float | None,
        Flag(
            "--min-specificity",
            "P",
            "The lowest acceptable specificity, to prove on held-out patients.",
        ),
        _SHARE,
    ] = None
    max_mean_cost: Annotated[
        float | None,
        Flag(
            "--max-mean-cost",
            "C",
            "Choose the error price that keeps the mean spend per patient within C.",
        ),
        _AMOUNT,
    ] = None
    waiting_price: Annotated[
        float | None,
        Flag("--waiting-price", "C", "What an hour's wait costs, in place of the catalogue's."),
        _AMOUNT,
    ] = None
    patients_per_year: Annotated[
        int | None,
        Flag("--patients-per-year", "N", "Open the report with a business case for so many."),
        _whole(1, 10**9),
    ] = None
    seed: Annotated[
        int, Flag("--seed", "N", "The same seed gives the same model."), _whole(0, 2**31 - 1)
    ] = 0
    jobs: Annotated[
        int, Flag("--jobs", "N", "Processes to work in; -1 for every core."), _whole(-1, 256)
    ] = -1
    scheduler: Annotated[
        str | None,
        Flag("--scheduler", "ADDRESS", "Work on this Dask cluster, which is sent the data."),
    ] = None

    def __post_init__(self) -> None:
        for each in fields(self):
            object.__setattr__(self, each.name, _checked(each, getattr(self, each.name)))
        if self.jobs == 0:
            _refuse("jobs", "must be 1 or more, or -1 for every core, got 0.")
        if len(self.error_prices) > _MOST_PRICES:
            _refuse("error_prices", f"can be given at most {_MOST_PRICES} times.")
        if self.default_error_price is not None and self.max_mean_cost is not None:
            _refuse("default_error_price", "and --max-mean-cost both choose the default. Give one.")
        limits = (self.min_sensitivity, self.min_specificity, self.max_mean_cost)
        if self.match_present and any(limit is not None for limit in limits):
            _refuse(
                "match_present",
                "chooses the pathway by itself. Leave out --min-sensitivity, --min-specificity "
                "and --max-mean-cost.",
            )

    def recorded(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _WHERE_TO_COMPUTE}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        return cls(**{each.name: record[each.name] for each in fields(cls) if each.name in record})


def _checked(setting: Field[Any], value: Any) -> Any:
    """`value` as a plain Python number, or a list of them, so that a model can store it."""
    import pydantic

    kind, _, *accepts = get_args(setting.type)
    if not accepts:
        return value
    [(words, limits)], repeatable = accepts, get_origin(kind) is Sequence
    one: Any = Annotated[get_args(kind)[0] if repeatable else kind, pydantic.Field(**limits)]
    try:
        return pydantic.TypeAdapter(list[one] if repeatable else one).validate_python(value)
    except pydantic.ValidationError as error:
        _refuse(setting.name, f"must be {words}, got {error.errors()[0]['input']}.")


def _refuse(setting: str, problem: str) -> NoReturn:
    from workup.errors import InvalidSetting

    flag: Flag = get_args(TrainingSettings.__dataclass_fields__[setting].type)[1]
    raise InvalidSetting(setting, flag.name, problem) from None
