"""The manual's generated tables against the code that they are generated from."""

import pytest

from tests.support.manual import page
from tests.support.reference_tables import COMMAND, TABLES, refreshed


@pytest.mark.parametrize("name", TABLES)
def test_the_generated_tables_are_up_to_date(name):
    assert page(name) == refreshed(name), f"docs/{name} is stale. Run: {COMMAND}"
