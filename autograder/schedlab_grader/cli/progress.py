"""`schedlab progress`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from schedlab.errors import InputError
from schedlab_grader.cli import printable
from schedlab_grader.exercises.points import rounded, score_text

if TYPE_CHECKING:
    from schedlab_grader.practice.progress.overview import LabProgress

app = typer.Typer()


@app.command()
def progress(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="Default: notebooks, else this folder.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show the points that you have earned in each lab, and where you left off."""
    from schedlab_grader.practice.progress.overview import overview

    if folder is None:
        folder = Path("notebooks") if Path("notebooks").is_dir() else Path()
    if not (labs := overview(folder)):
        raise InputError(
            f"There are no labs in {folder.absolute()}. Name your notebooks' folder, or begin "
            "with `schedlab start`."
        )
    print(_json(labs) if as_json else printable(_text(labs)))


def _json(labs: "list[LabProgress]") -> str:
    return json.dumps(
        [
            {
                "lab": lab.lab,
                "score": rounded(lab.score),
                "max_score": rounded(lab.max_score),
                "passed": lab.passed,
                "exercises": lab.exercises,
                "left_off": lab.place or None,
            }
            for lab in labs
        ]
    )


def _text(labs: "list[LabProgress]") -> str:
    from schedlab.kube.tables import Table
    from schedlab_grader.practice.progress.overview import last_worked_on

    rows = [
        (
            lab.title,
            f"{lab.passed} of {lab.exercises}",
            f"{score_text(lab.score)} of {score_text(lab.max_score)}",
            "✓ done" if lab.is_done else lab.heading.partition(":")[0] or " ",
        )
        for lab in labs
    ]
    earned, possible = sum(lab.score for lab in labs), sum(lab.max_score for lab in labs)
    lines = [repr(Table(("lab", "passed", "points", "left off at"), rows, "")), ""]
    lines.append(f"{score_text(earned)} of {score_text(possible)} points.")
    if lab := last_worked_on(labs):
        lines.append(f"Continue with {lab.heading or lab.title}, in {lab.notebook}")
    return "\n".join(lines)
