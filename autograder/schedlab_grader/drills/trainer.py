"""What `drill start`, `check`, `hint` and `solution` do, wherever they are called from."""

import random
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from schedlab.backends.home import Home
from schedlab.errors import ClusterError, InputError
from schedlab.rules.snapshot import Snapshot
from schedlab.ui.banner import show_banner
from schedlab_grader.drills.bank import choose, drills, runnable
from schedlab_grader.drills.record import DrillRun, Record
from schedlab_grader.drills.scenes import SceneLost, Scenes
from schedlab_grader.exercises.banners import result_banner
from schedlab_grader.exercises.journal import Journal
from schedlab_grader.exercises.lab import Exercise
from schedlab_grader.exercises.results import Outcome, Result
from schedlab_grader.exercises.session import CANNOT_BE_UNDONE
from schedlab_grader.notebooks.source import Variant

SEEDS = 1_000_000
_IN_AN_EXAM = (
    "A mock exam is under way, and gives no hints or verdicts until its end. `schedlab drill next` "
    "or `goto N` hands in this task, and `schedlab drill exam --stop` ends the exam."
)


class Words(NamedTuple):
    """How this front end spells the commands that messages point to."""

    start: str
    again: str


class Trainer:
    def __init__(self, home: Home, record: Record, words: Words) -> None:
        if record.exam and not record.exam.is_over:
            raise InputError(_IN_AN_EXAM)
        self._home, self._record, self._words = home, record, words
        self._scenes = Scenes(home, record)

    @property
    def run(self) -> DrillRun:
        if not self._record.runs or not self._record.scene:
            raise InputError(f"No drill has been started. Begin with `{self._words.start}`.")
        return self._record.runs[-1]

    def exercise(self) -> Exercise:
        run = self.run
        return self._scenes.topic(run).declared.exercises[run.drill].with_seed(run.seed)

    def variant(self) -> Variant:
        return self._scenes.topic(self.run).variant(self.run.drill, self.run.seed)

    def start(self, name: str | None, seed: int | None) -> tuple[Variant, Snapshot]:
        """Start a drill. With a seed, the same name gives everyone the same task."""
        options = runnable(drills(Path.cwd(), name), self._home.spec().backend)
        runs = self._record.runs
        if seed is None:
            drill, seed = choose(options, runs, random.Random()), random.randrange(SEEDS)
        else:
            drill = options[seed % len(options)]
        variant = drill.topic.variant(drill.exercise.id, seed)
        exercise, scene = variant.exercise, self._scenes.set(variant.exercise, "Drill")
        self._record.folder = str(Path.cwd())
        if not runs or (runs[-1].drill, runs[-1].seed) != (exercise.id, seed):
            runs.append(drill.new_run(seed))
        return variant, scene

    def must_keep(self, name: str | None, seed: int | None) -> bool:
        """Whether a drill is under way that is the one asked for, or that holds work."""
        drills(Path.cwd(), name)  # A misspelt name is an error either way.
        try:
            run, exercise = self.run, self.exercise()
            is_meant = name in (None, run.topic, run.drill) and seed in (None, run.seed)
            if is_meant and not run.is_passed:
                return not self.why_lost()
            outcome = self._scenes.judge(exercise).outcome
        except (InputError, SceneLost):
            return False
        return outcome is Outcome.FAILED or (outcome is Outcome.PASSED and not run.is_passed)

    def scene(self) -> Snapshot:
        return Journal(self._home, self._record.scene).scene()

    def start_again(self) -> tuple[Variant, Snapshot]:
        variant = self.variant()
        return variant, self._scenes.set(variant.exercise, "Drill")

    def check(self) -> tuple[Exercise, Result]:
        run, exercise = self.run, self.exercise()
        try:
            result = self._scenes.judge(exercise)
        except SceneLost as error:
            advice = f"Nothing was counted. Set the same task again with `{self._words.again}`."
            raise ClusterError(error.cause, advice) from error
        if result.outcome is not Outcome.UNANSWERED and not run.is_passed:
            run.score = max(run.score or 0, result.score)
            run.failed_checks += result.outcome is Outcome.FAILED
        show_banner(self._home, result_banner("Drill", exercise.title, result))
        return exercise, replace(result, notes=self._next_step(result))

    def _next_step(self, result: Result) -> list[str]:
        if result.must_start_over:
            return [f"{CANNOT_BE_UNDONE} Start over with `{self._words.again}`."]
        if result.outcome is Outcome.UNANSWERED:
            return ["Nothing has changed since the start."]
        return ["Go on and check again."] if result.outcome is Outcome.FAILED else []

    def hints(self) -> tuple[Exercise, list[str]]:
        """Return the exercise, and one more of its hints than last time."""
        run, exercise = self.run, self.exercise()
        shown = exercise.hints[: run.hints + 1]
        if run.is_passed:
            return exercise, exercise.hints
        run.hints = len(shown)
        return exercise, shown

    def solution(self) -> str:
        """Return the solution's cell from the topic's answers.md, and record that it was seen."""
        code = self.variant().solution
        self.run.saw_solution |= not self.run.is_passed
        return code

    def why_lost(self) -> str:
        return self._scenes.why_lost()
