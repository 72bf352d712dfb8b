"""The process that owns a cluster, so that the cluster outlives notebook kernels.

It tells its starter how the start goes, in JSON lines on standard output. If any part of the
cluster stops, it leaves a note of why and clears everything: a new cluster takes seconds, and
is more trustworthy than a repaired one.
"""

import json
import os
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import FrameType

import psutil

from schedlab.backends import access
from schedlab.backends.home import Home
from schedlab.backends.ledger import Ledger, has_ended
from schedlab.backends.limits import Limits, Overloaded
from schedlab.backends.programs import tools
from schedlab.backends.protocol import Backend
from schedlab.errors import SchedlabError
from schedlab.files import write_atomic

_TICK_SECONDS = 0.2
_KEPT_LOG_BYTES = 10 * 2**20  # As far back as the explainer reads.
_LOW_DISK_BYTES = 100 * 2**20


def _tell(**message: str) -> None:
    with suppress(OSError):  # The starter may have gone.
        os.write(1, json.dumps(message).encode() + b"\n")


def _make_backend(home: Home, ledger: Ledger) -> Backend:
    if ledger.entries["backend"] == "kind":
        from schedlab.backends.kind.backend import KindBackend

        return KindBackend(home, ledger)
    from schedlab.backends.embedded.backend import EmbeddedBackend

    return EmbeddedBackend(home, ledger)


def _start(home: Home, ledger: Ledger) -> Backend:
    backend = _make_backend(home, ledger)
    backend.start(lambda step: _tell(step=step))
    spec = home.spec()
    # A grader hands the baseline to its sandbox at once, and a copy is not whole until then.
    if ledger.entries["temporary"] or spec.is_copy or spec.runs_containers:
        backend.finish()
    write_atomic(home.kubeconfig, access.kubeconfig_text(home, backend.server, backend.token))
    access.write_kubectl(home, tools.program("kubectl"))
    state = {key: ledger.entries[key] for key in ("id", "temporary")} | spec.as_state()
    login = {"server": backend.server, "token": backend.token}
    write_atomic(home.state_file, json.dumps(state | login))
    return backend


def _watch(home: Home, ledger: Ledger, backend: Backend, owner: psutil.Process | None) -> None:
    limits = ledger.entries.get("limits")
    while home.state_file.exists() and not (owner and has_ended(owner)):
        backend.check()
        if limits:
            Limits(**limits).check(ledger.entries["processes"].values(), home.run)
        with suppress(FileNotFoundError):
            _trim(home.log("kube-scheduler"))
        time.sleep(_TICK_SECONDS)


def _trim(log: Path) -> None:
    """Drop a long log's older half. In place, since its writer and a sandbox hold this file."""
    if log.stat().st_size > 2 * _KEPT_LOG_BYTES:
        with log.open("rb") as newer, log.open("r+b") as front:
            newer.seek(-_KEPT_LOG_BYTES, os.SEEK_END)
            shutil.copyfileobj(newer, front)
            front.truncate()


def _describe(home: Home, error: Exception) -> str:
    text = str(error) if isinstance(error, SchedlabError | OSError) else repr(error)
    with suppress(OSError):
        if shutil.disk_usage(home.root).free < _LOW_DISK_BYTES:
            text += f"\nThe disk that holds {home.root} is full. Free 300 MB, or set SCHEDLAB_HOME."
    return text


def _stop(signal_number: int, frame: FrameType | None) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise SystemExit


def supervise(home: Home, owner: psutil.Process | None) -> None:
    ledger = Ledger(home)
    started, failure, is_overloaded = False, "", False
    try:
        signal.signal(signal.SIGTERM, _stop)
        ledger.note_process("supervisor", os.getpid())
        backend = _start(home, ledger)
        started = True
        _tell(ready=home.state()["backend"])
        if not home.baseline_file.exists():
            backend.finish()
        _watch(home, ledger, backend, owner)
    except Exception as error:
        failure, is_overloaded = _describe(home, error), isinstance(error, Overloaded)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        spec = home.spec()
        home.state_file.unlink(missing_ok=True)
        if failure and started:
            incident = spec.as_state() | {"message": failure, "is_overloaded": is_overloaded}
            with suppress(OSError):
                write_atomic(home.incident_file, json.dumps(incident))
        else:
            home.blueprint_file.unlink(missing_ok=True)
        if failure and not started:
            _tell(error=failure)
        ledger.clear()
        if ledger.entries.get("temporary") and owner and has_ended(owner):
            shutil.rmtree(home.root, ignore_errors=True)


def main(root: str, owner_pid: str) -> None:
    # Leave the starter's family, so that nothing which ends a kernel's children ends us.
    if os.fork():
        os._exit(0)
    os.umask(0o077)
    try:
        owner = psutil.Process(int(owner_pid)) if owner_pid else None
    except psutil.Error:
        owner = None
    try:
        supervise(Home(Path(root)), owner)
    finally:
        os._exit(0)  # Daemon threads are still mid-request.


if __name__ == "__main__":
    main(*sys.argv[1:])
