"""`schedlab teach update`."""

import math
import os
import signal
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from schedlab.cli.app import BackendOption
from schedlab.cli.output import say
from schedlab.errors import InputError
from schedlab.wording import counted, some
from schedlab_grader.cli import printable
from schedlab_grader.cli.grade import DaskOption, JobsOption, open_workers, show_progress

if TYPE_CHECKING:
    from schedlab_grader.classroom.assignment import LabAssignment
    from schedlab_grader.classroom.revising.source import Edits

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
    assignment: "LabAssignment", edits: "Edits", jobs: int | None, dask: str | None
) -> bool:
    """False if a submission is left without a score."""
    from schedlab_grader.classroom import layout
    from schedlab_grader.classroom.assignment import LabAssignment
    from schedlab_grader.classroom.report import Report
    from schedlab_grader.classroom.revising.differences import differences, stored_marks
    from schedlab_grader.classroom.revising.draft import Draft, changes_to_points
    from schedlab_grader.classroom.revising.revision import Revision

    course, name, draft = assignment.course, assignment.name, Draft(assignment, edits)
    released = draft.old
    with suppress(InputError):
        released = assignment.master
    changes = changes_to_points(released, draft.new)
    with tempfile.TemporaryDirectory(prefix="update-", dir=course.root / layout.RECORDS) as scratch:
        revision = Revision(assignment, draft, Path(scratch))
        if not (draft.is_behind() or revision.to_grade):
            print(f"{name} is up to date.")
            return True
        if revision.to_grade:
            with closing(open_workers(revision.trial, jobs, dask)) as workers:
                show_progress(name, revision.mark(workers), len(revision.to_grade))
        before, warnings = stored_marks(assignment), revision.trial.warnings()
        backup = revision.store()
    kept = os.path.relpath(backup.folder, course.root)
    lines = [f"{name} is updated. The gradebook and the source as they were: {kept}", *draft.notes]
    lines += [f"{key}: {words}." for key, words in changes.items()]
    lines += warnings
    if revision.lost_by_hand:
        lost = some(dict.fromkeys(revision.lost_by_hand), 20)
        lines.append(
            f"Your marks or comments on dropped cells are now only in that backup: {lost}."
        )
    is_all_graded = True
    if revision.to_grade:
        updated = LabAssignment(course, name, assignment.settings.backend)
        changed, report = list(differences(updated, before, changes)), Report(updated)
        heading = f"Marks changed for {counted(len(changed), 'student')}:"
        lines += [heading if changed else "No mark changed.", *changed, report.summary()]
        is_all_graded = not report.not_graded
    if (course.in_the_exchange("outbound") / name).is_dir():
        lines.append(f"For students to fetch it: nbgrader release_assignment {name} --force")
    print(printable("\n".join(lines)))
    return is_all_graded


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
) -> None:
    """Carry a changed lab into its assignment, grade it again, and list the marks that changed.

    Your edits, manual marks and comments are kept. A failure leaves everything as it was.
    """
    from schedlab_grader.classroom.assignment import LabAssignment, lab_notebook
    from schedlab_grader.classroom.course import open_course
    from schedlab_grader.classroom.locking import as_only_writer
    from schedlab_grader.classroom.revising.source import Edits

    course, names = open_course(Path.cwd()), [lab]
    edits = Edits(drop or [], give or [], restore or [], _points(points or []))
    if lab == _EVERY_LAB and lab not in course.assignments():
        if drop or give or points or restore:
            raise InputError("Name the lab that has that exercise, in place of `all`.")
        names = [name for name in course.assignments() if lab_notebook(course, name)]
    # So that these, like Ctrl-C, undo what has been stored.
    stops = {
        one: signal.signal(one, signal.default_int_handler)
        for one in (signal.SIGTERM, signal.SIGHUP)
    }
    try:
        with as_only_writer(course):
            results = [
                _update(LabAssignment(course, name, backend), edits, jobs, dask) for name in names
            ]
    except KeyboardInterrupt:
        say("Stopped. The lab that was being updated is as it was.")
        raise
    except OSError as error:
        raise InputError(f"Nothing was changed. {error.filename}: {error.strerror}.") from error
    finally:
        for stop, handler in stops.items():
            signal.signal(stop, handler)
    raise typer.Exit(not all(results))
