"""How late a submission is, and what the course's rule says that costs."""

import logging
import math
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from nbgrader.api import (
    Assignment,
    Grade,
    Gradebook,
    Notebook,
    SubmittedAssignment,
    SubmittedNotebook,
)
from sqlalchemy import func
from traitlets import Type
from traitlets.config import Config, LoggingConfigurable

from schedlab.errors import InputError


@dataclass(frozen=True)
class StoredNotebook:
    name: str
    # Before the penalty: with manual marks, and without.
    score: float
    auto_score: float
    penalty: float


@dataclass(frozen=True)
class StoredSubmission:
    timestamp: datetime | None
    # With the student's extension.
    due: datetime | None
    notebooks: list[StoredNotebook] = field(default_factory=list)

    def seconds_late(self, handed_in_at: datetime | None) -> float | None:
        """None if there is a due date, but no time to compare it with."""
        if self.due is None:
            return 0
        moment = handed_in_at or self.timestamp
        return max(0, (moment - self.due).total_seconds()) if moment else None


def due_date(gradebook: Gradebook, assignment: str) -> datetime | None:
    due: datetime | None = (
        gradebook.db.query(Assignment.duedate).filter(Assignment.name == assignment).scalar()
    )
    return due


def stored_submissions(gradebook: Gradebook, assignment: str) -> dict[str, StoredSubmission]:
    """By student, in two queries however large the class."""
    due = due_date(gradebook, assignment)
    submissions = (
        gradebook.db.query(SubmittedAssignment)
        .join(Assignment, Assignment.id == SubmittedAssignment.assignment_id)
        .filter(Assignment.name == assignment)
    )
    stored = {
        one.student_id: StoredSubmission(
            one.timestamp, due and due + (one.extension or timedelta())
        )
        for one in submissions
    }
    notebooks = (
        submissions.join(
            SubmittedNotebook, SubmittedNotebook.assignment_id == SubmittedAssignment.id
        )
        .join(Notebook, Notebook.id == SubmittedNotebook.notebook_id)
        .join(Grade, Grade.notebook_id == SubmittedNotebook.id)
        .with_entities(
            SubmittedAssignment.student_id,
            Notebook.name,
            func.sum(Grade.score),
            func.sum(Grade.auto_score),
            func.max(SubmittedNotebook.late_submission_penalty),
        )
        .group_by(SubmittedAssignment.student_id, Notebook.name)
    )
    for student, name, score, auto_score, penalty in notebooks:
        stored[student].notebooks.append(StoredNotebook(name, score, auto_score or 0, penalty or 0))
    return stored


class AssignLatePenalties(LoggingConfigurable):
    """Reads the setting of nbgrader's step of this name, which takes a second to import."""

    plugin_class: Any = Type("nbgrader.plugins.LateSubmissionPlugin", klass=object).tag(config=True)


class PenaltyRule:
    """The course's late-submission plugin, applied as nbgrader applies it."""

    def __init__(self, config: Config) -> None:
        self._config = config

    @cached_property
    def _plugin(self) -> Any:
        step = AssignLatePenalties(config=self._config, log=logging.Logger("late", logging.ERROR))
        return step.plugin_class(parent=step)

    def penalty(self, student: str, score: float, seconds_late: float | None) -> float:
        if not seconds_late:
            return 0
        try:
            asked = self._plugin.late_submission_penalty(student, score, seconds_late)
            return min(score, max(0, float(asked or 0)))
        except Exception as error:
            raise InputError(
                f"The late-penalty rule failed: {error!r}. Fix it in nbgrader_config.py."
            ) from error


def duration_text(seconds: float) -> str:
    """The two largest units, such as "2 d 3 h"."""
    minutes, rest = divmod(math.ceil(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    amounts = {"d": days, "h": hours, "min": minutes, "s": rest}
    return " ".join([f"{amount} {unit}" for unit, amount in amounts.items() if amount][:2])
