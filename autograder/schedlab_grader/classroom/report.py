"""How a class did on one lab: as a few lines for the terminal, and as one offline page."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from statistics import mean, median

from jinja2 import Environment, PackageLoader, StrictUndefined

from schedlab.errors import InputError
from schedlab.wording import some
from schedlab_grader.classroom.assignment import LabAssignment
from schedlab_grader.classroom.lateness import due_date, duration_text
from schedlab_grader.classroom.notices import NAMES_SHOWN, lateness_text, warnings_about
from schedlab_grader.classroom.records import Record, read_record
from schedlab_grader.classroom.reviews import current_scores
from schedlab_grader.classroom.scores import Standing
from schedlab_grader.classroom.similarity import Pair, similar_pairs
from schedlab_grader.exercises.points import score_text
from schedlab_grader.marking.marks import ExerciseMark
from schedlab_grader.notebooks.build import exercise_numbers

_BANDS = 10
_MISTAKES_SHOWN = 3


@dataclass(frozen=True)
class Handed:
    id: str
    name: str
    standing: Standing
    record: Record
    needs_manual_marks: bool


@dataclass(frozen=True)
class Mistake:
    expected: str
    commonest: str
    students: int


@dataclass(frozen=True)
class ExerciseRow:
    number: int
    title: str
    points: float
    outcomes: Counter[str]
    mistakes: list[Mistake]


class Report:
    def __init__(self, assignment: LabAssignment) -> None:
        self.name = name = assignment.name
        self._assignment, self.made_at = assignment, datetime.now(UTC)
        self._scores = scores = current_scores(assignment.course, name)
        self.max_score = scores.max_scores[name]
        with assignment.course.gradebook() as gradebook:
            self.due = due_date(gradebook, name)
        self.handed: list[Handed] = []
        self.missing = []
        for student in scores.students:
            standing = scores.standing(name, student.id)
            if standing.status == "missing":
                self.missing.append(student.id)
                continue
            self.handed.append(
                Handed(
                    id=student.id,
                    name=" ".join(filter(None, (student.first_name, student.last_name))),
                    standing=standing,
                    record=read_record(assignment, student.id) or Record(""),
                    needs_manual_marks=standing.needs_manual_marks,
                )
            )
        self.graded = [one for one in self.handed if one.standing.status == "graded"]
        self.not_graded = [one for one in self.handed if one.standing.status != "graded"]
        self.noted = [one for one in self.graded if one.record.notes or one.needs_manual_marks]
        self.late = [one for one in self.handed if one.standing.seconds_late]
        self.undated = [one.id for one in self.graded if one.standing.seconds_late is None]
        self.scores = [one.standing.score or 0 for one in self.graded]

    @property
    def is_exam(self) -> bool:
        try:
            return self._assignment.exam is not None
        except InputError:  # The release is gone, which each score's note says.
            return False

    def misfits(self) -> list[tuple[Handed, list[ExerciseMark]]]:
        """Each student with answers that fit someone else's variant, and not their own."""
        found = [(one, [mark for mark in one.record.exercises if mark.fits]) for one in self.graded]
        return sorted((row for row in found if row[1]), key=lambda row: -len(row[1]))

    def similar_pairs(self) -> list[Pair]:
        try:
            records = {one.id: one.record for one in self.graded}
            return [] if self.is_exam else similar_pairs(self._assignment, records)
        except InputError:
            return []

    def out_of_date(self) -> list[str]:
        """The warnings about scores that are shown all the same."""
        return warnings_about(self._scores, self.name, ["graded"])

    def sandbox_warning(self) -> str:
        reasons = [one.record.sandbox_problem for one in self.handed if one.record.sandbox_problem]
        if not reasons:
            return ""
        return (
            f"WARNING: {len(reasons)} of {len(self.handed)} ran with NO SANDBOX, because "
            f"{reasons[0]}. That code could read and change all that you can, marks included."
        )

    def summary(self) -> str:
        lines = [
            f"{self.name}: {len(self.graded)} graded, {len(self.not_graded)} not graded, "
            f"{len(self.missing)} missing."
        ]
        if self.scores:
            average = score_text(mean(self.scores))
            lines.append(f"Mean score: {average} of {score_text(self.max_score)}.")
        lines += [*self._lateness(), *warnings_about(self._scores, self.name)]
        if noted := [*self.noted, *(one for one, _ in self.misfits())]:
            ids = some(dict.fromkeys(one.id for one in noted), NAMES_SHOWN)
            lines.append(f"Worth a look: {ids}. See `schedlab teach report {self.name}`.")
        return "\n".join(filter(None, [*lines, self.sandbox_warning()]))

    def _lateness(self) -> list[str]:
        if self.due is None:
            return []
        lines = [f"Due {self.due:%Y-%m-%d %H:%M:%S} UTC: {len(self.late)} late."]
        if self.late:
            late = (f"{one.id} ({lateness_text(one.standing)})" for one in self.late)
            lines.append(f"Late: {some(late, NAMES_SHOWN)}.")
        if len(self.late) > NAMES_SHOWN:
            lines.append(f"`schedlab teach report {self.name}` lists them all.")
        if len(self.undated) > NAMES_SHOWN:  # Canvas gives no time for work that is not late.
            lines.append(f"{len(self.undated)} have no timestamp.txt, and count as on time.")
        elif self.undated:
            ids = some(self.undated, NAMES_SHOWN)
            lines.append(f"Counted as on time, with no timestamp.txt to go by: {ids}.")
        return lines

    def distribution(self) -> list[tuple[str, int]]:
        """Students in each tenth of the scale. Full marks have a band of their own."""
        full = self.max_score or 1
        bands = Counter(min(_BANDS, int(score / full * _BANDS + 1e-9)) for score in self.scores)
        labels = [f"{band * 10}–{band * 10 + 9}%" for band in range(_BANDS)] + ["100%"]
        return [(label, bands[band]) for band, label in enumerate(labels)]

    def exercises(self) -> list[ExerciseRow]:
        by_id: dict[str, list[ExerciseMark]] = defaultdict(list)
        for one in self.graded:
            for mark in one.record.exercises:
                if mark.score is not None:
                    by_id[mark.id].append(mark)
        numbers = self._numbers()
        return [_row(numbers.get(key, n), by_id[key]) for n, key in enumerate(by_id, 1)]

    def _numbers(self) -> dict[str, int]:
        try:
            return exercise_numbers(self._assignment.master)
        except InputError:  # The release is gone, which each score's note says.
            return {}

    def html(self) -> str:
        return render_page("report.html", report=self, mean=mean, median=median)


def render_page(template: str, **values: object) -> str:
    loader = PackageLoader("schedlab_grader.classroom")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.filters |= {"score": score_text, "duration": duration_text}
    return environment.get_template(template).render(values)


def common_mistakes(marks: list[ExerciseMark]) -> list[Mistake]:
    """One for each expectation that was failed, in its commonest wording. The commonest first."""
    # A record with no ids borrows them from those that have the same wording, if any do.
    known = {expected: key for mark in marks for key, expected in mark.mistake_ids.items()}
    wordings: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
    for mark in marks:
        ids = mark.mistake_ids or {known.get(text, text): text for text in mark.mistakes}
        for key, expected in ids.items():
            wordings[key][expected, mark.mistakes[expected]] += 1
    mistakes = [Mistake(*ways.most_common(1)[0][0], ways.total()) for ways in wordings.values()]
    return sorted(mistakes, key=lambda mistake: -mistake.students)


def _row(number: int, marks: list[ExerciseMark]) -> ExerciseRow:
    outcomes = Counter("partly" if m.outcome == "failed" and m.score else m.outcome for m in marks)
    shown = common_mistakes(marks)[:_MISTAKES_SHOWN]
    return ExerciseRow(number, marks[0].title, marks[0].max_score, outcomes, shown)
