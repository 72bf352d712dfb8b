"""Steers one of nbgrader's converters from its exporter, the only part that can be configured."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from nbgrader.converters import NbGraderException

from schedlab.errors import SchedlabError
from schedlab_grader.classroom.course import Course
from schedlab_grader.classroom.journal import copy_folder
from schedlab_grader.classroom.writing import Writer, writing

# Of a writer, the converter, and nbgrader's own way to convert what the converter has listed.
Run = Callable[[Writer, Any, Callable[[], None]], None]


class Errors(logging.Handler):
    """Keeps the cause of a failure, which nbgrader logs before it raises only "see above"."""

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


def take_over(converter: Any, run: Run) -> None:
    """Have `run` do the converter's work, as the course's writer."""
    convert = converter.convert_notebooks

    def convert_notebooks() -> None:
        writer = None
        try:
            with writing(Course(converter.coursedir, converter.config)) as writer:
                run(writer, converter, convert)
        except SchedlabError as error:
            converter.log.error("%s", error)
            raise NbGraderException(str(error)) from error
        finally:
            if writer and writer.changes:
                converter.log.warning("%s", writer.report())

    converter.convert_notebooks = convert_notebooks


def convert_whole(
    writer: Writer,
    converter: Any,
    convert: Callable[[], None],
    step: str,
    wanted: Iterable[tuple[str, str]],
) -> None:
    """Convert into copies of the folders of these assignments and students, and swap those in."""
    course, scratch = writer.course, writer.scratch()
    copies = {pair: scratch / str(number) for number, pair in enumerate(wanted)}
    for pair, copy in copies.items():
        if course.folder(step, *pair).is_dir() and not _starts_afresh(converter):
            copy_folder(course.folder(step, *pair), copy)
    if course.folders.groupshared:  # nbgrader sets this folder's permissions.
        course.folder(step, ".").mkdir(exist_ok=True)
    converter._format_dest = lambda *pair: str(copies[pair])  # noqa: SLF001
    convert()
    for pair in filter(lambda pair: copies[pair].is_dir(), copies):
        with writer.staging(course.folder(step, *pair)) as staged:
            Path.rename(copies[pair], staged)


def _starts_afresh(converter: Any) -> bool:
    return bool(converter.force and converter.coursedir.notebook_id == "*")
