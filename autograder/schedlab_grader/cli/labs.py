"""`schedlab labs`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from schedlab.cli.output import say
from schedlab.errors import InputError
from schedlab_grader.cli import printable

if TYPE_CHECKING:
    from schedlab_grader.notebooks.source import LabSource

app = typer.Typer()


@app.command()
def labs(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    solutions: Annotated[bool, typer.Option("--solutions", help="Fill in the answers.")] = False,
    update: Annotated[
        bool, typer.Option("--update", help="Rebuild older notebooks, and keep your work in them.")
    ] = False,
    drills: Annotated[bool, typer.Option("--drills", help="Also write DIR/drills.ipynb.")] = False,
) -> None:
    """Write DIR/<lab>/<lab>.ipynb for each lab. A notebook that is there already is kept."""
    from schedlab_grader.notebooks.drills_page import DRILLS_PAGE, write_drills_page
    from schedlab_grader.notebooks.handout import write_lab
    from schedlab_grader.notebooks.source import all_labs
    from schedlab_grader.practice.progress.start_page import START_PAGE, write_start_page

    if update:
        _refuse_a_courses_source(folder)
    has_failed = False
    for lab in all_labs(Path.cwd()).values():
        path, is_new = write_lab(lab, folder, solutions=solutions)
        if is_new or not update:
            print(f"{'Wrote' if is_new else 'Kept '} {path}")
            continue
        try:
            print(_update(lab, path))
        except InputError as error:
            has_failed = True
            say(printable(f"Error: {path} is left as it is. {error}"))
    if drills:
        print(f"{'Wrote' if write_drills_page(folder) else 'Kept '} {folder / DRILLS_PAGE}")
    if update and (folder / START_PAGE).exists():
        write_drills_page(folder)
        write_start_page(folder)
    if has_failed:
        raise InputError("Fix each such file, or move it away to get a new one. Then try again.")


def _refuse_a_courses_source(folder: Path) -> None:
    from schedlab_grader.classroom.layout import course_around

    if (course := course_around(folder)) and folder.resolve() == (course / "source").resolve():
        raise InputError(
            f"{folder} holds a course's assignments, and an update would undo your edits to them. "
            "--update is for a student's folder."
        )


def _update(lab: "LabSource", path: Path) -> str:
    from schedlab_grader.practice.update import is_handed_out, is_outdated, update

    if is_handed_out(path):
        return f"Kept  {path}: an instructor handed it out, so ask them for a newer one"
    if not is_outdated(lab, path):
        return f"Kept  {path}: it is up to date"
    return f"Updated {path}, {update(lab, path)}"
