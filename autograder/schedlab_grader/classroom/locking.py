"""One command at a time changes a course's marks."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from schedlab.errors import InputError
from schedlab_grader.classroom import layout
from schedlab_grader.classroom.course import Course


@contextmanager
def as_only_writer(course: Course) -> Iterator[None]:
    folder = course.root / layout.RECORDS
    lock = FileLock(folder / "grading.lock")
    try:
        folder.mkdir(exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError("This course is being graded already. Wait for that to end.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()
