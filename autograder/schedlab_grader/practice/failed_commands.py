"""Notices the shell commands that fail in a kernel's cells.

IPython takes no notice of a `!` command's status, nor of any but the last in a `%%sh` cell.
"""

import os
import re
import sys
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from functools import wraps
from io import TextIOBase
from typing import Any

from schedlab.backends.access import KUBECTL_FAILURES
from schedlab.backends.home import Home

# How a shell reports a command that it could not run: "sh: 2: kubctl: not found".
_SHELLS_COMPLAINT = re.compile(r"(?m)^\S*sh: (?:line )?\d+: (.+)")
_KEPT_CHARACTERS = 20_000


class FailedCommands:
    def __init__(self, home: Home) -> None:
        self._log = home.run / f"kubectl-failures-{os.getpid()}"
        self._others: list[str] = []
        self._printed: list[str] = []

    def watch(self, shell: Any) -> None:
        os.environ[KUBECTL_FAILURES] = str(self._log)
        shell.system = self._noting_status(shell, _original(shell.system))
        for name in ("sh", "bash"):
            if magic := shell.find_cell_magic(name):
                shell.register_magic_function(self._noting_errors(_original(magic)), "cell", name)

    def take(self) -> list[str]:
        """Return those that have failed since the last call."""
        failed, self._others = self._others, []
        with suppress(OSError):
            failed = self._log.read_text("utf-8", "replace").splitlines() + failed
            self._log.unlink()
        return failed

    def take_printed(self) -> str:
        """Return what `!` commands printed since the last call, and the errors of `%%sh`."""
        printed, self._printed = self._printed, []
        return "".join(printed)[-_KEPT_CHARACTERS:]

    def _noting_status(self, shell: Any, system: Callable[[str], None]) -> Callable[[str], None]:
        @wraps(system)
        def run(command: str) -> None:
            # IPython fills in {names} from its caller's variables, and that would now be us.
            expanded = shell.var_expand(command, depth=1)
            shell.var_expand = lambda text, depth=0: text
            output = _Copying(sys.stdout)
            try:
                with redirect_stdout(output):
                    system(expanded)
            finally:
                del shell.var_expand
            self._printed += output.written
            if shell.user_ns.get("_exit_code"):
                self._others.append(expanded)

        run.is_watched = True  # type: ignore[attr-defined]
        return run

    def _noting_errors(self, magic: Callable[[str, str], object]) -> Callable[[str, str], object]:
        @wraps(magic)
        def run(line: str, cell: str) -> object:
            errors = _Copying(sys.stderr)
            try:
                with redirect_stderr(errors):
                    return magic(line, cell)
            finally:
                self._others += _SHELLS_COMPLAINT.findall("".join(errors.written))
                self._printed += errors.written

        run.is_watched = True  # type: ignore[attr-defined]
        return run


def _original(function: Any) -> Any:
    return function.__wrapped__ if hasattr(function, "is_watched") else function


class _Copying(TextIOBase):
    def __init__(self, stream: Any) -> None:
        self._stream, self.written = stream, list[str]()

    def write(self, text: str) -> int:
        self.written.append(text)
        self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        self._stream.flush()
