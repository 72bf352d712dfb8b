"""A due date that is set with nbgrader's own command changes marks as any other rule does."""

from functools import cache
from typing import Any

from nbgrader.apps.dbapp import DbAssignmentAddApp

from schedlab.errors import SchedlabError
from schedlab_grader.classroom.course import Course, course_of
from schedlab_grader.classroom.standing.gradebook import read_submissions
from schedlab_grader.classroom.standing.settling import settle
from schedlab_grader.classroom.writing import writing


def move_due_date(course: Course, name: str, due: str | None) -> str:
    """Move the due date if the assignment has marks, and describe the marks that changed."""
    with course.gradebook() as gradebook:
        if not read_submissions(gradebook, name):
            return ""
    with writing(course) as writer:
        writer.gradebook.update_or_create_assignment(name, duedate=due)
        settle(writer, name)
    return writer.report() if writer.changes else ""


@cache
def settle_due_dates_from_the_command() -> None:
    theirs = DbAssignmentAddApp.start

    def start(app: Any) -> None:
        try:
            course = course_of(app.coursedir) if len(app.extra_args) == 1 else None
            if course and (report := move_due_date(course, app.extra_args[0], app.duedate)):
                print(report)
        except SchedlabError as error:
            app.fail(str(error))
        theirs(app)

    DbAssignmentAddApp.start = start
