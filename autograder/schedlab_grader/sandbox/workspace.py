"""What a kernel is given: its files, a copy of a client's share of the cluster, an environment."""

import os
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from schedlab.backends import access, tools
from schedlab.backends.home import Home
from schedlab.ui.notebook import GRADING
from schedlab_grader.sandbox.bubblewrap import python_path, sandbox_command, scratch

_SPARE_MIB = 64


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


@dataclass(frozen=True)
class Workspace:
    """Its paths are the same inside a sandbox and outside, so a kernel can run in either."""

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
    def working_folder(self) -> Path:
        return self.root / "work"

    @property
    def sockets(self) -> Path:
        return self.root / "k"

    def create(self, files: Mapping[str, bytes]) -> None:
        write_files(self.files, files)
        (self.home.run / "kubectl-cache").mkdir(parents=True)
        # The kernel writes its own, where `kubectl config` can edit it.
        self.home.kubeconfig.symlink_to(self.root / "kubeconfig")
        access.write_kubectl(self.home, tools.program("kubectl"))

    def copy_access_to(self, cluster: Home) -> None:
        """Hand over what a client needs. etcd's socket and the server's keys stay behind."""
        copied = [cluster.baseline_file, cluster.audit_position_file, *cluster.tls_files().values()]
        for path in (*filter(Path.exists, copied), cluster.state_file):
            shutil.copy(path, self.home.run)
        followed = (cluster.log("kube-scheduler"), cluster.log("audit"), cluster.alive_file)
        for path in filter(Path.exists, followed):
            (self.home.run / path.name).unlink(missing_ok=True)
            (self.home.run / path.name).hardlink_to(path)

    def environment(self) -> dict[str, str]:
        programs = [self.home.kubectl.parent, Path(sys.executable).parent, "/usr/bin", "/bin"]
        return {
            GRADING: "1",
            "SCHEDLAB_HOME": str(self.root),
            "KUBECONFIG": str(self.home.kubeconfig),
            "HOME": str(self.root),
            "PATH": os.pathsep.join(map(str, programs)),
            "PYTHONPATH": python_path(),
            "PYTHONUTF8": "1",
            "LANG": "C.UTF-8",
            "NBGRADER_EXECUTION": "autograde",
            # On a machine with many cores, idle threads alone would use up the limits.
            "GOMAXPROCS": "1",
            "GOGC": "400",  # kubectl ends too soon for its garbage to matter.
            "OPENBLAS_NUM_THREADS": "1",
        }

    def sandbox(self) -> list[str]:
        mounts = [
            *scratch(self.root, self.files_mib + _SPARE_MIB),
            *("--ro-bind", str(self.files), str(self.files)),
            *("--ro-bind", str(self.home.run), str(self.home.run)),
            *scratch(self.home.run / "kubectl-cache"),
            *("--bind", str(self.sockets), str(self.sockets)),
        ]
        return sandbox_command(mounts, [tools.program("kubectl")], self.hidden)
