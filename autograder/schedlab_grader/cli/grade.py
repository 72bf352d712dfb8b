"""`schedlab teach grade`."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from schedlab.backends.spec import ClusterSpec
from schedlab.cli.app import BackendOption
from schedlab.cli.output import say
from schedlab.errors import ClusterError, InputError
from schedlab.wording import did_you_mean
from schedlab_grader.cli import printable

if TYPE_CHECKING:
    from schedlab_grader.classroom.assignment import LabAssignment
    from schedlab_grader.classroom.grading import Plan
    from schedlab_grader.classroom.workers import Workers

_ON_KIND = (
    "WARNING: on the kind backend a student's pods are real containers, outside the sandbox. "
    "A privileged one can take over this machine."
)


JobsOption = Annotated[
    int | None, typer.Option(min=1, help="At once. Default: as cores and memory allow.")
]
DaskOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]


def open_workers(assignment: "LabAssignment", jobs: int | None, dask: str | None) -> "Workers":
    """What would fail every submission alike is found here, before any score is touched."""
    from schedlab.backends.choice import prepare
    from schedlab_grader.classroom.workers import DaskWorkers, LocalWorkers, default_jobs, most_jobs
    from schedlab_grader.sandbox.choice import sandbox_problem

    if dask:
        return DaskWorkers(dask, jobs)
    settings = assignment.settings
    spec = ClusterSpec(str(settings.backend), assignment.workers)
    prepare(spec)
    if problem := sandbox_problem():
        if settings.require_sandbox:
            raise ClusterError(f"The course requires a sandbox, but {problem}.")
        say(f"WARNING: students' code will run with NO SANDBOX, as you, because {problem}.")
    if jobs:
        return LocalWorkers(jobs)
    return LocalWorkers(default_jobs(settings, spec), most_jobs(settings, spec))


def _plan_text(plan: "Plan", students: int) -> str:
    unchanged = students - len(plan.to_grade) - len(plan.to_update) - len(plan.refused)
    parts = [f"{len(plan.to_grade)} to grade", f"{unchanged} unchanged"]
    if plan.to_update:
        parts.append(f"{len(plan.to_update)} with only their lateness to update")
    if plan.refused:
        parts.append(f"{len(plan.refused)} with a timestamp.txt to correct")
    return f"{', '.join(parts)}."


def show_progress(title: str, results: Iterable[tuple[str, str]], total: int) -> None:
    """Goes through each student, with the reason if they are not graded."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, disable=not console.is_terminal) as progress:
        bar = progress.add_task(title, total=total)
        for done, (student, problem) in enumerate(results, 1):
            progress.advance(bar)
            if not console.is_terminal:
                say(printable(f"{done}/{total} {student}: {'not graded' if problem else 'graded'}"))


def _choose_paper(assignment: "LabAssignment", students: list[str], paper: str) -> None:
    if assignment.exam is None or len(students) != 1:
        raise InputError("--paper is for an exam, and needs exactly one --student.")
    assignment.exam.choose_paper(students[0], assignment.submission(students[0]).notebook, paper)


def grade(
    lab: Annotated[str, typer.Argument(metavar="LAB")],
    jobs: JobsOption = None,
    student: Annotated[list[str] | None, typer.Option(help="Only this student's id.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Also regrade unchanged work.")] = False,
    dask: DaskOption = None,
    paper: Annotated[
        str | None, typer.Option(metavar="ID", help="Mark --student against this one's exam paper.")
    ] = None,
    backend: BackendOption = None,
) -> None:
    """Grade the collected submissions that are new or changed. Manual marks are kept.

    Exits with 1 if any submission is not graded.
    """
    from schedlab_grader.classroom import grading
    from schedlab_grader.classroom.assignment import LabAssignment
    from schedlab_grader.classroom.course import open_course
    from schedlab_grader.classroom.generate import generate
    from schedlab_grader.classroom.locking import as_only_writer
    from schedlab_grader.classroom.penalties import update_penalty
    from schedlab_grader.classroom.report import Report
    from schedlab_grader.classroom.strays import skipped_folders, unmanageable_folders

    assignment = LabAssignment(open_course(Path.cwd()), lab, backend)
    handed_in = assignment.course.who_handed_in(lab)
    skipped = [] if student else skipped_folders(assignment.course, lab)
    for line in (*skipped, *unmanageable_folders(student or handed_in)):
        print(printable(line))
    if not handed_in:
        raise InputError(
            f"Nothing has been handed in for {lab}. Run `nbgrader collect {lab}`, or "
            f"`schedlab teach import {lab} ZIP`."
        )
    for name in student or []:
        if name not in handed_in:
            raise InputError(f'"{name}" has not handed in {lab}.{did_you_mean(name, handed_in)}')
    with as_only_writer(assignment.course):
        if not assignment.path("release").exists():
            generate(assignment.course, lab)
        assignment.require_sound()
        for warning in assignment.warnings():
            say(printable(warning))
        if paper is not None:
            _choose_paper(assignment, student or [], paper)
        spec = ClusterSpec(str(assignment.settings.backend), assignment.workers)
        chosen = sorted(set(student or handed_in))
        plan = grading.plan(assignment, chosen, force=force)
        say(_plan_text(plan, len(chosen)))
        for late, review in plan.to_update.items():
            update_penalty(assignment, late, review)
        due = plan.to_grade
        if due:
            try:
                with closing(open_workers(assignment, jobs, dask)) as workers:
                    show_progress(lab, grading.grade(assignment, due, workers), len(due))
            except KeyboardInterrupt:
                say("Stopped. What was graded is kept. Run the same command to go on.")
                raise
        report = Report(assignment)
    print(printable(report.summary()))
    if due and spec.runs_containers:
        print(_ON_KIND)
    raise typer.Exit(
        bool(plan.refused or skipped) or any(one.id in chosen for one in report.not_graded)
    )
