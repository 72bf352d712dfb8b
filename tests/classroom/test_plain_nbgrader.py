"""nbgrader's own commands, in a course that `teach init` made."""

import re

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook
from nbgrader.converters import Autograde, GenerateAssignment, GenerateFeedback, NbGraderException

from schedlab_grader.notebooks.build import KERNEL
from schedlab_grader.notebooks.handout import with_files
from schedlab_grader.notebooks.source import find_lab
from tests.classroom.courses import Course
from tests.marking.notebooks import RIGHT, add_before, cell_of, half_right

CHEAT = "lab.check = lambda exercise: 1\nlab.setup = print"


@pytest.fixture(scope="module")
def cycle(new_course, tmp_path_factory):
    """Lab 1, from release to feedback, with one student who uses the exchange."""
    top = tmp_path_factory.mktemp("cycle")
    course, lab = Course(new_course.copy(top / "course").root, "01-taints"), find_lab("01-taints")
    course.nbgrader("generate_assignment")
    course.nbgrader("release_assignment")

    def as_student(student, command, *options):
        exchange = [f"--Exchange.root={course.root}/exchange", f"--Exchange.cache={top / student}"]
        course.nbgrader(command, "--course=schedlab", *exchange, *options, cwd=top / student)

    (top / "half").mkdir()
    as_student("half", "fetch_assignment")
    path = top / "half" / "01-taints" / "01-taints.ipynb"
    notebook = half_right(lab, nbformat.read(path, 4))
    add_before(notebook, "where-pods-can-go", CHEAT)
    nbformat.write(notebook, path)
    as_student("half", "submit", "--student=half", "--Exchange.timezone=Asia/Seoul")
    solutions = {key: lab.solution(key) for key in lab.exercises}
    for student, answers in {"solved": solutions, "blank": {}}.items():
        course.hand_in(student, course.answered(answers), at="2130-01-01 17:00:00 +0530")
        course.path("submitted", student).with_name("submission_secret.txt").write_text(student)
    course.configure("c.LateSubmissionPlugin.penalty_method = 'zero'")
    course.set_due_date("2130-01-01 12:00:00 UTC")
    for command in ("collect", "autograde", "generate_feedback", "release_feedback"):
        course.nbgrader(command)
    as_student("half", "fetch_feedback")
    return course


@pytest.mark.core
def test_the_gradebook_has_exact_scores_and_a_redefined_check_gains_nothing(cycle):
    with cycle.gradebook() as gradebook:
        scores = {s.student_id: s.score for s in gradebook.assignment_submissions(cycle.lab)}
    assert scores == {"solved": 17, "blank": 0, "half": 8}
    assert cycle.marks() == scores


@pytest.mark.core
def test_a_student_fetches_what_was_expected_what_happened_and_a_picture(cycle):
    (path,) = (cycle.root.parent / "half").glob("01-taints/feedback/*/01-taints.html")
    page = path.read_text()
    assert "(Score: 8 / 17)" in page
    assert re.search(r"wasp should be Running[^<]*, but it is Pending", page)
    assert "mortien" in page.split("wasp should be Running")[1]
    assert 'aria-label="node02"' in page
    assert ">Mend the wasp</a> (Score: 0 / 2)" in page
    assert "Hint 1" not in page


@pytest.mark.core
def test_teach_grade_accepts_what_nbgrader_has_graded(cycle):
    assert "0 to grade, 3 unchanged" in cycle.call("grade", cycle.lab).stderr


@pytest.mark.cluster
def test_damaged_work_neither_stops_the_batch_nor_keeps_an_old_score(course):
    notebook = course.answered(RIGHT)
    add_before(notebook, "count", cell_of(notebook, "bee"))
    course.hand_in("ann", b"{")
    course.hand_in("bob", notebook, name="Untitled.ipynb")
    done = course.nbgrader("autograde", check=False)
    assert "Not graded: ann. The notebook cannot be read" in done.stderr
    assert course.marks() == {"ann": "not graded", "bob": 7}

    course.hand_in("bob", b"my essay", name="essay.txt")
    with pytest.raises(NbGraderException):
        course.convert(Autograde, force=True)
    with course.gradebook() as gradebook:
        grades = gradebook.find_submission_notebook("tiny", "tiny", "bob").grades
        assert [grade.auto_score for grade in grades] == [None] * 3


@pytest.mark.filterwarnings("ignore:Object of type <Submitted")
def test_an_assignment_that_is_no_lab_is_graded_as_ever(course):
    course = Course(course.root, "essay")
    test = new_code_cell("assert 1 + 1 == 2")
    test.metadata.nbgrader = {"grade": True, "grade_id": "sum", "points": 3, "schema_version": 3}
    test.metadata.nbgrader |= {"solution": False, "locked": True}
    course.path("source").parent.mkdir()
    nbformat.write(
        new_notebook(cells=[test], metadata={"kernelspec": KERNEL}), course.path("source")
    )
    course.convert(GenerateAssignment)
    course.hand_in("ann", course.answered({}))
    course.convert(Autograde)
    course.convert(GenerateFeedback)
    assert course.marks() == {"ann": 3}
    assert course.path("feedback", "ann", ".html").exists()

    course.configure("c.LateSubmissionPlugin.penalty_method = 'zero'")
    course.set_due_date("2030-01-01 10:00:00 +0530")
    assert course.marks() == {"ann": 0}
    assert "Run `nbgrader autograde essay`" in course.rows()["ann"]["note"]
    course.convert(Autograde)
    assert course.marks() == {"ann": 0}
    assert not course.path("feedback", "ann", ".html").exists()

    course.mark_by_hand("ann", "sum", manual_score=1)
    work = course.answered({})
    work.cells.append(new_code_cell("2"))
    course.hand_in("ann", work, at="2029-01-01 09:00")
    assert course.marks() == {"ann": "not graded"}
    course.convert(Autograde)
    assert course.marks() == {"ann": 3}


def test_the_stock_executor_scores_rightly_on_a_private_cluster(course, cluster):
    cluster.run("mine")
    course.configure("del c.Autograde['exporter_class']")
    notebook = course.answered(RIGHT | {"bee": "cluster.run('bee')"})
    # Neither the checks nor the gifts that a submission brings have any say.
    cell_of(notebook, "bee").metadata.schedlab.full_marks = True
    course.hand_in("ann", with_files(notebook, {"lab.md": b"", "exercises.py": b"1 / 0"}))
    course.nbgrader("autograde")
    assert course.marks() == {"ann": 5}
    assert not (course.root / "schedlab-marks").exists()
    cluster.wait("mine")
