"""The options that `train` and `evaluate` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

if TYPE_CHECKING:
    from workup_training.fitting import Cohort
    from workup_training.train import Listener

Data = Annotated[
    Path, Argument(metavar="DATA", help="Past patients, one a row: CSV, TSV, XLSX or Parquet.")
]
CatalogueFile = Annotated[
    Path, Option("--catalogue", metavar="FILE", help="The tests and their prices: YAML or JSON.")
]
ErrorPrices = Annotated[
    list[float] | None,
    Option(
        "--error-price",
        metavar="W",
        help="What one wrong diagnosis costs. Repeatable. By default, four that suit the prices.",
    ),
]
MaxTests = Annotated[
    int | None, Option(metavar="K", help="Order at most K tests a patient, besides the free ones.")
]
MaxNodes = Annotated[int | None, Option(metavar="N", help="Keep each pathway to N nodes.")]
MinSensitivity = Annotated[
    float | None,
    Option(metavar="P", help="A floor, such as 0.95, to prove for the positive diagnosis."),
]
MinSpecificity = Annotated[
    float | None, Option(metavar="P", help="A floor to prove for the other diagnoses.")
]
MaxMeanCost = Annotated[
    float | None, Option(metavar="C", help="Choose the error price by mean spend a patient.")
]
MethodOptions = Annotated[
    list[str] | None,
    Option("--option", metavar="NAME=VALUE", help="A setting of one method. Repeatable."),
]
PatientColumn = Annotated[
    str | None, Option(metavar="COL", help="Keep the rows of one patient in one fold.")
]
SiteColumn = Annotated[
    str | None, Option(metavar="COL", help="Also evaluate with each site left out in turn.")
]
Seed = Annotated[int, Option(metavar="N", help="The same seed gives the same model.")]
Jobs = Annotated[int, Option(metavar="N", help="Processes to work in; -1 for every core.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Work on this Dask cluster, which is sent the data.")
]


def method_options(pairs: list[str] | None) -> dict[str, str]:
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
    data: Path,
    catalogue: Path,
    patient_column: str | None,
    site_column: str | None,
    listener: "Listener",
) -> "Cohort":
    from workup import load_catalogue
    from workup_training.tables import read_cohort

    cohort = read_cohort(
        data,
        load_catalogue(catalogue),
        patient_column=patient_column,
        site_column=site_column,
        # Warnings are kept in the model, which must not tell where the table was stored.
        warn=lambda message: listener.warn(message.replace(str(data), data.name)),
    )
    tests, diagnoses = len(cohort.catalogue.tests), len(cohort.catalogue.labels)
    listener.progress(f"Read {len(cohort)} patients, {tests} tests and {diagnoses} diagnoses")
    return cohort
