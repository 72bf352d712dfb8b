"""`schedlab teach feedback`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from schedlab.cli.output import say
from schedlab.errors import InputError
from schedlab.wording import counted, some
from schedlab_grader.cli import printable

if TYPE_CHECKING:
    from schedlab_grader.classroom.course import Course


def _make_pages(course: "Course", lab: str, has_a_lab: bool) -> None:
    from nbgrader.converters import GenerateFeedback, NbGraderException

    from schedlab_grader.classroom.converters import Errors

    errors = Errors()
    converter = GenerateFeedback(course.folders, config=course.config, log=errors.log)
    converter.force = not has_a_lab  # Only a lab's page shows whether its marks are current.
    try:
        converter.start()
    except NbGraderException:
        say(printable(f"nbgrader could not make every page: {errors.cause}"))


def _release(course: "Course", lab: str) -> list[str]:
    """Returns those who cannot fetch theirs."""
    from nbgrader.auth import Authenticator
    from nbgrader.exchange import ExchangeError, ExchangeFactory

    from schedlab_grader.classroom.converters import Errors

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


def _pack(
    course: "Course", lab: str, layout: str, pages: dict[str, list[Path]]
) -> tuple[int, list[str]]:
    """Returns how many students are in the zip, and what to say. Each has one file in it."""
    import tempfile
    import zipfile

    from schedlab_grader.classroom.layout import REPORTS
    from schedlab_grader.lms.feedback_zip import pack_feedback

    target = course.root / REPORTS / f"{lab}-feedback-{layout}.zip"
    target.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        joined = {student: Path(folder, f"{n}.html") for n, student in enumerate(pages)}
        for student, path in joined.items():
            path.write_bytes(b"\n".join(page.read_bytes() for page in pages[student]))
        said = pack_feedback(course, lab, layout, joined, target)
    with zipfile.ZipFile(target) as archive:
        return len(archive.namelist()), [*said, str(target)]


def feedback(
    lab: Annotated[str, typer.Argument(metavar="LAB")],
    layout: Annotated[
        str | None, typer.Option(help="canvas or moodle: make a zip. Default: use the exchange.")
    ] = None,
) -> None:
    """Make everyone's feedback, and release it or pack it for a learning platform.

    Exits with 1 if someone who handed in gets none.
    """
    from schedlab_grader.classroom.assignment import lab_notebook
    from schedlab_grader.classroom.course import open_course
    from schedlab_grader.classroom.feedback_release import pages_of
    from schedlab_grader.classroom.locking import as_only_writer
    from schedlab_grader.classroom.notices import NAMES_SHOWN, warnings_about
    from schedlab_grader.classroom.reviews import current_scores
    from schedlab_grader.lms.platforms import TAKING_FEEDBACK, find_platform

    if layout is not None:
        find_platform(layout, TAKING_FEEDBACK)
    course = open_course(Path.cwd())
    with as_only_writer(course):
        scores = current_scores(course, lab)
        handed = {student: one for (_, student), one in scores.handed_in.items()}
        graded = sorted(student for student, one in handed.items() if one.status == "graded")
        lines = warnings_about(scores, lab)
        if not graded:
            raise InputError(printable(" ".join([f"Nothing of {lab} is graded.", *lines])))
        course.folders.assignment_id, course.folders.student_id = lab, "*"
        _make_pages(course, lab, bool(lab_notebook(course, lab)))
    pages = {one: found for one in graded if (found := pages_of(course, lab, one))}
    if waiting := [student for student in pages if handed[student].needs_manual_marks]:
        lines.append(f"An answer still waits for your marks: {some(waiting, NAMES_SHOWN)}.")
    if lacking := [student for student in graded if student not in pages]:
        lines.append(f"No page could be made for {some(lacking, NAMES_SHOWN)}.")
    unreachable, sent = [], len(pages)
    if layout:
        sent, said = _pack(course, lab, layout, pages)
        lines += said
    else:
        unreachable = _release(course, lab)
        lines.append(f"Released to {counted(len(pages) - len(unreachable), 'student')}.")
    if unreachable:
        lines.append(
            f"Not released to {some(unreachable, NAMES_SHOWN)}: their work did not come through "
            f"the exchange. Send each their page from feedback/ID/{lab}/, or add --layout."
        )
    print(printable("\n".join([f"{lab}: {counted(len(pages), 'page')} of feedback.", *lines])))
    raise typer.Exit(bool(unreachable) or sent < len(handed))
