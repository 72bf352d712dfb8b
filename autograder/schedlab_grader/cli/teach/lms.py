"""The commands that bring in what a learning platform has: `teach roster` and `teach import`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from schedlab.errors import InputError
from schedlab_grader.cli import printable
from schedlab_grader.cli.teach.course import changing_the_course, this_course
from schedlab_grader.cli.teach.exam import add_papers


def roster(
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    id_column: Annotated[str | None, typer.Option(help="The header of the ids' column.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of an xlsx file.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Such as cp949. Default: detect.")] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD=HEADER",
            help="Where to find id, last_name, first_name, full_name, email or lms_user_id.",
        ),
    ] = None,
) -> None:
    """Add a class list, in CSV or xlsx, to the gradebook."""
    from schedlab_grader.lms.platforms.canvas import write_canvas_points
    from schedlab_grader.lms.roster.importing import import_roster

    columns = _pairs(column, "--column last_name=Surname")
    with changing_the_course() as writer:
        try:
            summary = import_roster(
                writer.gradebook,
                file,
                id_column=id_column,
                sheet=sheet,
                encoding=encoding,
                columns=columns,
            )
        except InputError as error:
            raise InputError(printable(str(error))) from None
        if summary.canvas_points:
            write_canvas_points(writer, summary.canvas_points)
        writer.commit()
        print(printable(str(summary)))
        add_papers(writer)


def import_download(
    lab: Annotated[str, typer.Argument(metavar="LAB")],
    download: Annotated[Path, typer.Argument(metavar="ZIP", help="Or a folder.")],
    worksheet: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Moodle's grading worksheet, for times and namesakes."),
    ] = None,
    timezone: Annotated[
        str | None,
        typer.Option(metavar="ZONE", help="Of times with no zone. Default: c.Exchange.timezone."),
    ] = None,
    encoding: Annotated[str | None, typer.Option(help="Of a CSV file, such as cp949.")] = None,
    assign: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=ID", help="Whose a listed submission is. The id - is nobody."),
    ] = None,
    handed_in: Annotated[
        list[str] | None,
        typer.Option(metavar="ID=TIME", help="A time that the download lacks, or a file of them."),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Also take work that looks older, or another lab's.")
    ] = False,
) -> None:
    """Put Canvas's or Moodle's download of all submissions into submitted/."""
    from schedlab_grader.classroom.assignment import lab_notebook
    from schedlab_grader.lms.imports.handed_in import read_handed_in
    from schedlab_grader.lms.imports.importing import ImportOptions, import_work
    from schedlab_grader.lms.imports.worksheet import read_worksheet

    owners = _pairs(assign, "--assign 7001=jdoe")
    if (timezone or encoding) and not (worksheet or handed_in):
        raise InputError("--timezone and --encoding are for --worksheet or --handed-in. Give one.")
    course = this_course()
    zone = timezone or course.config.Exchange.get("timezone")
    with course.gradebook() as gradebook:
        ids = {student.id for student in gradebook.students}
    try:
        participants, notes = read_worksheet(worksheet, zone, encoding) if worksheet else (None, [])
        times, time_notes = read_handed_in(handed_in or [], ids, zone, encoding)
        options = ImportOptions(owners, participants, force, times)
        with changing_the_course() as writer:
            summary = import_work(writer, lab, download, options)
            writer.commit()
            for message in (*notes, *time_notes, summary):
                print(_shown(message))
    except InputError as error:
        raise InputError(_shown(error)) from None
    if summary.doubts:
        raise typer.Exit(1)
    if lab_notebook(course, lab):
        print(f"Next: schedlab teach grade {shlex.quote(lab)}")
    else:
        print(f"Next: nbgrader autograde {shlex.quote(lab)}")


def _shown(message: object) -> str:
    """Make a message printable, even if it holds a file name that is not valid text."""
    return printable(str(message).encode(errors="replace").decode())


def _pairs(texts: list[str] | None, example: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts or []:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals):
            raise InputError(f'"{text}" is not a pair. Write it like {example}.')
        if pairs.setdefault(name, value) != value:
            raise InputError(f'"{name}" is given both "{pairs[name]}" and "{value}". Keep one.')
    return pairs
