"""`schedlab start`."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from schedlab.backends.home import Home
from schedlab.cli.app import BackendOption
from schedlab.cli.output import say

app = typer.Typer()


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
    from schedlab_grader.notebooks.source import all_labs
    from schedlab_grader.notebooks.workbook import START_PAGE, write_lab, write_start_page

    arguments = list(context.args)
    if str(folder).startswith("--"):
        folder, arguments = Path("notebooks"), [str(folder), *arguments]
    labs = list(all_labs(Path.cwd()).values())
    for lab in labs:
        write_lab(lab, folder)
    write_start_page(labs, folder)

    home = Home.default()
    lifecycle.up(home, backend, say=say, step=lambda step: say(f"{step} ..."), owner=os.getpid())
    try:
        say(f"Your notebooks are in {folder.absolute()}. Press Ctrl-C here to stop.")
        # Kernels inherit these, so even a cluster that one of them restarts ends with us.
        variables = {"SCHEDLAB_OWNER": str(os.getpid()), "SCHEDLAB_BACKEND": home.spec().backend}
        arguments = [f"--LabApp.default_url=/lab/tree/{START_PAGE}", *arguments]
        code = _run_jupyterlab(folder, arguments, os.environ | home.variables() | variables)
    finally:
        lifecycle.down(home)
        say("The cluster is gone. Your notebooks are kept.")
    raise typer.Exit(code)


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
            signal.signal(stop, lambda number, frame: server.terminate())
        return max(server.wait(), 0)
