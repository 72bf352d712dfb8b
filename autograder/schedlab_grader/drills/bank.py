"""The drills that there are, and which of them to set next."""

import random
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from schedlab.backends.choice import choose_backend
from schedlab.errors import InputError
from schedlab.wording import did_you_mean
from schedlab_grader.drills.record import DrillRun
from schedlab_grader.exercises.lab import Exercise
from schedlab_grader.notebooks.source import LabSource, all_topics

_DAY = 24 * 3600
# The odds of being set next. A pass is forgotten over three weeks.
_FAILED, _HELPED, _UNSEEN, _JUST_PASSED = 24, 8, 3, 0.1
_DAYS_TO_FORGET = 21


@dataclass(frozen=True)
class Drill:
    topic: LabSource
    exercise: Exercise

    def new_run(self, seed: int) -> DrillRun:
        exercise = self.exercise
        return DrillRun(
            exercise.id, self.topic.name, seed, exercise.title, exercise.points, time.time()
        )


def drills(near: Path, name: str | None = None) -> list[Drill]:
    """Return all drills, a topic's, or the one with this id, each topic's easiest first."""
    topics = all_topics(near)
    found = [
        Drill(topic, exercise)
        for topic in ([topics[name]] if name in topics else topics.values())
        for exercise in sorted(topic.declared.exercises.values(), key=lambda one: one.level)
        if not exercise.trial
    ]
    if found and (name is None or name in topics):
        return found
    if chosen := [drill for drill in found if drill.exercise.id == name]:
        return chosen[:1]
    guess = did_you_mean(str(name), [*topics, *(drill.exercise.id for drill in found)])
    raise InputError(
        f'There is no drill or topic "{name}".{guess} The topics: {", ".join(topics)}. '
        "`schedlab drill list` names the drills."
    )


def runnable(options: list[Drill], backend: str) -> list[Drill]:
    """Leave out what kind cannot run. If that is all of them, setting one will say why."""
    is_kind = choose_backend(backend) == "kind"
    return [one for one in options if not (is_kind and one.exercise.spec.blueprint)] or options


def odds(drill: Drill, runs: Sequence[DrillRun], now: float) -> float:
    checked = [run for run in runs if run.drill == drill.exercise.id and run.score is not None]
    if not checked:
        return _UNSEEN / max(1, drill.exercise.level)
    if not checked[-1].is_passed:
        return _FAILED
    if not checked[-1].is_unaided:
        return _HELPED
    faded = min(1, max(0, now - checked[-1].started) / _DAY / _DAYS_TO_FORGET)
    return _JUST_PASSED + faded * _UNSEEN


def choose(options: list[Drill], runs: Sequence[DrillRun], chance: random.Random) -> Drill:
    """Draw the next drill by its odds. The last one is not repeated if there is another."""
    others = [one for one in options if not runs or one.exercise.id != runs[-1].drill] or options
    return chance.choices(others, [odds(one, runs, time.time()) for one in others])[0]


def spread_over_topics(options: list[Drill], count: int, chance: random.Random) -> list[Drill]:
    """Choose drills evenly over topics and levels, and return the easiest first."""
    left, chosen = chance.sample(options, len(options)), list[Drill]()

    def how_used(drill: Drill) -> tuple[int, int]:
        same_topic = sum(one.topic.name == drill.topic.name for one in chosen)
        return same_topic, sum(one.exercise.level == drill.exercise.level for one in chosen)

    for _ in range(count):
        chosen.append(min(left, key=how_used))
        left = [drill for drill in left if drill is not chosen[-1]]
    return sorted(chosen, key=lambda drill: drill.exercise.level)
