"""Grades a class: finds what has changed, hands it to workers, and stores each result at once."""

from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait

from schedlab_grader.classroom.assignment import LabAssignment
from schedlab_grader.classroom.digests import folder_digest
from schedlab_grader.classroom.grading.storing import save
from schedlab_grader.classroom.grading.workers import Workers
from schedlab_grader.classroom.standing.standing import Standing
from schedlab_grader.classroom.writing import Writer
from schedlab_grader.marking.marks import Marks
from schedlab_grader.notebooks.reading import Unreadable

# The workers' capacity may rise while no job ends.
_ASK_AGAIN_SECONDS = 3


def to_mark(lab: LabAssignment, standings: Mapping[str, Standing], *, old: bool) -> list[str]:
    """Return the students whose notebook must run. `old` adds scores from earlier versions."""
    return [
        student
        for student, one in standings.items()
        if one.facts.work
        if one.needs_marking or (old and one.is_old) or not lab.path("autograded", student).exists()
    ]


def grade(
    writer: Writer, assignment: LabAssignment, students: list[str], workers: Workers
) -> Iterator[tuple[str, str]]:
    """Mark and commit each student in turn, and yield them with any reason for having no mark."""
    for student, work, marks in mark_all(assignment, students, workers):
        save(writer, assignment, student, work, marks)
        writer.commit()
        yield student, marks.problem


def mark_all(
    assignment: LabAssignment, students: list[str], workers: Workers
) -> Iterator[tuple[str, str, Marks]]:
    """Yield each student, with the digest of their work and its marks. Nothing is stored."""
    waiting, had_a_second_try = deque(students), set()
    under_way: dict[Future[Marks], tuple[str, str]] = {}
    finished: list[tuple[str, str, Marks]] = []
    while waiting or under_way or finished:
        # Only this many submissions are in memory, and no worker waits while we write.
        while waiting and len(under_way) < workers.capacity:
            student = waiting.popleft()
            work = folder_digest(assignment.path("submitted", student).parent)
            try:
                under_way[workers.submit(assignment.job(student))] = student, work
            except Unreadable as error:
                finished.append((student, work, Marks(problem=str(error))))
        yield from finished
        finished = []
        for future in wait(under_way, _ASK_AGAIN_SECONDS, FIRST_COMPLETED).done:
            student, work = under_way.pop(future)
            try:
                finished.append((student, work, future.result()))
            except Exception as error:
                if student in had_a_second_try:
                    finished.append((student, work, Marks(problem=f"Its worker died: {error!r}")))
                else:
                    had_a_second_try.add(student)
                    waiting.append(student)
