"""What `drill start`, `check`, `hint` and `solution` do, wherever they are called from."""

import random
from pathlib import Path
from typing import NamedTuple

from schedlab.backends.home import Home
from schedlab.errors import ClusterError, InputError
from schedlab.rules.snapshot import Snapshot
from schedlab.ui.banner import show_banner
from schedlab_grader.drills.bank import choose, drills
from schedlab_grader.drills.record import Go, Record
from schedlab_grader.drills.scenes import SceneLost, Scenes
from schedlab_grader.exercises.banners import result_banner
from schedlab_grader.exercises.lab import Exercise
from schedlab_grader.exercises.results import Outcome, Result
from schedlab_grader.notebooks.source import Variant

SEEDS = 1_000_000
_IN_AN_EXAM = (
    "A mock exam is under way, and gives no hints or verdicts until its end. `schedlab drill next` "
    "hands in this task, and `schedlab drill exam --stop` ends the exam."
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
    def go(self) -> Go:
        if not self._record.goes or not self._record.scene:
            raise InputError(f"No drill has been started. Begin with `{self._words.start}`.")
        return self._record.goes[-1]

    def exercise(self) -> Exercise:
        go = self.go
        return self._scenes.topic(go).declared.exercises[go.drill].with_seed(go.seed)

    def variant(self) -> Variant:
        return self._scenes.topic(self.go).variant(self.go.drill, self.go.seed)

    def start(self, name: str | None, seed: int | None) -> tuple[Variant, Snapshot]:
        """With a seed, the same name gives everyone the same task, whatever their record."""
        options, goes = drills(Path.cwd(), name), self._record.goes
        if seed is None:
            drill, seed = choose(options, goes, random.Random()), random.randrange(SEEDS)
        else:
            drill = options[seed % len(options)]
        variant = drill.topic.variant(drill.exercise.id, seed)
        exercise, scene = variant.exercise, self._scenes.set(variant.exercise, "Drill")
        self._record.folder = str(Path.cwd())
        if not goes or (goes[-1].drill, goes[-1].seed) != (exercise.id, seed):
            goes.append(drill.go(seed))
        return variant, scene

    def start_again(self) -> tuple[Variant, Snapshot]:
        variant = self.variant()
        return variant, self._scenes.set(variant.exercise, "Drill")

    def check(self) -> tuple[Exercise, Result]:
        go, exercise = self.go, self.exercise()
        try:
            result = self._scenes.judge(exercise)
        except SceneLost as error:
            advice = f"Nothing was counted. Set the same task again with `{self._words.again}`."
            raise ClusterError(error.cause, advice) from error
        if result.outcome is not Outcome.UNANSWERED and not go.is_passed:
            go.score = max(go.score or 0, result.score)
            go.failed_checks += result.outcome is Outcome.FAILED
        show_banner(self._home, result_banner("Drill", exercise.title, result))
        return exercise, result

    def hints(self) -> tuple[Exercise, list[str]]:
        """One more than last time."""
        go, exercise = self.go, self.exercise()
        shown = exercise.hints[: go.hints + 1]
        if go.is_passed:
            return exercise, exercise.hints
        go.hints = len(shown)
        return exercise, shown

    def solution(self) -> str:
        """The cell, as the topic's answers.md has it."""
        code = self.variant().solution
        self.go.saw_solution |= not self.go.is_passed
        return code

    def why_lost(self) -> str:
        return self._scenes.why_lost()
