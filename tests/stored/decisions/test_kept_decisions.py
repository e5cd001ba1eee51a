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
        now = decision_of(advise(models[name], as_case(case), price))
        if then["stop_reason"] == "budget" and now != then:
            # Since 0.3.0, a budget withholds an answer that the missed test is likely to change.
            assert then["end"][1] and (now["next"] or now["end"][1:] == [False, "refer"]), case
        else:
            assert now == then, case
