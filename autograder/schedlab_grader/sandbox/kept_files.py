"""Carries a student's files from one sandboxed kernel to the next.

A sandbox's folders are in memory, and last as long as someone holds them open. The grader holds
them, but never looks inside: the next kernel does the copying, within its own limits.
"""

import os
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_COPY_SECONDS = 60
_SCRATCH = Path("/tmp")
FOLDER_COUNT = 2


def open_folders(working_folder: Path) -> list[int]:
    """Open the home folder, which holds the working folder, and /tmp. Return descriptors."""
    folders = (working_folder.parent, _SCRATCH)
    return [os.open(folder, os.O_RDONLY | os.O_DIRECTORY) for folder in folders]


def close_folders(descriptors: Sequence[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


def copy_files(descriptors: Sequence[int], working_folder: Path) -> None:
    """Copy from an earlier kernel's `open_folders`, leaving alone what this sandbox starts with."""
    home, scratch = (Path(f"/proc/self/fd/{descriptor}") for descriptor in descriptors)
    for source, target in (
        (home / working_folder.name, working_folder),
        (home, working_folder.parent),
        (scratch, _SCRATCH),
    ):
        with suppress(OSError, subprocess.TimeoutExpired):
            new = [path for path in source.iterdir() if not os.path.lexists(target / path.name)]
            # Unlike shutil, cp keeps holes, hard links and pipes, so a copy is no larger.
            command = ["xargs", "-0", "cp", "-a", "-t", str(target)]
            names = b"\0".join(map(os.fsencode, new))
            if new:
                subprocess.run(command, input=names, pass_fds=descriptors, timeout=_COPY_SECONDS)
