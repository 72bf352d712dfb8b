"""How a class did on one lab: as a few lines for the terminal, and as one offline page."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from statistics import mean, median

from jinja2 import Environment, PackageLoader, StrictUndefined
from nbgrader.api import Grade, SubmittedAssignment, SubmittedNotebook

from schedlab.explain.wording import some
from schedlab_grader.classroom.assignment import LabAssignment
from schedlab_grader.classroom.records import Record, read_record, withheld
from schedlab_grader.classroom.scores import read_scores
from schedlab_grader.marking.marks import ExerciseMark

_BANDS = 10
_MISTAKES_SHOWN = 3
_NAMES_SHOWN = 20


@dataclass(frozen=True)
class Handed:
    id: str
    name: str
    score: float | None
    # Why it is not graded.
    problem: str
    record: Record
    needs_manual_marks: bool


@dataclass(frozen=True)
class Mistake:
    expected: str
    commonest: str
    students: int


@dataclass(frozen=True)
class ExerciseRow:
    title: str
    points: float
    outcomes: Counter[str]
    mistakes: list[Mistake]


class Report:
    def __init__(self, assignment: LabAssignment) -> None:
        self.name = name = assignment.name
        reasons = withheld(assignment.course, name)
        self.handed: list[Handed] = []
        with assignment.course.gradebook() as gradebook:
            scores = read_scores(gradebook, name, reasons)
            unmarked = (
                gradebook.db.query(SubmittedAssignment.student_id)
                .join(SubmittedNotebook, SubmittedNotebook.assignment_id == SubmittedAssignment.id)
                .join(Grade, Grade.notebook_id == SubmittedNotebook.id)
                .filter(SubmittedAssignment.assignment_id == gradebook.find_assignment(name).id)
                .filter(Grade.auto_score.is_(None), Grade.manual_score.is_(None))
            )
            waiting = {student for (student,) in unmarked}
            self.max_score = scores.max_scores[name]
            self.missing = []
            for student in scores.students:
                standing = scores.standing(name, student.id)
                if standing.status == "missing":
                    self.missing.append(student.id)
                    continue
                record = read_record(assignment, student.id) or Record("")
                is_graded = standing.status == "graded"
                problem = reasons.get((name, student.id)) or record.problem or "It has no score."
                self.handed.append(
                    Handed(
                        id=student.id,
                        name=" ".join(filter(None, (student.first_name, student.last_name))),
                        score=standing.score,
                        problem="" if is_graded else problem,
                        record=record,
                        needs_manual_marks=is_graded and student.id in waiting,
                    )
                )
        self.graded = [one for one in self.handed if not one.problem]
        self.not_graded = [one for one in self.handed if one.problem]
        self.noted = [one for one in self.graded if one.record.notes or one.needs_manual_marks]
        self.scores = [one.score or 0 for one in self.graded]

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
            lines.append(f"Mean score: {mean(self.scores):.1f} of {self.max_score:g}.")
        lines += [f"Not graded: {one.id}. {one.problem}" for one in self.not_graded]
        if self.noted:
            ids = some((one.id for one in self.noted), _NAMES_SHOWN)
            lines.append(f"Worth a look: {ids}. See `schedlab teach report {self.name}`.")
        return "\n".join(filter(None, [*lines, self.sandbox_warning()]))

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
        return [_row(marks) for marks in by_id.values()]

    def html(self) -> str:
        loader = PackageLoader("schedlab_grader.classroom")
        environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
        return environment.get_template("report.html").render(report=self, mean=mean, median=median)


def _row(marks: list[ExerciseMark]) -> ExerciseRow:
    found: dict[str, Counter[str]] = defaultdict(Counter)
    for mark in marks:
        for expected, what in mark.mistakes.items():
            found[expected][what] += 1
    mistakes = [
        Mistake(key, ways.most_common(1)[0][0], ways.total()) for key, ways in found.items()
    ]
    mistakes.sort(key=lambda mistake: -mistake.students)
    outcomes = Counter("partly" if m.outcome == "failed" and m.score else m.outcome for m in marks)
    return ExerciseRow(marks[0].title, marks[0].max_score, outcomes, mistakes[:_MISTAKES_SHOWN])
