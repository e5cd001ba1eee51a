import ast
import re
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.server import Server

ROOT = Path(__file__).resolve().parents[1]
PLACES = {
    "core": "",
    "training": "",
    "service": "",
    "cli": "",
    "models": "workup/_bundled/models",
    "migrations": "workup/_bundled/migrations",
}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The wheel, unpacked away from the checkout."""
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", folder]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


def files_under(folder):
    return {
        path.relative_to(folder)
        for path in folder.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts and path.name != ".DS_Store"
    }


def test_the_wheel_holds_every_source_file_and_nothing_else(installed):
    # The build silently drops whatever .gitignore matches.
    expected = {place / path for top, place in PLACES.items() for path in files_under(ROOT / top)}
    packed = {path for path in files_under(installed) if not path.parts[0].endswith(".dist-info")}
    assert packed == expected
    for name in ("heart", "thyroid"):
        assert Path(f"workup/_bundled/models/{name}/arrays.npz") in packed
    for name in ("thyroid.csv", "thyroid.md"):
        assert Path("workup_training/datasets", name) in packed


def test_the_wheel_serves_its_own_model_to_the_manuals_client(installed):
    env = {"PYTHONPATH": str(installed)}
    where = "from workup.bundled_files import bundled as b; print(b('models'), b('migrations'))"
    found = subprocess.check_output([sys.executable, "-c", where], env=env, text=True)
    assert found.count(str(installed.resolve())) == 2
    manual = (ROOT / "docs" / "client.md").read_text(encoding="utf-8")
    example, names = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], {}
    with Server(env=env) as server:
        exec(example.replace("http://127.0.0.1:8000", server.url), names)
    assert names["session"].status == "diagnosed"


def test_every_dependency_is_pinned_to_an_allowed_version_and_no_url():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pins = [Requirement(line) for line in (ROOT / "constraints.txt").read_text().splitlines()]
    assert not any(pin.url for pin in pins)
    for wanted in map(
        Requirement, project["dependencies"] + project["optional-dependencies"]["dev"]
    ):
        name = canonicalize_name(wanted.name)
        versions = [next(iter(pin.specifier)).version for pin in pins if pin.name == name]
        assert versions, f"{name} is not pinned: run make constraints"
        assert all(version in wanted.specifier for version in versions), name


def distributions_imported_by(*folders):
    modules = set()
    for path in (path for folder in folders for path in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules.update(alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                modules.add(node.module.partition(".")[0])
    foreign = {name for name in modules - sys.stdlib_module_names if not name.startswith("workup")}
    providers = packages_distributions()
    return {canonicalize_name(providers[name][0]) for name in foreign}


def test_the_declared_dependencies_are_those_that_are_imported():
    document = tomllib.loads((ROOT / "pyproject.toml").read_text())
    project, training_only = document["project"], set(document["tool"]["workup"]["training-only"])
    declared = {
        canonicalize_name(Requirement(line).name)
        for line in project["dependencies"] + project["optional-dependencies"]["dask"]
    }
    assert distributions_imported_by(*PLACES) == declared
    assert training_only <= declared
    assert not training_only & distributions_imported_by("core", "service", "migrations")
