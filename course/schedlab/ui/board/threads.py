"""Background work, on daemon threads so that none of it holds up a kernel's exit."""

import logging
import threading
from collections.abc import Callable
from queue import SimpleQueue

Job = Callable[[], object]


def _attempt(job: Job) -> None:
    try:
        job()
    except Exception:
        # A thread that died would leave a board that looks live and is not.
        logging.getLogger("schedlab").exception("The board met an unexpected error.")


class Worker:
    """Runs jobs one at a time, in order."""

    def __init__(self, name: str) -> None:
        self._jobs: SimpleQueue[Job] = SimpleQueue()
        self._stopped = threading.Event()
        threading.Thread(target=self._run, name=f"schedlab-board-{name}", daemon=True).start()

    def submit(self, job: Job) -> None:
        self._jobs.put(job)

    def stop(self) -> None:
        """Let the current job finish, and drop the queued jobs."""
        self._stopped.set()
        self._jobs.put(lambda: None)

    def _run(self) -> None:
        for job in iter(self._jobs.get, None):
            if self._stopped.is_set():
                return
            _attempt(job)


class Repeater:
    """Runs one job whenever woken. Wakes that come while it works or rests count as one."""

    def __init__(self, name: str, job: Job, rest_seconds: float) -> None:
        self._job, self._rest_seconds = job, rest_seconds
        self._woken, self._stopped = threading.Event(), threading.Event()
        threading.Thread(target=self._run, name=f"schedlab-board-{name}", daemon=True).start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self._stopped.set()
        self._woken.set()

    def _run(self) -> None:
        while not self._stopped.wait(self._rest_seconds):
            self._woken.wait()
            self._woken.clear()
            if not self._stopped.is_set():
                _attempt(self._job)
