"""The lab with pools that `teach new` writes, and friday/, which starts from a dump."""

import json
import lzma
import shutil
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import nbformat
import pytest
from nbgrader.converters import GenerateAssignment

from schedlab import InputError
from schedlab.backends import lifecycle
from schedlab.kube.cluster import Cluster
from schedlab_grader import Lab, Pool, open_lab
from schedlab_grader.exercises.attempt import Attempt
from schedlab_grader.exercises.dumps import COPY_FILE
from schedlab_grader.notebooks.handout import carried_files, student_files, unpack
from schedlab_grader.notebooks.papers import carried_papers, spec_of
from schedlab_grader.notebooks.source import find_lab
from tests.classroom.courses import Course
from tests.commands import write_guides_lab
from tests.exams.sitting import filled_in, run_and_save, solutions_of

EXERCISES = {"gpu-pool": "train-on-gpus", "friday": "empty-a-node"}
SECRET = b"hunter2"


@pytest.fixture(scope="module")
def enrolled(tmp_path_factory):
    root = write_guides_lab("quiet-node", tmp_path_factory.mktemp("own") / "course")
    Course(root).call("new", "gpu-pool")
    shutil.copytree(Path(__file__).parent / "friday", root / "labs" / "friday")
    course = Course.new(root, "quiz")
    (root / "class.csv").write_text("id\nann\n")
    course.call("roster", "class.csv")
    return course


@pytest.fixture
def course(enrolled, tmp_path):
    return enrolled.copy(tmp_path / "course")


def unpacked(files):
    return {n: lzma.decompress(data) if n.endswith(".xz") else data for n, data in files.items()}


def released(course):
    course.convert(GenerateAssignment)
    notebook = nbformat.read(course.path("release"), 4)
    assert list(course.path("release").parent.iterdir()) == [course.path("release")]
    assert not any(SECRET in data for data in unpacked(carried_files(notebook)).values())
    return notebook


@pytest.mark.long
@pytest.mark.parametrize("name", EXERCISES)
def test_no_mutant_survives(course, name):
    said = course.teach("verify", name, "--mutants").stdout
    assert "0 unexplained survivors" in said
    assert ("friday: The dump has no" in said) == (name == "friday")


@pytest.mark.cluster
@pytest.mark.parametrize("name", EXERCISES)
def test_it_is_released_and_graded_in_the_sandbox(course, name):
    course, lab = replace(course, lab=name), find_lab(name, course.root)
    notebook = released(course)
    assert find_lab(name, unpack(name, carried_files(notebook))).spec == lab.spec
    course.hand_in("ann", course.answered({key: lab.solution(key) for key in lab.exercises}))
    assert "NO SANDBOX" not in course.grade().stderr
    assert course.marks() == {"ann": 2}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("gpu-pool", []),
        ("friday", ["--live-checks"]),
        pytest.param("gpu-pool", ["--live-checks"], marks=pytest.mark.long),
        pytest.param("friday", [], marks=pytest.mark.long),
    ],
)
def test_an_exam_is_sat_and_graded(course, own_home, tmp_path, name, options):
    course.call("exam", "quiz", "--topic", name, *options)
    spec = find_lab(name, course.root).spec
    assert spec_of(carried_papers(released(course))) == spec
    notebook, path = filled_in(course, "ann", solutions_of(course, "ann")), tmp_path / "quiz.ipynb"
    nbformat.write(notebook, path)
    run_and_save(notebook, path)
    assert own_home.spec().serves(spec)
    assert ("Passed" if options else "Your answer ran.") in path.read_text()
    lifecycle.down(own_home)
    course.hand_in("ann", notebook)
    course.grade()
    assert course.marks() == {"ann": 2}


@pytest.mark.parametrize(("name", "number"), [("quiet-node", 1), ("gpu-pool", 2)])
def test_papers_have_the_oldest_format_that_serves(course, name, number):
    course.call("exam", "quiz", "--topic", name)
    files = unpacked(carried_files(nbformat.read(course.path("source"), 4)))
    assert json.loads(files["papers.json.xz"])["format"] == number


def test_labs_with_different_nodes_cannot_share_an_exam(course):
    says = "nodes differ: .*4 workers in node pools"
    with pytest.raises(InputError, match=says):
        course.call("exam", "quiz", "--exercise", "train-on-gpus", "--exercise", "empty-a-node")


@pytest.mark.parametrize("is_folder", [False, True])
def test_no_pattern_or_link_hands_the_dump_out(course, is_folder):
    folder = course.root / "labs" / "friday"
    dump, code = folder / "cluster.yaml", (folder / "exercises.py").read_text()
    if is_folder:
        (folder / "prod").mkdir()
        dump = dump.rename(folder / "prod" / dump.name)
        code = code.replace("cluster.yaml", "prod")
    (folder / "link.yaml").symlink_to(dump)
    (folder / "exercises.py").write_text(f'{code}\nDATA = "*.yaml"\n')
    files = student_files(find_lab("friday", course.root))
    assert set(files) == {"lab.md", "exercises.py", COPY_FILE}


@pytest.mark.parametrize(
    ("stored", "says"),
    [
        (b"cut", "is damaged"),
        (lzma.compress(b'{"format": 1}'), "is damaged"),
        (lzma.compress(b'{"format": 99}'), "Upgrade schedlab"),
    ],
    ids=["cut", "empty", "newer"],
)
def test_a_copy_that_cannot_be_read_says_so(course, stored, says):
    files = student_files(find_lab("friday", course.root)) | {COPY_FILE: stored}
    with pytest.raises(InputError, match=says):
        _ = find_lab("friday", unpack("friday", files)).spec


def test_each_lab_brings_up_its_own_cluster(course, own_home, monkeypatch):
    monkeypatch.chdir(course.root)
    for name, worker in (
        ("friday", "ip-10-0-1-7"),
        ("gpu-pool", "gpu-01"),
        ("01-taints", "node01"),
    ):
        with closing(open_lab(name)):
            assert Cluster(own_home).snapshot().node(worker)


def test_pools_are_watched_by_checks_and_restored_by_a_reset(own_home):
    # The API server spells each of these amounts in another way.
    resources = {"nvidia.com/gpu": 1000, "ephemeral-storage": "2000M", "hugepages-2Mi": "1024Mi"}
    odd = Pool("odd", 1, cpu=1.5, memory="1.5Gi", resources=resources, taints="odd:NoExecute")
    lab = Lab(pools=[odd])

    @lab.exercise(points=1)
    class Leave:
        def check(self, expect):
            expect.nodes().unchanged()

    lifecycle.up(own_home, lab.spec)
    cluster = Cluster(own_home)
    with Attempt(lab.exercises["leave"], cluster) as attempt:
        more = {"status": {"capacity": {"nvidia.com/gpu": "8"}}}
        cluster.connection.api.patch("/api/v1/nodes/odd-01/status", more)
        assert "gained 8 nvidia.com/gpu" in attempt.judge().text()
    cluster.delete("node/odd-01")
    cluster.reset()
    status = cluster.snapshot().node("odd-01")["status"]
    assert status["allocatable"] == odd.nodes(1)[0]["status"]["allocatable"]


def test_on_kind_it_says_that_it_needs_simulated_nodes(course, own_home, monkeypatch):
    monkeypatch.chdir(course.root)
    monkeypatch.setenv("SCHEDLAB_BACKEND", "kind")
    for name in EXERCISES:
        with pytest.raises(InputError, match="needs simulated nodes"):
            open_lab(name)


@pytest.mark.kind
def test_a_running_kind_cluster_keeps_its_work(course, cluster, monkeypatch):
    monkeypatch.chdir(course.root)
    cluster.run("mine")
    with pytest.raises(InputError, match="needs simulated nodes"):
        open_lab("gpu-pool")
    assert cluster.snapshot().pod("mine")
