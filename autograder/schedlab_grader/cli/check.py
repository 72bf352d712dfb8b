"""`schedlab check`."""

import json
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from schedlab.cli.app import BackendOption
from schedlab.cli.output import say
from schedlab.errors import ClusterError, InputError
from schedlab_grader.classroom.layout import COURSE_FILE, course_around
from schedlab_grader.cli import printable
from schedlab_grader.exercises.points import rounded, score_text
from schedlab_grader.notebooks.cells import Notebook
from schedlab_grader.notebooks.matching import match_cells
from schedlab_grader.notebooks.reading import parse_notebook, peek_at

if TYPE_CHECKING:
    from nbformat import NotebookNode

    from schedlab_grader.marking.marks import ExerciseMark, Marks
    from schedlab_grader.notebooks.source import LabSource

app = typer.Typer()


def _course_of(path: Path) -> Path | None:
    """Return the course that the user or the notebook is in."""
    course = course_around(Path.cwd()) or course_around(path.resolve().parent)
    # The outermost, since a submission may hold a course's files too.
    while course and course != course.parent and (outer := course_around(course.parent)):
        course = outer
    return course


def _courses_notebook(root: Path, lab: str, path: Path) -> Notebook:
    """Return the course's notebook for the lab. The one that was released has the last word."""
    from schedlab_grader.classroom.course import open_course

    course = open_course(root)
    names = sorted(course.assignments(), key=lambda n: (n != path.resolve().parent.name, n != lab))
    folders = (course.folder(step, name) for name in names for step in ("release", "source"))
    notebooks = (peek_at(file) for folder in folders for file in sorted(folder.glob("*.ipynb")))
    return next((one for one in notebooks if one.lab == lab), Notebook({}))


def _lab_and_master(path: Path, handed: Notebook) -> "tuple[LabSource, NotebookNode]":
    from schedlab_grader.notebooks.build import build_notebook
    from schedlab_grader.notebooks.handout import carried_files, unpack
    from schedlab_grader.notebooks.scheme import apply_scheme, scheme_for

    stored = handed
    if course := _course_of(path):
        # The notebook may be a student's. Neither its checks nor its points are believed.
        lab = _lab_of(path, handed, course)
        stored = _courses_notebook(course, lab.name, path)
    elif files := carried_files(handed.node):
        lab = _lab_of(path, handed, unpack(handed.likely_lab, files))
    else:
        lab = _lab_of(path, handed, path.parent if (path.parent / "labs").is_dir() else Path.cwd())
    master = build_notebook(lab)
    apply_scheme(Notebook(master), scheme_for(lab.exercises, stored))
    return lab, master


def _lab_of(path: Path, handed: Notebook, near: Path) -> "LabSource":
    from schedlab_grader.notebooks.source import all_labs, find_lab

    labs = all_labs(near)
    if handed.likely_lab or path.stem in labs:
        return find_lab(handed.likely_lab or path.stem, near)
    sources = {cell.source.strip() for cell in handed.cells}
    for lab in labs.values():
        if any(f'lab.check("{key}")' in sources for key in lab.exercises):
            return lab
    raise InputError(f"{path} is not the notebook of a lab. The labs: {', '.join(labs)}.")


def _is_handed_in(notebook: Path) -> bool:
    """Say whether the notebook is a student's submission in a course, and so not one's own."""
    # Every course above it counts, since a submission may hold a course file of its own.
    return any(
        folder.name in ("submitted", "autograded") and (folder.parent / COURSE_FILE).is_file()
        for path in (notebook.absolute(), notebook.resolve())
        for folder in path.parents
    )


def _text(marks: "Marks") -> str:
    from schedlab_grader.exercises.results import State

    lines = []
    for exercise in marks.exercises:
        headline, *details = exercise.feedback.splitlines()
        state = State.of_outcome(exercise.outcome, exercise.score)
        lines.append(f"{state.sign} {exercise.title} ({exercise.id}). {headline}")
        if state not in (State.PASSED, State.UNANSWERED):
            lines += [f"    {line}" for line in details]
    for title, items in (("Cells that raised errors", marks.cell_errors), ("Notes", marks.notes)):
        lines += ["", f"{title}:", *(textwrap.indent(i, "  ") for i in items)] if items else []
    total = "Not graded"
    if marks.score is not None:
        total = f"{score_text(marks.score)} of {score_text(marks.max_score)} points"
    return printable("\n".join([*lines, "", f"{total}."]))


def _json(marks: "Marks") -> str:
    def scores(of: "Marks | ExerciseMark") -> dict[str, object]:
        score = None if of.score is None else rounded(of.score)
        return {"score": score, "max_score": rounded(of.max_score)}

    exercises = [{"id": one.id, **scores(one), "outcome": one.outcome} for one in marks.exercises]
    details = {"exercises": exercises, "errors": marks.cell_errors, "notes": marks.notes}
    return json.dumps(scores(marks) | details)


@app.command()
def check(
    notebook: Annotated[Path, typer.Argument(metavar="NOTEBOOK")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    backend: BackendOption = None,
    no_sandbox: Annotated[
        bool,
        typer.Option("--no-sandbox", help="Run a student's submission even where that is unsafe."),
    ] = False,
) -> None:
    """Mark a notebook as an instructor would, on a fresh cluster. Exits with 0 for full marks."""
    from schedlab.backends.choice import choose_backend
    from schedlab_grader.marking.mark import mark
    from schedlab_grader.marking.marks import Job, files_of_lab
    from schedlab_grader.marking.submission import read_submission
    from schedlab_grader.sandbox.choice import require_safety
    from schedlab_grader.sandbox.settings import Settings

    require_sandbox = _is_handed_in(notebook) and not no_sandbox
    settings = Settings(backend=choose_backend(backend), require_sandbox=require_sandbox)
    submission = read_submission(notebook, settings.submission_mib)
    handed = parse_notebook(submission.notebook)
    if handed.is_exam or handed.papers:
        raise InputError(
            f"{notebook.name} is an exam, which only its course can mark. To see that it runs "
            "from the top, restart its kernel and run all cells."
        )
    lab, master = _lab_and_master(notebook, handed)
    match_cells(handed, Notebook(master))  # The wrong notebook is bad input, and not our failure.
    require_safety(settings)
    if not as_json:
        say(f"Marking {notebook.name} on a fresh cluster ...")
    files = lab.with_copy_for_dump(files_of_lab(lab))
    job = Job(submission, master, files, settings, (lab.folder,))
    marks = mark(job, advice="Run `schedlab check` again.")
    if marks.sandbox_problem:
        say(f"WARNING: the notebook ran with NO SANDBOX, because {marks.sandbox_problem}.")
    if marks.exercises:
        print(_json(marks) if as_json else _text(marks))
    if marks.problem:
        raise ClusterError(printable(marks.problem))
    raise typer.Exit(any(exercise.outcome != "passed" for exercise in marks.exercises))
