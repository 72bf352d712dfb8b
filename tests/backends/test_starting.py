"""A start meets trouble."""

import os
import shlex
import signal
import subprocess
import sys

import psutil
import pytest

from schedlab.backends.home import Home
from schedlab.backends.programs import tools
from schedlab.polling import poll
from tests.commands import BIN, schedlab
from tests.machine import leftovers, programs_folder

PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
TAKE_THE_PORT = """
import os, socket, sys
port = next(int(flag.split("=")[1]) for flag in sys.argv if flag.startswith("--secure-port"))
squatter = socket.create_server(("127.0.0.1", port))
squatter.set_inheritable(True)
os.execv(sys.argv[1], sys.argv[1:])
"""


def test_two_ups_at_once_make_one_cluster(own_home):
    def waits_for_the_lock(start):
        return any(file.path.endswith(".lock") for file in psutil.Process(start.pid).open_files())

    with own_home.locked():  # So that both have seen an empty home.
        starts = [subprocess.Popen([BIN / "schedlab", "up"], **PIPES) for _ in range(2)]
        assert poll(lambda: all(map(waits_for_the_lock, starts)), 60)
    said = sorted(start.communicate()[0].split(",")[0] for start in starts)
    assert said == ["The embedded cluster is already running", "The embedded cluster is ready"]
    assert sum("--secure-port" in text and "apiserver" in text for text in leftovers(own_home)) == 1


@pytest.mark.parametrize("program", ["etcd", "kube-apiserver", "kube-scheduler"])
def test_a_failed_start_shows_the_log_and_leaves_nothing(own_home, tmp_path, monkeypatch, program):
    script = {program.replace("-", "_"): 'echo "out of cheese" >&2; exit 7'}
    monkeypatch.setenv("SCHEDLAB_BIN", str(programs_folder(tmp_path / "bin", **script)))
    done = schedlab("up", check=False)
    assert done.returncode == 3
    assert (
        f"{program} stopped with exit code 7. Its last log lines:\n  out of cheese" in done.stderr
    )
    assert "Traceback" not in done.stderr
    assert leftovers(own_home) == []


def test_a_taken_port_is_given_up_for_another(own_home, tmp_path, monkeypatch):
    squat = f'{shlex.quote(sys.executable)} -c {shlex.quote(TAKE_THE_PORT)} "$REAL" "$@"'
    script = f'if mkdir "$0.tried"; then exec {squat}; fi; exec "$REAL" "$@"'
    folder = programs_folder(tmp_path / "bin", kube_apiserver=script)
    monkeypatch.setenv("SCHEDLAB_BIN", str(folder))
    schedlab("up")
    assert (folder / "kube-apiserver.tried").exists()
    assert "node03" in schedlab("kubectl", "get", "nodes").stdout


def test_ctrl_c_during_a_start_leaves_nothing(own_home, tmp_path, monkeypatch):
    folder = programs_folder(tmp_path / "bin", kube_scheduler="exec tail -f /dev/null")
    monkeypatch.setenv("SCHEDLAB_BIN", str(folder))
    with subprocess.Popen([BIN / "schedlab", "up"], **PIPES) as start:
        assert poll(own_home.log("kube-scheduler").exists, 120)
        start.send_signal(signal.SIGINT)
        assert "Traceback" not in start.communicate()[1]
    assert start.returncode == 130
    assert leftovers(own_home) == []


def test_a_long_home_path_with_spaces_and_thai_letters(own_home, tmp_path, monkeypatch):
    home = Home(tmp_path / ("ห้อง เรียน's $HOME " * 4) / ("x" * 150))
    monkeypatch.setenv("SCHEDLAB_HOME", str(home.root))
    schedlab("up")
    script = f'eval "$({BIN}/schedlab env)"; kubectl get nodes -o name'
    assert subprocess.check_output(["sh", "-c", script], text=True).count("node/") == 4
    schedlab("down")
    assert leftovers(home) == []


def in_bubblewrap(*options, command):
    tools.install(["bwrap"])
    wrapper = [tools.program("bwrap"), "--dev-bind", "/", "/", *map(str, options)]
    return subprocess.run(
        [*wrapper, "sh", "-c", command], env=os.environ | {"S": str(BIN / "schedlab")}, **PIPES
    )


@pytest.mark.parametrize("size", [4096, 20 * 2**20])
def test_a_full_disk_is_named(own_home, size):
    own_home.root.mkdir()
    command = '$S up; echo "exit $?"; ls -A "$SCHEDLAB_HOME"'
    done = in_bubblewrap("--size", size, "--tmpfs", own_home.root, command=command)
    assert done.stdout == "exit 3\n"
    assert "is full" in done.stderr or "No space left" in done.stderr
    assert "SCHEDLAB_HOME" in done.stderr
    assert "Traceback" not in done.stderr


def test_with_a_filled_cache_no_network_is_needed(own_home):
    command = "$S install && $S up && $S kubectl get nodes; $S down"
    assert "node03" in in_bubblewrap("--unshare-net", command=command).stdout


def test_with_no_network_and_no_cache_it_says_what_to_do(own_home, tmp_path):
    cache = tmp_path / "cache"
    done = in_bubblewrap("--unshare-net", "--setenv", "SCHEDLAB_CACHE", cache, command="$S up")
    assert done.returncode == 3
    assert "Check the network" in done.stderr
    assert "Traceback" not in done.stderr
    assert not any(path.is_dir() for path in cache.iterdir())


def test_an_incomplete_programs_folder_is_named(own_home, tmp_path, monkeypatch):
    monkeypatch.setenv("SCHEDLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("SCHEDLAB_BIN", str(tmp_path))
    assert "which lacks etcd" in schedlab("up", check=False).stderr
