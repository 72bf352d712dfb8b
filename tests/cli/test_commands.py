import json
import subprocess
import sys
import tomllib

import pytest

from schedlab.backends import lifecycle
from schedlab.cli import doctor
from tests.commands import ROOT, schedlab


def test_it_says_its_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert schedlab("--version").stdout == f"schedlab {version}\n"


def test_status_gives_working_paths(cluster):
    status = json.loads(schedlab("status", "--json").stdout)
    assert (status["running"], status["backend"]) == (True, "embedded")
    command = [status["kubectl"], "--kubeconfig", status["kubeconfig"], "get", "nodes"]
    assert "controlplane" in subprocess.check_output(command, text=True)


def test_with_no_cluster_commands_say_so_and_start_none(own_home):
    assert json.loads(schedlab("status", "--json").stdout)["running"] is False
    for command in (["kubectl", "get", "pods"], ["env"], ["explain", "bee"]):
        assert "schedlab up" in schedlab(*command, check=False).stderr
    assert schedlab("down").stdout == "No cluster was running.\n"
    assert not own_home.root.exists()


def test_kubectl_gets_every_argument_and_gives_its_exit_code(cluster):
    assert "kubectl controls" in schedlab("kubectl", "--help").stdout
    assert schedlab("kubectl", "get", "pod", "ghost", check=False).returncode == 1


def test_a_wrong_backend_is_refused(cluster):
    assert 'Did you mean "kind"' in schedlab("up", "--backend", "knd", check=False).stderr
    assert "schedlab down" in schedlab("up", "--backend", "kind", check=False).stderr


@pytest.mark.parametrize("command", [["status"], ["kubectl", "version"]])
def test_quick_commands_import_nothing_heavy(cluster, command):
    timed = [sys.executable, "-X", "importtime", "-m", "schedlab", *command]
    report = subprocess.run(timed, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip().split(".")[0] for line in report.splitlines()}
    assert "schedlab" in imported
    assert not imported & {"kubernetes", "urllib3", "rich", "psutil", "schedlab_grader", "typer"}


def test_labs_never_overwrites_a_students_work(tmp_path):
    schedlab("labs", tmp_path)
    notebook = tmp_path / "01-taints" / "01-taints.ipynb"
    notebook.write_text("my work")
    assert f"Kept  {notebook}" in schedlab("labs", tmp_path, "--solutions").stdout
    assert notebook.read_text() == "my work"


def test_doctor_covers_each_part_of_a_healthy_machine(cluster):
    lines = [line.split()[:2] for line in schedlab("doctor").stdout.splitlines()]
    parts = ["platform", "tools", "containers", "memory", "disk", "sandbox", "jupyter", "cluster"]
    assert lines == [["ok", part] for part in parts]


def test_a_cluster_is_well_from_the_moment_that_up_returns(own_home):
    lifecycle.up(own_home)
    assert own_home.api().is_ready()
    assert doctor._cluster("embedded")[:2] == ("running, with 3 Ready workers", "")  # noqa: SLF001


def test_doctor_names_the_fix_for_a_damaged_cluster(cluster):
    cluster.delete("node/node02")
    assert "node02 is not Ready" in (said := schedlab("doctor").stdout)
    assert "schedlab reset" in said
