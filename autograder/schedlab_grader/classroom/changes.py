"""What has changed since a submission was graded, and whether its score still holds.

A change that the instructor made to the marking voids the score. An upgrade of schedlab or a
changed limit does not, or last term's marks would vanish: those scores stand, with a note.
"""

import math
from dataclasses import dataclass
from datetime import datetime

import nbformat

from schedlab.errors import InputError
from schedlab_grader.classroom.assignment import LabAssignment
from schedlab_grader.classroom.digests import files_digest, tests_digest
from schedlab_grader.classroom.lateness import PenaltyRule, StoredNotebook, StoredSubmission
from schedlab_grader.classroom.records import Record
from schedlab_grader.marking.submission import read_side_files

# Its records have one digest for everything, and none for the tests or the checks.
_FIRST_RELEASE = "1.0.0"


@dataclass(frozen=True)
class Change:
    # Empty where the score is the same, and only the gradebook's copy of the time is behind.
    reason: str
    voids_score: bool
    # Where grading itself failed, its message says what to do.
    has_next_step: bool = False


_NOT_YET = Change("It has not been graded yet.", True)
_WORK = Change("The submission has changed since it was graded.", True)
_TESTS = Change("The points or the test cells have changed since it was graded.", True)
_CHECKS = Change("The lab's checks or files have changed since it was graded.", True)
_SURROUNDINGS = Change(
    "The score is from before a change to schedlab, the limits or the assignment's text.", False
)
_TIME = Change("The gradebook's time of handing in is not the one in timestamp.txt.", True)
_DUE = Change("The due date or an extension has changed since it was graded.", True)
_RULE = Change("The late-penalty rule has changed since it was graded.", True)
_DUE_OR_RULE = Change("The late penalty is not what the due date and the rule now give.", True)
_MANUAL = Change("The late penalty was worked out before the manual marks were given.", False)
_BOOKKEEPING = Change("", False)


def change_to_marks(
    lab: LabAssignment | None, student: str, record: Record | None, is_stored: bool
) -> Change | None:
    """Whatever means that the notebook has to run again."""
    if lab is None or record is None:
        return None if is_stored else _NOT_YET
    if lab.path("submitted", student).parent.is_dir() and not _is_same_work(lab, student, record):
        return _WORK
    if not record.autograded:
        return Change(record.problem, True, has_next_step=True)
    if not is_stored:
        return _NOT_YET
    try:
        return _change_to_assignment(lab, student, record)
    except InputError as error:
        return Change(f"The score cannot be checked against the assignment. {error}", False)


def _is_same_work(lab: LabAssignment, student: str, record: Record) -> bool:
    if record.work == lab.work(student):
        return True
    # A corrected time is a matter of lateness alone, unless it dates a second notebook's change.
    is_alone = len(list(lab.path("release").parent.glob("*.ipynb"))) == 1
    return is_alone and record.work == lab.work(student, dated_by="autograded")


def _change_to_assignment(lab: LabAssignment, student: str, record: Record) -> Change | None:
    if record.basis in lab.bases():
        return None
    if record.tests:
        tests, checks = record.tests, record.checks
    elif record.basis in lab.bases(_FIRST_RELEASE):
        return _SURROUNDINGS
    else:
        tests, checks = _digests_of_copies(lab, student)
    if tests != lab.tests:
        return _TESTS
    return _CHECKS if checks != lab.checks else _SURROUNDINGS


def _digests_of_copies(lab: LabAssignment, student: str) -> tuple[str, str]:
    """nbgrader keeps the tests and the instructor's files, as they were, with the graded work."""
    path = lab.path("autograded", student)
    try:
        tests = tests_digest(nbformat.read(path, 4))
    except (OSError, ValueError) as error:
        raise InputError("Its notebook in autograded/ is missing or damaged.") from error
    folders = path.parent / "labs" / lab.lab_name, path.parent
    copies = (read_side_files(folder, lab.settings.submission_mib)[0] for folder in folders)
    kept = [
        {name: data for name, data in found.items() if name in own}
        for found, own in zip(copies, lab.own_files, strict=True)
    ]
    return tests, files_digest(b"", *kept)


def change_to_lateness(
    rule: PenaltyRule,
    student: str,
    stored: StoredSubmission,
    handed_in_at: datetime | None,
    records: dict[str, Record],
) -> Change | None:
    """Whatever needs only the penalty worked out again. `records` is by notebook."""
    seconds = stored.seconds_late(handed_in_at) or 0
    found = [
        change
        for notebook in stored.notebooks
        if (change := _penalty_change(rule, student, notebook, seconds, records.get(notebook.name)))
    ]
    is_misdated = handed_in_at not in (None, stored.timestamp)
    if voiding := [change for change in found if change.voids_score]:
        return _TIME if is_misdated else voiding[0]
    if found:
        return found[0]
    has_moved = any(record.seconds_late != seconds for record in records.values())
    return _BOOKKEEPING if is_misdated or has_moved else None


def _penalty_change(
    rule: PenaltyRule, student: str, stored: StoredNotebook, seconds: float, record: Record | None
) -> Change | None:
    """The rule is judged by what it gives, since a plugin's code can change under one name."""

    def gives(score: float, penalty: float) -> bool:
        return _same(rule.penalty(student, score, seconds), penalty)

    if gives(stored.score, stored.penalty):
        return None
    if record and record.seconds_late != seconds:
        return _DUE
    if record and record.score is not None:
        if not gives(record.score, record.penalty):
            return _RULE
        is_set_by_hand = not _same(record.penalty, stored.penalty)
        return None if is_set_by_hand else _MANUAL
    if record and not seconds:
        return None
    # Nothing says what the score was then. If the rule takes everything, it equalled the penalty.
    earlier_scores = stored.auto_score, stored.penalty or stored.auto_score
    has_manual_marks = not _same(stored.score, stored.auto_score)
    if has_manual_marks and any(gives(score, stored.penalty) for score in earlier_scores):
        return _MANUAL
    return _RULE if record else _DUE_OR_RULE


def _same(points: float, other: float) -> bool:
    return math.isclose(points, other, abs_tol=1e-6)
