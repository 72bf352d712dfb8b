"""The progress file, and what is shown from it."""

import json
import shutil
import subprocess
import sys

import nbformat
import pytest
from nbformat.v4 import new_code_cell

from schedlab import InputError
from schedlab_grader.notebooks.cells import Notebook
from schedlab_grader.practice.progress.overview import last_worked_on, overview
from schedlab_grader.practice.progress.start_page import (
    START_PAGE,
    progress_markdown,
    write_start_page,
)
from schedlab_grader.practice.progress.store import FILE, editing_progress, read_progress
from tests.commands import schedlab
from tests.compatibility.folders import RELEASED, release_1_folder

EARN = """
import sys, pathlib
from schedlab_grader.notebooks.cells import Notebook
from schedlab_grader.practice.progress.store import editing_progress
sys.stdin.read()
for number in range(40):
    with editing_progress(pathlib.Path(), "lab", Notebook({})) as progress:
        progress.earn(f"{sys.argv[1]}-{number}", 1, 1)
"""


@pytest.fixture
def folder(tmp_path):
    return release_1_folder(tmp_path / "notebooks")


def earn(folder, lab, **scores):
    with editing_progress(folder, lab, Notebook({})) as progress:
        for key, score in scores.items():
            progress.earn(key, score, score)


def test_two_kernels_lose_nothing_of_each_others(tmp_path):
    command = [sys.executable, "-c", EARN]
    both = [subprocess.Popen([*command, n], cwd=tmp_path, stdin=subprocess.PIPE) for n in "ab"]
    for process in both:
        process.stdin.close()
    assert [process.wait() for process in both] == [0, 0]
    assert len(read_progress(tmp_path, "lab", Notebook({})).best) == 80


@pytest.mark.parametrize("damage", [b"", b'{"format": 1, "la', b"[]", b"\xff\xfe\x00"])
def test_a_damaged_file_is_set_aside(tmp_path, damage):
    (tmp_path / FILE).write_bytes(damage)
    earn(tmp_path, "lab", bee=2)
    assert read_progress(tmp_path, "lab", Notebook({})).best == {"bee": 2}
    assert [path.read_bytes() for path in tmp_path.glob("*.damaged-*")] == [damage]


def test_a_newer_format_is_left_alone(tmp_path):
    (tmp_path / FILE).write_text('{"format": 2}')
    with pytest.raises(InputError, match="Upgrade schedlab"):
        earn(tmp_path, "lab", bee=2)
    assert (tmp_path / FILE).read_text() == '{"format": 2}'


def test_the_command_prints_release_1s_scores_and_format_1s(folder):
    shutil.copy(RELEASED / "progress-1.json", folder / "02-tolerations" / FILE)
    shutil.copytree(folder / "01-taints", folder / "01-taints-old")
    rows = json.loads(schedlab("progress", "--json", cwd=folder.parent).stdout)
    assert [row["score"] for row in rows] == [8, 1, *[0] * 8]
    assert rows[0] | {"max_score": 17, "passed": 5, "left_off": "wash-with-care"} == rows[0]
    said = " ".join(schedlab("progress", folder).stdout.split())
    assert "Lab 1: Taints 5 of 10 8 of 17 Exercise 8 Lab 2" in said
    assert f"in {folder}/02-tolerations/02-tolerations.ipynb" in said
    assert "no labs in" in schedlab("progress", folder / "none", check=False).stderr


def test_after_a_finished_lab_comes_the_next(folder):
    notebook = nbformat.read(folder / "03-effects" / "03-effects.ipynb", 4)
    earn(folder / "03-effects", "03-effects", **{cell.id: 99 for cell in notebook.cells})
    with editing_progress(folder / "03-effects", "03-effects", Notebook({})) as progress:
        progress.visit(next(c.id for c in notebook.cells if "lab.check(" in c.source))
    labs = overview(folder)
    assert (labs[2].score, labs[2].is_done) == (labs[2].max_score, True)
    assert last_worked_on(labs).lab == "04-cordon-drain"


def test_a_title_stays_text(folder):
    path = folder / "02-tolerations" / "02-tolerations.ipynb"
    path.write_text(path.read_text().replace("Lab 2: Tolerations", "<b>|](x)"))
    assert "[&#60;b&#62;&#124;&#93;(x)](02-tolerations/" in progress_markdown(folder)


@pytest.mark.parametrize("note", ["", "\n\nMy own note."])
def test_release_1s_start_page_is_renewed_and_keeps_what_the_student_wrote(folder, note):
    page = nbformat.read(folder / START_PAGE, 4)
    page.cells[0].source += note
    page.cells.append(new_code_cell("mine", id="mine"))
    nbformat.write(page, folder / START_PAGE)
    write_start_page(folder, "News.")
    write_start_page(folder)
    cells = {cell.id: cell.source for cell in nbformat.read(folder / START_PAGE, 4).cells}
    assert list(cells) == ["introduction", "labs", "tips", *(["welcome"] if note else []), "mine"]
    assert "(01-taints/01-taints.ipynb#cell-id=wash-with-care-heading)" in cells["labs"]
