"""The private folder that holds one cluster's state. Two homes are two clusters.

Every command reads this, so it imports nothing heavy.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from schedlab.backends.spec import ClusterSpec
from schedlab.errors import ClusterError
from schedlab.files import read_json

if TYPE_CHECKING:
    from schedlab.api import Api

if sys.platform != "win32":
    import fcntl

NOT_RUNNING = "No cluster is running. Start one with `schedlab up`."


def is_locked(path: Path) -> bool:
    """Whether a living process holds the file's lock."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        pass
    return False


@dataclass(frozen=True)
class Home:
    root: Path

    @classmethod
    def default(cls) -> "Home":
        if chosen := os.environ.get("SCHEDLAB_HOME"):
            return cls(Path(chosen).expanduser().absolute())
        import platformdirs

        return cls(platformdirs.user_state_path("schedlab"))

    @property
    def run(self) -> Path:
        """All that belongs to the running cluster. It goes when the cluster does."""
        return self.root / "schedlab-cluster"

    @property
    def kubeconfig(self) -> Path:
        return self.run / "kubeconfig"

    @property
    def kubectl(self) -> Path:
        """A script that runs the pinned kubectl against this cluster and no other."""
        return self.run / "bin" / "kubectl"

    @property
    def state_file(self) -> Path:
        """The spec, with `id`, `server` and `token`. It is written once a pod can run."""
        return self.run / "state.json"

    @property
    def ledger_file(self) -> Path:
        """The list of what to clear away if the supervisor is killed. It is written first."""
        return self.run / "ledger.json"

    @property
    def baseline_file(self) -> Path:
        return self.run / "baseline.json"

    @property
    def audit_position_file(self) -> Path:
        """How much of the audit log the last reset has dealt with."""
        return self.run / "audit-position.json"

    @property
    def scene_file(self) -> Path:
        """The token of the scene that the cluster is set up for. A reset removes it."""
        return self.run / "scene"

    @property
    def banner_file(self) -> Path:
        """What every board says about the scene. It goes when the scene does."""
        return self.run / "banner.json"

    @property
    def exam_file(self) -> Path:
        """A marker that stops the explainer from offering fixes. It goes when the scene does."""
        return self.run / "exam"

    def forget_scene(self) -> None:
        for path in (self.scene_file, self.banner_file, self.exam_file):
            path.unlink(missing_ok=True)

    def holds_scene(self, token: str) -> bool:
        try:
            return self.scene_file.read_text() == token
        except OSError:
            return False

    @property
    def alive_file(self) -> Path:
        return self.run / "alive"

    @property
    def incident_file(self) -> Path:
        """Why the last cluster stopped by itself, until someone has been told."""
        return self.root / "schedlab-incident.json"

    @property
    def blueprint_file(self) -> Path:
        """The objects of a copy or of node pools. It outlasts a crash, so that they come back."""
        return self.root / "schedlab-blueprint.jsonl"

    @property
    def kind_failure_file(self) -> Path:
        """The output of a failed `kind create`, until the next `up` or `down`."""
        return self.root / "schedlab-kind-failure.log"

    def log(self, program: str) -> Path:
        return self.run / f"{program}.log"

    def state(self) -> dict[str, Any]:
        return read_json(self.state_file)

    def spec(self, *, with_objects: bool = False) -> ClusterSpec:
        """Return the spec of the running, starting or crashed cluster, or else the default.

        It takes `with_objects` to start another such cluster.
        """
        stored = self.state() or read_json(self.incident_file) or read_json(self.ledger_file)
        if not (with_objects and stored.get("blueprint")):
            return ClusterSpec.from_state(stored)
        try:
            return ClusterSpec.from_state(stored, self.blueprint_file.read_text())
        except FileNotFoundError:
            return ClusterSpec(stored["backend"])

    def is_supervised(self) -> bool:
        """Whether a supervisor lives. Its lock dies with it, whereas a process id is reused."""
        return is_locked(self.alive_file)

    def is_running(self) -> bool:
        return self.state_file.exists() and self.is_supervised()

    def has_crashed(self) -> bool:
        return (self.incident_file.exists() or self.run.exists()) and not self.is_supervised()

    def crash_report(self) -> str:
        """Say what became of a cluster that stopped without being asked to, or return ""."""
        if not self.has_crashed():
            return ""
        lost = "Its supervisor was killed, or the machine restarted."
        return f"The cluster stopped. {read_json(self.incident_file).get('message', lost)}"

    def overload(self) -> str:
        """Return the sentence that says which limit stopped the cluster, or nothing."""
        incident = read_json(self.incident_file)
        return str(incident["message"]) if incident.get("is_overloaded") else ""

    def tls_files(self) -> dict[str, Path]:
        """Return the certificates that a client needs, by urllib3's names for them."""
        names = {"ca_certs": "ca.crt", "cert_file": "client.crt", "key_file": "client.key"}
        files = {option: self.run / name for option, name in names.items()}
        return {option: path for option, path in files.items() if path.exists()}

    def api(self) -> "Api":
        """Return a client for the backends, whose writes a reset does not take for a user's."""
        from schedlab.api import Api, Transport

        if not (state := self.state()):
            raise ClusterError(NOT_RUNNING)
        return Api(Transport(state["server"], state["token"], self.tls_files()).send)

    def variables(self) -> dict[str, str]:
        """Return the environment in which `schedlab`, `kubectl` and others reach this cluster."""
        ours = str(self.kubectl.parent)
        rest = [part for part in os.environ.get("PATH", "").split(os.pathsep) if part != ours]
        return {
            "SCHEDLAB_HOME": str(self.root),
            "KUBECONFIG": str(self.kubeconfig),
            "PATH": os.pathsep.join([ours, *rest]),
        }

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold off other starts and stops. The lock leaves no file behind."""
        if sys.platform == "win32":
            from schedlab.backends.programs.platforms import USE_WSL

            raise ClusterError(USE_WSL)
        path = self.root / "schedlab.lock"
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        while True:
            with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                if os.fstat(file.fileno()).st_nlink == 0:
                    continue  # The last holder removed this file while we waited on it.
                try:
                    yield
                finally:
                    with suppress(FileNotFoundError):
                        path.unlink()
                return
