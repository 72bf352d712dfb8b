"""The `lab` object in a student's notebook."""

from schedlab.ui.notebook import is_grading
from schedlab_grader.practice.graded import GradedLab


def open_lab(name: str) -> GradedLab:
    """The lab of this name, with `setup`, `answer`, `check`, `experiment` and `progress`."""
    if is_grading():
        return GradedLab()
    from schedlab_grader.practice.lab import PracticeLab

    return PracticeLab(name)
