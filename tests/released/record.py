"""Records what the manual of this release shows, for later code to be checked against.

    python -m tests.released.record

Run it at each release, once the tests pass against the last release's record.
"""

import json
import re
import shutil
import tempfile
from pathlib import Path

from tests.released import command_line, http_api
from tests.released.python_api import python_names
from tests.support.manual import DOCS
from tests.support.service import running
from tests.support.tables import workup

RECORD = Path(__file__).with_name("surface.json")
# Stored models need no training, and stay the same from one release to the next.
ARCHIVE = Path(__file__).parents[1] / "stored" / "format-1.zip"


def surface(folder, shown=lambda name: True):
    """What the present code offers under the names that are `shown`, as `compare.py` reads it."""
    shutil.unpack_archive(ARCHIVE, folder)
    models = folder / "models"
    with running(models, f"sqlite:///{folder / 'empty.db'}") as client:
        document = client.get("/openapi.json").json()
    return {
        "operations": http_api.operations(document, shown),
        "commands": command_line.commands(shown),
        "settings": command_line.settings(shown),
        "python": python_names(shown),
        "replay": {"header": _replay_header(models / "pathway", folder)},
    }


def names_in_the_manual():
    """Every word that a page for users sets as code, or that an earlier manual showed."""
    pages = {DOCS.parent / "README.md", *DOCS.glob("*.md")} - {DOCS / "architecture.md"}
    text = "\n".join(page.read_text("utf-8") for page in pages)
    code = " ".join(re.findall(r"```.*?```|`.*?`", text, re.DOTALL)) + RECORD.read_text()
    return {*re.findall(r"\w+", code), *re.findall(r"[\w-]+", code)}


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
    with tempfile.TemporaryDirectory() as name:
        found = surface(Path(name), names_in_the_manual().__contains__)
    RECORD.write_text(as_json(found) + "\n")
