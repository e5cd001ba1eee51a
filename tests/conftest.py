"""Fixtures for every area. Each is private to its process, so pytest-xdist is safe."""

import os
import platform

# Set before numpy loads: small matrices gain nothing from threads, and workers would fight.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")
# Processors round sums differently, which can tip a small cohort's pathway into another shape.
if platform.machine() == "x86_64":
    os.environ.setdefault("OPENBLAS_CORETYPE", "Haswell")

from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support import postgres

pytest_plugins = ["tests.support.hospital_fixtures", "tests.support.model_fixtures"]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# A developer's own settings must not point a test at their database.
for name in [name for name in os.environ if name.startswith("WORKUP_")]:
    del os.environ[name]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test that needs a browser, PostgreSQL or the real cohorts is left to `make test-slow`."""
    for item in items:
        needs = {"chromium", "postgres_server", "shared"}.intersection(item.fixturenames)
        if needs or "postgresql" in item.name:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def shared():
    """The folder of real cohorts, which lies beside the checkout and is not distributed."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the real cohorts are not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def postgres_server():
    """The URL of a server on which tests may create databases."""
    if url := os.environ.get("TEST_POSTGRES_URL"):
        yield url
    else:
        postgres.require_binaries()
        with postgres.Cluster() as cluster:
            yield cluster.url


@pytest.fixture
def postgres_url(postgres_server):
    with postgres.fresh_database(postgres_server) as url:
        yield url


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'workup.db'}"
    return request.getfixturevalue("postgres_url")
