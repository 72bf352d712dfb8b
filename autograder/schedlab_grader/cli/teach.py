"""`schedlab teach`: the instructor's commands."""

import typer

from schedlab_grader.cli.verify import verify

app = typer.Typer(help="Set up a course, grade it, and prove labs.", no_args_is_help=True)
app.command()(verify)


@app.callback()
def _teach() -> None:
    pass
