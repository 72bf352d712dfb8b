"""`drill` in a notebook."""

from collections.abc import Iterator
from contextlib import contextmanager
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
from schedlab_grader.exercises.views import Shown, markdown_bundle, result_bundle, scene_bundle
from schedlab_grader.notebooks.source import Variant
from schedlab_grader.practice.names import provide_names

_WORDS = Words("drill.start()", "drill.again()")
_KEPT = "This drill is still under way, so it was kept. To give it up for another, run"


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
        """Set a drill's scene and show its task. `name` is a topic or a drill's id.

        A drill that is under way is shown instead, since Run All comes through here too.
        """
        with _trainer() as trainer:
            if not trainer.must_keep(name or None, seed):
                return self._show(*trainer.start(name or None, seed))
            asked = filter(None, [name and f'"{name}"', "" if seed is None else f"seed={seed}"])
            note = f"{_KEPT} `drill.skip({', '.join(asked)})`."
            return self._show(trainer.variant(), trainer.scene(), note)

    def skip(self, name: str | None = None, *, seed: int | None = None) -> Shown:
        """Give up the drill that is under way, and start another."""
        with _trainer() as trainer:
            return self._show(*trainer.start(name or None, seed))

    def show(self) -> Shown:
        """Show the current task again, and leave the cluster as it is."""
        with _trainer() as trainer:
            variant = trainer.variant()
            if lost := trainer.why_lost():
                return self._show(variant, None, f"{lost} Set it again with `{_WORDS.again}`.")
            return self._show(variant, trainer.scene())

    def again(self) -> Shown:
        """Set the same task afresh."""
        with _trainer() as trainer:
            return self._show(*trainer.start_again())

    def check(self) -> Shown:
        """Judge the cluster, and what has happened since the start."""
        with _trainer() as trainer:
            exercise, result = trainer.check()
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

    def _show(self, variant: Variant, scene: Snapshot | None, note: str = "") -> Shown:
        if shell := current_shell():
            shell.user_ns["WORKERS"] = variant.lab.declared.workers
        task = f"{note}\n\n**{drill_heading(variant)}**\n\n{variant.task_and_starter}".lstrip()
        if scene is None:
            return Shown(markdown_bundle(task))
        again = "To start this task over, run `drill.again()`."
        return Shown(scene_bundle(variant.exercise, scene, task, again))


def open_drills() -> Drills:
    """Return a notebook's `drill`."""
    drill, cluster = Drills(), schedlab.connect()
    if shell := current_shell():
        provide_names(shell.user_ns, cluster, drill=drill)
        dock_boards()
        if session_notebook():
            ensure_board(cluster)
    return drill
