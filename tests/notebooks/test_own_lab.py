"""The worked example in docs/instructors/writing-labs.md, taken from that page."""

import json
import re
import shutil

import nbformat
import pytest

from schedlab import InputError
from schedlab_grader.notebooks.build import build_notebook
from schedlab_grader.notebooks.changes import changed
from schedlab_grader.notebooks.handout import carried_files, with_files
from schedlab_grader.notebooks.source import LabSource, find_lab
from tests.commands import DOCS, run, run_documented, schedlab, write_guides_lab
from tests.marking.notebooks import step_of

PAGE = DOCS / "instructors/writing-labs.md"


@pytest.fixture
def course(tmp_path):
    return write_guides_lab("quiet-node", tmp_path / "course")


def edit(course, name, old, new):
    path = course / "labs" / "quiet-node" / name
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.cluster
def test_it_is_proven_released_checked_and_graded(course):
    said = run_documented(PAGE, cwd=course)
    assert "1 of 1 exercises proven" in said
    assert "caught, 1 listed as right, 0 unexplained survivors" in said
    assert "1 of 1 exercises proven" in schedlab("teach", "verify", "quiet-node", cwd=course).stdout
    run("nbgrader", "generate_assignment", "quiet-node", cwd=course)
    handed_in = course / "submitted" / "ada" / "quiet-node"
    shutil.copytree(course / "release" / "quiet-node", handed_in)
    assert [path.name for path in handed_in.iterdir()] == ["quiet-node.ipynb"]
    notebook = nbformat.read(handed_in / "quiet-node.ipynb", 4)
    (answer,) = (cell for cell in notebook.cells if step_of(cell)[0] == "answer")
    assert answer.source == "# YOUR ANSWER HERE"
    answer.source = 'cluster.cordon("node02")'
    # The student's copy of the check has no say in the mark.
    forged = with_files(notebook, carried_files(notebook) | {"exercises.py": b"raise SystemExit"})
    nbformat.write(forged, handed_in / "quiet-node.ipynb")

    marks = schedlab("check", "quiet-node.ipynb", "--json", cwd=handed_in).stdout
    assert json.loads(marks)["score"] == 2
    run("nbgrader", "autograde", "quiet-node", cwd=course)
    assert re.search(r"ada,.*quiet-node,2,2,graded", schedlab("teach", "export", cwd=course).stdout)
    assert "handout" not in (course / "autograded/ada/quiet-node/quiet-node.ipynb").read_text()


@pytest.mark.cluster
def test_the_proof_fails_for_a_check_that_lets_wrong_answers_through(course):
    edit(
        course,
        "exercises.py",
        'expect.nodes("node02").cordoned().unchanged(apart_from="cordon")',
        "",
    )
    edit(course, "answers.md", "it was evicted", "some other words")
    edit(course, "answers.md", "!kubectl cordon node02", "!kubectl cordon node03")
    done = schedlab("teach", "verify", "quiet-node", cwd=course, check=False)
    assert done.returncode == 1
    for problem in ("blank passed", "scored 0, not 2", 'without "some other words"'):
        assert problem in done.stdout


LISTED = """
<!-- #region mutants="close-a-node" -->
- `node02: a stray l*`: Suppose that the task allowed it.
- `node02: cordon left out`: This is not right at all,
  and its reason takes two lines.
- `node09: anything`: There is no such mutant.
<!-- #endregion -->

```python solution="""


@pytest.mark.cluster
def test_mutants_find_the_gaps_that_the_wrong_answers_miss(course):
    edit(course, "exercises.py", '.unchanged(apart_from="cordon")', "")
    crash = 'assert expect.now.node("controlplane")["spec"]["taints"]\n        expect.nodes(["con'
    edit(course, "exercises.py", 'expect.nodes(["con', crash)
    edit(course, "answers.md", "```python solution=", LISTED)
    done = schedlab("teach", "verify", "quiet-node", "--mutants", "--json", cwd=course, check=False)
    (proof,) = json.loads(done.stdout)
    verdicts = {mutant["name"]: mutant["verdict"] for mutant in proof["mutants"]}
    untainted = "controlplane: taint node-role.kubernetes.io/control-plane:NoSchedule removed"
    assert verdicts["pod/owl: deleted"] == "caught"
    assert {name: verdict for name, verdict in verdicts.items() if verdict != "caught"} == {
        "node02: a stray label": "right",
        "node02: a stray taint": "survived",
        "node02: cordon left out": "rejected",
        untainted: "unjudged",
    }
    named = [re.search("`(.*?)`", problem)[1] for problem in proof["problems"]]
    others = ["node02: a stray taint", "node02: cordon left out", "node09: anything"]
    assert sorted(named) == [untainted, *others]
    assert done.returncode == 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"close-a-node"', '"close-a-nod"', 'Did you mean "close-a-node"'),
        (": There is no such mutant.", "", "why it is right"),
    ],
)
def test_a_slip_in_the_list_of_mutants_is_named(course, old, new, message):
    edit(course, "answers.md", "```python solution=", LISTED.replace(old, new))
    with pytest.raises(InputError, match=message):
        assert find_lab("quiet-node", course).right_mutants


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("lab.md", 'answer="close-a-node"', 'answer="close"', "one task and then one answer"),
        ("exercises.py", "lab = Lab()", "lab = Lab(", "does not load"),
        ("exercises.py", "points=2", "points=0", "points above 0"),
        ("answers.md", 'solution="', 'solved="', "needs solution="),
    ],
)
def test_a_slip_in_the_source_is_named(course, name, old, new, message):
    edit(course, name, old, new)
    with pytest.raises(InputError, match=message):
        build_notebook(find_lab("quiet-node", course), solutions=True)


def test_the_guide_quotes_the_new_lab_and_no_lab_is_overwritten(course):
    schedlab("teach", "new", "mine", cwd=course)
    written = "".join(path.read_text() for path in (course / "labs/mine").iterdir())
    first_page = PAGE.read_text().partition("\n## ")[0]
    for quoted in re.findall(r"(?ms)^```python[^\n]*\n(.*?)^```$", first_page):
        assert all(line in written for line in quoted.splitlines())
    for name in ("quiet-node", "01-taints", "drills", "../up", "My Lab"):
        assert schedlab("teach", "new", name, cwd=course, check=False).returncode == 2
    assert sorted(path.name for path in (course / "labs").iterdir()) == ["mine", "quiet-node"]


SOLUTION = "spec:\n  tolerations:\n  - key: a\n    value: b\n  replicas: 2"


@pytest.mark.parametrize(
    ("change", "result"),
    [
        ("- 2\n+ 3", SOLUTION.replace("2", "3")),
        (
            "- - key: a\n-   value: b\n+ - key: c\n+   effect: d",
            SOLUTION.replace("a\n    value: b", "c\n    effect: d"),
        ),
        (
            "-     value: b\n+     value: b\n+     effect: d",
            SOLUTION.replace("b\n", "b\n    effect: d\n"),
        ),
        ("- value: b\n\n+ more", SOLUTION.replace("value: b", "") + "\nmore"),
        ("- key: a\n+ key: c\n- 2\n+ 3", SOLUTION.replace("y: a", "y: c").replace("2", "3")),
    ],
)
def test_an_answer_can_be_a_change_to_the_solution(change, result):
    assert changed(SOLUTION, change, "It") == result


@pytest.mark.parametrize(("text", "times"), [("cordoned", 0), ("o", 3)])
def test_a_change_must_find_its_place_once(course, text, times):
    edit(course, "answers.md", "!kubectl cordon node02", f"- {text}")
    with pytest.raises(InputError, match=f'changes "{text}", which its solution has {times} times'):
        LabSource(course / "labs/quiet-node").solution("close-a-node")
