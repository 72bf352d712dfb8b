"""`schedlab teach feedback`."""

from typing import TYPE_CHECKING, Annotated

import typer

from schedlab.cli.output import say
from schedlab.errors import InputError
from schedlab.wording import counted, some
from schedlab_grader.cli import printable
from schedlab_grader.cli.teach.course import changing_the_course, this_course

if TYPE_CHECKING:
    from schedlab_grader.classroom.course import Course


def _release(course: "Course", lab: str) -> list[str]:
    """Release the feedback, and return the students who cannot fetch theirs."""
    from nbgrader.auth import Authenticator
    from nbgrader.exchange import ExchangeError, ExchangeFactory

    from schedlab_grader.classroom.nbgrader.converters import Errors

    options = {"config": course.config, "log": Errors().log}
    release = ExchangeFactory(**options).ReleaseFeedback(
        coursedir=course.folders, authenticator=Authenticator(**options), **options
    )
    try:
        release.start()
    except (ExchangeError, OSError) as error:
        raise InputError(
            f"The pages are in feedback/, but could not be released: {error} Fix c.Exchange.root, "
            f"or run `schedlab teach feedback {lab} --layout canvas` or `moodle`."
        ) from error
    return list(getattr(release, "unreachable", []))


def feedback(
    lab: Annotated[str, typer.Argument(metavar="LAB")],
    layout: Annotated[
        str | None, typer.Option(help="canvas or moodle: make a zip. Default: use the exchange.")
    ] = None,
) -> None:
    """Make everyone's feedback, and release it or pack it for a learning platform.

    Exits with 1 if someone who handed in gets none.
    """
    from schedlab_grader.classroom.feedback.pages import is_current, pages_of
    from schedlab_grader.classroom.nbgrader.feedback import make_pages
    from schedlab_grader.classroom.reports.notices import NAMES_SHOWN, warnings_about
    from schedlab_grader.classroom.standing.facts import current_scores
    from schedlab_grader.classroom.standing.settling import settle
    from schedlab_grader.lms.feedback_zip import pack_feedback
    from schedlab_grader.lms.platforms import TAKING_FEEDBACK, find_platform

    if layout is not None:
        find_platform(layout, TAKING_FEEDBACK)
    course = this_course()
    standings = current_scores(course, lab).standings[lab]
    if all(one.reason for one in standings.values()):
        said = " ".join([f"Nothing of {lab} is graded.", *warnings_about(standings)])
        raise InputError(printable(said))
    with changing_the_course() as writer:
        settle(writer, lab)
    course.folders.assignment_id, course.folders.student_id = lab, "*"
    try:
        make_pages(course, lab, course.who_has("autograded", lab))
    except InputError as error:
        say(printable(str(error)))
    with changing_the_course() as writer:
        standings = current_scores(writer.course, lab).standings[lab]
        lines, pages = warnings_about(standings), {}
        for student, one in standings.items():
            if theirs := [page for page in pages_of(course, lab, student) if is_current(page, one)]:
                pages[student] = theirs
        if lacking := [s for s, one in standings.items() if not one.reason and s not in pages]:
            lines.append(f"No page could be made for {some(lacking, NAMES_SHOWN)}.")
        sent, packed = pack_feedback(writer, lab, layout, pages) if layout else (len(pages), [])
    unreachable = [] if layout else _release(course, lab)
    lines += packed or [f"Released to {counted(sent - len(unreachable), 'student')}."]
    if unreachable:
        lines.append(
            f"Not released to {some(unreachable, NAMES_SHOWN)}: their work did not come through "
            f"the exchange. Send each their page from feedback/ID/{lab}/, or add --layout."
        )
    print(printable("\n".join([f"{lab}: {counted(len(pages), 'page')} of feedback.", *lines])))
    raise typer.Exit(bool(unreachable) or sent < sum(one.has_work for one in standings.values()))
