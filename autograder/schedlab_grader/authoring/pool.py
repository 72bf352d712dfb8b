"""Proves labs side by side: each in a process of its own, on one of a few shared clusters."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from queue import SimpleQueue

from schedlab.backends import lifecycle
from schedlab.backends.home import Home
from schedlab_grader.authoring.proof import Scope, prove
from schedlab_grader.authoring.trials import Proof
from schedlab_grader.notebooks.source import LabSource
from schedlab_grader.processes import worker_process


def prove_all(
    labs: list[LabSource], scope: Scope, backend: str | None, jobs: int
) -> Iterator[Proof]:
    free: SimpleQueue[Home] = SimpleQueue()

    def prove_one(lab: LabSource) -> list[Proof]:
        home = free.get()
        try:
            lifecycle.up(home, lab.spec.on(backend), temporary=True)
            with worker_process() as process:
                # A lab that has been loaded cannot be sent to another process.
                return process.submit(prove, LabSource(lab.folder), home, scope).result()
        finally:
            free.put(home)

    with ExitStack() as stack:
        for _ in range(min(jobs, len(labs))):
            home = Home(stack.enter_context(lifecycle.private_folder()))
            stack.callback(lifecycle.down, home)
            free.put(home)
        threads = ThreadPoolExecutor(jobs)
        stack.callback(threads.shutdown, cancel_futures=True)
        stack.callback(_stop_workers)
        for proofs in threads.map(prove_one, labs):
            yield from proofs


def _stop_workers() -> None:
    """Kill this process's workers. They ignore Ctrl-C, and would finish their proofs."""
    for process in multiprocessing.active_children():
        process.kill()
