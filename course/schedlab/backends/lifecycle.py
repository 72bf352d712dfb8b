"""Starting, recovering and stopping the cluster of a home."""

import json
import os
import secrets
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

import psutil

from schedlab.backends.choice import PROGRAMS, choose_backend, prepare
from schedlab.backends.home import Home
from schedlab.backends.ledger import MARK, Ledger, has_ended
from schedlab.backends.limits import Limits
from schedlab.backends.programs import tools
from schedlab.backends.spec import ClusterSpec
from schedlab.errors import ClusterError, InputError, SchedlabError
from schedlab.files import write_atomic
from schedlab.polling import poll

Say = Callable[[str], None]
# What the supervisor is told through the ledger, besides the cluster's shape.
_Terms = Mapping[str, object]

_ANSWER_SECONDS = 20
_STOP_SECONDS = {"embedded": 10, "kind": 90}
_START_SECONDS = 1200


def _silently(text: str) -> None:
    pass


def up(
    home: Home,
    wanted: ClusterSpec | None = None,
    *,
    backend: str | None = None,
    say: Say = _silently,
    step: Say = _silently,
    owner: int | None = None,
    temporary: bool = False,
    limits: Limits | None = None,
    unwatched: bool = False,
) -> bool:
    """Return when a pod can run. True if that took a new cluster.

    A cluster that runs or has crashed keeps its spec, unless another is `wanted`, and its
    backend, unless that spec or `backend` names another.
    `say` gets news of a lost cluster, and `step` the progress of a start. A new cluster ends
    with the process `owner`. A temporary one ends with this process, and takes its home with it.
    A new cluster stops once it goes past `limits`, and `Home.overload` then says so.
    An `unwatched` one keeps no scores and no kubelet's events, which nobody would read.
    """
    backend = backend or (wanted.backend if wanted else "")
    backend = backend and choose_backend(backend)
    try:
        with home.locked():
            # A supervisor without a state file is starting for someone else, or stopping.
            poll(lambda: home.is_running() or not home.is_supervised(), _START_SECONDS)
            earlier = home.spec()
            if not backend and (home.is_running() or home.has_crashed()):
                backend = earlier.backend
            spec = (wanted or earlier).on(choose_backend(backend))
            if home.is_running() and answers(home):
                if spec == earlier or _resize(home, spec):
                    return False
                lost = _difference(earlier, spec)
                temporary = temporary or bool(home.state().get("temporary"))
            else:
                lost = (
                    "The cluster stopped answering." if home.is_running() else home.crash_report()
                )
            if not wanted:
                spec = home.spec(with_objects=True).on(spec.backend)
            prepare(spec)
            if lost:
                new = "Starting a new one" if spec.is_copy else "Starting a new, empty one"
                is_a_loss = not wanted or home.scene_file.exists()
                say(f"{lost}\n{new}." + " In a lab, run the set-up cell again." * is_a_loss)
            _stop(home)
            home.kind_failure_file.unlink(missing_ok=True)
            terms = {
                "temporary": temporary,
                "unwatched": unwatched,
                "limits": limits and asdict(limits),
            }
            _start_or_repair(home, spec, step, _owner(owner, temporary), terms)
            return True
    except OSError as error:
        raise ClusterError(
            f"Cannot keep the cluster's files in {home.root}: {error.strerror}. "
            "Fix that, or set SCHEDLAB_HOME to another folder."
        ) from error


def down(home: Home) -> bool:
    """Remove every process, container and file of the cluster. True if there was one."""
    if not home.root.is_dir():
        return False
    with home.locked():
        existed = home.run.exists()
        _stop(home)
        home.kind_failure_file.unlink(missing_ok=True)
    return existed


@contextmanager
def private_folder() -> Iterator[Path]:
    """Make a folder for a temporary cluster, which removes it even if this process is killed."""
    # The path of a Unix socket must fit in about 100 bytes.
    parent = None if len(tempfile.gettempdir().encode()) < 60 else "/tmp"
    with tempfile.TemporaryDirectory(prefix="schedlab-", dir=parent) as folder:
        yield Path(folder).resolve()


def _difference(running: ClusterSpec, wanted: ClusterSpec) -> str:
    if running.blueprint or wanted.blueprint:
        return f"The running cluster has {running.size}, and this needs one with {wanted.size}."
    return f"The cluster has {running.size}, not {wanted.workers}."


def answers(home: Home) -> bool:
    """Whether the cluster answers, given time to come out of a busy spell or a reset."""
    api = home.api()
    poll(lambda: api.is_ready() or not home.is_running(), _ANSWER_SECONDS)
    if not home.is_running():
        poll(lambda: not home.is_supervised(), max(_STOP_SECONDS.values()))
    return home.is_running() and api.is_ready()


def _resize(home: Home, spec: ClusterSpec) -> bool:
    """Resize the running cluster, or return False if only a new one can have this shape."""
    running = home.spec()
    if spec.backend != running.backend:
        raise InputError(
            f"The running cluster uses the {running.backend} backend. "
            f"Run `schedlab down` first to change to {spec.backend}."
        )
    if running.runs_containers or running.blueprint or spec.blueprint:  # kind cannot add a node.
        return False
    from schedlab.backends.embedded.resize import resize

    try:
        resize(home, spec)
    except SchedlabError:  # A policy of the student's may refuse a node.
        return False
    return True


def _stop(home: Home) -> None:
    ledger = Ledger(home)
    if home.is_supervised():
        poll(lambda: Ledger(home).process("supervisor") or not home.is_supervised(), timeout=5)
        ledger = Ledger(home)
    if supervisor := ledger.process("supervisor"):
        with suppress(psutil.Error):
            supervisor.terminate()
            supervisor.send_signal(signal.SIGCONT)
        poll(lambda: has_ended(supervisor), _STOP_SECONDS[ledger.entries["backend"]], 0.02)
    # A supervisor that ended well has left nothing for this to do.
    Ledger(home).clear()
    home.incident_file.unlink(missing_ok=True)
    home.blueprint_file.unlink(missing_ok=True)


def _start_or_repair(home: Home, spec: ClusterSpec, step: Say, owner: str, terms: _Terms) -> None:
    try:
        _start(home, spec, step, owner, terms)
    except ClusterError:
        # Hashing the programs is too slow for every start, so it waits for a reason.
        if not tools.damaged(PROGRAMS[spec.backend], thorough=True):
            raise
        tools.install(PROGRAMS[spec.backend], thorough=True)
        _start(home, spec, step, owner, terms)


def _owner(given: int | None, temporary: bool) -> str:
    owner = str(os.getpid() if temporary else given or os.environ.get("SCHEDLAB_OWNER", ""))
    if owner and not (owner.isdecimal() and psutil.pid_exists(int(owner))):
        raise InputError(f'SCHEDLAB_OWNER is "{owner}", which is no running process id. Unset it.')
    return owner


def _start(home: Home, spec: ClusterSpec, step: Say, owner: str, terms: _Terms) -> None:
    try:
        failure = _follow(_launch(home, spec, owner, terms), step)
        if failure is not None:
            raise ClusterError(f"The cluster could not start. {failure}")
    except BaseException:
        _stop(home)
        raise


def _launch(home: Home, spec: ClusterSpec, owner: str, terms: _Terms) -> "subprocess.Popen[bytes]":
    import fcntl

    home.run.mkdir(mode=0o700)
    cluster_id = secrets.token_hex(6)
    Ledger(home).note(id=cluster_id, **terms, **spec.as_state())
    if spec.blueprint:
        write_atomic(home.blueprint_file, spec.blueprint.lines)
    variables = {name: value for name, value in os.environ.items() if name != "KUBECONFIG"}
    with home.alive_file.open("wb") as alive, home.log("supervisor").open("wb") as log:
        # The supervisor inherits this lock, so there is no moment when it seems dead.
        fcntl.flock(alive, fcntl.LOCK_EX)
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "schedlab.backends.supervisor", home.root, owner],
            cwd=home.run,
            env=variables | tools.locations() | {MARK: cluster_id},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            pass_fds=[alive.fileno()],
            start_new_session=True,
        )


def _follow(supervisor: "subprocess.Popen[bytes]", step: Say) -> str | None:
    """Pass on the supervisor's progress. Return why the start failed, if it did."""
    with supervisor:
        for message in map(json.loads, supervisor.stdout or []):
            if "step" not in message:
                return None if "ready" in message else str(message["error"])
            step(message["step"])
    return "Its supervisor was killed. Try again, then run `schedlab doctor`."
