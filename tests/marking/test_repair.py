import json
from copy import deepcopy

import nbformat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nbformat.v4 import new_markdown_cell, new_raw_cell

from schedlab_grader.marking.repair import repair
from schedlab_grader.marking.submission import read_submission
from schedlab_grader.notebooks.build import build_notebook
from schedlab_grader.notebooks.cells import Cell, Notebook
from schedlab_grader.notebooks.reading import Unreadable, parse_notebook
from schedlab_grader.notebooks.source import find_lab
from tests.marking.notebooks import RIGHT, TINY, add_before, answered, as_bytes, cell_of, place_of

MASTER = build_notebook(TINY)


def repaired(notebook):
    result, notes = repair(parse_notebook(as_bytes(notebook)), MASTER)
    nbformat.validate(result)
    return result, " ".join(notes)


def outline(notebook):
    return [(cell.cell_type, cell.source, cell.metadata) for cell in notebook.cells]


def sources(notebook):
    return [cell.source for cell in notebook.cells]


def duplicate(notebook):
    add_before(notebook, "bee", deepcopy(cell_of(notebook, "bee-task")))
    add_before(notebook, "bee-answer", deepcopy(cell_of(notebook, "progress")))


def delete(notebook):
    for key in ("open-lab", "bee-heading", "bee-setup", "bee-task", "spray", "count"):
        del notebook.cells[place_of(notebook, key)]


def retype(notebook):
    cell_of(notebook, "bee").cell_type = "raw"
    cell_of(notebook, "bee-answer").cell_type = "markdown"


def edit(notebook):
    cell_of(notebook, "bee").source = "2"
    cell_of(notebook, "bee-setup").source = "pass"


def drag(notebook):
    notebook.cells.append(notebook.cells.pop(place_of(notebook, "spray-answer")))


def change_kernel(notebook):
    notebook.metadata.kernelspec.name = "ir"


@pytest.mark.parametrize(
    ("damage", "note"),
    [
        (duplicate, "Duplicated cells were counted once: progress, bee-task."),
        (delete, "Deleted cells were put back: open-lab, spray, bee-heading"),
        (retype, "wrong type were changed back: bee-answer, bee."),
        (edit, "Edited locked cells were put back: bee-setup, bee."),
        (drag, "put back in order: spray-answer."),
        (change_kernel, 'The kernel had been changed to "ir"'),
    ],
)
def test_damage_is_undone_and_noted(damage, note):
    notebook = answered(RIGHT)
    damage(notebook)
    result, notes = repaired(notebook)
    assert outline(result) == outline(answered(RIGHT))
    assert result.metadata == MASTER.metadata
    assert note in notes


def test_a_sound_notebook_gets_no_note_and_keeps_its_own_cells_in_order():
    notebook = answered(RIGHT)
    add_before(notebook, "bee-answer", "first = 1", new_markdown_cell("My *notes*"))
    add_before(notebook, "bee", "second = 2")
    notebook.cells[2].source = "print('I changed the lesson')"
    result, notes = repaired(notebook)
    assert (sources(result), notes) == (sources(notebook), "")


def test_tags_roles_points_and_outputs_are_dropped():
    notebook = answered(RIGHT)
    test = cell_of(notebook, "bee")
    test.metadata.tags, test.metadata.nbgrader.points = ["skip-execution"], 100
    test.outputs = [nbformat.v4.new_output("execute_result", {"text/plain": "2"})]
    add_before(notebook, "count", "forged = True")
    forged = notebook.cells[place_of(notebook, "count") - 1]
    forged.metadata.update(schedlab={"role": "test"}, nbgrader={"grade": True, "grade_id": "x"})
    result, _ = repaired(notebook)
    assert cell_of(result, "bee").metadata == cell_of(MASTER, "bee").metadata
    assert cell_of(result, "bee").outputs == []
    assert result.cells[place_of(result, "count") - 1].metadata == {}


@pytest.mark.parametrize("is_pasted", [True, False])
def test_a_second_set_up_or_check_runs_where_the_student_put_it(is_pasted):
    notebook = answered(RIGHT)
    setup, check = (deepcopy(cell_of(notebook, key)) for key in ("bee-setup", "bee"))
    setup.id, check.id = "pasted-1", "pasted-2"
    again = (check, setup) if is_pasted else (check.source, setup.source)
    add_before(notebook, "bee", *again, "second_try = True")
    result, notes = repaired(notebook)
    assert (sources(result), notes) == (sources(notebook), "")
    assert place_of(result, "bee-setup") < place_of(result, "bee-answer")
    assert sources(result).index("second_try = True") == place_of(result, "bee") - 1


def test_a_copy_of_an_answer_cell_keeps_its_code():
    notebook = answered(RIGHT)
    copy = deepcopy(cell_of(notebook, "bee-answer"))
    copy.source = "more = 'work'"
    add_before(notebook, "bee", copy)
    assert sources(repaired(notebook)[0]) == sources(notebook)


def test_work_stays_between_its_set_up_and_its_test_when_the_whole_frame_is_deleted():
    notebook = answered(RIGHT)
    add_before(notebook, "bee", "mine = 1")
    for key in ("bee-heading", "bee-setup", "bee-task", "bee-answer", "bee"):
        del notebook.cells[place_of(notebook, key)]
    result, _ = repaired(notebook)
    order = sources(result).index
    assert order("cluster.reset()") < place_of(result, "bee-setup") < order("mine = 1")
    assert order("mine = 1") < place_of(result, "bee")
    assert Cell(cell_of(result, "bee-answer")).is_restored


def test_a_notebook_that_lost_all_metadata_is_matched_by_its_text():
    notebook = answered(RIGHT)
    add_before(notebook, "count-answer", "x = 1")
    add_before(notebook, "bee", 'lab.setup("bee")', 'cluster.run("hornet")')
    cells = [{"cell_type": c.cell_type, "source": c.source} for c in notebook.cells]
    result, notes = repaired({"cells": cells})
    assert (sources(result), notes) == (sources(notebook), "")
    for key in ("spray", "count"):
        assert cell_of(result, f"{key}-answer").source == RIGHT[key]
    del cells[place_of(notebook, "spray-answer")]
    assert repaired({"cells": cells})[1] == "Deleted cells were put back: spray-answer."


@given(st.lists(st.integers(0, len(MASTER.cells) - 1), max_size=40))
def test_any_shuffle_gives_back_the_masters_frame_and_loses_no_answer(places):
    whole = answered(RIGHT)
    cells = [whole.cells[place] for place in [*places, place_of(whole, "bee")]]
    result, _ = repaired({"cells": cells})
    frame = [[c.grade_id for c in Notebook(one).cells if c.grade_id] for one in (result, MASTER)]
    assert frame[0] == frame[1]
    assert {cell.source for cell in cells if Cell(cell).is_answer} <= set(sources(result))


def test_a_raw_cell_cannot_carry_html_into_a_page():
    notebook = answered(RIGHT)
    add_before(notebook, "bee", new_raw_cell("<script>alert(1)</script>"))
    result, _ = repaired(notebook)
    assert "&lt;script&gt;alert(1)" in result.cells[place_of(result, "bee") - 1].source


def test_the_notebook_of_another_lab_is_refused():
    with pytest.raises(Unreadable, match='no exercise from tiny, but from "01-taints"'):
        repaired(build_notebook(find_lab("01-taints")))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_notebook_that_an_editor_saved_again_is_read(encoding):
    text = json.dumps(answered({"bee": "# Zoë’s"}), indent=1, ensure_ascii=False)
    handed = parse_notebook(text.replace("\n", "\r\n").encode(encoding))
    assert "# Zoë’s" in [cell.source for cell in handed.cells]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "it is empty"),
        (as_bytes(MASTER)[:500], "not JSON"),
        (b"PK\x03\x04\xff\x81", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b'{"cells": 3}', "no list of cells"),
        (as_bytes({"cells": [{}] * 1001}), "past the limit of 1000"),
        (as_bytes({"cells": [{"source": "x" * 1_000_001}]}), "1,000,000 characters"),
        (as_bytes({"cells": [], "metadata": {"schedlab": {"format": 2}}}), "Upgrade schedlab"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_says_why(data, reason):
    with pytest.raises(Unreadable, match=reason):
        parse_notebook(data)


def test_links_checks_and_oversized_files_are_not_taken_along(tmp_path):
    folder = tmp_path / "work"
    (folder / "labs").mkdir(parents=True)
    for name in ("tiny.ipynb", "pod.yaml", "labs/exercises.py", "../secret"):
        (folder / name).write_text("text")
    (folder / "link").symlink_to(tmp_path / "secret")
    (folder / "film.mp4").write_bytes(bytes(2**20 + 1))
    submission = read_submission(folder / "tiny.ipynb", limit_mib=1)
    assert submission.files == {"pod.yaml": b"text"}
    assert "film.mp4" in submission.notes[0]
