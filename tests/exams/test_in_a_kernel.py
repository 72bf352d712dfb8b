"""What an exam's notebook tells a student, and how nbgrader's own command and Dask mark it."""

import json
import os
import shutil
from contextlib import ExitStack

import nbformat
import pytest
from jupyter_client.manager import run_kernel
from nbgrader.converters import Autograde, GenerateAssignment

from schedlab.files import read_json
from schedlab.polling import poll
from tests.classroom.courses import PATIENCE_SECONDS
from tests.classroom.test_workers import dask
from tests.commands import run, schedlab
from tests.compatibility.folders import release_2_exam
from tests.exams.sitting import filled_in, paper_of, solutions_of
from tests.marking.notebooks import cell_of
from tests.practice.kernels import run_cell

RENAMED = "midterm (1).ipynb"
KEY = "reserve-a-node"
OPENING = 'from schedlab_grader import open_lab\nlab = open_lab("midterm")\n'
SET_UP = f'{OPENING}lab.setup("{KEY}")'
CHECK = f'lab.check("{KEY}")'
STUCK = 'cluster.run("stuck", node_selector={"a": "b"}); print(cluster.explain("stuck"))'


def handed_out(course, folder, *options):
    course.call("exam", "midterm", "--topic", "own-node", *options)
    course.convert(GenerateAssignment)
    (folder / "Downloads").mkdir()
    shutil.copy(course.path("release"), folder / "Downloads" / RENAMED)
    return folder / "Downloads"


def task_of(course, student):
    return paper_of(course, student)["tasks"][KEY]["text"]


def test_a_student_names_themselves_once_and_learns_only_that_it_ran(course, cluster, tmp_path):
    folder, right = handed_out(course, tmp_path), solutions_of(course, "ann")[KEY]
    with run_kernel(cwd=folder) as kernel:
        assert "Say who you are first" in run_cell(kernel, SET_UP)
        assert '"zed" is not on the roster' in run_cell(kernel, 'lab.identify("zed")')
        assert "paper of bob (B. R.)" in run_cell(kernel, 'lab.identify("bob")')
        assert task_of(course, "bob") in run_cell(kernel, SET_UP)
        run_cell(kernel, 'lab.identify("ann")')
        assert "Nothing to check" in run_cell(kernel, CHECK)
    with run_kernel(cwd=folder) as kernel:
        assert task_of(course, "ann") in run_cell(kernel, SET_UP)
        assert "No answer has run" in run_cell(kernel, CHECK)
        said = []
        for answer in (right, 'cluster.cordon("node01")', "cluster.cordon('node99')"):
            run_cell(kernel, SET_UP)
            run_cell(kernel, answer)
            said.append(run_cell(kernel, CHECK))
        assert said[0] == said[1]
        assert "Your answer ran." in said[0]
        assert "stopped with an error" in said[2]
    with run_kernel(cwd=folder) as kernel:
        assert "stopped with an error" in run_cell(kernel, OPENING + CHECK)
        cluster.cordon("node03")
        assert "The board or a terminal " in run_cell(kernel, CHECK)
        explained = run_cell(kernel, f"{SET_UP}\n{STUCK}")
        assert "No fix is offered in an exam" in explained
        assert "Smallest fix" not in explained + schedlab("explain", "stuck").stdout
        cluster.run("lost", spec={"schedulerName": "default-schedular"})
        told = schedlab("explain", "lost").stdout + schedlab("explain").stdout
        assert "default-schedular" in told and "default-scheduler" not in told
        assert "0 of 1 exercises have an answer" in run_cell(kernel, "lab.progress()")
    assert "only its course can mark" in schedlab("check", folder / RENAMED, check=False).stderr
    cluster.reset()
    cluster.run("stuck", node_selector={"a": "b"})
    assert cluster.explain("stuck").fix


def test_jupyterhub_names_them_and_homework_has_live_checks(course, cluster, tmp_path):
    folder = handed_out(course, tmp_path, "--live-checks")
    with run_kernel(cwd=folder, env=os.environ | {"JUPYTERHUB_USER": "cy"}) as kernel:
        assert task_of(course, "cy") in run_cell(kernel, SET_UP)
        assert "paper of cy" in run_cell(kernel, 'lab.identify("")')
        assert 'knows you as "cy"' in run_cell(kernel, 'lab.identify("ann")')
        assert "Smallest fix" in run_cell(kernel, STUCK)
        assert "Hint 1" in run_cell(kernel, CHECK)
        run_cell(kernel, SET_UP)
        run_cell(kernel, solutions_of(course, "cy")[KEY])
        assert "Passed: 2 of 2 points" in run_cell(kernel, CHECK)
        course.call("update", "midterm", "--points", f"{KEY}=5")
        shutil.copy(course.path("release"), folder / RENAMED)
        assert "5 of 5 points" in run_cell(kernel, "lab.progress()")
        assert "Passed: 5 of 5 points" in run_cell(kernel, CHECK)


BAD, GOOD = "kubectl cordon node99", "kubectl cordon node01"
FAILING = {
    f"!{BAD}": BAD,
    f"!{BAD}\n!{GOOD}": BAD,
    f"!{BAD} | cat": BAD,
    f"said = !{BAD}": BAD,
    f"%%sh\n{BAD}\n{GOOD}": BAD,
    f"%%bash\n{BAD}\n{GOOD}": BAD,
    f"!kubctl get pods\n!{GOOD}": "kubctl get pods",
    f"%%sh\nkubctl get pods\n{GOOD}": "not found",
    f"%%bash\nkubctl get pods\n{GOOD}": "not found",
    "%%apply\napiVersion: v1\nkind: Pod\nmetadata: {name: p}": "stopped with an error",
}


def test_a_failed_command_is_never_an_answer_that_ran(course, cluster, tmp_path):
    with run_kernel(cwd=handed_out(course, tmp_path)) as kernel:
        run_cell(kernel, f'{OPENING}lab.identify("ann")')
        run_cell(kernel, SET_UP)
        for code, named in FAILING.items():
            run_cell(kernel, code, "answer")
            run_cell(kernel, "!kubectl get nodes", "a-look")
            said = run_cell(kernel, CHECK, KEY)
            assert named in said, code
            assert "Your answer ran" not in said
        # Watching the commands leaves their variables and braces as IPython treats them.
        code = "def f(n):\n    !kubectl get node {n} -o jsonpath='<{{.kind}}>' | head\nf('node01')"
        assert "<Node>" in run_cell(kernel, code, "answer")
        assert "Your answer ran." in run_cell(kernel, CHECK, KEY)


@pytest.mark.cluster
def test_validate_says_that_nothing_was_judged(course, tmp_path):
    folder = handed_out(course, tmp_path)
    nbformat.write(filled_in(course, "ann", {KEY: f"!{GOOD}"}), folder / RENAMED)
    said = run("nbgrader", "validate", RENAMED, "--Execute.timeout=300", cwd=folder).stdout
    assert "Nothing was judged" in said
    assert "This says nothing of your mark.\n    Your answer ran." in said
    assert "Success" not in said


def test_an_exam_with_its_papers_beside_it_still_opens(cluster, tmp_path):
    folder = release_2_exam(tmp_path)
    notebook = nbformat.read(folder / "midterm.ipynb", 4)
    with run_kernel(cwd=folder) as kernel:
        assert "paper of ann" in run_cell(kernel, f'{OPENING}lab.identify("ann")')
        assert "0 of 3 exercises have an answer" in run_cell(kernel, "lab.progress()")
        first = next(cell for cell in notebook.cells if "lab.setup(" in cell.source)
        assert "The scene is set" in run_cell(kernel, first.source)


@pytest.mark.cluster
def test_the_formgraders_autograde_and_dask_mark_each_their_own_paper(course, tmp_path):
    handed_out(course, tmp_path)
    solved = course.call("solution", "midterm", "--student", "ann").stdout
    course.hand_in("ann", solved.encode())
    course.convert(Autograde)
    answer = f"{STUCK}\n!{solutions_of(course, 'bob')[KEY].splitlines()[1]}"
    course.hand_in("bob", filled_in(course, "", {KEY: answer}))
    with ExitStack() as stack:
        stack.enter_context(dask(tmp_path, "scheduler", "--port=0"))
        stack.enter_context(dask(tmp_path, "worker", "--nthreads=1", "--no-nanny"))
        assert poll(lambda: read_json(tmp_path / "scheduler.json"), PATIENCE_SECONDS)
        done = course.grade("--dask", read_json(tmp_path / "scheduler.json")["address"])
    assert "1 to grade, 1 unchanged" in done.stderr
    assert course.marks() == {"ann": 2, "bob": 2, "cy": "missing", "dee": "missing"}
    marked = nbformat.read(course.path("autograded", "bob"), 4)
    assert "No fix is offered in an exam" in json.dumps(cell_of(marked, f"{KEY}-answer").outputs)


@pytest.mark.cluster
def test_verify_proves_the_guides_variants_and_sits_every_paper(course, tmp_path):
    (proof,) = json.loads(course.teach("verify", "own-node", "--seeds", "2", "--json").stdout)
    assert (proof["variants"]["distinct_but_for_names"], proof["variants"]["copies"]) == (6, 2)
    handed_out(course, tmp_path)
    answers = course.root / "exams/midterm/labs/own-node/answers.md"
    team = task_of(course, "dee").split("team=")[1].split("`")[0]
    broken = f'kubectl taint nodes {{{{ "node09" if team == "{team}" else node }}}}'
    answers.write_text(answers.read_text().replace("kubectl taint nodes {{ node }}", broken))
    done = course.teach("verify", "midterm", check=False)
    assert done.returncode == 1
    assert "On the paper of dee, the solution: Not right" in done.stdout
    assert "the blank" not in done.stdout
