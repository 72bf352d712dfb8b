"""An exam that has a question on devices runs all of its questions on simulated nodes."""

import nbformat
import pytest
from nbgrader.converters import GenerateAssignment

from schedlab import InputError
from schedlab.backends import lifecycle
from schedlab_grader.notebooks.papers import carried_papers, spec_of
from tests.exams.sitting import filled_in, run_and_save, solutions_of

MIXED = "--exercise", "admit-one-app", "--exercise", "claim-by-attributes"
NEEDS = "It needs simulated nodes"


def test_it_says_what_it_needs_and_its_papers_ask_for_that(course):
    assert NEEDS in course.call("exam", "midterm", *MIXED).stdout
    assert spec_of(carried_papers(nbformat.read(course.path("source"), 4))).blueprint
    assert NEEDS not in course.call("exam", "other", "--topic", "taints").stdout
    with pytest.raises(InputError, match="nodes differ"):
        course.call("exam", "third", *MIXED, "--exercise", "reserve-a-node")


def test_a_course_that_grades_on_kind_draws_none_unasked(course):
    with (course.root / "nbgrader_config.py").open("a") as config:
        config.write('\nc.Marking.backend = "kind"\n')
    # So many questions would take one from every topic.
    said = course.call("exam", "midterm", "--questions", "15").stdout
    assert "devices" not in said
    assert NEEDS not in said


@pytest.mark.parametrize("options", [[], pytest.param(["--live-checks"], marks=pytest.mark.long)])
def test_it_is_sat_and_graded(course, own_home, tmp_path, options):
    course.call("exam", "midterm", *MIXED, *options)
    course.convert(GenerateAssignment)
    notebook = filled_in(course, "ann", solutions_of(course, "ann"))
    nbformat.write(notebook, path := tmp_path / "midterm.ipynb")
    run_and_save(notebook, path)
    assert ("Passed" if options else "Your answer ran.") in path.read_text()
    lifecycle.down(own_home)
    course.hand_in("ann", notebook)
    course.grade()
    papers = carried_papers(notebook)
    assert course.marks()["ann"] == sum(one["points"] for one in papers["questions"])
