"""Worker processes that do not outlive the command which started them."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor


def _follow_the_parent() -> None:
    """Leave Ctrl-C to the parent, and exit when it does. Our clusters and kernels then end."""
    signal.signal(signal.SIGINT, lambda number, frame: None)

    def end_with_it() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_it, daemon=True).start()


def worker_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _follow_the_parent)
