"""`drill` in a notebook."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

import schedlab
from schedlab.kube.tables import Table
from schedlab.rules.snapshot import Snapshot
from schedlab.ui.board import dock_boards, ensure_board
from schedlab.ui.notebook import context, current_shell, session_notebook
from schedlab_grader.drills.bank import drills
from schedlab_grader.drills.record import editing_record
from schedlab_grader.drills.stats import stats_table, topic_stats
from schedlab_grader.drills.terminal import drill_heading, lesson_line
from schedlab_grader.drills.trainer import Trainer, Words
from schedlab_grader.exercises.lab import Exercise
from schedlab_grader.exercises.results import Outcome
from schedlab_grader.exercises.views import Shown, markdown_bundle, result_bundle, scene_bundle
from schedlab_grader.notebooks.source import Variant
from schedlab_grader.practice.names import provide_names

_WORDS = Words("drill.start()", "drill.again()")


@contextmanager
def _trainer() -> Iterator[Trainer]:
    home = context().home
    with editing_record(home) as record:
        yield Trainer(home, record, _WORDS)


def _lesson_link(exercise: Exercise) -> str:
    lab, _, section = exercise.lesson.partition("#")
    path = f"{lab}/{lab}.ipynb"
    if not Path(path).is_file():
        return lesson_line(exercise)
    return f"The lesson: [{section}]({quote(path)}#{quote(section.replace(' ', '-'))})."


class Drills:
    """`drill` in a notebook. Its state is on disk, so a new kernel or a terminal can go on."""

    def start(self, name: str | None = None, *, seed: int | None = None) -> Shown:
        """Set a drill's scene and show its task. `name` is a topic or a drill's id."""
        with _trainer() as trainer:
            return self._show(*trainer.start(name or None, seed))

    def again(self) -> Shown:
        """Set the same task afresh."""
        with _trainer() as trainer:
            return self._show(*trainer.start_again())

    def check(self) -> Shown:
        """Judge the cluster, and what has happened since the start."""
        with _trainer() as trainer:
            exercise, result = trainer.check()
        if result.outcome is Outcome.UNANSWERED:
            result = replace(result, notes=["Nothing has changed since the start."])
        return Shown(result_bundle(exercise, result, hints=False) | {"text/plain": result.text()})

    def hint(self) -> Shown:
        """Show one more hint, and the lesson that teaches this."""
        with _trainer() as trainer:
            exercise, hints = trainer.hints()
        lines = [
            f"**Hint {n} of {len(exercise.hints)}:** {text}" for n, text in enumerate(hints, 1)
        ]
        return Shown(markdown_bundle("\n\n".join([*lines, _lesson_link(exercise)])))

    def solution(self) -> Shown:
        """Show a worked solution, for the scene as it was set."""
        with _trainer() as trainer:
            return Shown(markdown_bundle(f"```\n{trainer.solution()}\n```"))

    def stats(self) -> Table:
        """Show your record in each topic."""
        with editing_record(context().home) as record:
            return stats_table(topic_stats(drills(Path.cwd()), record.runs))

    def _show(self, variant: Variant, scene: Snapshot) -> Shown:
        if shell := current_shell():
            shell.user_ns["WORKERS"] = variant.lab.declared.workers
        task = f"**{drill_heading(variant)}**\n\n{variant.task_and_starter}"
        again = "To start this task over, run drill.again()."
        return Shown(scene_bundle(variant.exercise, scene, task, again))


def open_drills() -> Drills:
    """Return the drills, with `start`, `again`, `check`, `hint`, `solution` and `stats`."""
    drill, cluster = Drills(), schedlab.connect()
    if shell := current_shell():
        provide_names(shell.user_ns, cluster, drill=drill)
        dock_boards()
        if session_notebook():
            ensure_board(cluster)
    return drill
