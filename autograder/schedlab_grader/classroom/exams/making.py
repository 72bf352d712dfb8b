"""Makes an exam, and a paper for each student on the roster."""

import secrets
from collections.abc import Callable, Iterable, Sequence

import nbformat

from schedlab.errors import InputError
from schedlab_grader.classroom import layout
from schedlab_grader.classroom.course import Course
from schedlab_grader.classroom.exams.definition import Exam, exam_names, save_exam
from schedlab_grader.classroom.writing import Writer
from schedlab_grader.drills.bank import Drill
from schedlab_grader.exercises.dumps import as_stored
from schedlab_grader.exercises.recording import record_scene
from schedlab_grader.marking.submission import read_side_files
from schedlab_grader.notebooks.build import require_plain_name
from schedlab_grader.notebooks.exam_notebook import build_exam
from schedlab_grader.notebooks.handout import with_files
from schedlab_grader.notebooks.papers import Paper, Papers, Question, Task, exam_files, paper_key
from schedlab_grader.notebooks.reading import read_source
from schedlab_grader.notebooks.source import all_labs
from schedlab_grader.sandbox.settings import Settings
from schedlab_grader.sandbox.workspace import write_files

# Wraps the students as their papers are made, to show progress.
Track = Callable[[Sequence[str]], Iterable[str]]


def require_new(course: Course, name: str) -> None:
    require_plain_name(name)
    taken = (*course.assignments(), *all_labs(course.root), *exam_names(course.root))
    if name.casefold() in map(str.casefold, taken):
        raise InputError(f'The course already has something called "{name}". Choose another name.')
    if not _roster(course):
        raise InputError("The roster is empty. Run `schedlab teach roster FILE` first.")


def create_exam(
    writer: Writer, name: str, chosen: list[Drill], track: Track, *, live_checks: bool
) -> Exam:
    with writer.staging(writer.course.root / layout.EXAMS / name) as folder:
        for lab in {one.topic.name: one.topic for one in chosen}.values():
            files = read_side_files(lab.folder, Settings.submission_mib)[0]
            write_files(folder / "labs" / lab.name, lab.with_copy_for_dump(files))
    stored = {
        "secret": secrets.token_hex(32),
        "questions": {one.exercise.id: one.topic.name for one in chosen},
        "live_checks": live_checks,
    }
    save_exam(writer, name, stored | {"students": [], "marked_as": {}})
    exam = Exam(writer.course.root, name)
    write_papers(writer, exam, track)
    return exam


def students_without_a_paper(course: Course, exam: Exam) -> list[str]:
    return [student for student in _roster(course) if student not in exam.students]


def write_papers(writer: Writer, exam: Exam, track: Track) -> None:
    """Write every paper. Each follows from the secret and the id alone, so none can change.

    Someone who has left the roster keeps theirs.
    """
    course, initials = writer.course, _roster(writer.course)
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
        workers=exam.questions.spec.workers,
        live_checks=exam.live_checks,
        questions=questions,
        papers=dict(sorted(made.items())),
    )
    if blueprint := exam.questions.spec.blueprint:
        papers["blueprint"] = as_stored(blueprint)
    source, release = (
        course.folder(step, exam.name) / f"{exam.name}.ipynb" for step in ("source", "release")
    )
    files = exam_files(papers, exam.questions.labs.values())
    # nbgrader will not generate an assignment again once it has submissions, unless forced.
    notebooks = {path: read_source(path).node for path in (source, release) if path.is_file()}
    notebooks.setdefault(source, build_exam(exam.name, exercises, live_checks=exam.live_checks))
    for path, notebook in notebooks.items():
        writer.write(path, nbformat.writes(with_files(notebook, files)).encode() + b"\n")
    if students != exam.students:
        exam.students = students
        exam.save(writer)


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
    """Return each student's initials, by id."""
    with course.gradebook() as gradebook:
        return {
            one.id: " ".join(f"{name[0]}." for name in (one.first_name, one.last_name) if name)
            for one in gradebook.students
        }
