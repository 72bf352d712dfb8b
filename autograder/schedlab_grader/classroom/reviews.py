"""Holds each stored score against the course as it is now.

Exports, the report, feedback and both ways of grading go by these reviews, so they agree on which
scores are current.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

from schedlab_grader.classroom.assignment import LabAssignment, lab_notebook
from schedlab_grader.classroom.changes import Change, change_to_lateness, change_to_marks
from schedlab_grader.classroom.course import Course
from schedlab_grader.classroom.extensions import Extensions
from schedlab_grader.classroom.lateness import (
    PenaltyRule,
    StoredSubmission,
    due_date,
    stored_submissions,
)
from schedlab_grader.classroom.records import Record, read_record
from schedlab_grader.classroom.scores import Scores, Standing, read_scores
from schedlab_grader.classroom.times import UnreadableTime

_A_YEAR_IN_SECONDS = 365 * 24 * 3600


@dataclass(frozen=True)
class Review:
    record: Record | None
    marks: Change | None
    lateness: Change | None = None
    seconds_late: float | None = None
    # A timestamp.txt that is refused. No grading helps until it is corrected.
    bad_time: Change | None = None

    @property
    def needs_only_a_penalty(self) -> bool:
        """Whether the marks are sound enough for their lateness to be updated by itself."""
        return bool(self.record and self.lateness) and not (self.marks and self.marks.voids_score)

    @property
    def changes(self) -> list[Change]:
        return [change for change in (self.bad_time, self.marks, self.lateness) if change]


def review_submissions(
    course: Course, name: str, students: Collection[str] | None = None
) -> dict[str, Review]:
    """For each student who has handed in the assignment, or each of `students` who has."""
    with course.gradebook() as gradebook:
        stored, due = stored_submissions(gradebook, name), due_date(gradebook, name)
    everyone = {*course.who_handed_in(name), *stored}
    chosen = sorted(everyone if students is None else everyone.intersection(students))
    lab = LabAssignment(course, name) if chosen and lab_notebook(course, name) else None
    rule, extensions, reviews = PenaltyRule(course.config), Extensions(course.root), {}
    for student in chosen:
        record = read_record(lab, student) if lab else None
        submission = stored.get(student, StoredSubmission(None, due))
        if extensions.of(name, student):
            submission = replace(submission, due=extensions.due(name, student, due))
        marks = change_to_marks(lab, student, record, student in stored)
        try:
            handed_in_at = course.handed_in_at(name, student)
        except UnreadableTime as error:
            voids_score = bool(marks and marks.voids_score) or _could_cost(
                rule, student, submission
            )
            reviews[student] = Review(record, marks, bad_time=Change(str(error), voids_score))
            continue
        records = {lab.notebook: record} if lab and record else {}
        lateness = change_to_lateness(rule, student, submission, handed_in_at, records)
        reviews[student] = Review(record, marks, lateness, submission.seconds_late(handed_in_at))
    return reviews


def _could_cost(rule: PenaltyRule, student: str, stored: StoredSubmission) -> bool:
    """Whether the score depends on when the work was handed in."""
    seconds = _A_YEAR_IN_SECONDS if stored.due else 0
    return any(one.penalty or rule.penalty(student, one.score, seconds) for one in stored.notebooks)


def current_scores(
    course: Course, only: str | None = None, students: Collection[str] | None = None
) -> Scores:
    """The gradebook's scores, without those that no longer hold. Only `students` are reviewed."""
    with course.gradebook() as gradebook:
        scores = read_scores(gradebook, only)
    standings = {}
    for name in scores.max_scores:
        for student, standing in _standings(course, name, scores, students).items():
            standings[name, student] = standing
    return scores.updated(standings)


def _standings(
    course: Course, name: str, stored: Scores, students: Collection[str] | None
) -> dict[str, Standing]:
    reviews, in_folders = review_submissions(course, name, students), course.who_handed_in(name)
    is_lab = bool(reviews and lab_notebook(course, name))
    command = f"`schedlab teach grade {name}`" if is_lab else f"`nbgrader autograde {name}`"
    unreleased = []
    if is_lab and LabAssignment(course, name).has_unreleased_points():
        unreleased = [f"The points in source/{name} have been changed, but not generated."]
        command = f"`schedlab teach update {name}`"
    standings = {}
    for student, review in reviews.items():
        if student not in in_folders:
            step = f"Put the work back in submitted/, and run {command}."
        else:
            step = f"Then run {command}." if review.bad_time else f"Run {command}."
        standings[student] = _reviewed(stored.standing(name, student), review, unreleased, step)
    return standings


def _reviewed(stored: Standing, review: Review, remarks: list[str], next_step: str) -> Standing:
    voiding = [change for change in review.changes if change.voids_score]
    if voiding or stored.status != "graded":
        problem = review.record.problem if review.record else ""
        no_score = Change(problem or "It has no score.", True, has_next_step=bool(problem))
        cause = voiding[0] if voiding else no_score
        note = cause.reason if cause.has_next_step else f"{cause.reason} {next_step}"
        return Standing("not graded", seconds_late=review.seconds_late, note=note)
    reasons = [*remarks, *(change.reason for change in review.changes if change.reason)]
    note = " ".join([*reasons, next_step]) if reasons else ""
    return replace(stored, seconds_late=review.seconds_late, note=note)
