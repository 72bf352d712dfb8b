"""Runs a cell's `!` lines where the kernel may have no terminal, which IPython would use.

Landlock could allow new terminals only together with the instructor's own.
"""

import codecs
import os
import select
import subprocess
import sys
from typing import Any

_TICK_SECONDS = 0.05


def do_without_terminals() -> None:
    """Make IPython use a pipe, if no terminal can be opened."""
    try:
        for end in os.openpty():
            os.close(end)
    except OSError:
        module: Any = sys.modules["ipykernel.zmqshell"]
        module.system = _run


def _run(command: str) -> int:
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    with subprocess.Popen(
        command,
        shell=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as shell:
        assert shell.stdout
        try:
            while True:
                # A job in the background may keep the pipe open after its shell has gone.
                has_ended = shell.poll() is not None
                if select.select([shell.stdout], [], [], _TICK_SECONDS)[0]:
                    if not (data := os.read(shell.stdout.fileno(), 65536)):
                        break
                    print(decoder.decode(data), end="", flush=True)
                elif has_ended:
                    break
            return shell.wait()
        except KeyboardInterrupt:
            shell.kill()
            raise
