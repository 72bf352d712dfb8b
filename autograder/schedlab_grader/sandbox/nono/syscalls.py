"""The seccomp filter that closes what Landlock leaves open.

It names the calls that are allowed, so a call that a later Linux adds is refused. Among those left
out are ptrace, io_uring, inotify, mounts, keyrings, System V IPC, memfd_create and fallocate.
"""

import ctypes
import errno
import fcntl
import os
import resource
import socket
import struct
import tempfile
import termios
from contextlib import suppress
from pathlib import Path

import pyseccomp
from pyseccomp import ALLOW, EQ, ERRNO, MASKED_EQ, NOTIFY, Arg

# These act on the caller itself, on what it has open, or on paths that Landlock guards.
_ALLOWED = """
    accept accept4 access alarm arch_prctl bind brk capget chdir clock_getres clock_gettime
    clock_nanosleep close close_range copy_file_range creat dup dup2 dup3 epoll_create
    epoll_create1 epoll_ctl epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 execve execveat
    exit exit_group faccessat faccessat2 fadvise64 fchdir fdatasync flock fork fstat fstatfs fsync
    ftruncate futex get_mempolicy getcpu getcwd getdents getdents64 getegid geteuid getgid
    getgroups getitimer getpeername getpgid getpgrp getpid getppid getpriority getrandom getresgid
    getresuid getrlimit getrusage getsid getsockname getsockopt gettid gettimeofday getuid link
    linkat listen lseek lstat madvise membarrier mincore mkdir mkdirat mknod mknodat mmap mprotect
    mremap msync munmap nanosleep newfstatat open openat pause pipe pipe2 poll ppoll pread64 preadv
    preadv2 pselect6 pwrite64 pwritev pwritev2 read readlink readlinkat readv recvfrom recvmmsg
    recvmsg rename renameat renameat2 restart_syscall rmdir rseq rt_sigaction rt_sigpending
    rt_sigprocmask rt_sigreturn rt_sigsuspend rt_sigtimedwait sched_get_priority_max
    sched_get_priority_min sched_getaffinity sched_getparam sched_getscheduler sched_yield select
    sendfile set_robust_list set_tid_address setgid setitimer setresgid setresuid setrlimit setuid
    shutdown sigaltstack signalfd signalfd4 splice stat statfs statx symlink symlinkat sysinfo tee
    time timer_create timer_delete timer_getoverrun timer_gettime timer_settime timerfd_create
    timerfd_gettime timerfd_settime times truncate umask uname unlink unlinkat vfork wait4 waitid
    write writev
"""
_BROKERED = "connect kill tkill tgkill chmod fchmod fchmodat utimensat"
_ANSWERS = {
    # These seem to succeed, and do nothing. So the caller stays in the group that the launcher
    # will end, and ZeroMQ, which aborts if it cannot set its threads' priority, runs.
    0: "setsid setpgid sched_setparam sched_setscheduler",
    errno.EPERM: "chown fchown fchownat lchown",
    errno.ENOTSUP: """
        getxattr fgetxattr lgetxattr listxattr flistxattr llistxattr
        setxattr fsetxattr lsetxattr removexattr fremovexattr lremovexattr
    """,
}
_PR_SET_NAME, _PR_GET_NAME, _PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 15, 16, 36, 38
# By call: the place of an argument, and the values that it may have.
_ALLOWED_VALUES = {
    # Not F_SETOWN, which sends signals to any process, or F_SETLEASE, which stalls other readers.
    "fcntl": (1, [
        fcntl.F_DUPFD, fcntl.F_DUPFD_CLOEXEC, fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL,
        fcntl.F_SETFL, fcntl.F_GETLK, fcntl.F_SETLK, fcntl.F_SETLKW,
    ]),
    "ioctl": (1, [
        termios.TCGETS, termios.TIOCGWINSZ, termios.FIONBIO, termios.FIONREAD, termios.FIOCLEX,
        termios.FIONCLEX,
    ]),
    "prctl": (0, [_PR_SET_NAME, _PR_GET_NAME]),
    "prlimit64": (0, [0]),
    "setsockopt": (1, [socket.SOL_SOCKET, socket.IPPROTO_TCP]),
}  # fmt: skip
_NEW_NAMESPACES = 0x7E020000
# By call: the place of its flags, and those that must be clear. Fast open is a way to connect.
_FORBIDDEN_FLAGS = {
    "clone": (0, _NEW_NAMESPACES),
    "sendto": (3, socket.MSG_FASTOPEN),
    "sendmsg": (2, socket.MSG_FASTOPEN),
}
_SOCKET_TYPE_MASK = 0xF
_SET_MODE_FILTER = 1
_NEW_LISTENER, _WAIT_KILLABLE_RECV = 1 << 3, 1 << 5
_CAPABILITY_VERSION_3 = 0x20080522
_SPARE_THREADS = 2048

libc = ctypes.CDLL(None, use_errno=True)


def checked(result: int) -> int:
    """Return what a C function returned, or raise its error."""
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def number_of(name: str) -> int:
    """Return the call's number, which is negative if this processor has no such call."""
    return int(pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, name))


def compile_filter() -> bytes:
    # With ENOSYS, the C library falls back from a new call to an older one.
    rules = pyseccomp.SyscallFilter(ERRNO(errno.ENOSYS))
    actions = {ALLOW: _ALLOWED, NOTIFY: _BROKERED}
    for action, names in (actions | {ERRNO(n): names for n, names in _ANSWERS.items()}).items():
        for name in names.split():
            if number_of(name) >= 0:
                rules.add_rule(action, name)
    for name, (place, values) in _ALLOWED_VALUES.items():
        for value in values:
            rules.add_rule(ALLOW, name, Arg(place, EQ, value))
    for name, (place, flags) in _FORBIDDEN_FLAGS.items():
        rules.add_rule(ALLOW, name, Arg(place, MASKED_EQ, flags, 0))
    # Only streams, since a datagram socket can send to any address without `connect`.
    stream = Arg(1, MASKED_EQ, _SOCKET_TYPE_MASK, socket.SOCK_STREAM)
    for name in ("socket", "socketpair"):
        rules.add_rule(ALLOW, name, Arg(0, EQ, socket.AF_UNIX), stream)
    rules.add_rule(NOTIFY, "socket", Arg(0, EQ, socket.AF_INET), stream)
    # ZeroMQ lists the machine's addresses, and aborts on most other errors.
    rules.add_rule(ERRNO(errno.EOPNOTSUPP), "socket", Arg(0, EQ, socket.AF_NETLINK))
    with tempfile.TemporaryFile() as file:  # conda's Python has no os.memfd_create.
        rules.export_bpf(file)
        file.seek(0)
        return file.read()


def load_filter(program: bytes) -> int:
    """Apply the filter for good. Return the descriptor on which brokered calls arrive."""
    instructions = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(instructions))
    flags = _NEW_LISTENER | _WAIT_KILLABLE_RECV
    return checked(libc.syscall(number_of("seccomp"), _SET_MODE_FILTER, flags, header))


def limit_privileges() -> None:
    """Give up root's capabilities, and cap a burst of forks between two of the grader's counts."""
    with suppress(OSError):  # The kernel cannot do this for itself, since it has no /proc.
        Path("/proc/self/oom_score_adj").write_text("1000")
    checked(libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    checked(libc.capset(struct.pack("Ii", _CAPABILITY_VERSION_3, 0), bytes(24)))
    # The limit counts all of this user's threads, so it starts from those on the machine now.
    most = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2]) + _SPARE_THREADS
    with suppress(ValueError):  # It is lower already.
        resource.setrlimit(resource.RLIMIT_NPROC, (most, most))


def adopt_orphans() -> None:
    """Keep every confined process below this one, where the grader counts what it uses."""
    checked(libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
