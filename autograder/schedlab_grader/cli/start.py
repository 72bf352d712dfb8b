"""`schedlab start`."""

import os
import shlex
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from schedlab.backends.home import Home
from schedlab.cli.app import BackendOption
from schedlab.cli.output import say
from schedlab.files import NewerFormat
from schedlab.wording import some

app = typer.Typer()

_STOP_SECONDS = 15


@app.command(context_settings={"allow_extra_args": True})
def start(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("notebooks"),
    backend: BackendOption = None,
) -> None:
    """Write missing notebooks, start the cluster and open JupyterLab.

    Arguments after `--` go to JupyterLab. The cluster is taken down on exit.
    """
    from schedlab.backends import lifecycle
    from schedlab_grader.cli.workspace import tidy_workspace

    arguments = list(context.args)
    if str(folder).startswith("--"):
        folder, arguments = Path("notebooks"), [str(folder), *arguments]
    news = _prepare(folder)

    home = Home.default()
    lifecycle.up(home, backend=backend, say=say, step=lambda s: say(f"{s} ..."), owner=os.getpid())
    try:
        say(f"Your notebooks are in {folder.absolute()}. Press Ctrl-C here to stop.")
        # Kernels inherit these, so even a cluster that one of them restarts ends with us.
        variables = {"SCHEDLAB_OWNER": str(os.getpid()), "SCHEDLAB_BACKEND": home.spec().backend}
        if news:
            say(news)
        with tidy_workspace() as (flags, settings):
            variables |= home.variables() | settings
            code = _run_jupyterlab(folder, [*flags, *arguments], os.environ | variables)
    finally:
        lifecycle.down(home)
        say("The cluster is gone. Your notebooks are kept.")
    raise typer.Exit(code)


def _prepare(folder: Path) -> str:
    """Write what is missing. Returns what to say about updates, if there are any."""
    from schedlab_grader.notebooks.drills_page import write_drills_page
    from schedlab_grader.notebooks.handout import write_lab
    from schedlab_grader.notebooks.source import all_labs, shipped_folder
    from schedlab_grader.practice.progress.start_page import update_notice, write_start_page
    from schedlab_grader.practice.update import is_outdated

    write_drills_page(folder)
    outdated = []
    for lab in all_labs(Path.cwd()).values():
        path, is_new = write_lab(lab, folder)
        with suppress(NewerFormat):  # Opening it says what to do.
            if not is_new and is_outdated(lab, path):
                outdated.append(lab)
    if not outdated:
        write_start_page(folder)
        return ""
    names = some((lab.name for lab in outdated), 3)
    command = shlex.join(["schedlab", "labs", str(folder.absolute()), "--update"])
    if any(lab.folder.parent != shipped_folder() for lab in outdated):
        command = f"cd {shlex.quote(str(Path.cwd()))} && {command}"
    write_start_page(folder, update_notice(names, command))
    return f"There is an update to {names}. It keeps your work. To take it, run: {command}"


def _run_jupyterlab(folder: Path, arguments: list[str], variables: dict[str, str]) -> int:
    if os.geteuid() == 0:
        arguments = ["--allow-root", *arguments]
    # So that `schedlab` and this Python are found in terminals, with no environment activated.
    path = os.pathsep.join([variables["PATH"], str(Path(sys.executable).parent)])
    # A login shell would throw that PATH away.
    terminal = {"shell_command": [os.environ.get("SHELL") or "/bin/sh"]}
    arguments = [f"--ServerApp.terminado_settings={terminal!r}", *arguments]
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "jupyterlab", "-y", *arguments],
        cwd=folder,
        env=variables | {"PATH": path},
    ) as server:
        for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(stop, lambda number, frame: _stop(server))
        return max(server.wait(), 0)


def _stop(server: "subprocess.Popen[bytes]") -> None:
    """Stop Jupyter, and kill it if it hangs, as it does when stopped while reading a file."""
    server.terminate()
    later = threading.Timer(_STOP_SECONDS, server.kill)
    later.daemon = True
    later.start()
