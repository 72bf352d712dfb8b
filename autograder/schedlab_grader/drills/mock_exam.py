"""A timed mock exam: one task after another, and no verdict until the end.

The clock runs on while the terminal is closed. A task counts if it is handed in before the end.
"""

import random
import time
from pathlib import Path

from schedlab.backends.home import Home
from schedlab.errors import InputError
from schedlab_grader.drills.bank import drills, spread_over_topics
from schedlab_grader.drills.record import DrillRun, MockExam, Record
from schedlab_grader.drills.scenes import Scenes
from schedlab_grader.drills.trainer import SEEDS
from schedlab_grader.exercises.results import Outcome
from schedlab_grader.notebooks.source import Variant

QUESTIONS, MINUTES_A_QUESTION = 10, 6


def begin(record: Record, questions: int | None, minutes: float | None) -> MockExam:
    options, count = drills(Path.cwd()), questions or QUESTIONS
    if count > len(options):
        raise InputError(f"There are {len(options)} drills. Ask for no more questions than that.")
    chosen = spread_over_topics(options, count, random.Random())
    runs = [drill.new_run(random.randrange(SEEDS)) for drill in chosen]
    record.exam = MockExam(runs, time.time() + 60 * (minutes or count * MINUTES_A_QUESTION))
    record.scene, record.folder = "", str(Path.cwd())
    return record.exam


class Sitting:
    def __init__(self, home: Home, record: Record, exam: MockExam) -> None:
        self._home, self._record, self.exam = home, record, exam
        self._scenes = Scenes(home, record)

    @property
    def seconds_left(self) -> float:
        return max(0, self.exam.deadline - time.time())

    @property
    def _run(self) -> DrillRun:
        return self.exam.questions[self.exam.done]

    def variant(self) -> Variant:
        return self._scenes.topic(self._run).variant(self._run.drill, self._run.seed)

    def why_lost(self) -> str:
        """Return why the task's scene is gone, or "" if it is there or has not been set."""
        return self._scenes.why_lost() if self._record.scene else ""

    def set_task(self, *, afresh: bool = False) -> Variant:
        """Set the current task's scene. Work that is under way is kept, unless `afresh`."""
        variant = self.variant()
        if afresh or self._scenes.why_lost():
            began = time.time()
            self._scenes.set(variant.exercise, "Mock exam", is_exam=True)
            self.exam.deadline += time.time() - began  # Starting kind takes half a minute.
        return variant

    def hand_in(self) -> None:
        """Judge the task and move on. Raise SceneLost, and count nothing, if it has no scene."""
        run, began = self._run, time.time()
        result = self._scenes.judge(self.variant().exercise)
        is_blank = result.outcome is Outcome.UNANSWERED
        run.score = result.score
        run.feedback = "Nothing was changed." if is_blank else result.text(only_mistakes=True)
        run.failed_checks = int(not run.is_passed)
        self.exam.done, self._record.scene = self.exam.done + 1, ""
        self.exam.deadline += time.time() - began
        if self.exam.done == len(self.exam.questions):
            self.end()

    def end(self) -> None:
        """End the exam, and only now record its results, which `stats` would have given away."""
        self.exam.is_over, self._record.scene = True, ""
        self._record.runs += self.exam.questions[: self.exam.done]
        self._home.forget_scene()
