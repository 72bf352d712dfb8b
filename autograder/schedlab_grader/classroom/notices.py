"""What an instructor is told about scores that are missing, out of date or reduced for lateness."""

from collections import defaultdict
from collections.abc import Iterable

from schedlab.wording import some
from schedlab_grader.classroom.lateness import duration_text
from schedlab_grader.classroom.scores import Scores, Standing, Status
from schedlab_grader.exercises.points import points_text

NAMES_SHOWN = 20


def warnings_about(
    scores: Scores, assignment: str, statuses: Iterable[Status] = ("not graded", "graded")
) -> list[str]:
    """A line for each reason, since a changed due date gives a whole class the same one."""
    lines = []
    for status in statuses:
        by_note: dict[str, list[str]] = defaultdict(list)
        for student in scores.students:
            standing = scores.standing(assignment, student.id)
            if standing.status == status and standing.note:
                by_note[standing.note].append(student.id)
        label = "Out of date" if status == "graded" else "Not graded"
        lines += [f"{label}: {some(ids, NAMES_SHOWN)}. {note}" for note, ids in by_note.items()]
    return lines


def lateness_text(standing: Standing) -> str:
    late = duration_text(standing.seconds_late or 0)
    if standing.penalty is None:
        return late
    return (
        f"{late}, cost {points_text(standing.penalty)}" if standing.penalty else f"{late}, no cost"
    )
