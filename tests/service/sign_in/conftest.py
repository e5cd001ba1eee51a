import pytest

from tests.service.sign_in.vendor import Vendor
from tests.support.service import running


@pytest.fixture(scope="module")
def systems(heart_models, tmp_path_factory):
    database = f"sqlite:///{tmp_path_factory.mktemp('sign-in')}/a.db"
    with Vendor() as vendor, running(heart_models, database, **vendor.settings()) as service:
        yield vendor, service


@pytest.fixture
def vendor(systems):
    return systems[0].reset()


@pytest.fixture
def service(systems):
    return systems[1]
