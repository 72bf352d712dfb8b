"""`schedlab teach update`."""

import math
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from schedlab.cli.app import BackendOption
from schedlab.errors import InputError
from schedlab_grader.cli import printable
from schedlab_grader.cli.teach.course import changing_the_course
from schedlab_grader.cli.teach.grade import (
    DaskOption,
    JobsOption,
    NoSandboxOption,
    open_assignment,
    open_workers,
    outcome_text,
    with_progress,
)

if TYPE_CHECKING:
    from schedlab_grader.classroom.assignment import LabAssignment
    from schedlab_grader.classroom.update.source import Edits
    from schedlab_grader.classroom.writing import Writer
    from schedlab_grader.marking.marks import Marks

_EVERY_LAB = "all"


def _points(texts: list[str]) -> dict[str, float]:
    points = {}
    for text in texts:
        key, _, number = text.partition("=")
        with suppress(ValueError):
            if math.isfinite(value := float(number)) and value > 0:
                points[key] = int(value) if value.is_integer() else value
                continue
        raise InputError(f'Write --points as ID=N, with N above 0, and not as "{text}".')
    return points


def _update(
    writer: "Writer",
    assignment: "LabAssignment",
    edits: "Edits",
    jobs: int | None,
    dask: str | None,
) -> bool:
    """Update one assignment. Return False if a submission is left without a score."""
    from schedlab_grader.classroom.grading.run import mark_all
    from schedlab_grader.classroom.reports.lab import Report
    from schedlab_grader.classroom.update import run
    from schedlab_grader.classroom.update.draft import Draft, changes_to_points

    def mark(lab: "LabAssignment", students: list[str]) -> Iterator[tuple[str, str, "Marks"]]:
        with closing(open_workers(lab, jobs, dask)) as workers:
            results = mark_all(lab, students, workers)
            yield from with_progress(
                name, results, len(students), lambda one: outcome_text(one[0], one[2].problem)
            )

    course, name, draft = assignment.course, assignment.name, Draft(assignment, edits)
    released = draft.old
    with suppress(InputError):
        released = assignment.master
    only_rules = bool(edits.drop or edits.give or edits.restore or edits.points)
    if (updated := run.update(writer, assignment, draft, mark, only_rules=only_rules)) is None:
        print(f"{name} is up to date.")
        return True
    writer.commit()
    lines = [f"{name} is updated.", *draft.notes]
    lines += [f"{key}: {words}." for key, words in changes_to_points(released, draft.new).items()]
    is_generated = updated.path("release").exists()
    lines += updated.warnings() if is_generated else []
    report = Report(updated) if is_generated and course.who_handed_in(name) else None
    lines += [report.summary()] if report else []
    if (course.in_the_exchange("outbound") / name).is_dir():
        lines.append(f"For students to fetch it: nbgrader release_assignment {name} --force")
    print(printable("\n".join(lines)))
    return not (report and report.not_graded)


def update(
    lab: Annotated[str, typer.Argument(metavar="LAB", help="Or `all`.")],
    drop: Annotated[list[str] | None, typer.Option(metavar="ID", help="Take it out.")] = None,
    give: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Full marks for all who hand in.")
    ] = None,
    points: Annotated[
        list[str] | None, typer.Option(metavar="ID=N", help="Its new points.")
    ] = None,
    restore: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Undo --drop, --give and --points.")
    ] = None,
    jobs: JobsOption = None,
    dask: DaskOption = None,
    backend: BackendOption = None,
    no_sandbox: NoSandboxOption = False,
) -> None:
    """Carry a changed lab or changed points into its assignment, and list the marks that changed.

    Your edits, manual marks and comments are kept. A failure leaves everything as it was.
    """
    from schedlab_grader.classroom.assignment import lab_notebook
    from schedlab_grader.classroom.update.source import Edits

    edits, names = Edits(drop or [], give or [], restore or [], _points(points or [])), [lab]
    stopped = "An update had been applied. Any that was still under way is undone."
    with changing_the_course(stopped) as writer:
        course = writer.course
        if lab == _EVERY_LAB and lab not in course.assignments():
            if drop or give or points or restore:
                raise InputError("Name the lab that has that exercise, in place of `all`.")
            names = [name for name in course.assignments() if lab_notebook(course, name)]
        assignments = (open_assignment(writer, name, backend, no_sandbox) for name in names)
        results = [_update(writer, one, edits, jobs, dask) for one in assignments]
    raise typer.Exit(not all(results))
