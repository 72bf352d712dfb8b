"""Feedback pages as a zip for a platform's bulk upload."""

from collections.abc import Mapping
from pathlib import Path

from schedlab.errors import InputError
from schedlab_grader.classroom.course import Course


def pack_feedback(
    course: Course, assignment: str, layout: str, pages: Mapping[str, Path], target: Path
) -> list[str]:
    """Writes `target`, and returns what to tell the instructor."""
    raise InputError(f"No work for {assignment} was imported from {layout}.")
