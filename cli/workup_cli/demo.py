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
_ERROR_PRICE = 300.0

# Each patient's findings, and their confirmed diagnosis.
Walked = list[tuple[dict[str, object], str]]


def demo(
    port: Annotated[int, Option(metavar="N", min=1, max=65535, help="Where to serve.")] = 8000,
) -> None:
    """Train a small model, serve it, and walk a few patients through."""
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
        patients = _train_into(models / _NAME)
        Thread(target=_walk, args=(f"http://{_HOST}:{port}", *patients), daemon=True).start()
        serve(settings)


def _train_into(folder: Path) -> tuple["Catalogue", Walked]:
    """Returns three unseen patients: one ruled out, one referred, and one with a red flag."""
    from workup import save_model
    from workup.decision import REFER, RULE_OUT, play
    from workup_training.datasets import demo_cohorts
    from workup_training.replays import observations_of
    from workup_training.settings import TrainingSettings
    from workup_training.tables import Patients
    from workup_training.train import Listener, train

    cohort, unseen = demo_cohorts()
    note(f"Training on {len(cohort)} patients from scikit-learn's breast cancer data")
    with progress() as show:
        model = train(cohort, TrainingSettings(error_prices=[_ERROR_PRICE]), Listener(show, warn))
    save_model(model, folder)
    say_summary(model)
    played, table = play(model, model.point(), unseen.values), Patients(unseen.values, None)
    flagged = played.flags.any(axis=1)
    kinds = played.disposition == RULE_OUT, (played.disposition == REFER) & ~flagged, flagged
    rows = (int(kind.argmax()) for kind in kinds if kind.any())
    catalogue = model.catalogue
    return catalogue, [
        (observations_of(catalogue, table, row), catalogue.labels[unseen.labels[row]])
        for row in rows
    ]


def _walk(url: str, catalogue: "Catalogue", patients: Walked) -> None:
    import httpx

    from workup import WorkupError
    from workup.client import Client
    from workup.wording import titles_of_tests
    from workup_training.replays import work_up

    def show(session: "Session") -> None:
        if (test := session.next) and session.probabilities:
            tests = titles_of_tests(catalogue, [test.test, *test.together])
            say(
                f"  Chance of malignancy {session.probabilities['malignant']:.0%}. Order {tests}"
                f"{' together' if test.together else ''} ({test.minutes:g} minutes)."
            )

    # A proxy from the environment could not reach this machine's loopback.
    with httpx.Client(trust_env=False, timeout=30) as http:
        while True:
            with suppress(httpx.TransportError):
                if http.get(f"{url}/readyz").is_success:
                    break
            time.sleep(0.1)
        client = Client(url, http=http)
        for findings, truth in patients:
            try:
                session = client.create_session(_NAME)
                say(f"\nA patient whom the model has not seen: {url}/sessions/{session.id}")
                result = work_up(client, session, catalogue, findings, show)
                ended = client.session(session.id).explanation
            except WorkupError as error:
                warn(f"The patient could not be walked through: {error}")
            else:
                say(f"  {ended.summary if ended else ''}")
                spent = f"Spent {result.cost:g}, in {result.minutes:g} minutes"
                say(f"  {spent}. The confirmed diagnosis was {truth}.")
    say(f"\nConsole: {url}/\nReport:  {url}/models/{_NAME}/report\nAPI:     {url}/docs")
    say("Ctrl-C stops the demo and deletes its sessions.")
