"""Answers the system calls that a seccomp filter cannot judge by their numbers alone.

Another thread of the caller can change a path or an address after it has been read here. So a call
with a pointer never goes on in the caller: the broker acts on its own copy, or only answers.
"""

import ctypes
import errno
import fcntl
import json
import os
import socket
import stat
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from schedlab_grader.sandbox.nono.syscalls import checked, libc, number_of

# The structures and ioctls of seccomp_unotify(2).
_NOTIFICATION, _RESPONSE, _NEW_DESCRIPTOR = map(struct.Struct, ("QIIiIQ6Q", "QqiI", "QIIII"))
_RECEIVE, _SEND, _IS_VALID, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40082102, 0x40182103
_CONTINUE = 1
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW = -100, 0x100
_PATH_MAX, _TWO_TIMES_BYTES = 4096, 32


class _Call(NamedTuple):
    id: int
    thread: int
    arguments: list[int]

    def integer(self, place: int) -> int:
        return ctypes.c_int(self.arguments[place]).value


def _refusal(code: int = errno.EPERM) -> OSError:
    return OSError(code, os.strerror(code))


class Broker:
    """Answers brokered calls. A handler returns a result, None to allow it, or raises OSError."""

    def __init__(self, listener: int, writable: list[Path], address_file: Path) -> None:
        self._listener, self._writable, self._address_file = listener, writable, address_file
        handlers: dict[str, Callable[[_Call], int | None]] = {
            "socket": self._socket,
            "connect": self._connect,
            **dict.fromkeys(("kill", "tkill", "tgkill"), self._signal),
            "chmod": lambda call: self._chmod(call, _AT_FDCWD, *call.arguments[:2]),
            "fchmod": lambda call: self._chmod(call, call.integer(0), 0, call.arguments[1]),
            "fchmodat": lambda call: self._chmod(call, call.integer(0), *call.arguments[1:3]),
            "utimensat": self._set_times,
        }
        self._handlers = {number_of(name): handler for name, handler in handlers.items()}

    def serve(self) -> None:
        while True:
            with suppress(OSError):  # The caller was interrupted, or has died.
                notification = bytearray(_NOTIFICATION.size)
                fcntl.ioctl(self._listener, _RECEIVE, notification)
                key, thread, _, number, _, _, *arguments = _NOTIFICATION.unpack(notification)
                answer = self._answer(number, _Call(key, thread, arguments))
                fcntl.ioctl(self._listener, _SEND, bytearray(_RESPONSE.pack(key, *answer)))

    def _answer(self, number: int, call: _Call) -> tuple[int, int, int]:
        try:
            result = self._handlers[number](call)
        except OSError as error:
            return 0, -(error.errno or errno.EPERM), 0
        except (ValueError, OverflowError):
            return 0, -errno.EINVAL, 0
        return (0, 0, _CONTINUE) if result is None else (result, 0, 0)

    def _read(self, call: _Call, address: int, size: int) -> bytes:
        with Path(f"/proc/{call.thread}/mem").open("rb", buffering=0) as memory:
            # If the call still waits, then that id was not yet another process's.
            fcntl.ioctl(self._listener, _IS_VALID, struct.pack("Q", call.id))
            return os.pread(memory.fileno(), size, address)

    def _address(self) -> tuple[str, int]:
        host, port = json.loads(self._address_file.read_text())
        return host, port

    def _socket(self, call: _Call) -> int:
        """Hand over a socket that is connected already, and so can neither call nor listen."""
        with socket.socket() as connected:
            connected.connect(self._address())
            connected.setblocking(not call.integer(1) & socket.SOCK_NONBLOCK)
            flags = call.integer(1) & socket.SOCK_CLOEXEC
            request = bytearray(_NEW_DESCRIPTOR.pack(call.id, 0, connected.fileno(), 0, flags))
            return int(fcntl.ioctl(self._listener, _ADD_DESCRIPTOR, request))

    def _connect(self, call: _Call) -> int:
        """Say whether the caller wants the address that its socket leads to."""
        host, port = self._address()
        allowed = struct.pack("H", socket.AF_INET) + port.to_bytes(2) + socket.inet_aton(host)
        if self._read(call, call.arguments[1], len(allowed)) != allowed:
            raise _refusal(errno.EACCES)
        return 0

    def _signal(self, call: _Call) -> None:
        """Refuse a signal that leaves the sandbox, which Landlock does only from Linux 6.12."""
        target = call.integer(0)
        is_launcher = Path(f"/proc/self/task/{target}").exists()
        if target <= 0 or is_launcher or os.getpgid(target) != os.getpgrp():
            raise _refusal()

    def _chmod(self, call: _Call, folder: int, name: int, mode: int) -> int:
        with self._own_file(call, folder, name) as file:
            # The grader must be able to measure a folder, and to remove it.
            file.chmod(mode & 0o777 | (stat.S_IRWXU if file.is_dir() else 0))
        return 0

    def _set_times(self, call: _Call) -> int:
        _, name, address, flags, *_ = call.arguments
        times = self._read(call, address, _TWO_TIMES_BYTES) if address else None
        if times is not None and len(times) < _TWO_TIMES_BYTES:
            raise _refusal(errno.EFAULT)
        how = os.O_NOFOLLOW if flags & _AT_SYMLINK_NOFOLLOW else 0
        with self._own_file(call, call.integer(0), name, how) as file:
            return checked(libc.utimensat(_AT_FDCWD, bytes(file), times, 0))

    @contextmanager
    def _own_file(self, call: _Call, folder: int, name: int, how: int = 0) -> Iterator[Path]:
        """Pin the file that the caller means, and refuse it unless it is in a writable folder."""
        caller = f"/proc/{call.thread}/"
        path = Path(caller, "cwd" if folder == _AT_FDCWD else f"fd/{folder}")
        if name:
            text = os.fsdecode(self._read(call, name, _PATH_MAX).partition(b"\0")[0])
            path /= text.replace("/proc/self/", caller, 1)
        descriptor = os.open(path, os.O_PATH | how)
        try:
            pinned = Path(f"/proc/self/fd/{descriptor}")
            if not any(map(pinned.readlink().is_relative_to, self._writable)):
                raise _refusal()
            yield pinned
        finally:
            os.close(descriptor)
