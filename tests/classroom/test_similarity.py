"""Which pairs of a fixed lab's submissions the report lists."""

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from schedlab_grader.classroom.assignment import LabAssignment
from schedlab_grader.classroom.course import open_course
from schedlab_grader.classroom.reports.similarity import similar_pairs
from schedlab_grader.classroom.standing.records import Record
from schedlab_grader.marking.marks import ExerciseMark
from tests.classroom.courses import text_of
from tests.marking.notebooks import RIGHT, TINY, add_before, cell_of

ODD = 'cluster.run("bee", tolerations=["spray=mortien:NoExecute"])'
OWN_WAY = 'cluster.run("bee", tolerations=[{"key": "spray", "operator": "Exists"}])'


def pairs_among(course, notebooks, failed=()):
    marks = [ExerciseMark(key, key, "failed", 0, 1, {}, "") for key in failed]
    for student, notebook in notebooks.items():
        course.hand_in(student, notebook)
    records = dict.fromkeys(notebooks, Record("", exercises=marks))
    found = similar_pairs(LabAssignment(open_course(course.root), "tiny"), records)
    return {" ".join(pair.students): [kind for kind, _ in pair.signs] for pair in found}


def saved_apart(course, answers, student):
    """Two real files always differ somewhere."""
    notebook = course.answered(answers)
    notebook.metadata.saved_by = student
    return notebook


@pytest.mark.parametrize(
    ("answers", "failed", "kinds"),
    [
        (RIGHT, [], []),
        ({"bee": OWN_WAY}, [], []),
        ({key: TINY.solution(key) for key in RIGHT}, [], []),
        ({"count": "lab.answer(taints=12345678901234567890)"}, ["count"], []),
        ({"bee": '# Start from cluster.run("bee")\n# my try'}, ["bee"], []),
        ({"bee": f"{RIGHT['bee']}  # the bee dose not mind"}, [], ["the comment"]),
        ({"bee": ODD}, ["bee"], ["a wrong answer to “bee”"]),
    ],
)
def test_only_unusual_text_makes_a_pair(course, answers, failed, kinds):
    notebooks = {student: saved_apart(course, answers, student) for student in ("ann", "bob")}
    notebooks["cy"] = course.answered(RIGHT)
    assert pairs_among(course, notebooks, failed) == ({"ann bob": kinds} if kinds else {})


def test_spacing_and_quotes_hide_nothing(course):
    retyped = f"\n{ODD}   # mine".replace('"', "'").replace(", ", ",  ")
    notebooks = {"ann": course.answered({"bee": ODD}), "bob": course.answered({"bee": retyped})}
    assert list(pairs_among(course, notebooks, ["bee"])) == ["ann bob"]


def test_a_mistake_that_many_make_is_not_unusual(course):
    notebooks = {f"s{n}": saved_apart(course, {"bee": ODD}, n) for n in range(5)}
    assert pairs_among(course, notebooks, ["bee"]) == {}


def test_a_copied_file_is_found_unless_it_could_have_come_about_twice(course):
    plain, run = course.answered(RIGHT), course.answered(RIGHT)
    cell_of(run, "bee-answer").outputs = [new_output("stream", name="stdout", text="created")]
    found = pairs_among(course, {"ann": plain, "bob": plain, "cy": run, "dee": run})
    assert found == {"cy dee": ["the same file, byte for byte"]}


def test_a_copy_is_found_after_it_has_been_edited(course):
    original = course.answered(RIGHT)
    add_before(original, "bee", new_code_cell("1", id="0b1c2d3e-0000-4000-8000-123456789abc"))
    copy = nbformat.from_dict(original)
    cell_of(copy, "bee-answer").source = OWN_WAY
    found = pairs_among(course, {"ann": original, "bob": copy})
    assert found == {"ann bob": ["cells or saved output that came from one notebook"]}


@pytest.mark.cluster
def test_the_report_shows_it_as_text_and_as_no_verdict(course):
    for student in ("ann", "bob"):
        notebook = saved_apart(course, {"spray": "1  # <script>alert(1)</script>"}, student)
        add_before(notebook, "bee", new_markdown_cell("I beleive that this is it"))
        course.hand_in(student, notebook)
    course.grade()
    page = course.report()
    assert "<script>" not in page
    assert "not verdicts" in page
    assert "ann and bob the comment: &lt;script&gt;" in text_of(page)
    assert "the note: I beleive that this is it" in text_of(page)
