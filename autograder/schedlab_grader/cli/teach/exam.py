"""`schedlab teach exam` and `schedlab teach solution`."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from schedlab.cli.output import say
from schedlab.errors import InputError
from schedlab.wording import counted, some
from schedlab_grader.cli import printable
from schedlab_grader.cli.teach.course import changing_the_course, this_course
from schedlab_grader.cli.teach.grade import with_progress

if TYPE_CHECKING:
    from schedlab_grader.classroom.course import Course
    from schedlab_grader.classroom.exams.definition import Exam
    from schedlab_grader.classroom.writing import Writer
    from schedlab_grader.notebooks.cells import Notebook

_LINES_OF_PROGRESS = 10


def _track(students: Sequence[str]) -> Iterable[str]:
    every = max(25, len(students) // _LINES_OF_PROGRESS)
    return with_progress("Papers", students, len(students), lambda student: "papers", every)


def _source(course: "Course", name: str) -> "Notebook":
    """Read the exam's source, which has the instructor's edits, such as a dropped question."""
    from schedlab_grader.notebooks.reading import read_source

    return read_source(course.folder("source", name) / f"{name}.ipynb")


def _summary(course: "Course", exam: "Exam") -> str:
    from schedlab.kube.tables import Table
    from schedlab_grader.exercises.points import points_text, score_text

    source, exercises = _source(course, exam.name), exam.questions.exercises()
    numbers, points = source.exercise_numbers(), source.points
    asked = [key for key in numbers if key in exercises]
    rows = [(str(numbers[k]), k, exam.questions.topics[k], score_text(points[k])) for k in asked]
    total = points_text(sum(points.values()))
    lines = [
        repr(Table(("no", "exercise", "topic", "points"), rows, "")),
        f"{exam.name}: {counted(len(exam.students), 'paper')}, of {total} each.",
    ]
    if fixed := [key for key in asked if not exercises[key].is_drawn]:
        lines.append(f"These draw nothing, so are the same for everyone: {some(fixed, 10)}.")
    if exam.questions.spec.blueprint:
        lines.append("It needs simulated nodes: sit it and grade it on the embedded backend.")
    if exam.live_checks:
        lines.append("Its checks are live: students get the checks, the hints and their seeds.")
    return "\n".join(lines)


def _refresh(writer: "Writer", exam: "Exam") -> str:
    from schedlab_grader.classroom.exams.making import students_without_a_paper, write_papers

    course, new = writer.course, students_without_a_paper(writer.course, exam)
    write_papers(writer, exam, _track)
    writer.commit()
    news = f"new papers for {some(new, 10)}" if new else "everyone has a paper already"
    if not course.folder("release", exam.name).is_dir():
        return f"{exam.name}: {news}. Next: nbgrader generate_assignment {exam.name}"
    again = f"If it has been released, run: nbgrader release_assignment {exam.name} --force"
    return f"{exam.name}: {news}. {again}"


def add_papers(writer: "Writer") -> None:
    """Add papers to every exam for the students who have just joined the roster."""
    from schedlab_grader.classroom.exams.definition import Exam, exam_names
    from schedlab_grader.classroom.exams.making import students_without_a_paper

    course = writer.course
    for name in exam_names(course.root):
        try:
            if students_without_a_paper(course, exam := Exam(course.root, name)):
                print(printable(_refresh(writer, exam)))
        except InputError as error:
            writer.roll_back()
            say(printable(f"{name} has no new papers. {error}"))


def exam(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    questions: Annotated[int | None, typer.Option(min=1, help="Default: up to 10.")] = None,
    topic: Annotated[
        list[str] | None,
        typer.Option(help="A topic of drills, or your own lab. Default: the bank."),
    ] = None,
    exercise: Annotated[list[str] | None, typer.Option(help="Be sure to ask this id.")] = None,
    live_checks: Annotated[
        bool, typer.Option("--live-checks", help="For homework. It gives the checks away.")
    ] = False,
) -> None:
    """Make an assignment with a paper for each student. Run it again for students added later."""
    from schedlab_grader.classroom.exams.choosing import choose_questions
    from schedlab_grader.classroom.exams.definition import Exam, exam_names
    from schedlab_grader.classroom.exams.making import create_exam, require_new
    from schedlab_grader.classroom.settings import settings_in

    with changing_the_course() as writer:
        course, news = writer.course, f"Next: nbgrader generate_assignment {name}"
        if name in exam_names(course.root):
            made = Exam(course.root, name)
            _require_same(made, questions, topic or [], exercise or [], live_checks)
            news = _refresh(writer, made)
        else:
            require_new(course, name)
            backend = settings_in(course.config).backend or ""
            chosen = choose_questions(course.root, questions, topic or [], exercise or [], backend)
            made = create_exam(writer, name, chosen, _track, live_checks=live_checks)
    print(printable(f"{_summary(course, made)}\n{news}"))


def _require_same(
    made: "Exam", questions: int | None, topic: list[str], exercise: list[str], live_checks: bool
) -> None:
    asked = made.questions.topics
    if (
        questions not in (None, len(asked))
        or (topic and not exercise and not set(asked.values()) <= set(topic))
        or not set(exercise) <= set(asked)
        or (live_checks and not made.live_checks)
    ):
        raise InputError(
            f"{made.name} exists, with other options, and its papers are kept. Leave the options "
            "out to add students, or choose another name."
        )


def solution(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    student: Annotated[str | None, typer.Option(metavar="ID", help="Whose paper.")] = None,
) -> None:
    """Print a student's exam paper, with their tasks and a solution to each, as a notebook."""
    import nbformat
    from nbgrader.preprocessors import ClearHiddenTests, ClearMarkScheme

    from schedlab_grader.classroom.assignment import LabAssignment
    from schedlab_grader.classroom.exams.definition import Exam, exam_names
    from schedlab_grader.notebooks.exam_notebook import solve

    course = this_course()
    if name not in (names := exam_names(course.root)):
        raise InputError(
            f'The course has no exam "{name}". Its exams: {", ".join(names) or "none"}. '
            "A lab's solved notebook is in source/."
        )
    if student is None:
        raise InputError("Each student has a paper of their own. Say whose, with --student ID.")
    made = Exam(course.root, name)
    owner, notebook = "", _source(course, name)
    with suppress(InputError):  # They may have handed in nothing.
        owner = made.chosen_paper(student, LabAssignment(course, name).submission(student).notebook)
    owner = owner or made.require(student)
    # This goes to a student, so it has no hidden test or mark scheme of the instructor's.
    for step in (ClearHiddenTests, ClearMarkScheme):
        step(config=course.config).preprocess(notebook.node, {})
    solve(notebook, owner, made.questions, made.seed(owner))
    print(nbformat.writes(notebook.node, ensure_ascii=True))
