"""The zip's own scripts, as root in a new Debian that has Gradescope's layout and no sandbox."""

import csv
import errno
import io
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from zipfile import ZipFile

import pytest
from nbgrader.converters import GenerateAssignment

from schedlab_grader.sandbox.nono.command import nono_problem
from tests.classroom.courses import Course
from tests.commands import write_guides_lab
from tests.exams.sitting import filled_in, solutions_of
from tests.install.conftest import NETWORK
from tests.marking.notebooks import RIGHT, as_bytes

pytestmark = [
    pytest.mark.install,
    pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("debootstrap"), reason="needs both"),
]
# A chroot already refuses user namespaces. This takes Landlock away too.
ENTER = f"""
import os, sys, pyseccomp
rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
rules.set_attr(pyseccomp.Attr.CTL_NNP, 0)
rules.add_rule(pyseccomp.ERRNO({errno.ENOSYS}), "landlock_create_ruleset")
if "WITH_LANDLOCK" not in os.environ:
    rules.load()
os.chroot(sys.argv[1])
os.chdir("/autograder")
os.execv(sys.argv[2], sys.argv[2:])
"""
MOUNT = 'mount -t proc proc "$0/proc" && mount --rbind /dev "$0/dev" && exec "$1" -c "$2" "$0" "$3"'
# It raises with what it could reach, which the results then show.
PRYING = """
import glob, os
def opens(path, mode):
    try:
        open(path, mode).close()
    except OSError:
        return False
    return True
folder = os.path.dirname(os.path.dirname(os.environ["HOME"]))
private = ["/autograder/source/plan.json", "/tmp/autograder.zip", f"/proc/{os.getppid()}/environ"]
private += [f"{folder}/labs/tiny/exercises.py", f"{folder}/schedlab-cluster/server.key"]
private += glob.glob("/opt/**/exercises.py", recursive=True)
written = ["/autograder/results/results.json", os.__file__]
reached = [p for p in private if opens(p, "r")] + [p for p in written if opens(p, "a")]
raise RuntimeError(f"uid {os.getuid()} reached {reached}")
"""


@dataclass
class Container:
    root: Path
    has_landlock: bool = False

    def run(self, script):
        variables = {name: v for name, v in os.environ.items() if name.upper().startswith(NETWORK)}
        variables = {name: v for name, v in variables.items() if name != "PIP_FIND_LINKS"}
        variables |= {"HOME": "/root", "PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
        variables |= {"WITH_LANDLOCK": "1"} if self.has_landlock else {}
        private = ["unshare", "--mount", "--pid", "--fork", "sh", "-c", MOUNT, self.root]
        command = [*private, sys.executable, ENTER, script]
        return subprocess.run(command, env=variables, capture_output=True, text=True)

    def upload(self, course):
        course.call("gradescope", course.lab)
        archive = course.root / "reports" / f"{course.lab}-gradescope.zip"
        shutil.rmtree(folder := self.root / "autograder", ignore_errors=True)
        with ZipFile(shutil.copyfile(archive, self.root / "tmp/autograder.zip")) as opened:
            opened.extractall(folder / "source")
        shutil.copy(folder / "source/run_autograder", folder)
        for script in ("run_autograder", "source/setup.sh"):
            (folder / script).chmod(0o755)

    def submit(self, data, name="work.ipynb", **user):
        folder = self.root / "autograder"
        for part in ("submission", "results"):
            shutil.rmtree(folder / part, ignore_errors=True)
            (folder / part).mkdir()
        (folder / "submission" / name).write_bytes(data)
        (folder / "submission_metadata.json").write_text(json.dumps({"users": [user]}))
        done = self.run("/autograder/run_autograder")
        return json.loads((folder / "results/results.json").read_text()), done.stdout + done.stderr


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    course = Course.new(write_guides_lab("own-node", tmp_path_factory.mktemp("its") / "course"))
    (course.root / "class.csv").write_text("id,email\nann,ann@example.com\nbob,bob@example.com\n")
    course.call("roster", "class.csv")
    course.convert(GenerateAssignment)
    return course


@pytest.fixture(scope="module")
def container(course, tmp_path_factory):
    container = Container(root := tmp_path_factory.mktemp("root"))
    root.chmod(0o755)
    base = ["debootstrap", "--variant=minbase", "--include=ca-certificates", "bookworm", root]
    subprocess.run(base, check=True, capture_output=True)
    # What this machine needs to reach its package registries.
    shutil.copytree(
        "/usr/local/share/ca-certificates",
        root / "usr/local/share/ca-certificates",
        dirs_exist_ok=True,
    )
    for name in ("etc/hosts", "etc/ssl/certs/ca-certificates.crt"):
        shutil.copyfile(f"/{name}", root / name)
    container.upload(course)
    done = container.run("/autograder/source/setup.sh")
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    yield container
    shutil.rmtree(root)


def scores(results):
    return {test["tags"][0]: test["score"] for test in results["tests"]}


def test_gradescope_gives_the_marks_and_feedback_of_teach_grade(course, container):
    answers = RIGHT | {"bee": '!kubectl run bee --image=nginx\nopen("/tmp/x", "w").close()'}
    course.hand_in("ann", notebook := course.answered(answers))
    course.grade()
    container.upload(course)
    results, printed = container.submit(as_bytes(notebook), "tiny (1).ipynb")
    assert "held by another user" in printed
    [record] = (course.root / "schedlab-marks").rglob("ann*.json")
    theirs = json.loads(record.read_text())["exercises"]
    assert scores(results) == {one["id"]: one["score"] for one in theirs}
    assert [test["output"] for test in results["tests"]] == [one["feedback"] for one in theirs]
    assert "bee should be Running" in results["tests"][1]["output"]
    [row] = [
        r
        for r in csv.DictReader(io.StringIO(course.teach("export", "tiny").stdout.lstrip("\ufeff")))
        if r["student_id"] == "ann"
    ]
    assert 0 < sum(scores(results).values()) == float(row["score"]) < float(row["max_score"])


def test_a_students_code_reaches_neither_the_checks_nor_the_results(course, container):
    container.upload(course)
    results, _ = container.submit(as_bytes(course.answered(RIGHT | {"spray": PRYING})))
    assert "uid 65534 reached []" in results["output"]


def test_a_container_that_has_landlock_uses_it(course, container):
    if problem := nono_problem():
        pytest.skip(f"this machine has no Landlock to offer: {problem}")
    container.upload(course)
    results, printed = replace(container, has_landlock=True).submit(
        as_bytes(course.answered(RIGHT))
    )
    assert "held by Landlock" in printed, printed
    assert all(test["score"] == test["max_score"] for test in results["tests"])


def test_work_that_cannot_be_graded_has_a_reason_and_no_score(course, container):
    container.upload(course)
    for name, reason in (("tiny.ipynb", "notebook"), ("tiny.pdf", "No tiny.ipynb was handed in")):
        results, _ = container.submit(b"%PDF-1.7", name)
        assert "NOT GRADED" in results["output"]
        assert reason in results["output"]
        assert '"score"' not in json.dumps(results)


def test_an_exam_is_marked_on_the_submitters_paper_and_kept_from_them(course, container):
    exam = replace(course, lab="quiz")
    exam.call("exam", "quiz", "--topic", "own-node")
    exam.convert(GenerateAssignment)
    container.upload(exam)
    anns = as_bytes(filled_in(exam, "ann", solutions_of(exam, "ann")))
    results, _ = container.submit(anns, email="Ann@example.com")
    assert (scores(results), results["visibility"]) == ({"reserve-a-node": 2}, "after_published")
    assert "made for ann" in container.submit(anns, email="bob@example.com")[0]["output"]
    assert "check the roster" in container.submit(anns, email="cy@example.com")[0]["output"]
