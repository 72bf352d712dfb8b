"""An attempt outlives the kernel that began it."""

import pytest
from jupyter_client.manager import start_new_kernel

from schedlab.backends.ledger import has_ended
from schedlab.polling import poll
from schedlab.ui.banner import read_banner
from schedlab_grader.notebooks.build import opening_code
from schedlab_grader.notebooks.source import find_lab
from tests.machine import journal_writers
from tests.practice.kernels import run_cell

LAB = find_lab("04-cordon-drain")


class Notebook:
    def __init__(self, folder):
        self.manager, self.kernel = start_new_kernel(cwd=folder)
        self.open(LAB)

    def open(self, lab):
        self.opening = opening_code(lab.name, lab.spec).removesuffix("schedlab.board(cluster)")
        self.run(self.opening)

    def run(self, code, cell=None):
        return run_cell(self.kernel, code, cell)

    def set_up(self, key):
        self.key = key
        self.run(f'lab.setup("{key}")', f"{key}-setup")

    def answer(self, code):
        self.run(code, f"{self.key}-answer")

    def check(self):
        return self.run(f'lab.check("{self.key}")', self.key)

    def restart(self):
        self.manager.restart_kernel()
        self.kernel.wait_for_ready(300)
        self.run(self.opening, "open-lab")


@pytest.fixture
def notebook(cluster, tmp_path):
    notebook = Notebook(tmp_path)
    yield notebook
    notebook.kernel.stop_channels()
    notebook.manager.shutdown_kernel(now=True)


def test_it_is_judged_with_its_history(notebook):
    notebook.set_up("evict-from-python")
    notebook.restart()
    assert "Unanswered" in notebook.check()
    notebook.answer(LAB.solution("evict-from-python"))
    notebook.restart()
    said = notebook.check()
    assert "Passed" in said
    assert "⚠" not in said

    notebook.set_up("evict-from-python")
    notebook.answer("!kubectl delete pods --field-selector spec.nodeName=node01")
    notebook.restart()
    assert "deleted directly" in notebook.check()


def test_it_outlives_the_kernel_on_a_labs_own_nodes_with_a_second_scheduler(notebook):
    notebook.open(lab := find_lab("13-scoring-profiles"))
    notebook.set_up("pack-the-batch")
    notebook.answer(lab.solution("pack-the-batch"))
    notebook.restart()
    assert "Passed" in notebook.check()


def test_each_step_keeps_its_author(notebook, cluster):
    notebook.set_up("close-one-open-one")
    notebook.answer('cluster.cordon("node02")')
    cluster.uncordon("node03")
    notebook.restart()
    said = notebook.check()
    assert "Passed" in said
    assert "The board or a terminal removed a cordon on node03." in said


def test_a_prediction_can_be_checked_again(notebook):
    notebook.set_up("past-the-cordon")
    notebook.answer(LAB.solution("past-the-cordon"))
    assert "Passed" in notebook.check()
    notebook.restart()
    assert "Passed" in notebook.check()


def test_the_board_agrees_when_the_history_is_lost(notebook, shared_home):
    notebook.set_up("close-one-open-one")
    for writer in journal_writers(shared_home):
        writer.kill()
    assert poll(lambda: all(map(has_ended, journal_writers(shared_home))), 60)
    notebook.restart()
    assert "Run this exercise's set-up cell" in notebook.check()
    assert read_banner(shared_home).result == "Could not be judged"
