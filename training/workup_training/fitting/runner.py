"""Runs independent pieces of training here, in other processes, or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING, TypeVar

from joblib import Parallel, cpu_count, delayed
from threadpoolctl import threadpool_limits

from workup.errors import SettingsError

if TYPE_CHECKING:
    from distributed import Client

In = TypeVar("In")
Out = TypeVar("Out")

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 120
# The packages that affect a fit's numbers, and so must have one version on every worker.
_SAME_EVERYWHERE = ("workup", "numpy", "scipy", "scikit-learn")
# Below this many patients, a fit takes about as long as starting other processes would.
_FEW_PATIENTS = 1000


@dataclass(frozen=True)
class Runner:
    jobs: int = 1  # -1 for every core
    scheduler: str | None = None

    def map(self, work: Callable[[In], Out], items: Iterable[In]) -> Iterator[Out]:
        """Results in the order of `items`, the same wherever they were computed."""
        job = partial(_on_one_thread, work)
        if self.scheduler is not None:
            return _on_cluster(self.scheduler, job, items)
        items = list(items)
        jobs = min(cpu_count() if self.jobs == -1 else self.jobs, len(items))
        return _in_processes(jobs, job, items) if jobs > 1 else map(job, items)

    def for_one_fit(self, patients: int) -> "Runner":
        """The runner for one fit's parts. In a small cohort they are too quick to parallelise."""
        unspecified = self.jobs == -1 and self.scheduler is None
        return Runner() if unspecified and patients < _FEW_PATIENTS else self


def _on_one_thread(work: Callable[[In], Out], item: In) -> Out:
    # The order of a threaded sum, and so the model's last bits, depends on the thread count.
    with threadpool_limits(1):
        return work(item)


def _in_processes(jobs: int, job: Callable[[In], Out], items: Iterable[In]) -> Iterator[Out]:
    try:
        yield from Parallel(jobs, return_as="generator")(delayed(job)(item) for item in items)
    except BrokenExecutor as error:
        raise SettingsError(
            "A training process was killed, most likely for want of memory. Use fewer --jobs."
        ) from error


def _on_cluster(address: str, job: Callable[[In], Out], items: Iterable[In]) -> Iterator[Out]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise SettingsError("--scheduler needs Dask: install workup's 'dask' extra.") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise SettingsError(f"Cannot reach a Dask scheduler at {address}.") from error
    with client:
        _check_workers(client, address)
        futures = [client.submit(job, item, pure=False) for item in items]
        try:
            for future in futures:
                yield future.result()
        except (KilledWorker, CancelledError) as error:
            raise SettingsError(
                f"The Dask cluster at {address} lost the work. See its logs: a worker may have "
                "run out of memory, or the scheduler may have stopped."
            ) from error


def _check_workers(client: "Client", address: str) -> None:
    """Refuse a cluster with no workers, which would hang, or with other package versions."""
    try:
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
    except TimeoutError as error:
        raise SettingsError(
            f"The Dask scheduler at {address} has no workers. Start some: dask worker {address}"
        ) from error
    for name in _SAME_EVERYWHERE:
        ours = version(name)
        for worker, theirs in client.run(version, name, on_error="return").items():
            if theirs != ours:
                found = theirs if isinstance(theirs, str) else "none"
                raise SettingsError(
                    f"Every Dask worker at {address} needs {name} {ours} installed, or it could "
                    f"fit another model. {worker} has {found}."
                )
