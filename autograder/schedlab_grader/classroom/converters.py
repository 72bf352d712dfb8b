"""Steers one of nbgrader's converters from its exporter, the only part that can be configured."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nbgrader.converters import NbGraderException

from schedlab_grader.classroom.course import Course


class Errors(logging.Handler):
    """nbgrader logs the cause of a failure, and raises only "see above"."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.cause = ""
        self.log = logging.Logger("nbgrader")
        self.log.addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        lines = record.getMessage().strip().splitlines()
        if lines and not self.cause and not lines[0].startswith("There was an error processing"):
            said = [line for line in lines if not line.startswith((" ", "[", "(Background"))]
            self.cause = said[-1].removeprefix("nbgrader.converters.base.NbGraderException: ")


def submissions_of(converter: Any, course: Course) -> dict[str, list[str]]:
    """The students that the converter was asked for, by assignment."""
    asked = converter.coursedir
    names = [name for name in course.assignments() if Path(name).match(asked.assignment_id)]
    students = {
        name: [one for one in course.who_handed_in(name) if Path(one).match(asked.student_id)]
        for name in names
    }
    return {name: chosen for name, chosen in students.items() if chosen}


def choose(converter: Any, choices: Mapping[tuple[str, str], bool]) -> None:
    """Convert afresh (True) or skip (False) these assignments and students.

    For the others nbgrader decides, by `--force` and by whether timestamp.txt is newer.
    """
    nbgraders_choice, force = converter.init_destination, converter.force

    def init_destination(assignment: str, student: str) -> bool:
        choice = choices.get((assignment, student))
        if choice is False:
            return False
        converter.force = force or bool(choice)
        return bool(nbgraders_choice(assignment, student))

    converter.init_destination = init_destination


def fail_at_the_end(converter: Any, errors: list[str]) -> None:
    """Report these once the rest of the class is done, as nbgrader does its own."""
    convert = converter.convert_notebooks

    def convert_notebooks() -> None:
        try:
            convert()
        finally:
            for error in errors:
                converter.log.error("%s", error)
        if errors:
            raise NbGraderException(" ".join(errors))

    converter.convert_notebooks = convert_notebooks
