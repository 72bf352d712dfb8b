"""What a kernel is given: its files, a copy of a client's share of the cluster, an environment."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from schedlab.backends import access
from schedlab.backends.home import Home
from schedlab.backends.limits import holds_over
from schedlab.backends.programs import tools
from schedlab.ui.notebook import GRADING
from schedlab_grader.sandbox.access import Access, python_path
from schedlab_grader.sandbox.settings import CLUSTER_FOLDER, MIB

_SPARE_MIB = 64


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


@dataclass(frozen=True)
class Workspace:
    """A kernel's folders, which have the same paths inside a sandbox and outside."""

    root: Path
    hidden: tuple[Path, ...]
    files_mib: int

    @property
    def home(self) -> Home:
        return Home(self.root)

    @property
    def files(self) -> Path:
        return self.root / "handed-in"

    @property
    def own_folder(self) -> Path:
        """Return the kernel's home folder. The grader reads and writes no file in it."""
        return self.root / "home"

    @property
    def working_folder(self) -> Path:
        return self.own_folder / "work"

    def access(self) -> Access:
        shown = [tools.program("kubectl"), self.files, self.home.run]
        writable = {
            self.own_folder: self.files_mib + _SPARE_MIB,
            self.home.run / "kubectl-cache": _SPARE_MIB,
        }
        return Access(self.root, shown, self.hidden, writable)

    def create(self, files: Mapping[str, bytes]) -> None:
        write_files(self.files, files)
        self.empty()
        # The kernel writes its own, where `kubectl config` can edit it.
        self.home.kubeconfig.symlink_to(self.own_folder / "kubeconfig")
        access.write_kubectl(self.home, tools.program("kubectl"))
        self.home.kubectl.chmod(0o755)

    def copy_access_to(self, cluster: Home) -> None:
        """Hand over what a client needs. etcd's socket and the server's keys stay behind."""
        copied = [cluster.baseline_file, cluster.audit_position_file, *cluster.tls_files().values()]
        for path in (*filter(Path.exists, copied), cluster.state_file):
            shutil.copy(path, self.home.run)
        followed = (cluster.log("kube-scheduler"), cluster.log("audit"), cluster.alive_file)
        for path in filter(Path.exists, followed):
            (self.home.run / path.name).unlink(missing_ok=True)
            (self.home.run / path.name).hardlink_to(path)
        # The kernel may run as another user. The folders around these keep everyone else out.
        for path in (*copied, cluster.state_file, *followed):
            with suppress(FileNotFoundError):
                (self.home.run / path.name).chmod(0o644)

    def environment(self) -> dict[str, str]:
        programs = [self.home.kubectl.parent, Path(sys.executable).parent, "/usr/bin", "/bin"]
        return {
            GRADING: "1",
            "SCHEDLAB_HOME": str(self.own_folder),
            CLUSTER_FOLDER: str(self.home.run),
            "KUBECONFIG": str(self.home.kubeconfig),
            "HOME": str(self.own_folder),
            "PATH": os.pathsep.join(map(str, programs)),
            "PYTHONPATH": python_path(),
            "PYTHONNOUSERSITE": "1",
            "PYTHONUTF8": "1",
            "LANG": "C.UTF-8",
            "NBGRADER_EXECUTION": "autograde",
            # On a machine with many cores, idle threads alone would use up the limits.
            "GOMAXPROCS": "1",
            "GOGC": "400",  # kubectl ends too soon for its garbage to matter.
            "OPENBLAS_NUM_THREADS": "1",
        }

    def is_overfull(self, unlisted_bytes: int) -> bool:
        """Say whether folders on disk have outgrown the sizes that they would have in memory."""
        sizes = self.access().writable
        try:
            return holds_over(sizes, sum(sizes.values()) * MIB - unlisted_bytes)
        except OSError:  # A folder that cannot be measured could hold anything.
            return True

    def forget_settings(self) -> None:
        """Remove what an earlier kernel left on disk to configure the next."""
        _remove(self.own_folder / ".ipython")

    def empty(self) -> None:
        """Remove all that kernels have written to disk. None may be running."""
        for folder in self.access().writable:
            _remove(folder)
            folder.mkdir(parents=True, exist_ok=True)


def _remove(path: Path) -> None:
    """Remove a tree with commands that, unlike shutil, manage any depth and mode."""
    if path.is_symlink():
        path.unlink()
    elif path.exists() and subprocess.run(["/bin/rm", "-rf", path], capture_output=True).returncode:
        subprocess.run(["/bin/chmod", "-R", "u+rwx", path], capture_output=True)
        subprocess.run(["/bin/rm", "-rf", path], capture_output=True)
