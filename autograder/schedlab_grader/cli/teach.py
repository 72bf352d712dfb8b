"""`schedlab teach`: the instructor's commands."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from schedlab.cli.output import say
from schedlab.errors import InputError
from schedlab_grader.cli import lms, printable
from schedlab_grader.cli.exam import exam, solution
from schedlab_grader.cli.grade import grade
from schedlab_grader.cli.verify import verify

app = typer.Typer(help="Set up a course, grade it, and prove labs.", no_args_is_help=True)


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Make an nbgrader course, with one assignment a lab. Run it again to add new labs."""
    from schedlab_grader.classroom.course import init_course

    for line in init_course(folder):
        print(line)
    print(f"Next: cd {shlex.quote(str(folder))} && nbgrader generate_assignment 01-taints")


lms.add_commands(app)
app.command()(exam)
app.command()(solution)
app.command()(grade)


@app.command()
def export(
    lab: Annotated[str | None, typer.Argument(help="One assignment. Default: all.")] = None,
    layout: Annotated[str, typer.Option(help="plain, canvas or moodle.")] = "plain",
) -> None:
    """Print the marks as CSV, with a row for every student."""
    from schedlab_grader.classroom.course import open_course
    from schedlab_grader.classroom.notices import warnings_about
    from schedlab_grader.classroom.reviews import current_scores
    from schedlab_grader.lms.export import export_csv

    scores = current_scores(open_course(Path.cwd()), lab)
    sys.stdout.buffer.write(export_csv(scores, layout).encode(errors="replace"))
    for name in scores.max_scores:
        for warning in warnings_about(scores, name):
            say(printable(f"{name}: {warning}"))


@app.command()
def report(lab: Annotated[str, typer.Argument(metavar="LAB")]) -> None:
    """Write reports/LAB.html: scores, pass rates, mistakes, and submissions that need a look."""
    from schedlab_grader.classroom.assignment import LabAssignment
    from schedlab_grader.classroom.course import open_course
    from schedlab_grader.classroom.layout import REPORTS
    from schedlab_grader.classroom.report import Report

    course = open_course(Path.cwd())
    page = Report(LabAssignment(course, lab)).html()
    path = course.root / REPORTS / f"{lab}.html"
    try:
        path.parent.mkdir(exist_ok=True)
        path.write_text(page, "utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    print(path)


app.command()(verify)
