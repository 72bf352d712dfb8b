"""Collecting a check's findings, and turning them into points."""

import inspect
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from schedlab_grader.exercises.results import Finding


class Unmet(Exception):
    """Ends a check, or one part of it, at the first expectation that fails."""


def as_list(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _place_in_check() -> list[str]:
    """The lab's own calls that led here, outermost first, such as `check+2`, `expect_gpus+1`.

    Lines count from the start of each function, so an edit elsewhere in the lab moves nothing.
    """
    calls: list[str] = []
    frame = inspect.currentframe()
    while frame:
        if not frame.f_globals.get("__name__", "").startswith("schedlab_grader."):
            code = frame.f_code
            calls.insert(0, f"{code.co_name}+{frame.f_lineno - code.co_firstlineno}")
        elif calls:
            break
        frame = frame.f_back
    return calls


class Scorecard:
    def __init__(self) -> None:
        self.findings: list[Finding] = []
        self._offered = self._earned = 0.0
        self._parts = 0

    def require(
        self,
        kind: str,
        holds: object,
        expected: str,
        found: str,
        why: str = "",
        *,
        final: bool = False,
    ) -> None:
        """Record an expectation, and raise if it fails. `kind` tells apart those of one line."""
        # The count of parts tells apart the turns of a loop that each have their own points.
        key = "/".join([str(self._parts), *_place_in_check(), kind])
        if not holds:
            self.findings.append(Finding(key, expected, found or "that is not so", why, final))
            raise Unmet
        # A student reads each tick once.
        if not any(other.holds and other.expected == expected for other in self.findings):
            self.findings.append(Finding(key, expected))

    @contextmanager
    def part(self, points: float) -> Iterator[None]:
        self._offered += points
        self._parts += 1
        try:
            yield
        except Unmet:
            return
        self._earned += points

    def score(self, points: float) -> float:
        """The score of a check that ran to its end."""
        if not self.findings:
            raise ValueError("the check expects nothing, so it could never fail")
        if self._offered and abs(self._offered - points) > 1e-9:
            raise ValueError(f"its parts add up to {self._offered:g} points, not {points:g}")
        return points if self._earned == self._offered else round(self._earned, 6)
