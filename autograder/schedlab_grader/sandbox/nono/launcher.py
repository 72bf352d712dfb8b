"""Runs a command confined, and stays outside it to end all of its processes when it ends.

No confined process can leave this one's process group, so one signal reaches them all.
"""

import json
import os
import resource
import signal
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from schedlab.polling import poll

_DEVICES = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom")
_ADDRESS_SECONDS = 1200
_FOREVER = 10**9


def _confine_files(plan: dict[str, Any], seatbelt_rules: list[str]) -> None:
    from nono_py import AccessMode, CapabilitySet, apply

    allowed = CapabilitySet()
    for path in plan["readable"]:
        with suppress(FileNotFoundError):
            allow = allowed.allow_path if Path(path).is_dir() else allowed.allow_file
            allow(path, AccessMode.READ)
    for path in plan["writable"]:
        allowed.allow_path(path, AccessMode.READ_WRITE)
    for path in _DEVICES:
        allowed.allow_file(path, AccessMode.READ_WRITE if path == os.devnull else AccessMode.READ)
    if seatbelt_rules:
        allowed.block_network()
    for rule in seatbelt_rules:
        allowed.platform_rule(rule)
    apply(allowed)


def _seatbelt_rules(plan: dict[str, Any]) -> list[str]:
    """Return Seatbelt's rules once the port is known, since they cannot change later."""
    address_file = Path(plan["address_file"])
    poll(address_file.exists, _ADDRESS_SECONDS)
    _, port = json.loads(address_file.read_text())
    own = " ".join(f"(subpath {json.dumps(path, ensure_ascii=False)})" for path in plan["writable"])
    return [
        "(allow system-socket (socket-domain AF_INET) (socket-domain AF_UNIX))",
        f'(allow network-outbound (remote tcp "localhost:{port}"))',
        f"(allow network-bind network-inbound {own})",
        "(allow file-read-metadata)",
        # The system's services would open programs and addresses for their caller.
        "(deny mach-lookup)",
        "(deny syscall-unix (syscall-number SYS_setsid SYS_setpgid))",
    ]


def _become(command: list[str], plan: dict[str, Any], line: socket.socket) -> NoReturn:
    resource.setrlimit(resource.RLIMIT_FSIZE, (plan["largest_file"], plan["largest_file"]))
    if sys.platform == "linux":
        from schedlab_grader.sandbox.nono import syscalls

        program = syscalls.compile_filter()
        syscalls.limit_privileges()
        _confine_files(plan, [])
        socket.send_fds(line, [b"."], [listener := syscalls.load_filter(program)])
        os.close(listener)
    else:
        _confine_files(plan, _seatbelt_rules(plan))
    os.execve(command[0], command, os.environ | {"PYTHONPATH": plan["python_path"]})


def _end_all() -> None:
    os.killpg(0, signal.SIGKILL)


def _end_with(grader: int) -> None:
    poll(lambda: os.getppid() != grader, _FOREVER, slowest=0.25)
    _end_all()


def main(plan_file: str, *command: str) -> None:
    if os.getpgrp() != os.getpid():
        sys.exit("The launcher ends its whole process group, so it must be started in its own.")
    plan = json.loads(Path(plan_file).read_text())
    line, far_end = socket.socketpair()
    if sys.platform == "linux":
        from schedlab_grader.sandbox.nono import broker, syscalls

        syscalls.adopt_orphans()
    if not (child := os.fork()):
        _become(list(command), plan, far_end)
    try:
        far_end.close()
        threading.Thread(target=_end_with, args=[plan["grader"]], daemon=True).start()
        if sys.platform == "linux":
            for listener in socket.recv_fds(line, 1, 1)[1]:
                writable = [Path(folder) for folder in plan["writable"]]
                serve = broker.Broker(listener, writable, Path(plan["address_file"])).serve
                threading.Thread(target=serve, daemon=True).start()
        while os.wait()[0] != child:
            pass
    finally:
        _end_all()


if __name__ == "__main__":
    main(*sys.argv[1:])
