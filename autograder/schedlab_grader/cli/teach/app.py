"""`schedlab teach`: the instructor's commands."""

import json
import shlex
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from schedlab.cli.output import say
from schedlab.errors import InputError
from schedlab.files import write_atomic
from schedlab_grader.cli import printable
from schedlab_grader.cli.teach.course import this_course
from schedlab_grader.cli.teach.exam import exam, solution
from schedlab_grader.cli.teach.extend import extend
from schedlab_grader.cli.teach.feedback import feedback
from schedlab_grader.cli.teach.grade import grade
from schedlab_grader.cli.teach.lms import import_download, roster
from schedlab_grader.cli.teach.update import update
from schedlab_grader.cli.teach.verify import new, verify

app = typer.Typer(help="Set up a course, grade it, and prove labs.", no_args_is_help=True)


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Make an nbgrader course, with one assignment a lab. Run it again to add new labs."""
    from schedlab_grader.classroom.creating import init_course

    added = []
    for line, lab in init_course(folder):
        print(line)
        added += [lab] if lab else []
    # In a course that is under way, the lab to go on with is the one that was just added.
    own = [lab for lab in added if (folder / "labs" / lab).is_dir()]
    step = f"nbgrader generate_assignment {(own or added)[0]}" if added else "schedlab teach status"
    is_here = folder.resolve() == Path.cwd().resolve()
    print(f"Next: {step}" if is_here else f"Next: cd {shlex.quote(str(folder))} && {step}")


app.command()(roster)
app.command("import")(import_download)
for command in (exam, solution, grade, feedback, extend, update):
    app.command()(command)


@app.command()
def status(as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """Say where each assignment stands, and what to run next."""
    from schedlab.kube.tables import Table
    from schedlab_grader.classroom.reports.status import Stage, statuses

    found = statuses(this_course())
    if as_json:
        print(json.dumps(list(map(asdict, found))))
        return
    unused = [one for one in found if one.state is Stage.NOT_GENERATED and not one.handed_in]
    rows = [
        (
            *(one.assignment, one.state, one.due or "-"),
            f"{one.handed_in} (+{one.uncollected})" if one.uncollected else str(one.handed_in),
            *map(str, (one.ungraded, one.out_of_date, one.feedback, one.next)),
        )
        for one in found
        if one not in unused
    ]
    columns = (
        "assignment",
        "state",
        "due",
        "handed in",
        "ungraded",
        "out of date",
        "feedback",
        "next",
    )
    print(printable(repr(Table(columns, rows, "No assignment has been generated."))))
    for one in found:
        for note in one.notes:
            print(printable(f"{one.assignment}: {note}"))
    if unused:
        names = ", ".join(one.assignment for one in unused)
        print(printable(f"\nNot generated: {names}.\nTo begin one: {unused[0].next}"))


@app.command()
def export(
    lab: Annotated[str | None, typer.Argument(help="One assignment. Default: all.")] = None,
    layout: Annotated[str, typer.Option(help="plain, canvas or moodle.")] = "plain",
    term: Annotated[bool, typer.Option("--term", help="A weighted total for each.")] = False,
    match: Annotated[
        str | None, typer.Option(help="How Moodle will find students: email or id.")
    ] = None,
) -> None:
    """Print the marks as CSV, with a row for every student."""
    from schedlab_grader.classroom.reports.notices import warnings_about
    from schedlab_grader.classroom.standing.facts import current_scores
    from schedlab_grader.classroom.standing.term import TermScores
    from schedlab_grader.lms.export import export_csv

    if term and lab:
        raise InputError("--term is for the whole course. Leave the lab's name out.")
    course, notices = this_course(), []
    if term:
        totals = TermScores(course)
        scores, notices = totals.scores, totals.notices()
    else:
        scores = current_scores(course, lab)
    text, about_upload = export_csv(totals if term else scores, course.root, layout, match)
    sys.stdout.buffer.write(text.encode(errors="replace"))
    for name, standings in scores.standings.items():
        # The term's own notices cover those with no score.
        shown = {student: one for student, one in standings.items() if not (term and one.reason)}
        notices += [f"{name}: {warning}" for warning in warnings_about(shown)]
    for line in (*notices, *about_upload):
        say(printable(line))


@app.command()
def report(
    lab: Annotated[str | None, typer.Argument(metavar="[LAB]", help="Default: the term.")] = None,
) -> None:
    """Write a page in reports/: a lab's scores and mistakes, or the whole term's."""
    from schedlab_grader.classroom.assignment import LabAssignment
    from schedlab_grader.classroom.reports.lab import Report
    from schedlab_grader.classroom.reports.term import term_page

    course = this_course()
    page = term_page(course) if lab is None else Report(LabAssignment(course, lab)).html()
    _write_report(course.root, f"{lab or 'term'}.html", page.encode(errors="replace"))


@app.command()
def gradescope(lab: Annotated[str, typer.Argument(metavar="LAB")]) -> None:
    """Write a Gradescope autograder for a lab or an exam, as a zip in reports/."""
    from schedlab_grader.classroom.assignment import LabAssignment
    from schedlab_grader.lms.gradescope.packing import autograder

    course = this_course()
    archive, notes = autograder(LabAssignment(course, lab))
    _write_report(course.root, f"{lab}-gradescope.zip", archive)
    say(printable("\n".join(notes)))


def _write_report(root: Path, name: str, data: bytes) -> None:
    from schedlab_grader.classroom.layout import REPORTS

    path = root / REPORTS / name
    try:
        path.parent.mkdir(exist_ok=True)
        write_atomic(path, data, 0o660)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    print(path)


app.command()(new)
app.command()(verify)
