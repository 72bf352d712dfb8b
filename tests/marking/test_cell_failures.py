"""One notebook makes every ordinary mistake, each in an exercise of its own."""

import json

import pytest

from schedlab_grader.notebooks.build import build_notebook
from tests.marking.notebooks import (
    RIGHT,
    add_before,
    answered,
    cell_of,
    lab_with,
    marked,
    place_of,
    printed,
    scores,
)

pytestmark = pytest.mark.cluster
SPRAY_IT = "spray(api)"
COSTLY = {
    "loop": ("while True: pass", "stopped after"),
    "exit": ("exit()", "told the kernel to exit"),
    "crash": ("import os; os._exit(1)", "The kernel died"),
    "hog": ("hoard = []\nwhile True: hoard.append(bytearray(2**24))", "memory"),
}
FREE = {
    "warning": "import sys, warnings; warnings.warn('careful'); print('oh', file=sys.stderr)",
    "flood": "print('x' * 5_000_000)\nfor n in range(80): display(n)",
    "question": "try: input()\nexcept Exception: pass",
}
# Only a kernel that got all three back after a restart can run SPRAY_IT.
HELPERS = """
TAINT = "spray=mortein:NoSchedule"
api = schedlab.connect()
def spray(where): where.taint("node01", TAINT)
"""
WRECK = "cluster.run('litter')\n!kubectl delete node node03\n!kubectl delete ds --all -A"


WRITE = """
%%writefile kept.txt
first
"""
EDIT = """
!echo second >> kept.txt; echo changed > handed-in.txt; rm unwanted.txt
!echo home > ~/home.txt; truncate -s 1T holes; mkfifo pipe
!kubectl config set-context --current --namespace=kube-public
"""
READ = """
!cat kept.txt handed-in.txt ~/home.txt; ls
!kubectl config view --minify -o jsonpath='{{..namespace}}'
"""
EXERCISES = """
from schedlab.backends import lifecycle
from schedlab_grader import Lab

class Spray:
    def check(self, expect):
        expect.nodes("node01").tainted("spray=mortein:NoSchedule")
        expect.nodes(["node02", "node03"]).unchanged()

class Fatal(Spray):
    def scene(self, cluster):
        self.home = cluster.connection.home

    def check(self, expect):
        lifecycle.down(self.home)
        expect.explain("bee")

class FatalOnce:
    has_failed = False

    def trial(self, cluster):
        if not self.has_failed:
            self.has_failed = True
            lifecycle.down(cluster.connection.home)

    def check(self, expect):
        expect.answer("a", 1)

lab = Lab()
"""


@pytest.fixture(scope="module")
def marks(tmp_path_factory):
    answers = {}
    for key, (code, _) in COSTLY.items():
        answers |= {key: code, f"after-{key}": SPRAY_IT}
    answers |= {key: f"{code}\n{SPRAY_IT}" for key, code in FREE.items()}
    answers |= {"wreck": WRECK, "after-wreck": SPRAY_IT}
    answers |= {"replay": "x = cluster.taint('node02', TAINT)", "after-replay": SPRAY_IT}
    answers |= {"files": "os = __import__('os'); os._exit(1)"}
    folder = tmp_path_factory.mktemp("labs") / "mishaps"
    lab = lab_with(folder, EXERCISES, dict.fromkeys(answers, "Spray"))
    notebook = answered(answers, build_notebook(lab))
    add_before(notebook, "loop-heading", HELPERS)
    rescue = "import os; os._exit(1)"
    add_before(notebook, "after-replay-answer", rescue, "api = cluster")
    add_before(notebook, "after-loop-heading", WRITE.lstrip())
    add_before(notebook, "files-answer", EDIT)
    add_before(notebook, "files", READ)
    files = {"handed-in.txt": b"as handed in", "unwanted.txt": b""}
    return marked(notebook, lab, files=files, cell_seconds=15)


@pytest.mark.parametrize("key", COSTLY)
def test_it_costs_only_its_own_exercise(marks, key):
    assert (scores(marks)[key], scores(marks)[f"after-{key}"]) == (0, 1)
    assert any(f"(in {key})" in note and COSTLY[key][1] in note for note in marks.notes)


@pytest.mark.parametrize("key", FREE)
def test_it_costs_nothing(marks, key):
    assert scores(marks)[key] == 1
    assert len(json.dumps(cell_of(marks.notebook, f"{key}-answer"))) < 100_000


def test_a_wrecked_cluster_is_a_wrong_answer_and_spoils_no_other(marks):
    assert (scores(marks)["wreck"], scores(marks)["after-wreck"], marks.problem) == (0, 1, "")


def test_a_restart_does_not_repeat_an_earlier_change_in_this_scene(marks):
    assert scores(marks)["after-replay"] == 1


def test_files_and_the_chosen_namespace_outlive_the_kernel(marks):
    said = printed(marks.notebook.cells[place_of(marks.notebook, "files") - 1]).split()
    assert said[:4] == ["first", "second", "changed", "home"]
    assert said[4:] == ["handed-in.txt", "holes", "kept.txt", "pipe", "kube-public"]


def test_a_cluster_that_dies_is_not_a_wrong_answer_and_is_replaced(tmp_path):
    classes = {"first": "Fatal", "second": "FatalOnce", "third": "Spray"}
    lab = lab_with(tmp_path / "fragile", EXERCISES, classes)
    answers = {
        "first": f"open('taint.txt', 'w').write('spray=mortein:NoSchedule')\n{RIGHT['spray']}",
        "second": "lab.answer(a=1)",
        "third": "!kubectl taint nodes node01 `cat taint.txt`",
    }
    notebook = answered(answers, build_notebook(lab))
    add_before(notebook, "second-heading", "cluster.nodes()")
    marks = marked(notebook, lab)
    assert scores(marks) == {"first": None, "second": 1, "third": 1}
    assert marks.score is None
    assert marks.problem.startswith("first could not be judged. The cluster does not answer")
    assert marks.problem.endswith("Grade this submission again.")
    assert "does not answer" in marks.cell_errors[0]
    assert "`schedlab" not in json.dumps(marks.notebook.cells[:-2])
