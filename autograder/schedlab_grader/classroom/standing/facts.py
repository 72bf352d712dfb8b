"""Gathers the facts about a class from the course's files, and gives each student's standing."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

from nbgrader.api import Assignment, Student
from sqlalchemy import select

from schedlab.errors import InputError
from schedlab.files import Damaged
from schedlab.wording import did_you_mean
from schedlab_grader.classroom.assignment import LabAssignment, lab_notebook
from schedlab_grader.classroom.course import Course
from schedlab_grader.classroom.digests import folder_digest, work_digest
from schedlab_grader.classroom.exchange import entries_of, read_entry
from schedlab_grader.classroom.nbgrader.late_rule import PenaltyRule
from schedlab_grader.classroom.standing import records
from schedlab_grader.classroom.standing.attempts import read_arrivals
from schedlab_grader.classroom.standing.extensions import Extensions
from schedlab_grader.classroom.standing.gradebook import Stored, due_date, read_submissions
from schedlab_grader.classroom.standing.migration import from_format_1
from schedlab_grader.classroom.standing.records import Record
from schedlab_grader.classroom.standing.standing import Facts, Rules, Standing, standing_of
from schedlab_grader.classroom.times import UnreadableTime, timestamp_text
from schedlab_grader.classroom.writing import reading


@dataclass(frozen=True)
class Scores:
    # The roster, and anyone else who has handed in.
    students: list[Student]
    # These are by assignment, in the order of their names.
    max_scores: dict[str, float]
    due: dict[str, datetime | None]
    standings: dict[str, dict[str, Standing]]

    def standing(self, assignment: str, student: str) -> Standing:
        return self.standings[assignment][student]


def current_scores(course: Course, only: str | None = None) -> Scores:
    with reading(course), course.gradebook() as gradebook:
        query = select(Assignment.name, Assignment.max_score).order_by(Assignment.name)
        points = dict(gradebook.db.execute(query).all())
        if only is not None and only not in points:
            fix = did_you_mean(only, points) or f" It has: {', '.join(points) or 'none yet'}."
            raise InputError(f'The gradebook has no assignment "{only}".{fix}')
        points = points if only is None else {only: points[only]}
        roster = gradebook.db.execute(select(Student.__table__)).mappings()
        students = {row["id"]: Student(**row) for row in roster}
        readers = {name: Reader(course, name) for name in points}
        ids = sorted({*students, *(one for each in readers.values() for one in each.senders)})
        return Scores(
            [students.get(one) or Student(id=one) for one in ids],
            points,
            {name: reader.rules.due for name, reader in readers.items()},
            {name: reader.standings(ids) for name, reader in readers.items()},
        )


def standings_of(
    course: Course, name: str, students: Collection[str] | None = None
) -> dict[str, Standing]:
    """Return these students' standings, by default those of everyone who has handed in."""
    with reading(course):
        reader = Reader(course, name, students)
        return reader.standings(sorted(reader.senders if students is None else students))


class Reader:
    """Reads an assignment's facts. To save time, give `only` some students, or an open `lab`."""

    def __init__(
        self,
        course: Course,
        name: str,
        only: Collection[str] | None = None,
        lab: LabAssignment | None = None,
    ) -> None:
        self._course, self._name = course, name
        with course.gradebook() as gradebook:
            self._stored, due = read_submissions(gradebook, name, only), due_date(gradebook, name)
        self._arrivals, self._entries = read_arrivals(course.root, name), entries_of(course, name)
        self._extensions, self._handed_in = Extensions(course.root), course.who_handed_in(name)
        self.senders = {*self._handed_in, *self._stored, *self._entries}
        now, is_sat = datetime.now(UTC).replace(tzinfo=None), self.senders or self._arrivals.unowned
        self.rules = Rules(name, now, due, PenaltyRule(course.config), bool(is_sat))
        self.lab: LabAssignment | None = None
        if self.senders and (notebook := lab.notebook if lab else lab_notebook(course, name)):
            self.rules = replace(self.rules, lab=notebook)
            self._read_lab(lab or LabAssignment(course, name))

    def _read_lab(self, lab: LabAssignment) -> None:
        try:
            self.rules = replace(self.rules, given=lab.master.given_to_everyone, basis=lab.basis)
        except InputError as error:
            warning = f"The score cannot be checked against the assignment. {error}"
        else:
            self.lab, warning = lab, lab.warning_about_points
        self.rules = replace(self.rules, warning=warning)

    def standings(self, students: Collection[str]) -> dict[str, Standing]:
        return {student: standing_of(self.rules, self._facts(student)) for student in students}

    def _facts(self, student: str) -> Facts:
        stored, due = self._stored.get(student), self.rules.due
        if due and (extension := self._extensions.of(self._name, student)):
            due = extension.due(due)
        elif due and stored:  # A script may have granted one.
            due += stored.extension or timedelta()
        facts = Facts(
            student, due, stored=stored, handed_in_at=stored.timestamp if stored else None
        )
        if student in self._handed_in:
            folder = self._course.folder("submitted", self._name, student)
            facts = self._dated(replace(facts, work=folder_digest(folder), handed_in_at=None))
        if facts.work or stored:
            checks = self.lab.checks(student) if self.lab else None
            facts = replace(facts, checks=checks, record=self._record(student, facts.work, stored))
        return replace(
            facts, is_uncollected=self._is_uncollected(facts), unowned=self._unowned(facts)
        )

    def _dated(self, facts: Facts) -> Facts:
        imported = self._arrivals.students.get(facts.student)
        try:
            text = timestamp_text(self._course.folder("submitted", self._name, facts.student))
            if imported and text in (None, imported.guessed_time):
                return replace(facts, is_flagged_late=imported.is_late)
            return replace(facts, handed_in_at=self._course.handed_in_at(self._name, facts.student))
        except UnreadableTime as error:
            return replace(facts, time_problem=str(error))

    def _record(self, student: str, work: str, stored: Stored | None) -> Record | None:
        def parse(found: dict[str, Any]) -> Record | None:
            if found["format"] == records.FORMAT.version:
                return Record.from_stored(found)
            return from_format_1(found, self.lab, student, work) if self.lab else None

        path = records.record_path(self._course.root, self._name, student)
        try:
            if record := records.FORMAT.read(path, parse):
                return record
        except Damaged:
            return Record(work, problem=f"{path.name} is damaged. {records.FORMAT.advice}")
        if not stored:
            return None
        # nbgrader alone has graded it, and takes work for new only if its time is later.
        with suppress(UnreadableTime):
            now = self._course.handed_in_at(self._name, student)
            then = self._course.handed_in_at(self._name, student, "autograded")
            if now and then and now > then:
                work = "earlier"
        return Record(work, checks=self.lab.checks(student) if self.lab else {}, executed=work)

    def _is_uncollected(self, facts: Facts) -> bool:
        for entry in self._entries.get(facts.student, [])[-1:]:
            if entry.path.name in self._arrivals.collected:
                return False
            if not facts.work:
                return not facts.stored or entry.time > (facts.stored.timestamp or datetime.min)
            if entry.is_later_than_collected(self._course, self._name):
                with suppress(InputError):
                    return work_digest(read_entry(self._course, entry)[0]) != facts.work
                return True
        return False

    def _unowned(self, facts: Facts) -> str:
        found = [
            f"An import has work that may be theirs: {one.reason} Import it again with "
            f"`--assign {key}=ID`, or `--assign {key}=-` if it is nobody's."
            for key, one in self._arrivals.unowned.items()
            if facts.student in one.candidates or (one.is_anybodys and not facts.work)
        ]
        return found[0] if found else ""
