"""Brings a graded submission's lateness up to date. Nothing is run, so no cluster is needed."""

import shutil
from dataclasses import replace

from schedlab.errors import InputError
from schedlab_grader.classroom.assignment import LabAssignment
from schedlab_grader.classroom.extensions import Extensions
from schedlab_grader.classroom.lateness import PenaltyRule
from schedlab_grader.classroom.records import write_record
from schedlab_grader.classroom.reviews import Review
from schedlab_grader.classroom.times import TIMESTAMP_FILE


def update_penalty(lab: LabAssignment, student: str, review: Review) -> None:
    """Each step can be repeated, so the next run completes one that was cut short."""
    assert review.record is not None
    course, seconds = lab.course, review.seconds_late or 0
    rule = PenaltyRule(course.config)
    with course.gradebook() as gradebook:
        submission = gradebook.find_submission(lab.name, student)
        submission.timestamp = course.handed_in_at(lab.name, student) or submission.timestamp
        Extensions(course.root).copy_to(submission)
        for notebook in submission.notebooks:
            penalty = rule.penalty(student, notebook.score, seconds)
            if penalty != (notebook.late_submission_penalty or 0):
                course.remove_feedback(lab.name, student)
            notebook.late_submission_penalty = penalty or None
            if notebook.name == lab.notebook:
                record = replace(review.record, score=notebook.score, penalty=penalty)
        gradebook.db.commit()
    handed = lab.path("submitted", student).with_name(TIMESTAMP_FILE)
    copy = lab.path("autograded", student).with_name(TIMESTAMP_FILE)
    work = lab.work(student) if handed.parent.is_dir() else record.work
    write_record(lab, student, replace(record, work=work, seconds_late=seconds))
    if handed.is_file() and copy.parent.is_dir():
        try:
            copy.unlink(missing_ok=True)  # nbgrader has made it read-only.
            shutil.copy(handed, copy)
        except OSError as error:
            raise InputError(f"Cannot write {copy}: {error.strerror}.") from error
