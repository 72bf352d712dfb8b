"""How a class did on one lab: as a few lines for the terminal, and as one offline page."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from statistics import mean, median

from jinja2 import Environment, PackageLoader, StrictUndefined

from schedlab.errors import InputError
from schedlab.ui.assets import with_code
from schedlab.wording import some
from schedlab_grader.classroom.assignment import LabAssignment
from schedlab_grader.classroom.reports.notices import NAMES_SHOWN, lateness_text, warnings_about
from schedlab_grader.classroom.reports.similarity import Pair, similar_pairs
from schedlab_grader.classroom.standing.facts import current_scores
from schedlab_grader.classroom.standing.records import Record
from schedlab_grader.classroom.standing.standing import Reason, Standing
from schedlab_grader.classroom.times import time_text
from schedlab_grader.exercises.points import score_text
from schedlab_grader.marking.marks import ExerciseMark

_BANDS = 10
_MISTAKES_SHOWN = 3


@dataclass(frozen=True)
class Handed:
    id: str
    name: str
    standing: Standing

    @property
    def record(self) -> Record:
        return self.standing.record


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
        scores = current_scores(assignment.course, name)
        self._standings, self.due = scores.standings[name], scores.due[name]
        self.max_score = scores.max_scores[name]
        everyone = [
            Handed(one.id, " ".join(filter(None, (one.first_name, one.last_name))), standing)
            for one in scores.students
            for standing in [scores.standing(name, one.id)]
        ]
        self.missing = [one.id for one in everyone if one.standing.reason is Reason.MISSING]
        self.handed = [one for one in everyone if one.standing.has_work]
        self.graded = [one for one in self.handed if not one.standing.reason]
        self.not_graded = [one for one in self.handed if one.standing.reason]
        self.noted = [
            one
            for one in self.graded
            if one.record.notes or one.standing.needs_manual_marks or one.standing.earlier_marks
        ]
        self.late = [one for one in self.handed if one.standing.lateness]
        undated = (one for one in self.graded if one.standing.seconds_late is None)
        self.undated = [one.id for one in undated if not one.standing.lateness]
        self.scores = [one.standing.score or 0 for one in self.graded]

    @property
    def is_exam(self) -> bool:
        try:
            return self._assignment.exam is not None
        except InputError:  # The release is gone, which each score's note says.
            return False

    def misfits(self) -> list[tuple[Handed, list[ExerciseMark]]]:
        """Return the students with answers that fit a classmate's variant and not their own."""
        found = [(one, [mark for mark in one.record.exercises if mark.fits]) for one in self.graded]
        return sorted((row for row in found if row[1]), key=lambda row: -len(row[1]))

    def similar_pairs(self) -> list[Pair]:
        try:
            records = {one.id: one.record for one in self.graded}
            return [] if self.is_exam else similar_pairs(self._assignment, records)
        except InputError:
            return []

    def notices(self) -> list[str]:
        """Return the warnings, except about ungraded work, which the page lists separately."""
        listed = {one.id for one in self.not_graded}
        return warnings_about({s: one for s, one in self._standings.items() if s not in listed})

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
        lines += [*self._lateness(), *warnings_about(self._standings)]
        if noted := [*self.noted, *(one for one, _ in self.misfits())]:
            ids = some(dict.fromkeys(one.id for one in noted), NAMES_SHOWN)
            lines.append(f"Worth a look: {ids}. See `schedlab teach report {self.name}`.")
        return "\n".join(filter(None, [*lines, self.sandbox_warning()]))

    def _lateness(self) -> list[str]:
        if self.due is None:
            return []
        lines = [f"Due {time_text(self.due)}: {len(self.late)} late."]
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
        """Count the students in each tenth of the scale. Full marks have their own band."""
        full = self.max_score or 1
        bands = Counter(min(_BANDS, int(score / full * _BANDS + 1e-9)) for score in self.scores)
        labels = [f"{band * 10}–{band * 10 + 9}%" for band in range(_BANDS)] + ["100%"]
        return [(label, bands[band]) for band, label in enumerate(labels)]

    def exercises(self) -> list[ExerciseRow]:
        try:
            numbers = self._assignment.master.exercise_numbers()
        except InputError:  # The release is gone, which each score's note says.
            numbers = {}
        return exercise_rows((one.standing for one in self.graded), numbers)

    def html(self) -> str:
        return render_page("report.html", report=self, mean=mean, median=median)


def render_page(template: str, **values: object) -> str:
    loader = PackageLoader("schedlab_grader.classroom.reports")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.filters |= {"score": score_text, "with_code": with_code}
    return environment.get_template(template).render(values)


def exercise_rows(standings: Iterable[Standing], numbers: Mapping[str, int]) -> list[ExerciseRow]:
    """Return the graded results of each exercise that counts, at today's points."""
    by_id = defaultdict(list)
    for standing in standings:
        for result in standing.record.exercises if not standing.reason else ():
            if result.score is not None and (
                mark := standing.marks.get((standing.rules.lab, result.id))
            ):
                by_id[result.id].append(replace(result, max_score=mark.points))
    return [_row(numbers.get(key, n), by_id[key]) for n, key in enumerate(by_id, 1)]


def common_mistakes(marks: list[ExerciseMark]) -> list[Mistake]:
    """Return each failed expectation in its commonest wording, the most often failed first."""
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
