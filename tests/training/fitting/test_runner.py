"""The model and its evaluation are the same wherever the work is done."""

import os

import pytest

from tests.support.cohorts import clinic_cohort, plain_cohort
from workup import SettingsError
from workup_training.fitting import Runner, runner
from workup_training.settings import TrainingSettings
from workup_training.train import Listener, compare, train

pytestmark = pytest.mark.slow


def outcome(**where):
    """Training spreads the prices over the workers, and evaluation the folds."""
    cohort = clinic_cohort(80, missing=0.1)
    small = plain_cohort(cohort.values[:, 3:6], cohort.labels)
    settings = TrainingSettings(error_prices=[20, 100], **where)
    rows = compare(small, settings, Listener(), ["static-weight"])
    version = train(small, settings, Listener(), evaluate=False).version
    return version, [(row["accuracy"], row["mean_cost"]) for row in rows]


def local_cluster(workers):
    distributed = pytest.importorskip("distributed")
    return distributed.LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )


@pytest.fixture(scope="module")
def alone():
    return outcome()


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(2) as started:
        yield started


def test_two_jobs_give_the_same_model(alone):
    assert outcome(jobs=2) == alone
    assert os.getpid() not in set(Runner(jobs=2).map(lambda _: os.getpid(), range(2)))


def test_a_process_that_dies_is_reported():
    with pytest.raises(SettingsError, match="Use fewer --jobs"):
        list(Runner(jobs=2).map(os._exit, [1, 1]))


def test_a_dask_cluster_gives_the_same_model(alone, cluster):
    assert outcome(scheduler=cluster.scheduler_address) == alone
    with cluster.get_client() as client:
        done = client.run(lambda dask_worker: (os.getpid(), dask_worker.state.executed_count))
    assert len({pid for pid, count in done.values() if count} - {os.getpid()}) == 2


@pytest.mark.parametrize("odd", ["workup", "numpy", "scipy", "scikit-learn"])
def test_workers_with_another_version_are_refused(cluster, monkeypatch, odd):
    here = os.getpid()
    monkeypatch.setattr(
        runner, "version", lambda name: "1.0" if name == odd and os.getpid() != here else "2.0"
    )
    with pytest.raises(SettingsError, match=rf"needs {odd} 2\.0 installed.* has 1\.0"):
        list(Runner(scheduler=cluster.scheduler_address).map(abs, [1]))


def test_a_cluster_without_workers_is_refused(monkeypatch):
    monkeypatch.setattr(runner, "_WORKER_SECONDS", 0.2)
    with local_cluster(0) as empty, pytest.raises(SettingsError, match="has no workers"):
        list(Runner(scheduler=empty.scheduler_address).map(abs, [1]))
