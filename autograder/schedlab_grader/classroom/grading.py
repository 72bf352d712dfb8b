"""Grades a class: finds what has changed, hands it to workers, and stores each result at once."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass

from schedlab_grader.classroom.assignment import LabAssignment
from schedlab_grader.classroom.digests import text_digest
from schedlab_grader.classroom.reviews import Review, review_submissions
from schedlab_grader.classroom.scores import read_scores
from schedlab_grader.classroom.workers import Workers
from schedlab_grader.classroom.writer import save
from schedlab_grader.marking.marks import Marks
from schedlab_grader.marking.submission import Unreadable

# The workers' capacity may rise while no job ends.
_ASK_AGAIN_SECONDS = 3


@dataclass(frozen=True)
class Plan:
    to_grade: list[str]
    # Those whose marks hold, and whose lateness has changed.
    to_update: dict[str, Review]
    # Those whose timestamp.txt has to be corrected first.
    refused: list[str]


def plan(assignment: LabAssignment, students: list[str], *, force: bool) -> Plan:
    reviews = review_submissions(assignment.course, assignment.name, students)
    with assignment.course.gradebook() as gradebook:
        scores = read_scores(gradebook, assignment.name)

    def has_current_marks(student: str) -> bool:
        review = reviews[student]
        with suppress(OSError, ValueError):
            return (
                review.record is not None
                and review.marks is None
                and scores.standing(assignment.name, student).status == "graded"
                and review.record.autograded
                == text_digest(assignment.path("autograded", student).read_text("utf-8"))
            )
        return False

    work = Plan([], {}, [])
    for student, review in reviews.items():
        if review.bad_time:
            work.refused.append(student)
        elif force or not has_current_marks(student):
            work.to_grade.append(student)
        elif review.lateness:
            work.to_update[student] = review
    return work


def grade(
    assignment: LabAssignment, students: list[str], workers: Workers
) -> Iterator[tuple[str, str]]:
    """Yields each student as their marks are stored, with the reason if they are not graded."""
    for student, work, marks in mark_all(assignment, students, workers):
        yield student, save(assignment, student, work, marks)


def mark_all(
    assignment: LabAssignment, students: list[str], workers: Workers
) -> Iterator[tuple[str, str, Marks]]:
    """Each student, with the digest of their work and its marks. This stores nothing."""
    waiting, had_a_second_try = deque(students), set()
    under_way: dict[Future[Marks], tuple[str, str]] = {}
    finished: list[tuple[str, str, Marks]] = []
    while waiting or under_way or finished:
        # Only this many submissions are in memory, and no worker waits while we write.
        while waiting and len(under_way) < workers.capacity:
            student = waiting.popleft()
            work = assignment.work(student)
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
