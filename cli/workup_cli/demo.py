"""`workup demo`."""

import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import TYPE_CHECKING, Annotated

from typer import Option

from workup_cli.terminal import note, progress, say, warn
from workup_cli.train import say_summary

if TYPE_CHECKING:
    from workup import Catalogue
    from workup.client import Session

_NAME, _HOST = "breast", "127.0.0.1"


def demo(
    port: Annotated[int, Option(metavar="N", min=1, max=65535, help="Where to serve.")] = 8000,
) -> None:
    """Train a small model, serve it, and walk one patient through."""
    from workup.bundled_files import bundled
    from workup_service.server import check_address, serve
    from workup_service.settings import load_settings

    check_address(_HOST, port)
    # Dying of the signal would leave the temporary folder behind.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with TemporaryDirectory(prefix="workup-demo-") as folder:
        models, database = Path(folder, "models"), str(Path(folder, "workup.db"))
        settings = load_settings(
            models=[models, bundled("models")],
            database=database,
            host=_HOST,
            port=port,
            workers=1,
            log_level="warning",
        )
        patient = _train_into(models / _NAME)
        Thread(target=_walk, args=(f"http://{_HOST}:{port}", *patient), daemon=True).start()
        serve(settings)


def _train_into(folder: Path) -> tuple["Catalogue", dict[str, object], str]:
    """Returns the findings and the diagnosis of the unseen patient who needs most tests."""
    from workup import save_model
    from workup.decision import play
    from workup_training.datasets import demo_cohorts
    from workup_training.replays import observations_of
    from workup_training.settings import TrainingSettings
    from workup_training.tables import Patients
    from workup_training.train import Listener, train

    cohort, unseen = demo_cohorts()
    note(f"Training on {len(cohort)} patients from scikit-learn's breast cancer data")
    with progress() as show:
        model = train(cohort, TrainingSettings(), Listener(show, warn), evaluate=False)
    save_model(model, folder)
    say_summary(model)
    row = int(play(model, model.point(), unseen.values).cost.argmax())
    findings = observations_of(model.catalogue, Patients(unseen.values, None), row)
    return model.catalogue, findings, model.catalogue.labels[unseen.labels[row]]


def _walk(url: str, catalogue: "Catalogue", findings: dict[str, object], truth: str) -> None:
    import httpx

    from workup import WorkupError
    from workup.client import Client
    from workup_training.replays import work_up

    def show(session: "Session") -> None:
        if (test := session.next) and session.probabilities:
            say(f"  Chance of malignancy {session.probabilities['malignant']:.0%}.")
            say(f"  Order {test.title} (price {test.cost:g}).")
            say(f"    {', '.join(f'{name} = {findings[name]}' for name in test.findings)}")

    # A proxy from the environment could not reach this machine's loopback.
    with httpx.Client(trust_env=False, timeout=30) as http:
        while True:
            with suppress(httpx.TransportError):
                if http.get(f"{url}/readyz").is_success:
                    break
            time.sleep(0.1)
        try:
            client = Client(url, http=http)
            session = client.create_session(_NAME)
            say(f"\nA patient whom the model has not seen: {url}/sessions/{session.id}")
            result = work_up(client, session, catalogue, findings, show)
        except WorkupError as error:
            warn(f"The patient could not be walked through: {error}")
        else:
            say(
                f"  {'Diagnosis' if result.conclusive else 'Inconclusive; best guess'}: "
                f"{result.diagnosis} ({result.probability:.0%}), at a cost of {result.cost:g}. "
                f"The confirmed diagnosis was {truth}."
            )
    say(f"\nConsole: {url}/\nAPI:     {url}/docs\nCtrl-C stops the demo and deletes its sessions.")
