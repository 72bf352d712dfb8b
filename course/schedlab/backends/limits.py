"""Bounds on a cluster's memory and disk. They are measured, so they need no root or cgroups."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from schedlab.errors import ClusterError

_MIB = 2**20
_BLOCK_BYTES = 512
# An empty file costs the disk something too.
_LEAST_FILE_BYTES = 4096


class Overloaded(ClusterError):
    """The cluster has gone past one of its limits."""


@dataclass(frozen=True)
class Limits:
    memory_mib: int
    disk_mib: int

    def check(self, processes: Iterable[int], folder: Path) -> None:
        """Raise Overloaded if these processes, or the files in the folder, take too much."""
        memory = 0
        for pid in processes:
            with suppress(psutil.Error):
                memory += psutil.Process(pid).memory_info().rss
        if memory > self.memory_mib * _MIB:
            raise Overloaded(f"It used over {self.memory_mib} MiB of memory.")
        if holds_over([folder], self.disk_mib * _MIB):
            raise Overloaded(f"It used over {self.disk_mib} MiB of disk.")


def free_memory() -> int:
    free = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # In a container, the host's figure is not ours.
        return min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return free


def holds_over(folders: Iterable[Path], most_bytes: int) -> bool:
    """Say whether the folders' files take more room than this. No link is followed."""
    waiting = [str(folder) for folder in folders]
    while waiting and most_bytes >= 0:
        # Files come and go while they are counted.
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    size = entry.stat(follow_symlinks=False).st_blocks * _BLOCK_BYTES
                    most_bytes -= max(size, _LEAST_FILE_BYTES)
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(entry.path)
    return most_bytes < 0
