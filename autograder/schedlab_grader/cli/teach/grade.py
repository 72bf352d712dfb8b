"""`schedlab teach grade`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from schedlab.cli.app import BackendOption
from schedlab.cli.output import say
from schedlab.errors import InputError
from schedlab.wording import did_you_mean
from schedlab_grader.cli import printable
from schedlab_grader.cli.teach.course import changing_the_course

if TYPE_CHECKING:
    from schedlab_grader.classroom.assignment import LabAssignment
    from schedlab_grader.classroom.grading.workers import Workers
    from schedlab_grader.classroom.writing import Writer

T = TypeVar("T")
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
NoSandboxOption = Annotated[
    bool, typer.Option("--no-sandbox", help="Go on where students' code cannot be confined.")
]


def open_assignment(
    writer: "Writer", lab: str, backend: str | None, no_sandbox: bool
) -> "LabAssignment":
    from schedlab_grader.classroom.assignment import LabAssignment

    overrides: dict[str, object] = {"backend": backend} if backend else {}
    overrides |= {"require_sandbox": False} if no_sandbox else {}
    return LabAssignment(writer.course, lab, **overrides)


def open_workers(assignment: "LabAssignment", jobs: int | None, dask: str | None) -> "Workers":
    """Start the workers, after checking for what would fail every submission alike."""
    from schedlab.backends.choice import prepare
    from schedlab_grader.classroom.grading.workers import (
        DaskWorkers,
        LocalWorkers,
        default_jobs,
        most_jobs,
    )
    from schedlab_grader.sandbox.choice import require_safety, sandbox_problem

    settings = assignment.settings
    spec = assignment.spec.on(settings.backend)
    # Dask's workers prove their own sandboxes, but kind is unsafe wherever it runs.
    if spec.runs_containers or not dask:
        require_safety(settings)
    if spec.runs_containers:
        say(_ON_KIND)
    if dask:
        return DaskWorkers(dask, jobs)
    prepare(spec)
    if problem := sandbox_problem():
        say(f"WARNING: students' code will run with NO SANDBOX, as you, because {problem}.")
    if jobs:
        return LocalWorkers(jobs)
    return LocalWorkers(default_jobs(settings, spec), most_jobs(settings, spec))


def with_progress(
    title: str, results: Iterable[T], total: int, describe: Callable[[T], str], every: int = 1
) -> Iterator[T]:
    """Show a bar on a terminal, and elsewhere print a line for `every` so many results."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, disable=not console.is_terminal) as progress:
        bar = progress.add_task(title, total=total)
        for done, result in enumerate(results, 1):
            progress.advance(bar)
            if not console.is_terminal and done % every == 0:
                say(printable(f"{done}/{total} {describe(result)}"))
            yield result


def outcome_text(student: str, problem: str) -> str:
    return f"{student}: {'not graded' if problem else 'graded'}"


def _chosen(assignment: "LabAssignment", asked_for: list[str]) -> list[str]:
    lab, handed_in = assignment.name, assignment.course.who_handed_in(assignment.name)
    if not handed_in:
        raise InputError(
            f"Nothing has been handed in for {lab}. Run `nbgrader collect {lab}`, or "
            f"`schedlab teach import {lab} ZIP`."
        )
    for name in asked_for:
        if name not in handed_in:
            raise InputError(f'"{name}" has not handed in {lab}.{did_you_mean(name, handed_in)}')
    return sorted(set(asked_for or handed_in))


def _prepare(
    writer: "Writer", assignment: "LabAssignment", asked_for: list[str], paper: str | None
) -> None:
    from schedlab_grader.classroom.nbgrader.generate import generate

    if not assignment.path("release").exists():
        generate(writer, assignment.name)
    assignment.require_sound()
    for warning in assignment.warnings():
        say(printable(warning))
    if paper is not None:
        if assignment.exam is None or len(asked_for) != 1:
            raise InputError("--paper is for an exam, and needs exactly one --student.")
        notebook = assignment.submission(asked_for[0]).notebook
        assignment.exam.choose_paper(asked_for[0], notebook, paper)
        assignment.exam.save(writer)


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
    no_sandbox: NoSandboxOption = False,
) -> None:
    """Grade the collected submissions that are new or changed, and list the marks that changed.

    Exits with 1 if any submission is not graded.
    """
    from schedlab_grader.classroom.grading import run
    from schedlab_grader.classroom.grading.skipped_files import (
        skipped_folders,
        unmanageable_folders,
    )
    from schedlab_grader.classroom.reports.lab import Report
    from schedlab_grader.classroom.standing.facts import standings_of
    from schedlab_grader.classroom.standing.settling import settle

    stopped = "What was graded is kept. Run the same command to go on."
    with changing_the_course(stopped) as writer:
        assignment = open_assignment(writer, lab, backend, no_sandbox)
        skipped = [] if student else skipped_folders(writer.course, lab)
        for line in (*skipped, *unmanageable_folders(student or writer.course.who_handed_in(lab))):
            print(printable(line))
        chosen = _chosen(assignment, student or [])
        _prepare(writer, assignment, student or [], paper)
        standings = standings_of(writer.course, lab, chosen)
        due = chosen if force else run.to_mark(assignment, standings, old=True)
        say(f"{len(due)} to grade, {len(chosen) - len(due)} unchanged.")
        writer.commit()
        if due:
            with closing(open_workers(assignment, jobs, dask)) as workers:
                results = run.grade(writer, assignment, due, workers)
                for _ in with_progress(lab, results, len(due), lambda one: outcome_text(*one)):
                    pass
        settle(writer, lab, student or None, lab=assignment)
    report = Report(assignment)
    print(printable(report.summary()))
    raise typer.Exit(bool(skipped) or any(not student or o.id in chosen for o in report.not_graded))
