"""Where each assignment stands, and the next command to run for it."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass

from schedlab.errors import InputError
from schedlab_grader.classroom.assignment import LabAssignment, lab_notebook
from schedlab_grader.classroom.course import Course
from schedlab_grader.classroom.reviews import current_scores
from schedlab_grader.classroom.revising.draft import Draft
from schedlab_grader.classroom.revising.source import Edits
from schedlab_grader.classroom.scores import Scores
from schedlab_grader.classroom.times import UnreadableTime, parse_time


@dataclass(frozen=True)
class Status:
    assignment: str
    # "not generated", "generated", or "released" to the exchange.
    state: str
    due: str | None = None
    handed_in: int = 0
    uncollected: int = 0
    ungraded: int = 0
    out_of_date: int = 0
    feedback: int = 0
    next: str = ""


def statuses(course: Course) -> list[Status]:
    scores = current_scores(course)
    with course.gradebook() as gradebook:
        due = {
            one.name: f"{one.duedate:%Y-%m-%d %H:%M} UTC"
            for one in gradebook.assignments
            if one.duedate
        }
    return [_status(course, name, scores, due.get(name)) for name in course.assignments()]


def _status(course: Course, name: str, scores: Scores, due: str | None) -> Status:
    if not course.folder("release", name).is_dir():
        handed_in = len(course.who_handed_in(name))
        step = f"nbgrader generate_assignment {name}"
        return Status(name, "not generated", due, handed_in, ungraded=handed_in, next=step)
    handed = {s: scores.standing(name, s) for key, s in scores.handed_in if key == name}
    graded = [student for student, one in handed.items() if one.status == "graded"]
    waiting = sum(one.needs_manual_marks for one in handed.values())
    stale = sum(bool(handed[student].note) for student in graded)
    pages = sum(any(course.folder("feedback", name, one).glob("*.html")) for one in graded)
    is_released = (course.in_the_exchange("outbound") / name).is_dir()
    uncollected, is_lab = _uncollected(course, name), bool(lab_notebook(course, name))
    if is_lab and _needs_an_update(course, name):
        step = f"schedlab teach update {name}"
    elif uncollected:
        step = f"nbgrader collect {name} --update"
    elif not handed and is_released:
        step = f"when work is in: nbgrader collect {name}"
    elif not handed:
        step = f"nbgrader release_assignment {name}, or schedlab teach import {name} ZIP"
    elif len(graded) < len(handed) or stale:
        step = f"schedlab teach grade {name}" if is_lab else f"nbgrader autograde {name}"
    elif waiting:
        step = "mark the written answers, in the Formgrader"
    elif pages < len(graded):
        step = f"schedlab teach feedback {name}"
    else:
        step = f"schedlab teach export {name}"
    state, ungraded = (
        "released" if is_released else "generated",
        len(handed) - len(graded) + waiting,
    )
    return Status(name, state, due, len(handed), uncollected, ungraded, stale, pages, step)


def _needs_an_update(course: Course, name: str) -> bool:
    try:
        return Draft(LabAssignment(course, name), Edits()).is_behind()
    except InputError:  # The update itself will say what is wrong.
        return True


def _uncollected(course: Course, name: str) -> int:
    """Students whose latest work in the exchange is newer than that in submitted/."""
    students = set()
    with suppress(OSError):
        for entry in os.listdir(course.in_the_exchange("inbound")):  # noqa: PTH208
            if parts := re.fullmatch(rf"([^+]+)\+{re.escape(name)}\+([^+]+)(\+.*)?", entry):
                with suppress(UnreadableTime):
                    collected = course.handed_in_at(name, parts[1])
                    if collected is None or collected < parse_time(parts[2]):
                        students.add(parts[1])
    return len(students - set(course.folders.student_id_exclude.split(",")))
