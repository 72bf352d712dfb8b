"""Talking to one IPython kernel, which may hang, flood us or die at any moment.

nbclient would start the kernel itself and keep all of its output, so this speaks the protocol.
"""

import json
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import zmq
from jupyter_client.session import Session

from schedlab.polling import poll
from schedlab_grader.practice.grader_requests import Serve, answer_request
from schedlab_grader.sandbox.access import Sandbox
from schedlab_grader.sandbox.cleaning import Outputs, error_output
from schedlab_grader.sandbox.kernel_process import START_SECONDS, KernelProcess
from schedlab_grader.sandbox.settings import MIB, Settings
from schedlab_grader.sandbox.workspace import Workspace

_PORTS = {"shell": 1, "iopub": 2, "control": 3, "stdin": 4, "hb": 5}
_LARGEST_MESSAGE = 4 * MIB
_GRACE_SECONDS = 10
_TICK_MILLISECONDS = 100


@dataclass(frozen=True)
class CellFailure:
    """What ended a cell early. After a fatal one the kernel is of no more use."""

    name: str
    message: str
    is_fatal: bool = True


def _ignore(verb: str, exercise: str) -> str:
    return "The grader does this only while it runs the notebook's own cells."


class Kernel:
    """A kernel that starts loading at once. `connect` finishes its start, given a cluster."""

    def __init__(
        self,
        workspace: Workspace,
        settings: Settings,
        sandbox: Sandbox | None,
        earlier_folders: list[int],
    ) -> None:
        self._folder, key = workspace.access().sockets, secrets.token_hex(16)
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir()
        facts = {"transport": "ipc", "ip": str(self._folder / "s"), "key": key}
        connection = self._folder / "connection.json"
        connection.write_text(json.dumps(facts | {f"{k}_port": v for k, v in _PORTS.items()}))
        self._session = Session(key=key.encode())
        self._context = zmq.Context()
        self._sockets: dict[str, zmq.Socket[bytes]] = {}
        self._poller = zmq.Poller()
        self.process = KernelProcess(workspace, connection, settings, sandbox, earlier_folders)
        self._has_a_request = False

    def connect(self, api_server: tuple[str, int]) -> None:
        self.process.connect_to(api_server)
        for name, kind in (("shell", zmq.DEALER), ("control", zmq.DEALER), ("iopub", zmq.SUB)):
            socket = self._sockets[name] = self._context.socket(kind)
            socket.rcvhwm, socket.reconnect_ivl = 100, 20
            socket.connect(f"ipc://{self._folder}/s-{_PORTS[name]}")
            self._poller.register(socket, zmq.POLLIN)
        self._sockets["iopub"].subscribe(b"")
        self._poller.register(self.process.requests.fileno(), zmq.POLLIN)
        silent = set(self._sockets)

        def all_have_answered() -> bool:
            self._send("control", "kernel_info_request")
            self._send("shell", "kernel_info_request")
            silent.difference_update(channel for channel, *_ in self._receive())
            return not silent or not self.process.is_alive()

        if not poll(all_have_answered, START_SECONDS) or silent:
            raise self.process.failed_start()
        # Nothing bounds this folder's size, so it goes before a student's cell runs.
        shutil.rmtree(self._folder)

    def stop(self) -> None:
        self.process.stop()
        self._context.destroy(linger=0)

    def run(
        self, code: str, seconds: float, outputs: Outputs, *, history: bool, serve: Serve = _ignore
    ) -> CellFailure | None:
        request = self._send(
            "shell",
            "execute_request",
            code=code,
            silent=False,
            store_history=history,
            allow_stdin=False,
            stop_on_error=False,
        )
        outputs.start_cell()
        reply = self._await(request, seconds, outputs, serve)
        failure = None
        if reply is None and self.process.is_alive():
            self._send("control", "interrupt_request")
            is_stuck = self._await(request, _GRACE_SECONDS, outputs, _ignore) is None
            failure = CellFailure(
                "TimeLimit", f"The cell was stopped after {seconds:g} s.", is_stuck
            )
        elif reply is None:
            failure = CellFailure("KernelDied", self.process.cause_of_death)
        elif "ask_exit" in str(reply.get("payload")):
            failure = CellFailure("KernelDied", "The cell told the kernel to exit.")
        elif reply.get("ename") == "MemoryError":
            failure = CellFailure("MemoryLimit", "The cell used up the kernel's memory.")
        elif reply.get("status") != "ok":
            outputs.add("error", reply)  # A cell can keep its traceback from being shown.
        if failure:
            kept = [output for output in outputs.of_cell if output.output_type != "error"]
            outputs.of_cell = [error_output(failure.name, failure.message), *kept]
        return failure

    def _await(
        self, request: str, seconds: float, outputs: Outputs, serve: Serve
    ) -> dict[str, Any] | None:
        """Return the reply once its output has come, or None on a timeout or a dead kernel."""
        reply, is_idle, deadline = None, False, time.monotonic() + seconds
        while not (reply is not None and is_idle) and time.monotonic() < deadline:
            messages = list(self._receive())
            if self._has_a_request:
                asked_at = time.monotonic()
                answer_request(self.process.requests, serve)
                deadline += (
                    time.monotonic() - asked_at
                )  # Scenes and checks are not the cell's time.
            if not messages and not self.process.is_alive():
                break
            for _, parent, kind, content in messages:
                if parent != request:
                    continue
                if content is None:
                    outputs.cut()
                    content = {"status": "ok" if kind != "execute_reply" else "error"}
                if kind == "execute_reply":
                    # A flood can make the kernel drop messages, the last one among them.
                    reply, deadline = content, time.monotonic() + _GRACE_SECONDS
                is_idle |= content.get("execution_state") == "idle"
                outputs.add(kind, content)
        return reply

    def _send(self, channel: str, kind: str, **content: object) -> str:
        message = self._session.msg(kind, content)
        with suppress(zmq.Again):
            self._sockets[channel].send_multipart(self._session.serialize(message), zmq.NOBLOCK)
        return str(message["msg_id"])

    def _receive(self) -> Iterator[tuple[str, str, str, dict[str, Any] | None]]:
        """Yield each message's channel, request, kind and content, which is None if huge."""
        ready = dict(self._poller.poll(_TICK_MILLISECONDS))
        self._has_a_request = self.process.requests.fileno() in ready
        for channel, socket in self._sockets.items():
            if socket not in ready:
                continue
            frames = socket.recv_multipart(copy=False)
            with suppress(ValueError, KeyError, TypeError, IndexError, RecursionError):
                parts: Any = self._session.feed_identities(frames, copy=False)[1][1:5]
                header, parent, _, content = (
                    dict(json.loads(bytes(part))) if len(part) <= _LARGEST_MESSAGE else None
                    for part in parts
                )
                if header is not None and parent is not None:
                    yield channel, parent.get("msg_id", ""), header["msg_type"], content
