"""What one learning platform reads and writes."""

import re
from abc import ABC, abstractmethod
from pathlib import Path
from typing import NamedTuple

from nbgrader.api import Student

from schedlab_grader.classroom.standing.facts import Scores
from schedlab_grader.classroom.standing.term import TermScores
from schedlab_grader.lms.people import Participant, Person, Roster

TERM_COLUMN = "Term total"
Cells = list[str | float | None]


class Sheet(NamedTuple):
    rows: list[Cells]
    # What the instructor must know before uploading the rows.
    notices: list[str]


class Column(NamedTuple):
    points: float
    scores: dict[str, float | None]
    # Those whose score has a late penalty taken off.
    penalised: list[str]


class Platform(ABC):
    name: str
    download_title: str
    # The names in a download, with the groups name, key and rest, and perhaps file_id and late.
    file_names: tuple[re.Pattern[str], ...] = ()
    folder_names: tuple[re.Pattern[str], ...] = ()
    # Whether a sender has the same key in every assignment.
    has_lasting_keys = False
    # Whether a download marks late work, so that the rest was on time.
    marks_late_work = False
    has_worksheet = False
    # The values that `export --match` takes.
    match_fields: tuple[str, ...] = ()
    # Empty if the platform takes no zip of feedback.
    upload_advice: tuple[str, ...] = ()

    @abstractmethod
    def identify(self, key: str, roster: Roster, listed: Participant | None) -> list[Person]:
        """Return whom the sender's key, or their row in the worksheet, identifies for sure."""

    def by_name(
        self, key: str, name: str, roster: Roster, listed: Participant | None
    ) -> list[Person]:
        """Return whom a sender could be, when nothing identifies them."""
        return roster.named(name)

    def feedback_name(self, key: str, name: str, file_id: int, assignment: str) -> str | None:
        """Return the name of a sender's page in the zip, or None if no name would reach them."""
        return None

    @abstractmethod
    def export(self, marks: Scores | TermScores, root: Path, match: str | None) -> Sheet: ...


def columns_of(marks: Scores | TermScores) -> tuple[list[Student], dict[str, Column]]:
    """Return the students and columns. A term has only its total, or it would count twice."""
    if isinstance(marks, TermScores):
        totals = {student: total.percent for student, total in marks.totals.items()}
        return marks.scores.students, {TERM_COLUMN: Column(100, totals, [])}
    return marks.students, {
        name: Column(
            marks.max_scores[name],
            {student: one.score for student, one in standings.items()},
            [student for student, one in standings.items() if one.penalty],
        )
        for name, standings in marks.standings.items()
    }
