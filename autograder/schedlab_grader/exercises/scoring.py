"""Collecting a check's findings, and turning them into points."""

import inspect
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from schedlab_grader.exercises.results import Finding

# The share of its score that an answer keeps despite a minor fault, such as a scratch pod.
_KEPT_SHARE = 0.75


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
        self._share = 1.0
        self._is_in_part = self._is_final = False

    def require(
        self,
        kind: str,
        holds: object,
        expected: str,
        found: str,
        why: str = "",
        *,
        final: bool = False,
        culprits: str | None = None,
    ) -> None:
        """Record an expectation, and raise if it fails. `kind` tells apart those of one line."""
        # The count of parts tells apart the turns of a loop that each have their own points.
        key = "/".join([str(self._parts), *_place_in_check(), kind])
        if not holds:
            found, final = found or "that is not so", final or self._is_final
            self.findings.append(Finding(key, expected, found, why, final, culprits))
            raise Unmet
        # A student reads each tick once.
        if not any(other.holds and other.expected == expected for other in self.findings):
            self.findings.append(Finding(key, expected))

    def deduct(self, kind: str, expected: str, found: str, why: str) -> None:
        """Record a minor fault. It costs the part that it is in, or else a share of the score."""
        try:
            self.require(kind, False, expected, found, why)
        except Unmet:
            if self._is_in_part:
                raise
            self._share = _KEPT_SHARE

    @contextmanager
    def part(self, points: float) -> Iterator[None]:
        self._offered += points
        self._parts += 1
        self._is_in_part = True
        with suppress(Unmet):
            yield
            self._earned += points
        self._is_in_part = False

    @contextmanager
    def final(self, when: object) -> Iterator[None]:
        outside = self._is_final
        self._is_final = outside or bool(when)
        try:
            yield
        finally:
            self._is_final = outside

    @property
    def ignores_failures(self) -> bool:
        return False

    def score(self, points: float) -> float:
        """The score of a check that ran to its end."""
        if not self.findings:
            raise ValueError("the check expects nothing, so it could never fail")
        if self._offered and abs(self._offered - points) > 1e-9:
            raise ValueError(f"its parts add up to {self._offered:g} points, not {points:g}")
        earned = points if self._earned == self._offered else round(self._earned, 6)
        return earned * self._share


class LookAhead(Scorecard):
    """Lets a check run on past what can be mended, to find a failure that cannot."""

    def require(self, kind: str, holds: object, *words: str, **details: Any) -> None:
        if not holds and (details.get("final") or self._is_final):
            super().require(kind, holds, *words, **details)

    @contextmanager
    def part(self, points: float) -> Iterator[None]:
        # What follows a failure may lean on it, and raise anything.
        with super().part(points), suppress(Exception):
            yield

    @property
    def ignores_failures(self) -> bool:
        return not self._is_final

    def added_to(self, findings: list[Finding]) -> list[Finding]:
        """Return the check's own findings, with the first final failure that they hid."""
        if not self.findings:
            return findings
        hidden = self.findings[0]
        # That a pod which had to stay is missing needs saying only once.
        same = f"{hidden.id.rpartition('/')[0]}/exists"
        marked = [replace(one, is_final=True) if one.id == same else one for one in findings]
        return [*findings, hidden] if marked == findings else marked
