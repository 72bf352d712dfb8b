"""How the instructor's commands open the course that they are run in."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from schedlab.cli.output import say
from schedlab_grader.cli import printable

if TYPE_CHECKING:
    from schedlab_grader.classroom.course import Course
    from schedlab_grader.classroom.writing import Writer


def this_course() -> "Course":
    """Open the course here, after finishing or undoing any change that was cut short."""
    from schedlab_grader.classroom.course import open_course
    from schedlab_grader.classroom.writing import reading

    course = open_course(Path.cwd())
    with reading(course):
        return course


@contextmanager
def changing_the_course(if_stopped: str = "The change had been made.") -> Iterator["Writer"]:
    """Yield a writer, and then list the changed marks. `if_stopped` follows a late Ctrl-C."""
    from schedlab_grader.classroom.writing import writing

    writer, signals = None, (signal.SIGTERM, signal.SIGHUP)
    handlers = {one: signal.signal(one, signal.default_int_handler) for one in signals}
    try:
        with writing(this_course()) as writer:
            yield writer
    except KeyboardInterrupt:
        say(f"Stopped. {if_stopped if writer and writer.has_committed else 'Nothing was changed.'}")
        raise
    finally:
        for one, handler in handlers.items():
            signal.signal(one, handler)
        if writer and writer.backup:
            print(printable(writer.report()))
