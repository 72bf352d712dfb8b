"""One notebook makes every ordinary mistake, each in an exercise of its own."""

import json

import pytest

from schedlab_grader.notebooks.build import build_notebook
from schedlab_grader.notebooks.source import LabSource
from tests.marking.notebooks import RIGHT, add_before, answered, cell_of, marked, scores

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


def lab_of(folder, keys):
    folder.mkdir()
    tasks = (
        f'<!-- #region task="{key}" -->\nSpray.\n<!-- #endregion -->\n\n'
        f'```python answer="{key}"\n# HERE\n```\n'
        for key in keys
    )
    (folder / "lab.md").write_text("\n".join(["# Mishaps\n", *tasks]))
    (folder / "exercises.py").write_text(
        f"""
from schedlab_grader import Lab
lab = Lab()
for key in {keys!r}:
    @lab.exercise(points=1, id=key)
    class Spray:
        def check(self, expect):
            expect.nodes("node01").tainted("spray=mortein:NoSchedule")
            expect.nodes(["node02", "node03"]).unchanged()
"""
    )
    return LabSource(folder)


@pytest.fixture(scope="module")
def marks(tmp_path_factory):
    answers = {}
    for key, (code, _) in COSTLY.items():
        answers |= {key: code, f"after-{key}": SPRAY_IT}
    answers |= {key: f"{code}\n{SPRAY_IT}" for key, code in FREE.items()}
    answers |= {"wreck": WRECK, "after-wreck": SPRAY_IT}
    answers |= {"replay": "x = cluster.taint('node02', TAINT)", "after-replay": SPRAY_IT}
    lab = lab_of(tmp_path_factory.mktemp("labs") / "mishaps", list(answers))
    notebook = answered(answers, build_notebook(lab))
    add_before(notebook, "loop-heading", HELPERS)
    rescue = "import os; os._exit(1)"
    add_before(notebook, "after-replay-answer", rescue, "api = cluster")
    return marked(notebook, lab, cell_seconds=30)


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


def test_a_cluster_that_dies_is_not_a_wrong_answer_and_is_replaced(tmp_path):
    lab = lab_of(tmp_path / "fragile", ["first", "second"])
    with (lab.folder / "exercises.py").open("a") as file:
        file.write(
            """
from dataclasses import replace
from schedlab.backends import lifecycle
stop = lambda cluster: lifecycle.down(cluster._home)
lab.exercises["first"] = replace(lab.exercises["first"], trial=stop)
"""
        )
    answers = {"first": "lab.answer(a=1)", "second": RIGHT["spray"]}
    marks = marked(answered(answers, build_notebook(lab)), lab)
    assert scores(marks) == {"first": None, "second": 1}
    assert marks.score is None
    assert "first could not be judged" in marks.problem
