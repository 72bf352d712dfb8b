"""A kernel that has run nothing else, in a front end that is not JupyterLab."""

import nbformat
from jupyter_client.manager import run_kernel

from schedlab_grader.notebooks.build import build_notebook
from schedlab_grader.notebooks.source import find_lab
from schedlab_grader.practice.progress.overview import overview
from tests.compatibility.folders import release_1_folder
from tests.marking.notebooks import cell_of
from tests.practice.kernels import run_cell

LAB = find_lab("01-taints")


def work(kernel, notebook, key, answer):
    run_cell(kernel, cell_of(notebook, f"{key}-setup").source)
    return run_cell(kernel, answer) + run_cell(kernel, cell_of(notebook, key).source)


def test_an_exercises_three_cells_need_no_other_and_no_file(cluster, tmp_path):
    notebook = build_notebook(LAB)
    with run_kernel(cwd=tmp_path) as kernel:
        assert "NameError" in run_cell(kernel, "cluster")
        blank = cell_of(notebook, "spray-the-workers-answer").source
        assert "Unanswered" in work(kernel, notebook, "spray-the-workers", blank)
        # Between them they use %%apply, WORKERS, cluster and client.
        for key in ("bee-tolerates", "spray-the-workers", "taint-with-the-client"):
            said = work(kernel, notebook, key, LAB.solution(key))
            assert "Passed" in said
            assert "⚠" not in said


def test_only_the_students_own_code_moves_where_they_left_off(cluster, tmp_path):
    notebook = build_notebook(LAB)
    nbformat.write(notebook, tmp_path / "01-taints.ipynb")
    with run_kernel(cwd=tmp_path) as kernel:

        def place_after(*ids):
            for key in ids:
                run_cell(kernel, cell_of(notebook, key).source, key)
            return overview(tmp_path)[0].place

        assert place_after("bee-tolerates-setup") == ""
        run_cell(kernel, "cluster.nodes()", "bee-tolerates-answer")
        assert place_after("one-dash-setup", "one-dash-answer", "one-dash") == "bee-tolerates"


def test_in_release_1s_notebook_any_cell_may_come_first_and_points_last(cluster, tmp_path):
    path = release_1_folder(tmp_path) / "01-taints" / "01-taints.ipynb"
    notebook = nbformat.read(path, 4)
    with run_kernel(cwd=path.parent) as kernel:
        assert "pod/bee created" in run_cell(kernel, f"# Mine\n{LAB.solution('bee-tolerates')}")
        assert "Could not be judged" in run_cell(kernel, 'lab.check("bee-tolerates")')
        cell_of(notebook, "bee-tolerates").outputs = []
        nbformat.write(notebook, path)
        assert "8 of 17 points" in run_cell(kernel, "lab.progress()")
        assert "Unanswered" in work(kernel, notebook, "spray-the-workers", "")
        assert "Passed" in work(kernel, notebook, "one-dash", "lab.answer(taints_left=2)")
        assert "Not right" in work(kernel, notebook, "one-dash", "lab.answer(taints_left=0)")
        assert "Your last check gave 0" in run_cell(kernel, "lab.progress()")
    first = overview(tmp_path)[0]
    assert (first.score, first.heading) == (9, "Exercise 7: One dash")
