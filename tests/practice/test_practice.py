"""A student's own kernel, on a real cluster."""

import re
from contextlib import ExitStack
from functools import partial

import pytest
from jupyter_client.manager import run_kernel

from schedlab import WORKERS
from schedlab.backends.spec import ClusterSpec
from schedlab.polling import poll
from schedlab.ui.banner import Banner, read_banner
from schedlab_grader.notebooks.build import opening_code
from schedlab_grader.notebooks.source import find_lab
from tests.machine import processes
from tests.practice.kernels import run_cell

SPRAY = 'cluster.taint(WORKERS, "spray=mortein:NoSchedule")'
SETUP, CHECK = 'lab.setup("spray-the-workers")', 'lab.check("spray-the-workers")'


@pytest.fixture(scope="module")
def kernels(shared_home, tmp_path_factory):
    """Two kernels, each as a function from a cell's code to all that the cell shows."""

    folder = tmp_path_factory.mktemp("lab")
    with ExitStack() as stack:
        yield [partial(run_cell, stack.enter_context(run_kernel(cwd=folder))) for _ in range(2)]


def opened(run):
    run(opening_code("01-taints", ClusterSpec()).removesuffix("schedlab.board(cluster)"))
    return run


@pytest.fixture
def run(kernels, cluster):
    return opened(kernels[0])


def test_unanswered_then_wrong_then_right(run):
    run(SETUP)
    run("# YOUR ANSWER HERE\n# later")
    assert "Unanswered" in run(CHECK)
    run('cluster.taint("node01", "spray=mortein:NoSchedule")')
    wrong = run(CHECK)
    assert "node02 and node03 has no taint" in wrong
    assert "Hint 2" in wrong
    assert "keep off" not in wrong
    run("!kubectl taint nodes node02 node03 spray=mortein:NoSchedule")
    right = run(CHECK)
    assert "Passed: 1 of 1 point" in right
    assert "keep off" in right
    assert "Hint" not in right
    assert "⚠" not in right
    assert re.search(r"Spray the workers\s+✓ passed", run("lab.progress()"))


def test_the_first_cell_again_does_not_end_the_exercise(run):
    run(SETUP)
    run(SPRAY)
    said = opened(run)(CHECK)
    assert "Passed" in said
    assert "⚠" not in said


def test_looking_is_not_answering(run):
    run('lab.setup("read-why")')
    run('cluster.explain("moth")')
    run("!kubectl describe node node02 | grep taint")
    run('print(cluster.explain("moth"))\nlab.answer(node02=..., node03=...)')
    said = run('lab.check("read-why")')
    assert "Unanswered" in said
    assert "Hint 1" in said


def test_names_in_one_pair_of_quotes_are_pointed_out(run):
    run('lab.setup("where-pods-can-go")')
    advice = 'Give each item its own: nodes=["node01", "node03"]'
    assert advice in run('lab.answer(nodes=["node01, node03"])')
    assert advice in run('lab.check("where-pods-can-go")')


def test_the_board_is_told_of_the_exercise_and_of_what_a_failure_names(run, cluster):
    home = cluster.connection.home
    run(SETUP)
    assert read_banner(home).title == "Exercise 2: Spray the workers"
    run('cluster.taint("node01", "spray=mortein:NoSchedule")')
    run(CHECK)
    banner = read_banner(home)
    assert (banner.result, banner.nodes) == ("Not right: 0 of 1 point", ["node02", "node03"])
    run('lab.check("bee-tolerates")')
    assert read_banner(home) == banner
    cluster.reset()
    assert read_banner(home) == Banner()


def test_one_cell_may_hold_the_set_up_the_answer_and_the_check(run):
    assert "Passed" in run(f"{SETUP}\n{SPRAY}\n{CHECK}")


def test_a_step_taken_outside_the_cells_is_pointed_out(run, cluster):
    run(SETUP)
    cluster.taint("node03", "spray=mortein:NoSchedule")
    run('cluster.taint(["node01", "node02"], "spray=mortein:NoSchedule")')
    said = run(CHECK)
    assert "Passed" in said
    assert "a terminal left the taint spray=mortein:NoSchedule on node03." in said
    assert "into the answer cell" in said


def test_a_step_that_was_undone_again_is_not(run, cluster):
    run(SETUP)
    cluster.cordon("node01")
    run("cluster.nodes()")
    cluster.uncordon("node01")
    run(SPRAY)
    assert "⚠" not in run(CHECK)


def test_a_second_lab_taking_the_cluster_is_not_a_wrong_answer(run, kernels):
    run(SETUP)
    run(SPRAY)
    opened(kernels[1])('lab.setup("bee-tolerates")')
    assert "Could not be judged" in run(CHECK)


def test_another_kernel_goes_on_with_the_attempt(run, kernels):
    run(SETUP)
    run(SPRAY)
    assert "Passed" in opened(kernels[1])(CHECK)


def test_a_crash_is_told_and_mended_and_never_a_wrong_answer(run, shared_home):
    run(SETUP)
    run(SPRAY)
    processes(shared_home)["kube-scheduler"].kill()
    assert poll(shared_home.has_crashed, 60)
    said = run("!kubectl get nodes -o name")
    assert "kube-scheduler was killed" in said
    assert all(f"node/{name}" in said for name in WORKERS)
    assert "Could not be judged" in run(CHECK)
    run(SETUP)
    run(SPRAY)
    assert "Passed" in run(CHECK)


def test_a_prediction_can_be_changed_and_checked_again(run):
    run('lab.setup("one-dash")')
    run("lab.answer(taints_left=0)")
    assert "Not right" in run('lab.check("one-dash")')
    run('lab.answer(taints_left=" 2 ")')
    assert "Passed" in run('lab.check("one-dash")')


def test_a_leftover_of_a_corrected_patch_is_named(kernels, cluster):
    run, lab = kernels[0], find_lab("08-spread")
    run(opening_code(lab.name, lab.spec).removesuffix("schedlab.board(cluster)"))
    right, cell = lab.solution("zones-and-hosts"), "zones-and-hosts-answer"
    run('lab.setup("zones-and-hosts")', "zones-and-hosts-setup")
    run(right.replace("hostname", "hostName"), cell)
    run(right, cell)
    said = run('lab.check("zones-and-hosts")', "zones-and-hosts")
    assert "Not right" in said
    assert "Before you edited it, a cell changed the Deployment shop." in said
    assert "Run the set-up cell again" in said


POD = "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec:\n  containers: [{name: c, image: i}]\n"
MISTAKES = {
    f"%%apply\n{POD}  tolerationz: []": r"(?s)[Ll]ine 7.*tolerations",
    'cluster.taint("node01", "a=b:Noschedule")': 'Did you mean "NoSchedule"',
    'cluster.core.read_node("node1")': 'nodes "node1" not found',
    'client.V1Toleration(key="a", efect="NoSchedule")': r'efect.*Did you mean "effect"',
    'client.V1Taint(key="a", value="b")': "V1Taint needs effect",
    'cluster.core.patch_node("node01", {"spec": {"taint": []}})': 'unknown field "spec.taint"',
    'lab.answer("Pending")': "Name each answer",
    f"# Mine\n\n%%apply\n{POD}  tolerationz: []": r"(?s)[Ll]ine 9.*tolerations",
    f"cluster.nodes()\n%%apply\n{POD}": "on line 2. Move the code above it",
    POD: "put %%apply above it",
    'cluster.run("p", nodeSelector={"a": "b"})': 'Did you mean "node_selector"',
    'cluster.run("p", tolerations=[{"key": "*"}])': "operator: Exists",
    "%%sh\nkubectl get pod nobody": r"(?s)not found.*last command failed",
    f"%%apply\n{POD}%%apply\n{POD}": "Line 7: A cell has only one %%apply",
    "kubectl get pods": "!kubectl",
    "lab.answer(nodes=[node01])": 'node01 needs quotes, since it is text: "node01"',
    'cluster.cordon(["node01, node03"])': r'own quotes: \["node01", "node03"\]',
}


@pytest.mark.parametrize(("code", "message"), MISTAKES.items(), ids=range(len(MISTAKES)))
def test_a_mistake_gets_a_few_lines_and_no_traceback(run, code, message):
    said = run(code)
    assert re.search(message, said)
    assert len(said.splitlines()) <= 8
    assert "Traceback" not in said


def test_a_lost_try_says_once_to_start_over(run):
    run('lab.setup("open-the-control-plane")')
    run('cluster.taint("node01", "spray-")', "answer")
    run('cluster.taint("node01", "spray=mortein:NoSchedule")', "answer")
    said = run('lab.check("open-the-control-plane")')
    assert "cannot get full marks" in said
    assert said.count("set-up cell") == 1


def test_a_fix_in_an_exercise_does_not_pass_for_its_answer(run):
    run('lab.setup("bee-tolerates")')
    assert "knows nothing of your task" in run('cluster.explain("mosquito")')


def test_an_answer_under_a_wrong_name_is_not_blamed(run):
    run('lab.setup("where-pods-can-go")')
    run('lab.answer(ndoes=["node01"])', "answer")
    run('lab.answer(nodes=["controlplane"])', "answer")
    said = run('lab.check("where-pods-can-go")')
    assert "Your answer for nodes should match" in said and "⚠" not in said


NEW_POD = 'cluster.core.create_namespaced_pod("default", {"metadata": {"name": "p"}, "spec": spec})'
CLASS = (
    "%%apply\napiVersion: scheduling.k8s.io/v1\nkind: PriorityClass\nmetadata: {name: c}\nvalue: "
)
SELECT = """!kubectl patch pod q -p '{"spec": {"nodeSelector": {"a": "b"}}}'"""
# A cell, the same cell corrected, and what the first has done. They share one scene.
REPEATS = [
    ('cluster.taint("node01", "spray-")', None, "spray=mortein:NoSchedule on node01"),
    ("!kubectl taint nodes node02 spray:NoSchedule-", None, "NoSchedule on node02"),
    ("!kubectl taint nodes node03 a=b:NoSchedule", None, "the taint a=b:NoSchedule on node03"),
    ('cluster.label("node01", "a=b")', 'cluster.label("node01", "a=c")', "a=b on node01"),
    ("!kubectl label node node02 c=d", "!kubectl label node node02 c=e", "c=d on node02"),
    ('cluster.label("node01", "kubernetes.io/os-")', None, "os=linux on node01"),
    (
        "!kubectl label node node02 kubernetes.io/arch-",
        None,
        "removed the label kubernetes.io/arch",
    ),
    ('cluster.delete("wasp")', None, "removed the Pod wasp"),
    (f'spec = {{"containers": [{{"name": "c", "image": "i"}}]}}\n{NEW_POD}', None, "the Pod p"),
    ("!kubectl run q --image=i", None, "added the Pod q"),
    ("pass", SELECT, "the Pod q"),
    ("%%sh\nkubectl create deployment d --image=i\ntrue", None, "the Deployment d"),
    (f"{CLASS}1", f"{CLASS}2", "the PriorityClass c"),
]


def test_a_step_that_was_already_taken_asks_for_the_set_up(run):
    run('lab.setup("mend-the-wasp")')
    for first, second, step in REPEATS:
        assert "set-up" not in run(first)
        said = run(second or first)
        assert re.search(rf"Since the set-up, .*{step}(?s:.*)Run the set-up cell again", said)
    for unrelated in (
        'cluster.taint("controlplane", "spray-")',
        'cluster.taint("node03", "sprya-")',
        "!kubectl get pod wasp",
        'cluster.delete("hornet")',
    ):
        assert "set-up" not in run(unrelated)
