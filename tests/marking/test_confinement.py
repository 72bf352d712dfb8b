"""Both sandboxes and their probe, with plain commands in place of a kernel."""

import json
import socket
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import psutil
import pytest

from schedlab.backends.ledger import has_ended
from schedlab.backends.lifecycle import private_folder
from schedlab.polling import poll
from schedlab_grader.sandbox.access import Access, python_path
from schedlab_grader.sandbox.bubblewrap import Bubblewrap, chosen_bubblewrap
from schedlab_grader.sandbox.nono.command import Nono
from schedlab_grader.sandbox.probe import probe

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these guards are Linux's")

STARTER = """
import subprocess, sys
from pathlib import Path
from schedlab_grader.sandbox.access import Access
from schedlab_grader.sandbox.bubblewrap import Bubblewrap
from schedlab_grader.sandbox.nono.command import Nono
PosixPath = Path
command = {sandbox!r}.command({access!r})
script = "setsid sleep 600 & echo started; wait"
subprocess.run([*command, "/bin/sh", "-c", script], start_new_session=True)
"""
WHAT_LANDLOCK_LEAVES_OPEN = """
import ctypes, fcntl, json, os, socket
libc = ctypes.CDLL(None)
def works(action):
    try: return action() != -1
    except OSError: return False
def through_a_link():
    os.symlink({private!r}, {own!r} + "/link")
    os.chmod({own!r} + "/link", 0o666)
tries = dict(
    io_uring=lambda: libc.syscall(425, 1, ctypes.create_string_buffer(120)),
    fchmodat2=lambda: libc.syscall(452, -100, {private!r}.encode(), 0o666, 0),
    chmod_through_a_link=through_a_link,
    inotify=libc.inotify_init,
    memfd=lambda: os.memfd_create("a"),
    terminal=os.openpty,
    ipv6=lambda: socket.socket(socket.AF_INET6),
    listen=lambda: socket.socket().listen(),
    fast_open=lambda: socket.socket().sendto(b".", socket.MSG_FASTOPEN, {address!r}),
    signal_by_file=lambda: fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, os.getppid()),
    signal_the_launcher=lambda: os.kill(os.getppid(), 0),
    signal_the_group=lambda: os.kill(0, 0),
    renice_the_launcher=lambda: os.setpriority(os.PRIO_PROCESS, os.getppid(), 1),
    call_the_server=lambda: socket.create_connection({address!r}),
)
print(json.dumps([name for name, action in tries.items() if works(action)]))
"""


@pytest.fixture
def access():
    with private_folder() as folder:
        made = Access(folder, [], [], {folder / "own": 1})
        for writable in (folder / "own", made.sockets):
            writable.mkdir()
        yield made


def run(sandbox, access, *command):
    return subprocess.run(
        [*sandbox.command(access), *command],
        env={"PYTHONPATH": python_path()},
        capture_output=True,
        text=True,
        start_new_session=True,
    )


def test_a_course_inside_a_shown_folder_is_masked_under_every_name(sandbox, access, tmp_path):
    shown, alias = tmp_path / "opt", tmp_path / "alias"
    names = ("tool", "course/gradebook.db", "course/venv/python", "marks.db")
    for name in names:
        (shown / name).parent.mkdir(parents=True, exist_ok=True)
        (shown / name).write_text(f"{name}\n")
    alias.symlink_to(shown)
    (shown / "shortcut").symlink_to(shown / "course/gradebook.db")
    access = replace(
        access, shown=[alias, shown / "course/venv"], hidden=[alias / "course", shown / "marks.db"]
    )
    paths = [root / name for root in (shown, alias) for name in (*names, "shortcut")]
    done = run(sandbox, access, "/bin/cat", *paths)
    assert done.stdout.split() == ["tool", "course/venv/python"] * 2


def test_packages_load_from_a_folder_that_holds_a_hidden_one(sandbox, access):
    """An installed schedlab keeps the labs' solutions in site-packages."""
    code = "import json, yaml; print(yaml.safe_load('loaded')); from psutil import Process"
    access = replace(access, hidden=[Path(psutil.__file__).parent])
    done = run(sandbox, access, sys.executable, "-P", "-c", code)
    assert done.stdout == "loaded\n"
    assert "psutil" in done.stderr.splitlines()[-1]


def test_all_its_processes_end_when_the_grader_is_killed(sandbox, access):
    code = STARTER.format(sandbox=sandbox, access=access)
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as grader:
        assert grader.stdout.readline() == b"started\n"
        family = psutil.Process(grader.pid).children(recursive=True)
        grader.kill()
    assert len(family) >= 3
    assert poll(lambda: all(map(has_ended, family)), 60)


def test_the_filter_closes_what_landlock_leaves_open(access, tmp_path):
    pytest.importorskip("nono_py")
    (private := tmp_path / "private").touch(mode=0o600)
    with socket.create_server(("127.0.0.1", 0)) as server:
        access.address_file.write_text(json.dumps(address := server.getsockname()))
        code = WHAT_LANDLOCK_LEAVES_OPEN.format(
            private=str(private), own=str(access.root / "own"), address=address
        )
        done = run(Nono(), access, sys.executable, "-c", code)
    assert done.stdout == '["call_the_server"]\n', done.stderr


@dataclass(frozen=True)
class Faulty:
    """Real bubblewrap, with something added to its command."""

    added: tuple[str, ...]
    has_namespaces = True

    def command(self, access):
        *flags, _ = Bubblewrap(chosen_bubblewrap().program).command(access)
        return [*flags, *(word.format(root=access.root) for word in self.added), "--"]


@pytest.mark.parametrize(
    ("added", "complaint"),
    [
        (("--share-net",), "call another port, send UDP, call another address"),
        (("--ro-bind", "{root}/private", "{root}/private"), "read a private file"),
        (("--bind", "{root}/shown/in", "{root}/shown/in"), "write a read-only file"),
        (("--ro-bind", "{root}/shown", "{root}/shown"), "read a hidden file"),
    ],
)
def test_a_sandbox_with_one_gap_fails_the_probe(added, complaint):
    assert probe(Faulty(added)).startswith(f"it let the probe {complaint}")


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        ("exit 0", "it did not run the probe"),
        ('while [ "$1" != -- ]; do shift; done; shift; exec "$@"', "it let the probe read"),
    ],
)
def test_a_bwrap_that_confines_nothing_fails_the_probe(script, complaint, tmp_path):
    (program := tmp_path / "bwrap").write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    assert probe(Bubblewrap(program)).startswith(complaint)
