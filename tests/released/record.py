"""Records what this release offers its users, for later code to be checked against.

    python -m tests.released.record tests/released/VERSION.json

Run it at each release. A file that has been released is never written again.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from tests.released import command_line, http_api
from tests.released.audit_actions import audit_actions
from tests.released.python_api import python_names
from tests.support.service import running
from tests.support.tables import workup

# Stored models need no training, and stay the same from one release to the next.
ARCHIVE = Path(__file__).parents[1] / "stored" / "format-1.zip"


def surface(folder):
    """What the present code offers, in the form that `compare.py` reads."""
    shutil.unpack_archive(ARCHIVE, folder)
    models = folder / "models"
    with running(models, f"sqlite:///{folder / 'empty.db'}") as client:
        document = client.get("/openapi.json").json()
    return {
        "operations": http_api.operations(document),
        "schemas": http_api.schemas(document),
        "commands": command_line.commands(),
        "settings": command_line.settings(),
        "python": python_names(),
        "audit actions": audit_actions(models, folder),
        "replay": {"header": _replay_header(models / "pathway", folder)},
    }


def _replay_header(model, folder):
    """Kept as one text, since a model that uses no newer feature must gain no column."""
    patients = folder / "patients.csv"
    patients.write_text(
        "age,pain,pregnant,enzyme,marker,size,density,grade\n50,dull,no,80,5,20,40,10\n"
    )
    done = workup("replay", model, patients)
    assert done.code == 0, done.err
    return done.out.splitlines()[0]


def as_json(value, indent=""):
    """Short values stay on one line, so that the file can be read and compared by eye."""
    line = json.dumps(value, sort_keys=True)
    if not isinstance(value, dict) or len(line) <= 80:
        return line
    inner = indent + "  "
    lines = [f"{inner}{json.dumps(key)}: {as_json(value[key], inner)}" for key in sorted(value)]
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


if __name__ == "__main__":
    file = Path(sys.argv[1])
    if file.exists():
        sys.exit(f"{file} exists. Choose a new name.")
    with tempfile.TemporaryDirectory() as name:
        file.write_text(as_json(surface(Path(name))) + "\n")
