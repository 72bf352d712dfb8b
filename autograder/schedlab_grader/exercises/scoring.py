"""Collecting a check's findings, and turning them into points."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from schedlab_grader.exercises.results import Finding


class Unmet(Exception):
    """Ends a check, or one part of it, at the first expectation that fails."""


def as_list(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


class Scorecard:
    def __init__(self) -> None:
        self.findings: list[Finding] = []
        self._offered = self._earned = 0.0

    def require(self, holds: object, expected: str, found: str, why: str = "") -> None:
        if holds:
            if Finding(expected) not in self.findings:
                self.findings.append(Finding(expected))
            return
        self.findings.append(Finding(expected, found or "that is not so", why))
        raise Unmet

    @contextmanager
    def part(self, points: float) -> Iterator[None]:
        self._offered += points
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
