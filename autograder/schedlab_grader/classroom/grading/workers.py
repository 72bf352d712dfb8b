"""Where jobs run: in this machine's worker processes, or on a Dask cluster."""

import multiprocessing
import os
import time
from concurrent.futures import BrokenExecutor, Executor, Future
from typing import Protocol

import psutil

from schedlab.backends.limits import free_memory
from schedlab.backends.spec import ClusterSpec
from schedlab.errors import ClusterError, InputError
from schedlab_grader.marking.mark import mark
from schedlab_grader.marking.marks import Job, Marks
from schedlab_grader.processes import worker_process
from schedlab_grader.sandbox.settings import MIB, Settings

_DASK_SECONDS = 60
_LOOK_SECONDS = 3
_SPARE_PERCENT, _FULL_PERCENT = 70, 95


class Workers(Protocol):
    @property
    def capacity(self) -> int:
        """How many jobs to have under way."""

    def submit(self, job: Job) -> "Future[Marks]": ...

    def close(self) -> None:
        """Abandon whatever is under way."""


def _jobs(jobs_a_core: float, settings: Settings, spec: ClusterSpec) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    by_memory = free_memory() // ((spec.memory_mib + settings.memory_mib) * MIB)
    return max(1, min(int((cores or 1) * jobs_a_core), by_memory))


def default_jobs(settings: Settings, spec: ClusterSpec) -> int:
    # Over 1 without containers, since a job spends part of its time waiting for its cluster.
    return _jobs(0.5 if spec.runs_containers else 1.5, settings, spec)


def most_jobs(settings: Settings, spec: ClusterSpec) -> int:
    """Return the most jobs to run when they mostly wait for timers. Kubelets need idle time."""
    return _jobs(0.5 if spec.runs_containers else 3, settings, spec)


class LocalWorkers:
    """Worker processes, each in its own pool so that its death fails only its own job.

    While the cores have time to spare, the capacity rises from `jobs` towards `most`.
    """

    def __init__(self, jobs: int, most: int = 0) -> None:
        self._fewest = self._capacity = jobs
        self._most = max(jobs, most)
        self._pools: dict[Executor, Future[Marks]] = {}
        self._looked_at = time.monotonic()
        psutil.cpu_percent()  # Each call measures since the last.

    @property
    def capacity(self) -> int:
        if time.monotonic() - self._looked_at >= _LOOK_SECONDS:
            self._looked_at, busy = time.monotonic(), psutil.cpu_percent()
            step = 1 if busy < _SPARE_PERCENT else -1 if busy > _FULL_PERCENT else 0
            self._capacity = min(max(self._capacity + step, self._fewest), self._most)
        return self._capacity

    def submit(self, job: Job) -> "Future[Marks]":
        for pool in [pool for pool, last in self._pools.items() if last.done()]:
            try:
                self._pools[pool] = pool.submit(mark, job)
                return self._pools[pool]
            except BrokenExecutor:
                del self._pools[pool]
        pool = worker_process()
        self._pools[pool] = pool.submit(mark, job)
        return self._pools[pool]

    def close(self) -> None:
        if not all(last.done() for last in self._pools.values()):
            for process in multiprocessing.active_children():
                process.kill()
        for pool in self._pools:
            pool.shutdown()


class InThisProcess:
    """Marks in the calling process, for nbgrader's own command and the Formgrader."""

    capacity = 1

    def submit(self, job: Job) -> "Future[Marks]":
        future: Future[Marks] = Future()
        future.set_result(mark(job))
        return future

    def close(self) -> None:
        pass


class DaskWorkers:
    """A Dask cluster's workers. A job carries all its files, so they need no shared disk."""

    def __init__(self, address: str, jobs: int | None) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError('--dask needs an extra: pip install "schedlab[dask]".') from None
        try:
            self._client = Client(address, timeout=_DASK_SECONDS / 4, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address}: {error}. Start one with `dask scheduler`."
            ) from error
        try:
            self._client.wait_for_workers(1, timeout=_DASK_SECONDS)
        except TimeoutError as error:
            self.close()
            raise ClusterError(f"Dask has no workers. Run `dask worker {address}`.") from error
        self._jobs, self._executor = jobs, self._client.get_executor(pure=False)

    @property
    def capacity(self) -> int:
        """How many jobs to have under way. It is asked each time, since workers come and go."""
        try:
            threads: int = sum(self._client.nthreads().values())
        except (OSError, RuntimeError, AttributeError) as error:
            raise ClusterError(
                "The Dask scheduler has gone. Start it again, and run the same command to go on."
            ) from error
        return self._jobs or max(1, threads)

    def submit(self, job: Job) -> "Future[Marks]":
        future: Future[Marks] = self._executor.submit(mark, job)
        return future

    def close(self) -> None:
        self._client.close()
