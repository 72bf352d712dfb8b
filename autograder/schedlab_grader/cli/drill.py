"""`schedlab drill`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from schedlab.backends.home import Home
from schedlab.cli.output import say
from schedlab.errors import InputError
from schedlab_grader.cli import mock_exam, printable
from schedlab_grader.drills.record import editing_record

if TYPE_CHECKING:
    from schedlab_grader.drills.trainer import Trainer

app = typer.Typer(
    help="Practise with plain kubectl: start a drill, solve it in your shell, and check it.",
    no_args_is_help=True,
)
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
_AGAIN = "schedlab drill start --again"


@contextmanager
def _trainer() -> Iterator["Trainer"]:
    from schedlab_grader.drills.trainer import Trainer, Words

    home = Home.default()
    with editing_record(home) as record:
        mock_exam.end_if_out_of_time(home, record)
        yield Trainer(home, record, Words("schedlab drill start", _AGAIN))


@app.command("list")
def list_drills(as_json: JsonOption = False) -> None:
    """List the drills, with their topics and levels."""
    from schedlab.kube.tables import Table
    from schedlab_grader.drills.bank import drills

    rows = [
        {
            "id": drill.exercise.id,
            "topic": drill.topic.name,
            "level": drill.exercise.level,
            "title": drill.exercise.title,
            "points": drill.exercise.points,
            "lesson": drill.exercise.lesson,
        }
        for drill in drills(Path.cwd())
    ]
    columns = "id", "topic", "level", "title"
    table = Table(columns, ([str(row[name]) for name in columns] for row in rows), "")
    print(json.dumps(rows) if as_json else printable(repr(table)))


@app.command()
def start(
    name: Annotated[str | None, typer.Argument(metavar="[ID or TOPIC]")] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="The variant. Default: a new one.")
    ] = None,
    again: Annotated[bool, typer.Option("--again", help="The same task, afresh.")] = False,
) -> None:
    """Set a scene on the practice cluster, and print its task. What was there is cleared.

    Drills that you failed, or have not seen lately, come up most.
    """
    from schedlab_grader.drills import terminal

    if again and (name or seed is not None):
        raise InputError("--again sets the last task once more. Give it no name or seed.")
    if again and mock_exam.show_task(afresh=True):
        return
    with _trainer() as trainer:
        variant, _ = trainer.start_again() if again else trainer.start(name, seed)
    print(printable(terminal.task_text(terminal.drill_heading(variant), variant)))
    print("\nThen run `schedlab drill check`. If you are stuck: `schedlab drill hint`.", flush=True)
    if warning := terminal.shell_warning(Home.default()):
        say(warning)


@app.command()
def show() -> None:
    """Print the current task again, and leave the cluster as it is."""
    from schedlab_grader.drills import terminal

    if mock_exam.show_task():
        return
    with _trainer() as trainer:
        variant, lost = trainer.variant(), trainer.why_lost()
    print(printable(terminal.task_text(terminal.drill_heading(variant), variant)), flush=True)
    if lost:
        say(f"{lost} Set it again with `{_AGAIN}`.")
    elif warning := terminal.shell_warning(Home.default()):
        say(warning)


@app.command()
def check() -> None:
    """Judge the cluster, and what has happened since the start. Exits with 0 for full marks."""
    from schedlab_grader.drills import terminal
    from schedlab_grader.exercises.results import Outcome

    with _trainer() as trainer:
        exercise, result = trainer.check()
    ending = []
    if result.outcome is Outcome.PASSED:
        ending = [terminal.plain(exercise.explanation), "For another: `schedlab drill start`."]
    elif result.outcome is Outcome.UNANSWERED:
        ending = [terminal.shell_warning(Home.default())]
    print(printable("\n\n".join(filter(None, [result.text(), *ending]))))
    raise typer.Exit(result.outcome is not Outcome.PASSED)


@app.command()
def hint() -> None:
    """Print the next hint, and the lesson that teaches this."""
    from schedlab_grader.drills import terminal

    with _trainer() as trainer:
        exercise, hints = trainer.hints()
    lines = [terminal.plain(f"Hint {number}: {text}") for number, text in enumerate(hints, 1)]
    lines.append(terminal.lesson_line(exercise))
    if len(hints) < len(exercise.hints):
        lines.append("Ask again for another hint.")
    else:
        lines.append("That was the last hint. `schedlab drill solution` shows a whole answer.")
    print(printable("\n".join(filter(None, lines))))


@app.command()
def solution() -> None:
    """Print a worked solution, as a shell script for the scene as it was set."""
    from schedlab_grader.drills import terminal

    with _trainer() as trainer:
        print(terminal.script(trainer.solution()))


@app.command()
def stats(as_json: JsonOption = False) -> None:
    """Show your record in each topic. Unaided: right at the first check, with no help."""
    from schedlab_grader.drills.bank import drills
    from schedlab_grader.drills.stats import stats_table, topic_stats

    with editing_record(Home.default()) as record:
        rows = topic_stats(drills(Path.cwd()), record.runs)
    print(json.dumps(list(map(asdict, rows))) if as_json else printable(repr(stats_table(rows))))


app.command()(mock_exam.exam)
app.command("next")(mock_exam.next_task)
app.command()(mock_exam.goto)
