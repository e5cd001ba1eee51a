"""Archives what this release stores, for later releases to open.

    python -m tests.stored.keep tests/stored/NAME.zip

Run it when a stored format changes. An archive that has been released is never written again.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from tests.support.cohorts import CLINIC, clinic_cohort
from tests.support.service import key_headers, report, running, start
from workup import save_model
from workup_training.settings import TrainingSettings
from workup_training.train import Listener, train

METHODS = ("pathway", "paper-sampled", "dagger")
RESULTS = ({"pain": "dull", "pregnant": "no"}, {"enzyme": {"value": 99, "comparator": ">"}})


def keep(folder):
    (folder / "catalogue.json").write_text(json.dumps(CLINIC))
    for method in METHODS:
        settings = TrainingSettings(error_prices=(3000,))
        model = train(clinic_cohort(150), settings, Listener(), method=method)
        save_model(model, folder / "models" / method)
    with running(folder / "models", f"sqlite:///{folder / 'workup.db'}") as client:
        headers, replies = key_headers(client), {}
        for method in METHODS:
            for steps in (1, 2):
                session = start(client, headers, model=method, observations={"age": 50})
                for results in RESULTS[:steps]:
                    report(client, session, results, headers)
                path = f"/sessions/{session['id']}"
                if steps == 2:
                    client.post(f"{path}/outcome", json={"diagnosis": "ill"}, headers=headers)
                for each in (path, f"{path}/events"):
                    replies[each] = client.get(each, headers=headers).json()
    (folder / "replies.json").write_text(json.dumps({"headers": headers, "replies": replies}))


if __name__ == "__main__":
    archive = Path(sys.argv[1])
    if archive.exists():
        sys.exit(f"{archive} exists. Choose a new name.")
    with tempfile.TemporaryDirectory() as name:
        keep(Path(name))
        shutil.make_archive(str(archive.with_suffix("")), "zip", name)
