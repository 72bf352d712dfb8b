"""`schedlab explain`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from schedlab.backends.home import Home
from schedlab.backends.recovery import require_running
from schedlab.cli.output import say
from schedlab.errors import InputError

app = typer.Typer()


@app.command()
def explain(
    pod: Annotated[
        str | None, typer.Argument(help="A pod's name, deployment/NAME or daemonset/NAME.")
    ] = None,
    file: Annotated[
        Path | None,
        typer.Option("--filename", "-f", help="A manifest, not yet applied. - is standard input."),
    ] = None,
    namespace: Annotated[str, typer.Option("--namespace", "-n", help="Where to look.")] = "default",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Say why a pod is Pending, or why it is on its node."""
    if (pod is None) == (file is None):
        raise InputError("Give either a pod's name or -f FILE, as in: schedlab explain mosquito")
    from schedlab.kube.connection import Connection
    from schedlab.kube.explaining import explain
    from schedlab.manifests.document import MAX_BYTES

    target = sys.stdin.buffer.read(MAX_BYTES + 1) if file == Path("-") else file or pod
    home = Home.default()
    require_running(home, say)
    explanation = explain(Connection(home), target, namespace)
    print(json.dumps(explanation.to_json(), indent=2) if as_json else explanation)
