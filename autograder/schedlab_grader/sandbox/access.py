"""What confined code may touch, said once for every kind of sandbox."""

import os
import site
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import schedlab
import schedlab_grader

_SYSTEM = (
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64",
    "/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime",
)  # fmt: skip
_MACOS = ("/System/Library", "/private/var/db/timezone", "/private/var/select")
# Not the whole prefix, which may also be the course folder or the home folder.
_PARTS_OF_A_PREFIX = ("bin", "lib", "lib64", "pyvenv.cfg", "Python", "Resources")
_NBGRADERS_EXCHANGE = Path("/usr/local/share/nbgrader")


@dataclass(frozen=True)
class Access:
    """The paths that confined code gets, beside the system's programs and Python."""

    # The sandbox keeps its own files in this folder, which the code cannot write to.
    root: Path
    shown: Sequence[Path]
    # These are kept from the code even where they lie inside a folder that is shown.
    hidden: Sequence[Path]
    # Each folder that the code may write to, with its size in MiB.
    writable: Mapping[Path, int]

    @property
    def sockets(self) -> Path:
        """Return the folder in which the code may make Unix sockets for the grader to call."""
        return self.root / "k"

    @property
    def address_file(self) -> Path:
        """Return the file that names the one host and port which the code may call, in JSON."""
        return self.root / "address.json"

    def named_paths(self) -> set[Path]:
        """Return all that is shown, by the names that programs use, which may be links."""
        return {path for path in (*_needed(), *self.shown) if path.exists()}

    def visibility(self) -> dict[Path, bool]:
        """Map real paths to whether they are shown. The nearest entry above a file decides."""
        from schedlab_grader.notebooks.source import shipped_folder

        private = [shipped_folder(), Path.home(), Path(tempfile.gettempdir()), _NBGRADERS_EXCHANGE]
        hidden = {path.resolve(): False for path in (*private, *self.hidden) if path.exists()}
        return hidden | {path.resolve(): True for path in self.named_paths()}


class Sandbox(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def has_namespaces(self) -> bool:
        """Say whether the code gets its own network and process ids, and folders in memory."""

    def command(self, access: Access) -> list[str]:
        """Return what goes before a command. The caller starts it in a new session."""


def packages() -> list[Path]:
    return [Path(str(module.__file__)).parent for module in (schedlab, schedlab_grader)]


def python_path() -> str:
    """Return where a Python with an empty environment would not find what this one has found."""
    folders = [str(package.parent) for package in packages()]
    folders += [site.getusersitepackages()] if site.getusersitepackages() in sys.path else []
    return os.pathsep.join(dict.fromkeys(f for f in folders if f not in site.getsitepackages()))


def _needed() -> Iterator[Path]:
    yield from map(Path, _SYSTEM + _MACOS if sys.platform == "darwin" else _SYSTEM)
    for prefix in (sys.prefix, sys.base_prefix):
        yield from (Path(prefix, part) for part in _PARTS_OF_A_PREFIX)
    yield from packages()
    if site.getusersitepackages() in sys.path:
        yield Path(site.getusersitepackages())
    yield (hop := Path(sys.executable))
    while hop.is_symlink():
        yield (hop := Path(os.path.normpath(hop.parent / hop.readlink())))
