import os
import re
import shutil

import nbformat
import pytest
from nbgrader.converters import GenerateAssignment

from schedlab.errors import InputError
from schedlab_grader.notebooks.build import build_notebook
from schedlab_grader.notebooks.cells import Notebook
from schedlab_grader.notebooks.handout import carried_files
from schedlab_grader.notebooks.source import all_labs
from schedlab_grader.practice.progress.store import editing_progress
from tests.commands import schedlab, write_guides_lab
from tests.marking.notebooks import TINY


def test_there_is_one_assignment_a_lab(new_course):
    assert {path.name for path in (new_course.root / "source").iterdir()} == {*all_labs(), "tiny"}


def test_the_release_has_the_starters_and_no_trace_of_a_solution(generated_course):
    released = nbformat.read(generated_course.path("release"), 4)
    assert [c.source for c in released.cells] == [c.source for c in build_notebook(TINY).cells]
    assert "model answer" in generated_course.path("source").read_text()
    files = [path for path in (generated_course.root / "release").rglob("*") if path.is_file()]
    assert files == [generated_course.path("release")]
    assert sorted(carried_files(released)) == ["exercises.py", "lab.md"]
    assert not any("model answer" in path.read_text() for path in files)


def test_the_instructors_own_progress_is_not_handed_out(course):
    with editing_progress(course.path("source").parent, "tiny", Notebook({})) as progress:
        progress.earn("bee", 2, 2)
    course.convert(GenerateAssignment, student=".", force=True)
    assert course.path("release").exists()
    assert list(course.path("release").parent.glob(".*")) == []


def test_a_second_run_adds_new_labs_and_overwrites_nothing(course):
    shutil.copytree(TINY.folder, course.root / "labs" / "extra")
    course.configure("# mine")
    course.path("source").write_text("my edits")
    (course.root / "gradebook.db").unlink()
    # No environment is activated, so nbgrader would not find `alembic` by itself.
    said = schedlab("teach", "init", course.root, env=os.environ | {"PATH": os.defpath}).stdout
    assert "Wrote source/extra/extra.ipynb" in said
    assert course.path("source").read_text() == "my edits"
    assert (course.root / "nbgrader_config.py").read_text().endswith("# mine\n")


def test_a_roster_comes_back_in_utf_8_whatever_the_locale(course):
    (course.root / "class.csv").write_bytes("학번;Name\n007;김민준\n".encode("cp949"))
    said = course.call("roster", "class.csv", "--id-column", "학번", "--encoding", "cp949").stdout
    assert said.startswith("1 added")
    exported = course.teach("export", "--layout", "moodle", PYTHONIOENCODING="ascii").stdout
    assert "김민준,007" in exported


@pytest.mark.parametrize(
    ("name", "text", "command", "says"),
    [
        ("schedlab-course.json", '{"format": 2}', "export", "Upgrade schedlab"),
        ("nbgrader_config.py", "1 +", "export", "does not load: SyntaxError"),
        ("nbgrader_config.py", "c.Marking.cell_second = 1", "grade tiny", '"cell_seconds"?'),
        ("gradebook.db", "not a database" * 20, "export", "gradebook cannot be used"),
        ("unused", "", "grade 01", 'Did you mean "01-taints"?'),
        ("unused", "", "grade tiny", "nbgrader collect tiny"),
    ],
    ids=["format", "config", "setting", "database", "lab", "uncollected"],
)
def test_a_mistake_gets_a_sentence(course, name, text, command, says):
    (course.root / name).write_text(text)
    with pytest.raises(InputError, match=re.escape(says)):
        course.call(*command.split())


def test_outside_a_course_nothing_is_made(tmp_path):
    done = schedlab("teach", "export", cwd=tmp_path, check=False)
    assert done.returncode == 2
    assert "teach init" in done.stderr
    assert not list(tmp_path.iterdir())


def test_the_next_step_is_for_the_lab_that_was_added(course):
    assert course.call("init", ".").stdout.endswith("\nNext: schedlab teach status\n")
    write_guides_lab("quiet-node", course.root)
    assert course.call("init", ".").stdout.endswith(
        "\nNext: nbgrader generate_assignment quiet-node\n"
    )
