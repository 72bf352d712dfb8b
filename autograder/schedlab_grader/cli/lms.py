"""The commands that bring in what a learning platform has: `teach roster` and `teach import`."""

from pathlib import Path
from typing import Annotated

import typer

from schedlab_grader.cli.exam import add_papers


def add_commands(app: typer.Typer) -> None:
    app.command()(roster)


def roster(
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    id_column: Annotated[str | None, typer.Option(help="The header of the ids' column.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of an xlsx file.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Such as cp949. Default: detect.")] = None,
) -> None:
    """Add a class list, in CSV or xlsx, to the gradebook."""
    from schedlab_grader.classroom.course import open_course
    from schedlab_grader.lms.roster import import_roster

    course = open_course(Path.cwd())
    with course.gradebook() as gradebook:
        print(import_roster(gradebook, file, id_column=id_column, sheet=sheet, encoding=encoding))
    add_papers(course)
