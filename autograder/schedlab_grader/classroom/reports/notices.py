"""What an instructor is told about scores that are empty, out of date or reduced for lateness."""

from collections import defaultdict
from collections.abc import Mapping

from schedlab.wording import some
from schedlab_grader.classroom.standing.standing import Standing
from schedlab_grader.exercises.points import points_text

NAMES_SHOWN = 20


def warnings_about(standings: Mapping[str, Standing]) -> list[str]:
    """Return a line for each note with its students, since a whole class may share one."""
    by_note: dict[tuple[str, str], list[str]] = defaultdict(list)
    for student, one in sorted(standings.items(), key=lambda item: not item[1].reason):
        label = one.status if one.reason else "out of date" if one.is_outdated else "note"
        by_note[label.capitalize(), one.note].append(student)
    return [
        f"{label}: {some(ids, NAMES_SHOWN)}. {note}"
        for (label, note), ids in by_note.items()
        if note
    ]


def lateness_text(standing: Standing) -> str:
    if standing.penalty is None:
        return standing.lateness
    cost = f"cost {points_text(standing.penalty)}" if standing.penalty else "no cost"
    return f"{standing.lateness}, {cost}"
