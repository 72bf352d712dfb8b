"""Grading that is interrupted, killed, spread over Dask, or left without a sandbox."""

import os
import signal
import subprocess
from contextlib import ExitStack, contextmanager

import psutil
import pytest

from schedlab.backends.ledger import has_ended
from schedlab.backends.programs import tools
from schedlab.backends.spec import ClusterSpec
from schedlab.errors import InputError
from schedlab.files import read_json
from schedlab.polling import poll
from schedlab_grader.classroom.grading import workers
from schedlab_grader.sandbox.settings import Settings
from tests.classroom.courses import PATIENCE_SECONDS, held_worker
from tests.commands import BIN, run
from tests.marking.notebooks import RIGHT, programs_without_a_sandbox


@pytest.mark.parametrize("how", ["interrupted", "killed"])
@pytest.mark.cluster
def test_it_resumes_with_nothing_lost_or_counted_twice(course, tmp_path, how):
    course.hand_in("ann", course.answered({"spray": RIGHT["spray"]}))
    course.hand_in("bob", course.held_at(tmp_path / "gate"))
    record = course.root / "schedlab-marks" / "tiny" / "ann.json"
    with course.grading("--jobs", "1") as process:
        _, folder = held_worker(tmp_path / "gate", process)
        assert poll(lambda: read_json(record).get("checks"), PATIENCE_SECONDS)
        with pytest.raises(InputError, match="being graded already"):
            course.call("grade", "tiny")
        family = psutil.Process(process.pid).children(recursive=True)
        if how == "killed":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGINT)
            assert "Run the same command to go on" in process.communicate()[0]
    assert poll(lambda: all(map(has_ended, family)) and not folder.exists(), PATIENCE_SECONDS)
    assert course.marks() == {"ann": 1, "bob": "not graded"}

    assert "1 to grade, 1 unchanged" in course.grade().stderr
    assert course.marks() == {"ann": 1, "bob": 7}


@pytest.mark.cluster
def test_the_job_of_a_dead_worker_goes_to_another(course, tmp_path):
    course.hand_in("bob", course.held_at(tmp_path / "gate"))
    with course.grading() as process:
        os.kill(held_worker(tmp_path / "gate", process)[0], signal.SIGKILL)
        assert "1 graded, 0 not graded" in process.communicate()[0]
    assert course.marks() == {"bob": 7}


@contextmanager
def dask(folder, *arguments, prefix=()):
    command = [*prefix, BIN / "dask", *arguments, "--host=127.0.0.1", "--no-dashboard"]
    variables = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(folder)}
    command += ["--dashboard-address=127.0.0.1:0", f"--scheduler-file={folder}/scheduler.json"]
    with subprocess.Popen(command, cwd=folder, env=variables, start_new_session=True) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.cluster
def test_dask_needs_no_shared_disk_and_survives_a_killed_worker(course, tmp_path):
    course.hand_in("ann", course.answered({"spray": RIGHT["spray"]}))
    course.hand_in("bob", course.held_at(tmp_path / "gate"))
    tools.install(["bwrap"])
    without_the_course = [tools.program("bwrap"), "--dev-bind", "/", "/", "--tmpfs", course.root]
    with ExitStack() as stack:
        stack.enter_context(dask(tmp_path, "scheduler", "--port=0"))
        for _ in range(2):
            options = ["--nthreads=1", "--no-nanny"]
            stack.enter_context(dask(tmp_path, "worker", *options, prefix=without_the_course))
        assert poll(lambda: read_json(tmp_path / "scheduler.json"), PATIENCE_SECONDS)
        address = read_json(tmp_path / "scheduler.json")["address"]
        process = stack.enter_context(course.grading("--dask", address))
        worker = psutil.Process(held_worker(tmp_path / "gate", process)[0])
        assert "worker" in worker.cmdline()
        worker.kill()
        assert "2 graded, 0 not graded" in process.communicate()[0]
    assert course.marks() == {"ann": 1, "bob": 7}


@pytest.mark.cluster
def test_without_a_sandbox_nothing_runs_until_the_instructor_says_so(course, tmp_path):
    programs = programs_without_a_sandbox(tmp_path / "bin")
    course.hand_in("ann", course.answered(RIGHT))
    refused = course.grade(check=False, **programs)
    assert (refused.returncode, "--no-sandbox" in refused.stderr) == (2, True)
    by_nbgrader = run(
        "nbgrader",
        "autograde",
        "tiny",
        check=False,
        cwd=course.root,
        env=course.environment(**programs),
    )
    assert (by_nbgrader.returncode, "--no-sandbox" in by_nbgrader.stderr) == (1, True)
    assert not (course.root / "autograded").exists()

    done = course.grade("--no-sandbox", **programs)
    assert "NO SANDBOX" in done.stderr
    assert "WARNING: 1 of 1 ran with NO SANDBOX" in done.stdout
    assert course.marks() == {"ann": 7}


@pytest.mark.parametrize("options", [[], ["--dask", "tcp://127.0.0.1:9"]])
def test_kind_needs_the_same_consent(course, options):
    course.hand_in("ann", course.answered(RIGHT))
    with pytest.raises(InputError, match=r"a pod can take over.*--no-sandbox"):
        course.call("grade", "tiny", "--backend", "kind", *options)


@pytest.mark.parametrize(("cores", "gib", "jobs"), [(8, 64, 12), (8, 4, 2), (2, 0.5, 1)])
def test_jobs_are_as_many_as_cores_and_memory_allow(monkeypatch, cores, gib, jobs):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(cores), raising=False)
    monkeypatch.setattr(workers, "free_memory", lambda: int(gib * 2**30))
    assert workers.default_jobs(Settings(), ClusterSpec()) == jobs


def test_more_jobs_run_only_while_the_cores_have_time_to_spare(monkeypatch):
    readings = iter([0, 40, 40, 40, 80, 100, 100, 100])
    monkeypatch.setattr(workers.psutil, "cpu_percent", lambda: next(readings))
    monkeypatch.setattr(workers, "_LOOK_SECONDS", 0)
    local = workers.LocalWorkers(3, 5)
    assert [local.capacity for _ in range(7)] == [4, 5, 5, 5, 4, 3, 3]
