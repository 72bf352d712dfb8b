"""The first choice of sandbox: bubblewrap, which gives the code namespaces of its own."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from schedlab.backends.programs import tools
from schedlab.errors import SchedlabError
from schedlab_grader.sandbox.access import Access
from schedlab_grader.sandbox.probe import probe
from schedlab_grader.sandbox.settings import MIB

_SCRATCH_MIB = 64
_ISOLATION = (
    "--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL",
    "--die-with-parent", "--new-session", "--hostname", "schedlab",
)  # fmt: skip


@dataclass(frozen=True)
class Bubblewrap:
    program: Path
    name = "bubblewrap"
    has_namespaces = True

    def command(self, access: Access) -> list[str]:
        return [
            str(self.program),
            *_ISOLATION,
            *("--proc", "/proc", "--dev", "/dev", *_scratch("/dev/shm"), *_scratch("/tmp")),
            *_read_only_mounts(access),
            *(word for folder, mib in access.writable.items() for word in _scratch(folder, mib)),
            *("--bind", str(access.sockets), str(access.sockets)),
            *("--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/", "--"),
        ]


def _scratch(folder: Path | str, mib: int = _SCRATCH_MIB) -> list[str]:
    """Mount an empty, writable folder that lives in memory and cannot grow past its size."""
    return ["--size", str(mib * MIB), "--tmpfs", str(folder)]


def _read_only_mounts(access: Access) -> list[str]:
    """Mount each file only under its real name, so that no second name escapes a mask."""
    named, is_shown = access.named_paths(), access.visibility()

    def is_inside_shown(path: Path) -> bool:
        return next((is_shown[parent] for parent in path.parents if parent in is_shown), False)

    arguments = []
    for path in sorted(is_shown):
        if is_shown[path] and not is_inside_shown(path):
            arguments += ["--ro-bind", str(path), str(path)]
        elif not is_shown[path] and is_inside_shown(path):
            is_folder = path.is_dir()
            arguments += _scratch(path, 1) if is_folder else ["--ro-bind", os.devnull, str(path)]
    links = {path for path in named if path != path.resolve() and not is_inside_shown(path)}
    for path in sorted(links):
        if links.isdisjoint(path.parents):
            arguments += ["--symlink", str(path.resolve()), str(path)]
    return arguments


class Trial(NamedTuple):
    program: Path
    # Why it failed the probe, if it did.
    complaint: str

    @property
    def is_too_old(self) -> bool:
        """Whether bubblewrap is before 0.8.0, and so lacks --disable-userns, which we need."""
        return "Unknown option" in self.complaint


def _try(program: Path) -> Trial:
    return Trial(program, probe(Bubblewrap(program)))


def system_bubblewrap() -> Trial | None:
    """Try the one on PATH, if it is recent enough and SCHEDLAB_BIN does not hold another."""
    found = None if tools.provided("bwrap") else shutil.which("bwrap")
    trial = _try(Path(found).resolve()) if found else None
    return None if trial and trial.is_too_old else trial


def chosen_bubblewrap() -> Trial:
    """Try the system's bubblewrap before ours, since a policy may allow only that path."""
    system = system_bubblewrap()
    if system and not system.complaint:
        return system
    try:
        tools.install(["bwrap"])
    except SchedlabError:
        if system:
            return system
        raise
    own = _try(tools.program("bwrap").resolve())
    # If neither works, the system's is the better one to allow: only root can replace it.
    return system if system and own.complaint else own
