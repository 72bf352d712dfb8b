"""No platform: the instructor's own folders by id come in, and a spreadsheet goes out."""

import math
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath

from schedlab_grader.classroom.standing.facts import Scores
from schedlab_grader.classroom.standing.term import TermScores
from schedlab_grader.lms.people import Participant, Person, Roster
from schedlab_grader.lms.platforms.base import Cells, Platform, Sheet

_WHO = ("student_id", "last_name", "first_name")


class Plain(Platform):
    name = "plain"
    download_title = "Folders by id"

    def split(
        self, paths: list[tuple[str, ...]], assignment: str, student_ids: Collection[str]
    ) -> Iterator[tuple[str, PurePosixPath]]:
        """Split ID.ipynb, ID/… or ID/ASSIGNMENT/…, perhaps in one more folder, at the id."""
        outermost = {parts[0] for parts in paths}
        is_wrapped = len(outermost) == 1 and outermost.isdisjoint(student_ids)
        for parts in paths:
            key, *rest = parts[1:] if is_wrapped and parts[1:] else parts
            if not rest:
                key, rest = PurePosixPath(key).stem, [key]
            elif rest[0] == assignment and rest[1:]:
                rest = rest[1:]
            yield key, PurePosixPath(*rest)

    def identify(self, key: str, roster: Roster, listed: Participant | None) -> list[Person]:
        return roster.known_as([key])

    def export(self, marks: Scores | TermScores, root: Path, match: str | None) -> Sheet:
        rows = _term_rows(marks) if isinstance(marks, TermScores) else _rows(marks)
        return Sheet(list(rows), [])


def _rows(scores: Scores) -> Iterator[Cells]:
    marks = ["score", "max_score", "status", "seconds_late", "late_penalty", "note"]
    yield [*_WHO, "assignment", *marks]
    for name, points in scores.max_scores.items():
        for student in scores.students:
            one = scores.standing(name, student.id)
            who = student.id, student.last_name, student.first_name
            late = None if one.seconds_late is None else str(math.ceil(one.seconds_late))
            yield [*who, name, one.score, points, one.status, late, one.penalty, one.note]


def _term_rows(term: TermScores) -> Iterator[Cells]:
    yield [*_WHO, *term.weights, "total", "dropped", "note"]
    for student in term.scores.students:
        who = student.id, student.last_name, student.first_name
        total, shares = term.totals[student.id], term.shares(student.id)
        marks = [
            shares[n] * term.scores.max_scores[n] if n in shares else None for n in term.weights
        ]
        yield [*who, *marks, total.percent, " ".join(total.dropped), " ".join(total.notes)]
