"""Looking at, and standing in for, what a cluster does to the machine."""

import json
import os
import shlex
from contextlib import suppress
from pathlib import Path

import psutil

from schedlab.backends.choice import PROGRAMS
from schedlab.backends.ledger import has_ended
from schedlab.backends.programs import tools


def processes(home):
    """The running cluster's processes, by name."""
    found = {}
    for name, pid in json.loads(home.ledger_file.read_text())["processes"].items():
        with suppress(psutil.NoSuchProcess):
            found[name] = psutil.Process(pid)
    return found


def leftovers(home):
    """Every file in the home, and every process that works in it."""
    # A stopping cluster removes folders meanwhile. os.walk passes over those, where rglob raises.
    found = [
        str(Path(parent, name))
        for parent, folders, files in os.walk(home.root)
        for name in folders + files
    ]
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


def journal_writers(home):
    found = psutil.process_iter(["cmdline"])
    wanted = {"schedlab_grader.exercises.journal", str(home.root)}
    return [one for one in found if wanted <= set(one.info["cmdline"] or [])]
