"""Where each assignment stands, and the next command to run for it."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum

from schedlab.errors import InputError
from schedlab_grader.classroom.assignment import LabAssignment, lab_notebook
from schedlab_grader.classroom.course import Course
from schedlab_grader.classroom.feedback.pages import is_current, pages_of
from schedlab_grader.classroom.reports.notices import warnings_about
from schedlab_grader.classroom.standing.attempts import read_arrivals
from schedlab_grader.classroom.standing.facts import Scores, current_scores
from schedlab_grader.classroom.standing.standing import Reason
from schedlab_grader.classroom.update.draft import Draft
from schedlab_grader.classroom.update.source import Edits


class Stage(StrEnum):
    NOT_GENERATED = "not generated"
    GENERATED = "generated"
    RELEASED = "released"


@dataclass(frozen=True)
class Status:
    assignment: str
    state: Stage
    due: str | None = None
    handed_in: int = 0
    uncollected: int = 0
    ungraded: int = 0
    out_of_date: int = 0
    feedback: int = 0
    next: str = ""
    # Imported work with no sure owner, and students whose extension is running.
    unowned: int = 0
    extended: int = 0
    # Why students have no score, and what to do.
    notes: list[str] = field(default_factory=list)


def statuses(course: Course) -> list[Status]:
    scores = current_scores(course)
    return [_status(course, name, scores) for name in course.assignments()]


def _status(course: Course, name: str, scores: Scores) -> Status:
    due = f"{time:%Y-%m-%d %H:%M} UTC" if (time := scores.due.get(name)) else None
    if name not in scores.standings or not course.folder("release", name).is_dir():
        handed_in = len(course.who_handed_in(name))
        step = f"nbgrader generate_assignment {name}"
        return Status(name, Stage.NOT_GENERATED, due, handed_in, ungraded=handed_in, next=step)
    standings, unowned = scores.standings[name], len(read_arrivals(course.root, name).unowned)
    reasons = Counter(one.reason for one in standings.values())
    handed = [one for one in standings.values() if one.facts.work or one.facts.stored]
    graded = {student: one for student, one in standings.items() if not one.reason}
    waiting = sum(one.needs_manual_marks for one in graded.values())
    stale = sum(one.is_outdated or bool(one.rules.warning) for one in graded.values())
    pages = sum(
        any(is_current(page, one) for page in pages_of(course, name, student))
        for student, one in graded.items()
    )
    is_released = (course.in_the_exchange("outbound") / name).is_dir()
    is_lab = bool(lab_notebook(course, name))
    needs_marking = any(one.needs_marking for one in handed)
    importing = f"schedlab teach import {name} ZIP"
    steps = [
        (is_lab and _needs_an_update(course, name), f"schedlab teach update {name}"),
        (reasons[Reason.UNCOLLECTED], f"nbgrader collect {name} --update"),
        (unowned, f"{importing} --assign KEY=ID"),
        (not handed and is_released, f"when work is in: nbgrader collect {name}"),
        (not handed, f"nbgrader release_assignment {name}, or {importing}"),
        (is_lab and (stale or needs_marking), f"schedlab teach grade {name}"),
        (stale or reasons[Reason.UNMARKED], f"nbgrader autograde {name}"),
        (reasons[Reason.NO_TIME], f"{importing} --handed-in ID=TIME"),
        (waiting or reasons[Reason.UNREAD], "mark the written answers, in the Formgrader"),
        (pages < len(graded), f"schedlab teach feedback {name}"),
        (True, f"schedlab teach export {name}"),
    ]
    # That a whole class is not due yet is no news.
    held = {
        s: one
        for s, one in standings.items()
        if one.running_extension or (one.reason and one.has_work)
    }
    return Status(
        name,
        Stage.RELEASED if is_released else Stage.GENERATED,
        due,
        handed_in=len(handed),
        uncollected=reasons[Reason.UNCOLLECTED],
        ungraded=len(handed) - len(graded) + waiting,
        out_of_date=stale,
        feedback=pages,
        next=next(step for is_due, step in steps if is_due),
        unowned=unowned,
        extended=sum(bool(one.running_extension) for one in standings.values()),
        notes=warnings_about(held),
    )


def _needs_an_update(course: Course, name: str) -> bool:
    try:
        return Draft(LabAssignment(course, name), Edits()).is_behind()
    except InputError:  # The update itself will say what is wrong.
        return True
