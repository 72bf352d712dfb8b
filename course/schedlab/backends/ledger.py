"""The record of what a cluster has started, and the one way that it is all cleared away."""

import ctypes
import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from schedlab.backends.home import Home
from schedlab.errors import ClusterError
from schedlab.files import read_json, write_atomic
from schedlab.polling import poll

# Set in every process of a cluster. A process id alone may be someone else's after a reboot.
MARK = "SCHEDLAB_CLUSTER_ID"
_PR_SET_PDEATHSIG = 1
_LOG_LINES = 12


class Ledger:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.entries: dict[str, Any] = read_json(home.ledger_file)
        self._children: dict[str, subprocess.Popen[bytes]] = {}

    def note(self, **entries: object) -> None:
        self.entries |= entries
        write_atomic(self.home.ledger_file, json.dumps(self.entries))

    def note_process(self, name: str, pid: int) -> None:
        self.note(processes=self.entries.get("processes", {}) | {name: pid})

    def spawn(
        self,
        name: str,
        command: Sequence[str | Path],
        variables: Mapping[str, str],
        *,
        dies_with_us: bool = True,
        log_name: str = "",
        ends_with_input: bool = False,
    ) -> "subprocess.Popen[bytes]":
        """Start a program in the cluster's folder, writing to a log of this name.

        One that runs inside a container is out of a signal's reach, and so `ends_with_input`.
        """
        prctl = ctypes.CDLL(None).prctl if dies_with_us and sys.platform == "linux" else None
        with self.home.log(log_name or name).open("ab") as log:
            try:
                child = subprocess.Popen(
                    command,
                    cwd=self.home.run,
                    env={**variables, MARK: self.entries["id"]},
                    stdin=subprocess.PIPE if ends_with_input else subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    preexec_fn=prctl and (lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)),
                )
            except OSError as error:
                raise ClusterError(f"{name} could not be run: {error}") from error
        self._children[name] = child
        self.note_process(name, child.pid)
        return child

    def end(self, name: str) -> None:
        """End a program that `spawn` started."""
        child = self._children.pop(name)
        if child.stdin:
            with suppress(subprocess.TimeoutExpired):
                child.communicate(timeout=5)
        child.kill()
        child.wait()
        others = self.entries["processes"].items()
        self.entries["processes"] = {other: pid for other, pid in others if other != name}

    def has_stopped(self, name: str) -> bool:
        return self._children[name].poll() is not None

    def log_tail(self, name: str) -> str:
        lines = self.home.log(name).read_bytes()[-20_000:].decode(errors="replace").splitlines()
        shown = "\n".join(f"  {line[:300]}" for line in lines[-_LOG_LINES:])
        return f"Its last log lines:\n{shown}" if lines else "It logged nothing."

    def check(self, name: str) -> None:
        """Raise ClusterError if a program that `spawn` started has ended."""
        code = self._children[name].poll()
        if code is not None and code < 0:
            raise ClusterError(f"{name} was killed by {signal.Signals(-code).name}.")
        if code is not None:
            raise ClusterError(f"{name} stopped with exit code {code}. {self.log_tail(name)}")

    def process(self, name: str) -> psutil.Process | None:
        """The recorded process, if that id still belongs to this cluster."""
        with suppress(psutil.Error, KeyError, TypeError, ValueError):
            found = psutil.Process(self.entries["processes"][name])
            if found.environ().get(MARK) == self.entries["id"]:
                return found
        return None

    def clear(self) -> None:
        """End every process, container and file of the cluster. Its data is never wanted."""
        doomed: list[psutil.Process] = []
        for name in self.entries.get("processes", {}):
            if (found := self.process(name)) and found.pid != os.getpid():
                with suppress(psutil.Error):
                    doomed += [found, *found.children(recursive=True)]
        for process in doomed:
            with suppress(psutil.Error):
                process.kill()
        poll(lambda: all(map(has_ended, doomed)), timeout=10)
        for name in list(self._children):
            self.end(name)
        if "kind" in self.entries:
            from schedlab.backends.kind.engine import remove_containers

            remove_containers(**self.entries["kind"], spec=self.home.spec())
        shutil.rmtree(self.home.run, ignore_errors=True)


def has_ended(process: psutil.Process) -> bool:
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.Error:
        return True
