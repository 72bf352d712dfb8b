"""What a submission is allowed, and where it runs."""

from dataclasses import dataclass

MIB = 2**20
# The variable that tells a kernel where its share of the cluster's files is.
CLUSTER_FOLDER = "SCHEDLAB_CLUSTER_FOLDER"


@dataclass(frozen=True)
class Settings:
    backend: str | None = None
    cell_seconds: int = 90
    notebook_seconds: int = 1800
    memory_mib: int = 1024
    # Threads count too, as they do for the operating system.
    processes: int = 256
    submission_mib: int = 50
    # A submission's cluster runs outside the sandbox, and is stopped past either of these.
    cluster_memory_mib: int = 2048
    cluster_disk_mib: int = 1024
    require_sandbox: bool = True
