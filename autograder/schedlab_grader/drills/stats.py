"""Each topic's record."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from schedlab.kube.tables import Table
from schedlab.wording import counted
from schedlab_grader.drills.bank import Drill
from schedlab_grader.drills.record import DrillRun


@dataclass(frozen=True)
class TopicStats:
    topic: str
    drills: int
    # Of the drills, those whose last checked run was a pass.
    mastered: int
    # Checked runs, by their name in --json. Unaided: passed at the first check, with no help.
    goes: int
    passed: int
    unaided: int
    # In Unix time.
    last: float | None


def topic_stats(bank: list[Drill], runs: Sequence[DrillRun]) -> list[TopicStats]:
    rows = []
    for topic in dict.fromkeys(drill.topic.name for drill in bank):
        ids = [drill.exercise.id for drill in bank if drill.topic.name == topic]
        own = [run for run in runs if run.drill in ids and run.score is not None]
        latest = {run.drill: run for run in own}
        rows.append(
            TopicStats(
                topic,
                drills=len(ids),
                mastered=sum(run.is_passed for run in latest.values()),
                goes=len(own),
                passed=sum(run.is_passed for run in own),
                unaided=sum(run.is_unaided for run in own),
                last=max((run.started for run in own), default=None),
            )
        )
    return rows


def stats_table(rows: list[TopicStats]) -> Table:
    cells = [
        (
            row.topic,
            f"{row.mastered} of {row.drills}",
            *map(str, (row.goes, row.passed, row.unaided)),
            _ago(row.last),
        )
        for row in rows
    ]
    return Table(("topic", "drills passed", "goes", "passed", "unaided", "last go"), cells, "")


def _ago(moment: float | None) -> str:
    if moment is None:
        return "never"
    days = int((time.time() - moment) / 86400)
    return f"{counted(days, 'day')} ago" if days > 0 else "today"
