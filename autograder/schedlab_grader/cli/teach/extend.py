"""`schedlab teach extend`."""

from typing import TYPE_CHECKING, Annotated

import typer

from schedlab.errors import InputError
from schedlab.wording import did_you_mean
from schedlab_grader.cli import printable
from schedlab_grader.cli.teach.course import changing_the_course, this_course

if TYPE_CHECKING:
    from schedlab_grader.classroom.course import Course
    from schedlab_grader.classroom.standing.extensions import Extension, Extensions
    from schedlab_grader.classroom.writing import Writer


def _described(extension: "Extension") -> str:
    if extension.until:
        return f"until {extension.until:%Y-%m-%d %H:%M:%S} UTC"
    return f"{extension.days:g} more {'day' if extension.days == 1 else 'days'}"


def _listing(extensions: "Extensions", lab: str | None, student: str | None) -> str:
    from schedlab.kube.tables import Table
    from schedlab_grader.classroom.standing.extensions import EVERY_ASSIGNMENT

    rows = [
        (name, who, _described(extension))
        for (name, who), extension in sorted(extensions.granted.items())
        if (lab in (None, EVERY_ASSIGNMENT) or name in (lab, EVERY_ASSIGNMENT))
        and student in (None, who)
    ]
    return repr(Table(("assignment", "student", "extension"), rows, "There are no extensions."))


def _require_known(course: "Course", lab: str, student: str) -> None:
    from schedlab_grader.classroom.standing.extensions import EVERY_ASSIGNMENT

    names = course.assignments()
    if lab not in (*names, EVERY_ASSIGNMENT):
        raise InputError(f'The course has no assignment "{lab}".{did_you_mean(lab, names)}')
    with course.gradebook() as gradebook:
        known = {one.id for one in gradebook.students}
    known.update(one for name in names for one in course.who_handed_in(name))
    if student not in known:
        raise InputError(
            f'"{student}" is not on the roster.{did_you_mean(student, known)} To add them, run '
            "`schedlab teach roster FILE`."
        )


def _check_date(course: "Course", lab: str, extension: "Extension") -> None:
    from schedlab_grader.classroom.standing.extensions import EVERY_ASSIGNMENT
    from schedlab_grader.classroom.standing.gradebook import due_date

    with course.gradebook() as gradebook:
        due = due_date(gradebook, lab)
    if due and extension.due(due) <= due:
        raise InputError(f"{lab} is due at {due:%Y-%m-%d %H:%M:%S} UTC. Give a later time.")
    if due is None and lab != EVERY_ASSIGNMENT:
        print(f"{lab} has no due date yet, so nobody is late. The extension is kept for then.")


def _update_marks(writer: "Writer", names: list[str], student: str) -> list[str]:
    """Give graded work its new penalty, and return the lines to print."""
    from nbgrader.api import SubmittedAssignment

    from schedlab_grader.classroom.standing.gradebook import read_submissions
    from schedlab_grader.classroom.standing.settling import settle
    from schedlab_grader.exercises.points import score_text

    lines = []
    for name in names:
        for stored in read_submissions(writer.gradebook, name, [student]).values():
            # The gradebook's copy would otherwise pass for one that a script has granted.
            stored.change(writer.gradebook, SubmittedAssignment, None, extension=None)
            now = settle(writer, name, [student])[student]
            news = now.note if now.score is None else f"The score is now {score_text(now.score)}."
            lines.append(f"{name}: {news}")
    return lines


def extend(
    lab: Annotated[str | None, typer.Argument(metavar="[LAB]", help="Or `all`.")] = None,
    student: Annotated[str | None, typer.Argument(metavar="[ID]")] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="The new due date. With no zone, in UTC.")
    ] = None,
    days: Annotated[
        float | None, typer.Option(min=0.001, max=3650, help="This long past the due date.")
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Take it back.")] = False,
    as_list: Annotated[bool, typer.Option("--list", help="List them, as with no option.")] = False,
) -> None:
    """Give a student a later due date, before or after they hand in. Or list the extensions."""
    from schedlab_grader.classroom.nbgrader.times import home_zone
    from schedlab_grader.classroom.standing.extensions import (
        EVERY_ASSIGNMENT,
        Extension,
        Extensions,
    )
    from schedlab_grader.classroom.times import parse_time

    course, changes = this_course(), (until is not None) + (days is not None) + remove
    if not changes:
        if lab not in (None, EVERY_ASSIGNMENT, *course.assignments()):
            raise InputError(
                f'The course has no assignment "{lab}". To list a student\'s extensions, run '
                "`schedlab teach extend all ID`."
            )
        print(printable(_listing(Extensions(course.root), lab, student)))
        return
    if changes + as_list > 1 or lab is None or student is None:
        raise InputError(
            "Name a lab, or `all`, and a student. Then give one of --until, --days and --remove."
        )
    with changing_the_course() as writer:
        course, extensions = writer.course, Extensions(course.root)
        if remove:
            if extensions.granted.pop((lab, student), None) is None:
                listed = _listing(extensions, None, student)
                raise InputError(printable(f"{student} has no extension for {lab}.\n{listed}"))
            news = "no extension"
        else:
            _require_known(course, lab, student)
            time = None if until is None else parse_time(until, home_zone(course.config))
            extension = extensions.granted[lab, student] = Extension(time, days or 0)
            _check_date(course, lab, extension)
            news = _described(extension)
        extensions.save(writer)
        names = course.assignments() if lab == EVERY_ASSIGNMENT else [lab]
        lines = [f"{student}, {lab}: {news}.", *_update_marks(writer, names, student)]
        writer.commit()
        print(printable("\n".join(lines)))
