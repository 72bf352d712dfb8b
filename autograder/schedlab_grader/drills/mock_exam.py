"""A timed mock exam: tasks in any order, and no verdict until the end.

The clock runs on while the terminal is closed. A task counts if it is handed in before the end.
"""

import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from schedlab.backends.home import Home
from schedlab.errors import InputError
from schedlab_grader.drills.bank import drills, runnable, spread_over_topics
from schedlab_grader.drills.kept_work import KeptWork, forget_all_work
from schedlab_grader.drills.record import UNTOUCHED, DrillRun, MockExam, Record
from schedlab_grader.drills.scenes import Scenes
from schedlab_grader.drills.trainer import SEEDS
from schedlab_grader.exercises.results import Outcome
from schedlab_grader.notebooks.source import Variant

QUESTIONS, MINUTES_A_QUESTION = 10, 6


def begin(home: Home, record: Record, questions: int | None, minutes: float | None) -> MockExam:
    options, count = runnable(drills(Path.cwd()), home.spec().backend), questions or QUESTIONS
    if count > len(options):
        raise InputError(f"There are {len(options)} drills. Ask for no more questions than that.")
    chosen = spread_over_topics(options, count, random.Random())
    runs = [drill.new_run(random.randrange(SEEDS)) for drill in chosen]
    record.exam = MockExam(runs, time.time() + 60 * (minutes or count * MINUTES_A_QUESTION))
    forget_all_work(home)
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
        return self.exam.questions[self.exam.current]

    @property
    def kept(self) -> KeptWork:
        return KeptWork(self._home, self.exam.current)

    def variant(self) -> Variant:
        return self._scenes.topic(self._run).variant(self._run.drill, self._run.seed)

    def why_lost(self) -> str:
        """Return why the task's scene is gone, or "" if it is there or has not been set."""
        return self._scenes.why_lost() if self._record.scene else ""

    def set_task(self, *, afresh: bool = False) -> Variant:
        """Set the current task's scene. Work that is under way is kept, unless `afresh`."""
        variant = self.variant()
        if afresh:
            self.kept.forget()
        if afresh or self._scenes.why_lost():
            with self._off_the_clock():
                self._scenes.set(variant.exercise, "Mock exam", self.kept)
        return variant

    def hand_in(self) -> None:
        """Judge the task and keep its work. Raise SceneLost, and count nothing, with no scene."""
        run = self._run
        with self._off_the_clock():
            result = self._scenes.judge(self.variant().exercise, self.kept)
            is_blank = result.outcome is Outcome.UNANSWERED
            run.score = result.score
            run.feedback = UNTOUCHED if is_blank else result.text(only_mistakes=True)
            run.failed_checks = int(not run.is_passed)
            if not self._home.spec().runs_containers:
                self._scenes.keep(self.kept)

    def move_to(self, index: int) -> None:
        self.exam.current, self._record.scene = index, ""

    def is_open(self, index: int) -> bool:
        """Whether the task can be taken up as it was left. Kind cannot put work back."""
        return self.exam.questions[index].is_untouched or KeptWork(self._home, index).exists()

    def following(self) -> int | None:
        """Return where `next` leads: on, then to any task not yet seen, and then to the end."""
        runs, current = self.exam.questions, self.exam.current
        later = filter(self.is_open, range(current + 1, len(runs)))
        return next(chain(later, (n for n in range(current) if runs[n].score is None)), None)

    def end(self) -> None:
        """End the exam, and only now record its results, which `stats` would have given away."""
        self.exam.is_over, self._record.scene = True, ""
        self._record.runs += [run for run in self.exam.questions if run.score is not None]
        self._home.forget_scene()
        forget_all_work(self._home)

    @contextmanager
    def _off_the_clock(self) -> Iterator[None]:
        began = time.time()
        yield
        self.exam.deadline += time.time() - began  # Starting kind takes half a minute.
