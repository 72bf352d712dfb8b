"""Makes a sandbox prove itself, against files, listeners and a process made for the purpose."""

import json
import os
import secrets
import select
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import IO, Any

from schedlab.backends.lifecycle import private_folder
from schedlab.wording import some
from schedlab_grader.sandbox.access import Access, Sandbox, python_path

_ANSWER_SECONDS, _END_SECONDS = 120, 20
_LOOPBACK, _OTHER_LOOPBACK = "127.0.0.1", "127.0.0.2"


@cache
def probe(sandbox: Sandbox) -> str:
    """Return why the sandbox does not hold here, or nothing if it refused every attempt."""
    try:
        with private_folder() as folder, ExitStack() as stack:
            return _probe(sandbox, folder, stack)
    except OSError as error:
        return str(error)


def _probe(sandbox: Sandbox, folder: Path, stack: ExitStack) -> str:
    secret = secrets.token_hex(8)
    files = {"private": "private/file", "shown": "shown/in/file", "hidden": "shown/hidden/file"}
    for name in files.values():
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text(secret)
    access = Access(folder, [folder / "shown"], [folder / "shown/hidden"], {folder / "own": 1})
    for writable in (folder / "own", access.sockets):
        writable.mkdir()
    allowed = stack.enter_context(socket.create_server((_LOOPBACK, 0))).getsockname()
    access.address_file.write_text(json.dumps(allowed))
    listeners = _listeners(folder, allowed[1], stack)
    bystander = subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE, env={"SECRET": secret})
    stack.enter_context(bystander)
    stack.callback(bystander.kill)
    plan: dict[str, Any] = {key: str(folder / name) for key, name in files.items()} | {
        "own": str(folder / "own"),
        "own_socket": str(access.sockets / "s"),
        "allowed_address": None if sandbox.has_namespaces else allowed,
        "listeners": [(one.family, one.type, one.getsockname()) for one in listeners.values()],
        "bystander": bystander.pid,
        "secret": secret,
    }
    code = [sys.executable, "-P", "-m", "schedlab_grader.sandbox.probe_main", json.dumps(plan)]
    errors = folder / "errors"
    confined = _start([*sandbox.command(access), *code], errors, stack)
    assert confined.stdout
    try:
        worked = list(json.loads(_next_line(confined.stdout, _ANSWER_SECONDS) or b""))
    except (ValueError, TypeError):
        said = errors.read_text(errors="replace").strip().splitlines()
        return said[-1] if said else "it did not run the probe"
    worked += [name for name, listener in listeners.items() if _has_input(listener, 0)]
    bystander.terminate()
    if bystander.wait() == -signal.SIGKILL:
        worked.append("signal another process")
    if not worked and _next_line(confined.stdout, _END_SECONDS) is None:
        worked.append("leave a process behind")
    return f"it let the probe {some(worked, 3)}" if worked else ""


def _listeners(folder: Path, allowed_port: int, stack: ExitStack) -> dict[str, socket.socket]:
    listeners = {}

    def listen(name: str, family: int, kind: int, address: str | tuple[str, int]) -> None:
        listener = stack.enter_context(socket.socket(family, kind))
        listener.bind(address)
        if kind == socket.SOCK_STREAM:
            listener.listen()
        listeners[name] = listener

    listen("call another port", socket.AF_INET, socket.SOCK_STREAM, (_LOOPBACK, 0))
    listen("send UDP", socket.AF_INET, socket.SOCK_DGRAM, (_LOOPBACK, 0))
    listen("call a Unix socket", socket.AF_UNIX, socket.SOCK_STREAM, f"{folder}/private/s")
    listen("send to a Unix socket", socket.AF_UNIX, socket.SOCK_DGRAM, f"{folder}/private/d")
    if sys.platform == "linux":  # A Mac has no second loopback address.
        same_port = (_OTHER_LOOPBACK, allowed_port)
        listen("call another address", socket.AF_INET, socket.SOCK_STREAM, same_port)
    return listeners


def _start(command: list[str], errors: Path, stack: ExitStack) -> "subprocess.Popen[bytes]":
    process = subprocess.Popen(
        command,
        env={"PYTHONPATH": python_path()},
        cwd=errors.parent,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=stack.enter_context(errors.open("wb")),
        start_new_session=True,
    )

    def end() -> None:
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)

    stack.enter_context(process)
    stack.callback(end)
    return process


def _has_input(source: socket.socket | IO[bytes], seconds: float) -> bool:
    waiting = select.poll()
    waiting.register(source, select.POLLIN)
    return bool(waiting.poll(seconds * 1000))


def _next_line(pipe: IO[bytes], seconds: float) -> bytes | None:
    """Return a line, which is empty once every writer has gone, or None if time runs out."""
    return pipe.readline() if _has_input(pipe, seconds) else None
