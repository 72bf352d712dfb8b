"""The bubblewrap command that shows a kernel the system's programs, Python, and nothing else."""

import os
import shutil
import site
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import schedlab
import schedlab_grader
from schedlab.backends import tools
from schedlab.errors import SchedlabError
from schedlab_grader.sandbox.settings import MIB

_SYSTEM = (
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64",
    "/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime",
)  # fmt: skip
# Not the whole prefix, which may also be the course folder or the home folder.
_PARTS_OF_A_PREFIX = ("bin", "lib", "lib64", "pyvenv.cfg")
_NBGRADERS_EXCHANGE = Path("/usr/local/share/nbgrader")
_SCRATCH_MIB = 64
_ISOLATION = (
    "--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL",
    "--die-with-parent", "--new-session", "--hostname", "schedlab",
)  # fmt: skip


class Trial(NamedTuple):
    program: Path
    # Its last line, if it failed.
    complaint: str

    @property
    def is_too_old(self) -> bool:
        """Before 0.8.0 there is no --disable-userns, and the sandbox does not go without it."""
        return "Unknown option" in self.complaint


def scratch(folder: Path | str, mib: int = _SCRATCH_MIB) -> list[str]:
    """An empty, writable folder that lives in memory and cannot grow past its size."""
    return ["--size", str(mib * MIB), "--tmpfs", str(folder)]


def _packages() -> list[Path]:
    return [Path(str(module.__file__)).parent for module in (schedlab, schedlab_grader)]


def python_path() -> str:
    """Where a Python with an empty environment would not find what this one has found."""
    folders = [str(package.parent) for package in _packages()]
    folders += [site.getusersitepackages()] if site.getusersitepackages() in sys.path else []
    return os.pathsep.join(dict.fromkeys(f for f in folders if f not in site.getsitepackages()))


def _needed() -> Iterator[Path]:
    yield from map(Path, _SYSTEM)
    for prefix in (sys.prefix, sys.base_prefix):
        yield from (Path(prefix, part) for part in _PARTS_OF_A_PREFIX)
    yield from _packages()
    if site.getusersitepackages() in sys.path:
        yield Path(site.getusersitepackages())
    yield (hop := Path(sys.executable))
    while hop.is_symlink():
        yield (hop := Path(os.path.normpath(hop.parent / hop.readlink())))


def _mounts(shown: Iterable[Path], hidden: Iterable[Path]) -> list[str]:
    """Each file is mounted only under its real name, so that no second name escapes a mask."""
    named = {path for path in shown if path.exists()}
    is_shown = {path.resolve(): False for path in hidden if path.exists()}
    is_shown |= {path.resolve(): True for path in named}

    def is_inside_shown(path: Path) -> bool:
        return next((is_shown[parent] for parent in path.parents if parent in is_shown), False)

    arguments = []
    for path in sorted(is_shown):
        if is_shown[path] and not is_inside_shown(path):
            arguments += ["--ro-bind", str(path), str(path)]
        elif not is_shown[path] and is_inside_shown(path):
            is_folder = path.is_dir()
            arguments += scratch(path, 1) if is_folder else ["--ro-bind", os.devnull, str(path)]
    links = {path for path in named if path != path.resolve() and not is_inside_shown(path)}
    for path in sorted(links):
        if links.isdisjoint(path.parents):
            arguments += ["--symlink", str(path.resolve()), str(path)]
    return arguments


def sandbox_command(
    mounts: Iterable[str] = (), shown: Iterable[Path] = (), hidden: Iterable[Path] = ()
) -> list[str]:
    """What goes before a command. `hidden` is masked where it lies in a folder that is shown."""
    return _command(chosen_bubblewrap().program, mounts, shown, hidden)


def _command(
    program: Path, mounts: Iterable[str], shown: Iterable[Path], hidden: Iterable[Path]
) -> list[str]:
    from schedlab_grader.notebooks.source import shipped_folder

    private = [shipped_folder(), Path.home(), Path(tempfile.gettempdir()), _NBGRADERS_EXCHANGE]
    return [
        str(program),
        *_ISOLATION,
        *("--proc", "/proc", "--dev", "/dev", *scratch("/dev/shm"), *scratch("/tmp")),
        *_mounts([*_needed(), *shown], [*private, *hidden]),
        *mounts,
        *("--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/", "--"),
    ]


@cache
def _try(program: Path) -> Trial:
    """With every flag that grading uses."""
    probe = (
        "import importlib.util as u; assert u.find_spec('ipykernel') and u.find_spec('schedlab')"
    )
    try:
        done = subprocess.run(
            [*_command(program, (), (), ()), sys.executable, "-P", "-c", probe],
            env={"PYTHONPATH": python_path()},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
    except OSError as error:
        return Trial(program, str(error))
    said = "".join(done.stderr.strip().splitlines()[-1:]) or f"exit code {done.returncode}"
    return Trial(program, said if done.returncode else "")


def system_bubblewrap() -> Trial | None:
    """The one on PATH, if it is recent enough and SCHEDLAB_BIN does not hold another."""
    found = None if tools.provided("bwrap") else shutil.which("bwrap")
    trial = _try(Path(found).resolve()) if found else None
    return None if trial and trial.is_too_old else trial


def chosen_bubblewrap() -> Trial:
    """The system's comes first, since a security policy may allow that path and no other."""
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


@cache
def sandbox_problem() -> str:
    """Why no sandbox can be had on this machine, or nothing if one works."""
    if sys.platform != "linux":
        return "the sandbox needs Linux"
    try:
        said = chosen_bubblewrap().complaint
    except (SchedlabError, OSError) as error:
        return f"bubblewrap is not installed ({str(error).splitlines()[0]})"
    if said:
        return (
            f"bubblewrap does not work here ({said}); it needs unprivileged user namespaces: "
            "see `schedlab doctor`"
        )
    return ""
