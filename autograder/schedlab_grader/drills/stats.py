"""Each topic's record."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from schedlab.kube.tables import Table
from schedlab.wording import counted
from schedlab_grader.drills.bank import Drill
from schedlab_grader.drills.record import Go


@dataclass(frozen=True)
class TopicStats:
    topic: str
    drills: int
    # Of the drills, those whose last checked go was a pass.
    mastered: int
    # Goes that were checked. An unaided one passed at its first check, with no hint or solution.
    goes: int
    passed: int
    unaided: int
    # In Unix time.
    last: float | None


def topic_stats(bank: list[Drill], goes: Sequence[Go]) -> list[TopicStats]:
    rows = []
    for topic in dict.fromkeys(drill.topic.name for drill in bank):
        ids = [drill.exercise.id for drill in bank if drill.topic.name == topic]
        own = [go for go in goes if go.drill in ids and go.score is not None]
        latest = {go.drill: go for go in own}
        rows.append(
            TopicStats(
                topic,
                drills=len(ids),
                mastered=sum(go.is_passed for go in latest.values()),
                goes=len(own),
                passed=sum(go.is_passed for go in own),
                unaided=sum(go.is_unaided for go in own),
                last=max((go.started for go in own), default=None),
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
