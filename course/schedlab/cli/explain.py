"""`schedlab explain`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from schedlab.backends.home import Home
from schedlab.backends.recovery import require_running
from schedlab.cli.dumps import DumpOption, with_expanded
from schedlab.cli.output import say
from schedlab.errors import InputError

if TYPE_CHECKING:
    from schedlab.explain import Explanation
    from schedlab.manifests import Document

app = typer.Typer()


@app.command()
def explain(
    targets: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TARGET]", help="A pod's name, or one such as deployment/web."),
    ] = None,
    file: Annotated[
        Path | None,
        typer.Option("--filename", "-f", help="A manifest, not yet applied. - is standard input."),
    ] = None,
    dumps: DumpOption = None,
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", help="Where to look.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Say why a pod is Pending, or why it is on its node."""
    dumps, targets = with_expanded(dumps, targets)
    if len(targets) + bool(file) > 1 or not (targets or file or dumps):
        raise InputError(
            "Give either one name or -f FILE, as in: schedlab explain mosquito. "
            "For another cluster, add --from DUMP."
        )
    if [file, *dumps].count(Path("-")) > 1:
        raise InputError("Only one file can come from standard input.")
    target, documents = next(iter(targets), None), _documents(file) if file else None
    if dumps:
        story = _from_dump(dumps, target, documents, namespace)
    else:
        story = _from_cluster(target, documents, namespace or "default")
    print(json.dumps(story.to_json(), indent=2) if as_json else story)


def _documents(file: Path) -> "list[Document]":
    from schedlab.manifests.document import MAX_BYTES
    from schedlab.manifests.dumps import read_unapplied

    return read_unapplied(sys.stdin.buffer.read(MAX_BYTES + 1) if file == Path("-") else file)


def _from_dump(
    dumps: list[Path], target: str | None, documents: "list[Document] | None", namespace: str | None
) -> "Explanation":
    from schedlab.explain.dumps import explain_dump, explain_file_on_dump

    if documents is None:
        return explain_dump(dumps, target, namespace)
    return explain_file_on_dump(dumps, documents, namespace or "default")


def _from_cluster(
    target: str | None, documents: "list[Document] | None", namespace: str
) -> "Explanation":
    from schedlab.kube.connection import Connection
    from schedlab.kube.verbs.explain import explain, explain_documents

    home = Home.default()
    require_running(home, say)
    if documents is None:
        return explain(Connection(home), target, namespace)
    return explain_documents(Connection(home), documents, namespace)
