"""The `--from DUMP` option."""

from pathlib import Path
from typing import Annotated

import typer

DumpOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--from",
        metavar="DUMP",
        help="Any cluster's kubectl get -o yaml or json, in place of the practice cluster. "
        "It takes a file, a folder or a support bundle, and can be repeated. - is standard input.",
    ),
]


def with_expanded(
    dumps: list[Path] | None, words: list[str] | None
) -> tuple[list[Path], list[str]]:
    """Return the dumps and the other arguments. A shell makes several words of --from *.json."""
    if not dumps:
        return [], words or []
    from schedlab.manifests.dump_files import is_json_or_yaml

    files = [word for word in words or [] if is_json_or_yaml(word)]
    return [*dumps, *map(Path, files)], [word for word in words or [] if word not in files]
