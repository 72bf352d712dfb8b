"""`schedlab labs --update`."""

import json
import os
import shutil

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from schedlab_grader.notebooks.build import build_notebook
from schedlab_grader.notebooks.handout import carried_files, write_lab
from schedlab_grader.notebooks.source import LabSource, all_labs
from schedlab_grader.practice.progress.overview import overview
from schedlab_grader.practice.update import is_outdated, update
from tests.commands import schedlab
from tests.compatibility.folders import release_1_folder
from tests.compatibility.test_notebooks import SOLUTIONS, answers_in
from tests.marking.notebooks import RIGHT, TINY, add_before, answered, cell_of, place_of

ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
LESSON = 'cluster.taint("node02", "lesson=one:NoSchedule")'


def sources(notebook):
    return [cell.source for cell in notebook.cells]


class Student:
    """With the tiny lab, whose author then edits it."""

    def __init__(self, folder):
        self.source = shutil.copytree(TINY.folder, folder / "labs" / "tiny")
        self.path = write_lab(LabSource(self.source), folder / "notebooks")[0]
        self.notebook = answered({"spray": RIGHT["spray"]})

    def author_edits(self, old, new, name="lab.md"):
        text = (self.source / name).read_text()
        assert old in text
        (self.source / name).write_text(text.replace(old, new))

    def update(self):
        self.path.write_text(json.dumps(self.notebook))
        before, lab = self.path.read_bytes(), LabSource(self.source)
        assert is_outdated(lab, self.path)
        self.said = update(lab, self.path)
        assert not is_outdated(lab, self.path)
        assert self.path.with_name(self.said.split()[-1]).read_bytes() == before
        nbformat.validate(updated := nbformat.read(self.path, 4))
        return updated


@pytest.fixture
def student(tmp_path):
    return Student(tmp_path)


def test_answers_and_own_cells_keep_their_places_in_the_new_text(student):
    printed = new_code_cell("print(1)", outputs=[new_output("stream", text="1\n")])
    add_before(student.notebook, "spray", printed, "cluster.reset()")
    add_before(student.notebook, "bee-heading", new_markdown_cell("My note"))
    student.author_edits("It takes 5", "New text.\n\n```python\ncluster.nodes()\n```\n\nIt takes 6")
    student.author_edits("# YOUR ANSWER HERE", "# New starter")
    student.author_edits("# Start from", "# Begin with")
    updated = student.update()
    expected = answered({"spray": RIGHT["spray"]}, build_notebook(LabSource(student.source)))
    add_before(expected, "spray", "print(1)", "cluster.reset()")
    add_before(expected, "bee-heading", "My note")
    assert sources(updated) == sources(expected)
    assert updated.cells[place_of(updated, "spray") - 2].outputs == printed.outputs
    assert student.said.startswith("with 1 answer and 3 cells of your own")
    assert b"New text" in carried_files(updated)["lab.md"]


@pytest.mark.parametrize("has_changed", [False, True])
def test_an_edit_to_a_lesson_cell_is_kept(student, has_changed):
    student.notebook.cells[2].source = mine = f"{LESSON}  # Mine"
    student.author_edits(*(("lesson=one", "lesson=two") if has_changed else ("5 min", "6 min")))
    found = sources(student.update())
    assert (found.count(mine), LESSON in found) == (1, False)
    assert (LESSON.replace("one", "two") in found) == has_changed


def test_an_answer_to_a_dropped_exercise_and_a_copied_answer_cell_are_kept(student):
    copy = nbformat.from_dict(cell_of(student.notebook, "bee-answer") | {"id": "c", "source": "2"})
    cell_of(student.notebook, "bee-answer").source = "1"
    add_before(student.notebook, "bee", copy)
    student.author_edits('"spray"', '"wash"')
    student.author_edits("class Spray", "class Wash", "exercises.py")
    updated = student.update()
    assert answers_in(updated) | {"wash": "# YOUR ANSWER HERE", "bee": "1"} == answers_in(updated)
    found = sources(updated)
    assert "no longer has the exercise" in found[found.index(RIGHT["spray"]) - 1]
    assert found[place_of(updated, "bee") - 1] == "2"
    assert not any('"spray")' in source for source in found)


def test_a_notebook_saved_without_ids_or_metadata_is_updated_too(student):
    for number, cell in enumerate(student.notebook.cells):
        cell.id, cell.metadata, cell.source = f"x{number}", {}, cell.source.replace("\n", "\r\n")
    student.author_edits("5 min", "6 min")
    expected = answered({"spray": RIGHT["spray"]}, build_notebook(LabSource(student.source)))
    assert sources(student.update()) == sources(expected)


def test_release_1s_folder_comes_up_to_date_with_its_work_and_points(tmp_path):
    folder, labs = release_1_folder(tmp_path), all_labs()
    first, second, third, fourth, last = (
        folder / name / f"{name}.ipynb" for name in [*sorted(SOLUTIONS)[:4], "10-incidents"]
    )
    written = answers_in(nbformat.read(first, 4))
    second.write_bytes(SOLUTIONS[second.stem])
    third.write_text("{ cut short")
    handed_out = fourth.read_text().replace('"grade_id"', '"checksum": "0", "grade_id"')
    fourth.write_text(handed_out)
    shutil.rmtree(last.parent)

    done = schedlab("labs", folder, "--update", check=False, env=os.environ | ASCII)
    assert done.returncode == 2
    assert f"{third} is left as it is. The notebook cannot be read" in done.stderr
    assert (third.read_text(), fourth.read_text()) == ("{ cut short", handed_out)
    assert "6 answers and 0 cells of your own" in done.stdout
    assert answers_in(nbformat.read(first, 4)) == written
    assert answers_in(nbformat.read(second, 4)) == answers_in(
        nbformat.reads(SOLUTIONS[second.stem], 4)
    )
    for name in list(labs)[4:]:
        notebook = nbformat.read(folder / name / f"{name}.ipynb", 4)
        assert sources(notebook) == sources(build_notebook(labs[name]))
    assert overview(folder)[0].score == 8
    assert last.name in (folder / "start-here.ipynb").read_text()

    third.unlink()
    assert "Updated" not in schedlab("labs", folder, "--update").stdout
    assert len(list(first.parent.glob("*.ipynb"))) == 2


def test_a_courses_assignments_are_refused(tmp_path):
    (tmp_path / "schedlab-course.json").write_text("{}")
    done = schedlab("labs", tmp_path / "source", "--update", check=False)
    assert (done.returncode, "for a student's folder" in done.stderr) == (2, True)
