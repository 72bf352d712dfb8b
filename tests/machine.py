"""Looking at, and standing in for, what a cluster does to the machine."""

import json
import shlex
from contextlib import suppress

import psutil

from schedlab.backends import tools
from schedlab.backends.choice import PROGRAMS
from schedlab.backends.ledger import has_ended


def processes(home):
    """The running cluster's processes, by name."""
    ids = json.loads(home.ledger_file.read_text())["processes"]
    return {name: psutil.Process(pid) for name, pid in ids.items() if psutil.pid_exists(pid)}


def leftovers(home):
    """Every file in the home, and every process that works in it."""
    found = [str(path) for path in home.root.rglob("*")]
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.cwd().startswith(str(home.root)) and not has_ended(process):
                found.append(" ".join(process.cmdline()))
    return found


def programs_folder(folder, **scripts):
    """A folder for SCHEDLAB_BIN: the real programs, some of them behind a shell script.

    A script finds the real program in $REAL.
    """
    folder.mkdir()
    for name in PROGRAMS["embedded"]:
        if script := scripts.get(name.replace("-", "_")):
            real = shlex.quote(str(tools.program(name)))
            (folder / name).write_text(f"#!/bin/sh\nREAL={real}\n{script}\n")
            (folder / name).chmod(0o755)
        else:
            (folder / name).symlink_to(tools.program(name))
    return folder
