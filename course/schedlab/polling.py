"""Waiting on a condition."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def poll(condition: Callable[[], T], timeout: float, slowest: float = 0.1) -> T:
    """The first true value of `condition`, or its last value once `timeout` seconds have gone.

    Most conditions hold within milliseconds, so it asks quickly at first and then backs off.
    """
    deadline, pause = time.monotonic() + timeout, min(0.005, slowest)
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(pause * 1.5, slowest)
    return value
