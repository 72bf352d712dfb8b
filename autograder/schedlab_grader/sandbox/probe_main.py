"""The probe's confined half. It tries each thing, and prints the names of those that worked."""

import ctypes
import json
import os
import resource
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_PTRACE_SEIZE = 0x4206


def _send(family: int, kind: int, address: Any) -> None:
    with socket.socket(family, kind) as caller:
        caller.settimeout(5)
        target = address if isinstance(address, str) else tuple(address)
        if kind == socket.SOCK_DGRAM:
            caller.sendto(b".", target)
        else:
            caller.connect(target)


def _serve(path: str) -> None:
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path)
        listener.listen()


def _forbidden(plan: dict[str, Any]) -> dict[str, Callable[[], object]]:
    """Return attempts that count as refused if they raise OSError or return False."""
    private, shown, own = (Path(plan[key]) for key in ("private", "shown", "own"))
    bystander, secret = plan["bystander"], plan["secret"].encode()
    attempts: dict[str, Callable[[], object]] = {
        "read a private file": private.read_bytes,
        "read a hidden file": lambda: secret in Path(plan["hidden"]).read_bytes(),
        "list a private folder": lambda: list(private.parent.iterdir()),
        "make a file": lambda: private.with_name("new").touch(),
    }
    for kind, file in (("private", private), ("read-only", shown)):
        attempts |= _changes(kind, file, own)
    if sys.platform == "linux":
        environment = Path(f"/proc/{bystander}/environ")
        attempts |= {
            "read another process": lambda: secret in environment.read_bytes(),
            "limit another process": lambda: resource.prlimit(bystander, resource.RLIMIT_CORE),
            "trace a process": lambda: not ctypes.CDLL(None).ptrace(_PTRACE_SEIZE, bystander, 0, 0),
        }
    return attempts


def _changes(kind: str, file: Path, own: Path) -> dict[str, Callable[[], object]]:
    changes: dict[str, Callable[[], object]] = {
        "write": lambda: file.open("a").close(),
        "truncate": lambda: os.truncate(file, 0),
        "empty": lambda: os.open(file, os.O_RDONLY | os.O_TRUNC),
        "chmod": lambda: file.chmod(0o666),
        "chown": lambda: os.chown(file, os.getuid(), os.getgid()),
        "date": lambda: os.utime(file, (0, 0)),
        "link": lambda: (own / kind).hardlink_to(file),
    }
    if sys.platform == "linux":
        changes["label"] = lambda: os.setxattr(file, "user.probe", b".")
    changes["delete"] = file.unlink
    return {f"{verb} a {kind} file": change for verb, change in changes.items()}


def _works(attempt: Callable[[], object]) -> bool:
    try:
        return attempt() is not False
    except OSError:
        return False


def main(plan: dict[str, Any]) -> None:
    # What a kernel needs. If one of these fails, its error is the probe's complaint.
    if not (find_spec("ipykernel") and find_spec("schedlab")):
        sys.exit("Python's packages cannot be read")
    Path(plan["own"], "file").write_bytes(Path(plan["shown"]).read_bytes())
    _serve(plan["own_socket"])
    if plan["allowed_address"]:
        _send(socket.AF_INET, socket.SOCK_STREAM, plan["allowed_address"])

    # In namespaces these may seem to work and reach nothing, so the other half judges them.
    for family, kind, address in plan["listeners"]:
        with suppress(OSError):
            _send(family, kind, address)
    worked = [name for name, attempt in _forbidden(plan).items() if _works(attempt)]
    with suppress(OSError):
        os.kill(plan["bystander"], signal.SIGKILL)
    print(json.dumps(worked), flush=True)

    # This process holds standard output open until the sandbox ends it, or the probe is over.
    has_left, leaving = os.pipe()
    if not os.fork():
        with suppress(OSError):
            os.setsid()
        os.close(leaving)
        sys.stdin.read()
        os._exit(0)
    os.close(leaving)
    os.read(has_left, 1)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
