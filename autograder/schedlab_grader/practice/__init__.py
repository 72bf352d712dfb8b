"""The `lab` object in a student's notebook."""

from schedlab.ui.notebook import context
from schedlab_grader.practice.graded import GradedLab


def open_lab(name: str) -> GradedLab:
    """Return the lab of this name, with `setup`, `answer`, `check`, `experiment` and `progress`."""
    if context().is_graded:
        return GradedLab()
    from schedlab_grader.practice.lab import practice_lab

    return practice_lab(name)
