"""`workup demo`."""

import signal
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import TYPE_CHECKING, Annotated

from typer import Option

from workup_cli.terminal import say, warn

if TYPE_CHECKING:
    from workup import Catalogue, Model
    from workup.client import Client, Session
    from workup.model import Evaluation
    from workup_training.fitting import Cohort

_NAME, _HOST = "thyroid", "127.0.0.1"
# The same error price as the shipped thyroid model uses.
_ERROR_PRICE = 2000.0
# Measuring on patients set aside takes one fit, where cross-validation would take six.
_SET_ASIDE_ONE_IN = 4


def demo(
    port: Annotated[
        int, Option(metavar="N", min=1, max=65535, help="The port to serve on.")
    ] = 8000,
) -> None:
    """Train a thyroid model, serve it, and walk two patients through."""
    from workup import save_model
    from workup.bundled_files import bundled
    from workup_service.server import check_address, serve
    from workup_service.settings import load_settings

    check_address(_HOST, port)
    # Exit normally on SIGTERM, so that the temporary folder is removed.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with TemporaryDirectory(prefix="workup-demo-") as folder:
        settings = load_settings(
            models=[Path(folder, _NAME), bundled("models") / "heart"],
            # As under `workup serve`, so that the manual's examples work against the demo.
            default_model="heart",
            database=str(Path(folder, "workup.db")),
            host=_HOST,
            port=port,
            workers=1,
            log_level="error",
        )
        model, unseen = _train()
        save_model(model, Path(folder, _NAME))
        Thread(target=_show, args=(f"http://{_HOST}:{port}", model, unseen), daemon=True).start()
        serve(settings)


def _train() -> tuple["Model", "Cohort"]:
    """A model, and the patients that were set aside to evaluate it."""
    import numpy as np

    from workup_training.datasets import thyroid_cohort
    from workup_training.evaluation import validate_model
    from workup_training.settings import TrainingSettings
    from workup_training.train import Listener, train

    cohort = thyroid_cohort()
    aside = np.arange(len(cohort)) % _SET_ASIDE_ONE_IN == 0
    seen, unseen = cohort.take(~aside), cohort.take(aside)
    say(f"Learning which thyroid tests to order, from {len(seen):,} past patients.")
    say("Data: UCI Thyroid Disease, from the Garvan Institute and Ross Quinlan (CC BY 4.0).")
    model = train(seen, TrainingSettings(error_prices=[_ERROR_PRICE]), Listener(), evaluate=False)
    return replace(model, evaluation=validate_model(model, unseen)), unseen


def _show(url: str, model: "Model", unseen: "Cohort") -> None:
    import httpx

    from workup import WorkupError
    from workup.client import Client

    # A proxy from the environment could not reach this machine's loopback.
    with httpx.Client(trust_env=False, timeout=30) as http:
        while True:
            with suppress(httpx.TransportError):
                if http.get(f"{url}/readyz").is_success:
                    break
            time.sleep(0.1)
        for heading, row in _example_rows(model, unseen).items():
            say(f"\n{heading}")
            try:
                session = _walk(Client(url, http=http), model.catalogue, unseen, row)
            except WorkupError as error:
                warn(f"The patient could not be walked through: {error}")
            else:
                say(f"  {url}/#/episodes/{session.id}")
    if model.evaluation:
        _say_saving(model.catalogue, model.evaluation)
    say(f"\nConsole: {url}/#/?model={_NAME}")
    say(f"Report:  {url}/models/{_NAME}/report\nAPI:     {url}/docs")
    say("This is not for patient care. Ctrl-C stops the demo and deletes its sessions.")


def _example_rows(model: "Model", unseen: "Cohort") -> dict[str, int]:
    """The first patient of each kind whose record has every result that the model asks for."""
    from workup.decision import play

    played = play(model, model.point(), unseen.values)
    priced = played.tests_asked[:, [test.cost > 0 for test in model.catalogue.tests]].sum(axis=1)
    kinds = {
        "A new patient who needs one test": priced == 1,
        "A new patient who needs more": priced > 1,
    }
    complete = {heading: kind & (played.unanswered == 0) for heading, kind in kinds.items()}
    return {heading: int(kind.argmax()) for heading, kind in complete.items() if kind.any()}


def _walk(client: "Client", catalogue: "Catalogue", unseen: "Cohort", row: int) -> "Session":
    """Work one patient up through the service, and print each test with its result."""
    from workup.wording import diagnosis_name, money
    from workup_training.replays import observations_of, work_up
    from workup_training.tables import Patients

    record = observations_of(catalogue, Patients(unseen.values, None), row)
    session = client.create_session(_NAME)
    result = work_up(client, session, catalogue, record)
    for test in (catalogue.tests[catalogue.test_index[name]] for name in result.tests):
        if test.cost:
            values = (f"{record[c]:g} {catalogue.finding(c).unit or ''}" for c in test.columns)
            say(f"  Order {test.title}: {', '.join(values).strip()}")
    recorded = catalogue.labels[unseen.labels[row]]
    verdict = "agrees" if recorded == result.diagnosis else f"says '{recorded}'"
    answer = diagnosis_name(catalogue, str(result.diagnosis))
    say(f"  Stop: {answer}, for {money(catalogue, result.cost)}. The record {verdict}.")
    return session


def _say_saving(catalogue: "Catalogue", evaluation: "Evaluation") -> None:
    from workup.wording import money, percent

    [ours], [doctors] = evaluation["points"], evaluation["usual_care"]
    spent, usual = ours["mean_cost"]["value"], doctors["mean_cost"]["value"]
    saving = 1 - spent / usual
    say(f"\nOn {evaluation['patients']:,} patients whom the model has not seen:")
    say(f"  Their doctors ordered tests for {money(catalogue, usual)} a patient.")
    say(f"  The model orders tests for {money(catalogue, spent)}, which saves {saving:.0%}.")
    say(f"  It gives the recorded diagnosis for {percent(ours['accuracy']['value'])} of them.")
    say("  Those diagnoses rest on the same tests, and the doctors also looked for other diseases.")
