"""Which exercises a new exam asks."""

import random
from collections.abc import Sequence
from pathlib import Path

from schedlab.errors import InputError
from schedlab.wording import did_you_mean, listed
from schedlab_grader.drills.bank import Drill, runnable, spread_over_topics
from schedlab_grader.exercises.lab import as_simulated
from schedlab_grader.notebooks.source import LabSource, all_labs, all_topics, shipped_folder

QUESTIONS = 10


def choose_questions(
    root: Path, count: int | None, topics: Sequence[str], exercises: Sequence[str], backend: str
) -> list[Drill]:
    """Return the named exercises, and as many more from the topics as make up the count."""
    bank = all_topics(root)
    own = {k: lab for k, lab in all_labs(root).items() if lab.folder.parent != shipped_folder()}
    known = bank | own
    for name in topics:
        if name not in known:
            raise InputError(
                f'There is no topic "{name}".{did_you_mean(name, known)} The topics, and your '
                f"own labs: {', '.join(known)}."
            )
    pool = _exercises_of([known[name] for name in dict.fromkeys(topics)] or list(bank.values()))
    findable = [*pool, *_exercises_of(list(known.values()))] if exercises else []
    named = [_find(key, findable) for key in dict.fromkeys(exercises)]
    pool = pool if topics else runnable(pool, backend)
    pool = [one for one in pool if one.exercise.id not in exercises]
    if count is None:
        count = len(named) if named and not topics else min(QUESTIONS, len(named) + len(pool))
        count = max(count, len(named))
    if not len(named) <= count <= len(named) + len(pool):
        raise InputError(
            f"Those options give from {max(1, len(named))} to {len(named) + len(pool)} questions, "
            f"not {count}. Change --questions, or the topics and exercises."
        )
    chosen = [*named, *spread_over_topics(pool, count - len(named), random.Random())]
    _require_compatible(chosen)
    return chosen


def _exercises_of(labs: list[LabSource]) -> list[Drill]:
    return [Drill(lab, exercise) for lab in labs for exercise in lab.exercises.values()]


def _find(key: str, options: list[Drill]) -> Drill:
    for option in options:
        if option.exercise.id == key:
            return option
    guess = did_you_mean(key, [option.exercise.id for option in options])
    raise InputError(f'There is no exercise "{key}".{guess} `schedlab drill list` has the bank\'s.')


def _require_compatible(chosen: list[Drill]) -> None:
    specs = {one.topic.name: one.topic.spec for one in chosen}
    if len(set(map(as_simulated, specs.values()))) > 1:
        wants = listed(f"{name} has {spec.size}" for name, spec in specs.items())
        raise InputError(
            f"An exam runs on one cluster, but these labs' nodes differ: {wants}. Give each the "
            "same workers, pools or dump in its Lab(), or make an exam of each."
        )
    ids = [one.exercise.id for one in chosen]
    for one in chosen:
        key, cells = one.exercise.id, one.topic.cells
        if ids.count(key) > 1:
            raise InputError(f"Two of those labs have an exercise {key}. Rename one of them.")
        start, end = (
            [c.metadata.get(role) for c in cells].index(key) for role in ("task", "answer")
        )
        if any(cell.cell_type == "code" for cell in cells[start:end]):
            raise InputError(
                f"In {one.topic.name}, {key} has code between its task and its answer cell, which "
                "an exam cannot show. Move that into the answer cell, or choose with --exercise."
            )
