"""A kernel's processes: starting them, watching what they use, and ending all of them."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import psutil

from schedlab.backends.ledger import has_ended
from schedlab.errors import ClusterError
from schedlab.files import write_atomic
from schedlab_grader.sandbox.access import Sandbox
from schedlab_grader.sandbox.kept_files import FOLDER_COUNT
from schedlab_grader.sandbox.relay import Relay
from schedlab_grader.sandbox.settings import MIB, Settings
from schedlab_grader.sandbox.workspace import Workspace

START_SECONDS = 300
_WATCH_SECONDS = 0.5
# On Linux, even a connected datagram socket can send to any other. macOS has no other kind.
_MESSAGES = socket.SOCK_SEQPACKET if sys.platform == "linux" else socket.SOCK_DGRAM


class KernelProcess:
    """A kernel's processes. It starts with the files of the last kernel's `folders`.

    Whoever takes `folders` closes them. `requests` is where its cells ask for scenes.
    """

    def __init__(
        self,
        workspace: Workspace,
        connection: Path,
        settings: Settings,
        sandbox: Sandbox | None,
        earlier_folders: list[int],
    ) -> None:
        self._workspace, self._settings, self._sandbox = workspace, settings, sandbox
        self._has_namespaces = bool(sandbox and sandbox.has_namespaces)
        self._access = workspace.access()
        self._access.address_file.unlink(missing_ok=True)
        workspace.forget_settings()
        self._has_filled_its_folders = False
        self._relay: Relay | None = None
        self._has_stopped = threading.Event()
        self.cause_of_death = "The kernel died."
        self._line, far_end = socket.socketpair()
        self.requests, asking_end = socket.socketpair(type=_MESSAGES)
        self.folders: list[int] = []
        plan = {
            "connection": str(connection),
            "files": str(workspace.files),
            "folder": str(workspace.working_folder),
            "line": far_end.fileno(),
            "requests": asking_end.fileno(),
            "earlier_folders": earlier_folders,
            "has_namespaces": self._has_namespaces,
            "memory": settings.memory_mib * MIB,
            "processes": settings.processes,
        }
        python = [
            sys.executable,
            "-P",
            "-m",
            "schedlab_grader.sandbox.kernel_main",
            json.dumps(plan),
        ]
        with far_end, asking_end:
            self._process = subprocess.Popen(
                [*(sandbox.command(self._access) if sandbox else []), *python],
                env=workspace.environment(),
                cwd=workspace.root,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                pass_fds=[far_end.fileno(), asking_end.fileno(), *earlier_folders],
                start_new_session=True,
            )
        self._first = psutil.Process(self._process.pid)
        threading.Thread(target=self._watch, daemon=True).start()

    def connect_to(self, api_server: tuple[str, int]) -> None:
        write_atomic(self._access.address_file, json.dumps(api_server))
        self._line.settimeout(START_SECONDS)
        try:
            self._line.sendall(json.dumps(api_server).encode())
            if self._has_namespaces:
                listener, *self.folders = socket.recv_fds(self._line, 1, 1 + FOLDER_COUNT)[1]
                for descriptor in (listener, *self.folders):
                    os.set_inheritable(descriptor, False)
                self._relay = Relay(socket.socket(fileno=listener), api_server)
        except (OSError, ValueError):
            raise self.failed_start() from None

    def failed_start(self) -> ClusterError:
        self._kill()
        said = self._process.communicate()[1].decode(errors="replace").strip()[-600:]
        return ClusterError(f"The kernel did not start. {said or self.cause_of_death}")

    def is_alive(self) -> bool:
        # It is reaped only after `_kill`, so that until then its group's id is nobody else's.
        return not has_ended(self._first)

    def usage(self) -> tuple[int, int]:
        """Return the bytes of memory and the threads that all the kernel's processes use."""
        memory = threads = 0
        for process in self._family():
            with suppress(psutil.Error):
                memory += process.memory_info().rss
                threads += process.num_threads()
        return memory, threads

    def stop(self) -> None:
        self._has_stopped.set()
        self._kill()
        self._process.wait()
        if self._has_filled_its_folders or self._fills_the_disk():
            self._workspace.empty()
        if self._relay:
            self._relay.close()
        self._line.close()
        self.requests.close()
        if self._process.stderr:
            self._process.stderr.close()

    def _family(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            if self.is_alive():
                return [self._first, *self._first.children(recursive=True)]
        return []

    def _kill(self) -> None:
        # A sandbox ends with its first process's group. Without one, each must be found.
        for process in [] if self._sandbox else self._family():
            with suppress(psutil.Error):
                process.kill()
        if self._process.returncode is None:
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def _fills_the_disk(self) -> bool:
        if self._has_namespaces:
            return False
        # A deleted file keeps its room while it is open.
        deleted = {}
        for process in self._family():
            with suppress(OSError):
                for descriptor in Path(f"/proc/{process.pid}/fd").iterdir():
                    with suppress(OSError):
                        if not (file := descriptor.stat()).st_nlink:
                            deleted[file.st_ino] = file.st_size
        return self._workspace.is_overfull(sum(deleted.values()))

    def _watch(self) -> None:
        """Enforce limits on the whole family: the system's are per process, and may spare root."""
        most_mib, most_threads = self._settings.memory_mib, self._settings.processes
        while not self._has_stopped.wait(_WATCH_SECONDS):
            memory, threads = self.usage()
            if threads > most_threads or memory > most_mib * MIB:
                limit = f"{most_mib} MiB of memory or {most_threads} processes"
            elif self._fills_the_disk():
                self._has_filled_its_folders = True
                limit = f"{sum(self._access.writable.values())} MiB of disk, and its files are gone"
            else:
                continue
            self.cause_of_death = f"The kernel was stopped for using over {limit}."
            self._kill()
            return
