"""`schedlab explain`."""

import json
import sys
from dataclasses import replace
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
    from schedlab.manifests.unapplied import Unapplied

app = typer.Typer()


@app.command()
def explain(
    targets: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[TARGET]",
            help="A pod, deployment/web, node/NAME or pdb/NAME. With none, all that is stuck.",
        ),
    ] = None,
    file: Annotated[
        Path | None,
        typer.Option("--filename", "-f", help="A manifest, or a folder. - is standard input."),
    ] = None,
    dumps: DumpOption = None,
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", help="Where to look.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Say why a pod is Pending, or why it is on its node."""
    dumps, targets = with_expanded(dumps, targets)
    if len(targets) + bool(file) > 1:
        raise InputError(
            "Give either one name or -f FILE, as in: schedlab explain mosquito. "
            "For another cluster, add --from DUMP."
        )
    if [file, *dumps].count(Path("-")) > 1:
        raise InputError("Only one file can come from standard input.")
    target = next(iter(targets), None)
    documents, skipped = _unapplied(file) if file else (None, [])
    if dumps:
        story = _from_dump(dumps, target, documents, namespace)
    else:
        story = _from_cluster(target, documents, namespace)
    story = replace(story, notes=story.notes + skipped)
    print(json.dumps(story.to_json(), indent=2) if as_json else story)


def _unapplied(file: Path) -> "Unapplied":
    from schedlab.manifests.unapplied import MAX_UNAPPLIED_BYTES, read_unapplied

    is_piped = file == Path("-")
    return read_unapplied(sys.stdin.buffer.read(MAX_UNAPPLIED_BYTES + 1) if is_piped else file)


def _from_dump(
    dumps: list[Path], target: str | None, documents: "list[Document] | None", namespace: str | None
) -> "Explanation":
    from schedlab.explain.dumps import explain_dump, explain_file_on_dump

    if documents is None:
        return explain_dump(dumps, target, namespace)
    return explain_file_on_dump(dumps, documents, namespace or "default")


def _from_cluster(
    target: str | None, documents: "list[Document] | None", namespace: str | None
) -> "Explanation":
    from schedlab.kube.connection import Connection
    from schedlab.kube.verbs.explain import explain, explain_documents

    home = Home.default()
    require_running(home, say)
    if documents is None:
        return explain(Connection(home), target, namespace)
    return explain_documents(Connection(home), documents, namespace or "default")
