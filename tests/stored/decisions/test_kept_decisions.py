"""Stored models decide as their release did. `keep.py` recorded the decisions."""

import gzip
import json
from pathlib import Path

import pytest

from tests.stored.decisions.keep import archived_models, as_case, decision_of
from workup.advice import advise

KEPT = json.loads(gzip.decompress(Path(__file__).with_name("release-0.2.0.json.gz").read_bytes()))


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return archived_models(tmp_path_factory.mktemp("archives"))


@pytest.mark.parametrize("name", KEPT)
def test_a_stored_model_decides_as_it_did(models, name):
    for price, case, then in KEPT[name]:
        assert decision_of(advise(models[name], as_case(case), price)) == then, case
