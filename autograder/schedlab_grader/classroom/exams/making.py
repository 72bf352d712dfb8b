"""Makes an exam, and a paper for each student on the roster."""

import secrets
import shutil
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import nbformat

from schedlab.errors import InputError
from schedlab_grader.classroom import layout
from schedlab_grader.classroom.assignment import read_source
from schedlab_grader.classroom.course import Course
from schedlab_grader.classroom.exams.exam import Exam, save_exam
from schedlab_grader.drills.bank import Drill
from schedlab_grader.exercises.recording import record_scene
from schedlab_grader.marking.submission import read_side_files
from schedlab_grader.notebooks.build import require_plain_name
from schedlab_grader.notebooks.exam import build_exam
from schedlab_grader.notebooks.handout import with_files
from schedlab_grader.notebooks.papers import Paper, Papers, Question, Task, exam_files, paper_key
from schedlab_grader.notebooks.source import all_labs
from schedlab_grader.notebooks.workbook import replace_file, write_new
from schedlab_grader.sandbox.settings import Settings
from schedlab_grader.sandbox.workspace import write_files

# Wraps the students as their papers are made, to show progress.
Track = Callable[[Sequence[str]], Iterable[str]]


def require_new(course: Course, name: str) -> None:
    require_plain_name(name)
    folder = course.root / layout.EXAMS / name
    taken = {other.casefold() for other in (*course.assignments(), *all_labs(course.root))}
    if name.casefold() in taken or folder.exists():
        raise InputError(f'The course already has something called "{name}". Choose another name.')
    if not _roster(course):
        raise InputError("The roster is empty. Run `schedlab teach roster FILE` first.")


def create_exam(
    course: Course, name: str, chosen: list[Drill], track: Track, *, live_checks: bool
) -> Exam:
    """A failure leaves no trace of it."""
    folder = course.root / layout.EXAMS / name
    try:
        for lab in {one.topic.name: one.topic for one in chosen}.values():
            files = read_side_files(lab.folder, Settings.submission_mib)[0]
            write_files(folder / "labs" / lab.name, files)
        stored = {
            "secret": secrets.token_hex(32),
            "questions": {one.exercise.id: one.topic.name for one in chosen},
            "live_checks": live_checks,
        }
        save_exam(folder, stored | {"students": [], "marked_as": {}})
        exam = Exam(course.root, name)
        write_papers(course, exam, track)
    except BaseException as error:
        for made in (folder, course.folder("source", name)):
            shutil.rmtree(made, ignore_errors=True)
        if isinstance(error, OSError):
            raise InputError(f"Cannot write {error.filename}: {error.strerror}.") from error
        raise
    return exam


def students_without_a_paper(course: Course, exam: Exam) -> list[str]:
    return [student for student in _roster(course) if student not in exam.students]


def write_papers(course: Course, exam: Exam, track: Track) -> None:
    """A paper follows from the secret and the id alone, so none that exists can change.

    Someone who has left the roster keeps theirs.
    """
    initials = _roster(course)
    students = [*exam.students, *students_without_a_paper(course, exam)]
    made: dict[str, Paper] = {}
    for student in track(students):
        if paper_key(exam.name, student) in made:
            raise InputError(f'The roster has "{student}" twice, in two spellings. Keep one.')
        made[paper_key(exam.name, student)] = _paper(exam, student, initials.get(student, ""))
    questions, exercises = list[Question](), list(exam.questions.exercises().values())
    for exercise in exercises:
        questions.append(Question(id=exercise.id, title=exercise.title, points=exercise.points))
        if exam.live_checks:
            questions[-1]["topic"] = exam.questions.topics[exercise.id]
    papers = Papers(
        edition=exam.edition,
        workers=exam.questions.workers,
        live_checks=exam.live_checks,
        questions=questions,
        papers=dict(sorted(made.items())),
    )
    source, release = (
        course.folder(step, exam.name) / f"{exam.name}.ipynb" for step in ("source", "release")
    )
    notebook = build_exam(exam.name, exercises, live_checks=exam.live_checks)
    write_new(source, nbformat.writes(notebook) + "\n")
    files = exam_files(papers, exam.questions.labs.values())
    # nbgrader will not generate an assignment again once it has submissions, unless forced.
    for path in filter(Path.is_file, (source, release)):
        replace_file(path, nbformat.writes(with_files(read_source(path), files)) + "\n")
    if students != exam.students:
        exam.students = students
        exam.save()


def _paper(exam: Exam, student: str, initials: str) -> Paper:
    seed, tasks = exam.seed(student), {}
    for key in exam.questions.topics:
        variant = exam.questions.variant(key, seed)
        tasks[key] = Task(text=variant.task_and_starter, scene=record_scene(variant.exercise))
    paper = Paper(initials=initials, tasks=tasks)
    if exam.live_checks:
        paper["seed"] = seed
    return paper


def _roster(course: Course) -> dict[str, str]:
    """Each student's initials, by id."""
    with course.gradebook() as gradebook:
        return {
            one.id: " ".join(f"{name[0]}." for name in (one.first_name, one.last_name) if name)
            for one in gradebook.students
        }
