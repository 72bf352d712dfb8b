"""Whose score an update has changed, and why."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from nbgrader.api import Assignment, BaseCell, Grade, SubmittedAssignment, SubmittedNotebook

from schedlab_grader.classroom.assignment import LabAssignment
from schedlab_grader.classroom.digests import points_of
from schedlab_grader.classroom.records import read_record
from schedlab_grader.classroom.scores import Standing, read_scores
from schedlab_grader.exercises.points import score_text


@dataclass(frozen=True)
class StoredMarks:
    standing: Standing
    # By graded cell.
    scores: dict[str, float]
    by_hand: set[str]
    work: str


def stored_marks(assignment: LabAssignment) -> dict[str, StoredMarks]:
    """By student, as the gradebook has them, whether or not they are current."""
    scores: dict[str, dict[str, float]] = defaultdict(dict)
    by_hand: dict[str, set[str]] = defaultdict(set)
    with assignment.course.gradebook() as gradebook:
        rows = (
            gradebook.db.query(
                SubmittedAssignment.student_id, BaseCell.name, Grade.score, Grade.manual_score
            )
            .select_from(Grade)
            .join(BaseCell, BaseCell.id == Grade.cell_id)
            .join(SubmittedNotebook, SubmittedNotebook.id == Grade.notebook_id)
            .join(SubmittedAssignment, SubmittedAssignment.id == SubmittedNotebook.assignment_id)
            .join(Assignment, Assignment.id == SubmittedAssignment.assignment_id)
            .filter(Assignment.name == assignment.name)
        )
        for student, cell, score, manual in rows:
            scores[student][cell] = score
            if manual is not None:
                by_hand[student].add(cell)
        standings = read_scores(gradebook, assignment.name).handed_in if scores else {}
    return {
        student: StoredMarks(
            standing, scores[student], by_hand[student], record.work if record else ""
        )
        for (_, student), standing in standings.items()
        for record in [read_record(assignment, student)]
    }


def differences(
    assignment: LabAssignment,
    before: Mapping[str, StoredMarks],
    changes: Mapping[str, str],
) -> Iterator[str]:
    """A paragraph for each student whose marks differ. `changes` says what became of each cell."""
    points = points_of(assignment.master)
    for student, now in sorted(stored_marks(assignment).items()):
        if (old := before.get(student)) is None or old.standing.score is None:
            continue
        record = read_record(assignment, student)
        found = {mark.id: mark for mark in record.exercises} if record else {}
        lines = []
        for key in sorted(old.scores | now.scores):
            had, has = old.scores.get(key, 0), now.scores.get(key, 0)
            if key in changes and key in now.by_hand:
                lines.append(
                    f"{key}: {changes[key]}, but your manual mark of {score_text(has)} stands"
                )
                if has > points.get(key, has):
                    lines[-1] += ", and is now more than full marks"
            elif score_text(had) != score_text(has):
                mistakes = found[key].mistakes.items() if key in found else ()
                verdict = next((f"now finds: {a}, but {b}" for a, b in mistakes), "now passes")
                why = changes.get(key, f"the check {verdict if has or mistakes else 'now fails'}")
                lines.append(f"{key}: {score_text(had)} → {score_text(has)}, {why}")
        penalties = [score_text(one.standing.penalty or 0) for one in (old, now)]
        if penalties[0] != penalties[1]:
            lines.append(f"late penalty: {penalties[0]} → {penalties[1]}")
        if lines and old.work != now.work:
            lines.append("the submission itself has changed too")
        if lines:
            total = "not graded" if now.standing.score is None else score_text(now.standing.score)
            yield "\n    ".join(
                [f"  {student}: {score_text(old.standing.score)} → {total}", *lines]
            )
