"""`schedlab doctor`: what is wrong with this machine's set-up, and how to fix it."""

import platform
import shutil
import sys
import textwrap
from collections.abc import Callable
from importlib.metadata import entry_points
from pathlib import Path
from typing import NamedTuple

import typer

from schedlab.backends.choice import PROGRAMS, choose_backend, require_built
from schedlab.backends.home import Home
from schedlab.backends.programs import tools
from schedlab.backends.spec import ClusterSpec
from schedlab.cli.app import BackendOption
from schedlab.errors import SchedlabError
from schedlab.wording import counted

app = typer.Typer()

_JUPYTER_MIB = 200
_HOME_MIB, _CACHE_MIB = 300, 600
_LAB_EXTENSIONS = {
    "ipywidgets": "@jupyter-widgets/jupyterlab-manager",
    "anywidget": "anywidget",
    "sidecar": "@jupyter-widgets/jupyterlab-sidecar",
    "nbgrader": "@jupyter/nbgrader",
}


class Diagnosis(NamedTuple):
    found: str
    fix: str = ""
    # A fault that is not serious leaves the labs working.
    is_serious: bool = True


def _platform(backend: str) -> Diagnosis:
    found = f"{platform.system()} on {platform.machine()}, Python {platform.python_version()}"
    try:
        require_built(backend)
    except SchedlabError as error:
        return Diagnosis(found, str(error))
    return Diagnosis(f"{found}; {backend} backend")


def _tools(backend: str) -> Diagnosis:
    faulty = tools.damaged(PROGRAMS[backend], thorough=True)
    fix = f"Run `schedlab install --backend {backend}`."
    if corrupt := [name for name in faulty if tools.is_cached(name)]:
        return Diagnosis(f"corrupt: {', '.join(corrupt)}", fix)
    if faulty:
        found = f"not installed: {', '.join(faulty)}"
        return Diagnosis(found, f"{fix} The first start does that too.", is_serious=False)
    if intel := tools.lacking_rosetta(PROGRAMS[backend]):
        return Diagnosis(intel, tools.GET_ROSETTA)
    return Diagnosis(", ".join(PROGRAMS[backend]))


def _engine(backend: str) -> Diagnosis:
    from schedlab.backends.kind.engine import working_engine

    try:
        return Diagnosis(f"{working_engine()} works")
    except SchedlabError as error:
        if not ClusterSpec(backend).runs_containers:
            return Diagnosis("none is running, and the embedded backend needs none")
        return Diagnosis("none is running", str(error))


def _memory(backend: str) -> Diagnosis:
    from schedlab.backends.limits import free_memory

    free = free_memory() >> 20
    needed = ClusterSpec(backend).memory_mib + _JUPYTER_MIB
    is_short = free < needed and not Home.default().is_running()
    fix = f"Close other programs. The cluster and JupyterLab need about {needed} MiB."
    return Diagnosis(f"{free} MiB available", fix if is_short else "")


def _free_mib(path: Path) -> int:
    nearest = next(folder for folder in (path, *path.parents) if folder.exists())
    return shutil.disk_usage(nearest).free >> 20


def _disk(backend: str) -> Diagnosis:
    needs = {"SCHEDLAB_HOME": (Home.default().root, _HOME_MIB)}
    if tools.damaged(PROGRAMS[backend]):
        needs["SCHEDLAB_CACHE"] = (tools.cache_folder(), _CACHE_MIB)
    for variable, (path, needed) in needs.items():
        if _free_mib(path) < needed:
            fix = f"Free {needed} MiB, or set {variable} to a folder on another disk."
            return Diagnosis(f"{_free_mib(path)} MiB free for {path}", fix)
    return Diagnosis(f"{_free_mib(Home.default().root)} MiB free")


def _jupyter(backend: str) -> Diagnosis:
    from jupyter_core.paths import jupyter_path

    folders = [Path(folder) for folder in jupyter_path("labextensions")]
    missing = [
        package
        for package, extension in _LAB_EXTENSIONS.items()
        if not any((folder / extension / "package.json").exists() for folder in folders)
    ]
    if not missing:
        return Diagnosis(f"extensions for {', '.join(_LAB_EXTENSIONS)}")
    packages = " ".join(missing).replace("ipywidgets", "jupyterlab_widgets")
    fix = f"Run `{sys.executable} -m pip install --force-reinstall --no-deps {packages}`."
    return Diagnosis(f"JupyterLab has no extension for {', '.join(missing)}", fix)


def _cluster(backend: str) -> Diagnosis:
    from schedlab.backends.baseline import unready
    from schedlab.backends.lifecycle import answers

    home = Home.default()
    if report := home.crash_report():
        return Diagnosis(report, "Run `schedlab up`.")
    if not home.is_running():
        return Diagnosis("not running; `schedlab up` starts it")
    if not answers(home):
        return Diagnosis("it does not answer", "Run `schedlab down`, then `schedlab up`.")
    if home.spec().is_copy:
        return Diagnosis(f"running, with {home.spec().size}")
    if obstacle := unready(home.api(), home.spec().node_names):
        fix = "An exercise may have done this on purpose. If not, run `schedlab reset`."
        return Diagnosis(obstacle, fix, is_serious=False)
    return Diagnosis(f"running, with {counted(home.spec().workers, 'Ready worker')}")


@app.command()
def doctor(backend: BackendOption = None) -> None:
    """Check this machine and the cluster, and name the fix for each fault."""
    chosen = choose_backend(backend or Home.default().state().get("backend"))
    checks: dict[str, Callable[[str], Diagnosis]] = {"platform": _platform}
    if not _platform(chosen).fix:
        checks |= {"tools": _tools, "containers": _engine, "memory": _memory, "disk": _disk}
        checks |= {entry.name: entry.load() for entry in entry_points(group="schedlab.doctor")}
        checks |= {"jupyter": _jupyter, "cluster": _cluster}
    is_well = True
    for name, check in checks.items():
        found, fix, is_serious = check(chosen)
        print(f"{'ok' if not fix else 'FAULT' if is_serious else 'note':6}{name:12}{found}")
        if fix:
            print(textwrap.indent(fix, " " * 18))
            is_well &= not is_serious
    raise typer.Exit(not is_well)
