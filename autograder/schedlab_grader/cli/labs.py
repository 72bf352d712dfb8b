"""`schedlab labs`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def labs(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    solutions: Annotated[bool, typer.Option("--solutions", help="Fill in the answers.")] = False,
) -> None:
    """Write DIR/<lab>/<lab>.ipynb for each lab. A notebook that is there already is kept."""
    from schedlab_grader.notebooks.source import all_labs
    from schedlab_grader.notebooks.workbook import write_lab

    for lab in all_labs(Path.cwd()).values():
        path, is_new = write_lab(lab, folder, solutions=solutions)
        print(f"{'Wrote' if is_new else 'Kept '} {path}")
