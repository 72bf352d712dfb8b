"""The bubblewrap command that shows a kernel the system's programs, Python, and nothing else."""

import os
import site
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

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
    from schedlab_grader.notebooks.source import shipped_folder

    private = [shipped_folder(), Path.home(), Path(tempfile.gettempdir()), _NBGRADERS_EXCHANGE]
    return [
        str(tools.program("bwrap")),
        *_ISOLATION,
        *("--proc", "/proc", "--dev", "/dev", *scratch("/dev/shm"), *scratch("/tmp")),
        *_mounts([*_needed(), *shown], [*private, *hidden]),
        *mounts,
        *("--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/", "--"),
    ]


@cache
def sandbox_problem() -> str:
    """Why no sandbox can be had on this machine, or nothing if one works."""
    if sys.platform != "linux":
        return "the sandbox needs Linux"
    probe = (
        "import importlib.util as u; assert u.find_spec('ipykernel') and u.find_spec('schedlab')"
    )
    try:
        tools.install(["bwrap"])
        done = subprocess.run(
            [*sandbox_command(), sys.executable, "-P", "-c", probe],
            env={"PYTHONPATH": python_path()},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
    except (SchedlabError, OSError) as error:
        return f"bubblewrap is not installed ({str(error).splitlines()[0]})"
    if done.returncode:
        said = "".join(done.stderr.strip().splitlines()[-1:]) or f"exit code {done.returncode}"
        return f"bubblewrap does not work here ({said}); it needs unprivileged user namespaces"
    return ""
