"""Random terms, played through the real commands and against the model in terms.py.

Only marking is replaced. Any command may be cut short first, and must then be whole or nothing.
"""

import logging
import os
import shutil
from copy import deepcopy
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import count

import pytest
from hypothesis import Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from nbgrader.api import Gradebook

from schedlab_grader.classroom import course as courses
from schedlab_grader.classroom.nbgrader.collect import Collect
from schedlab_grader.classroom.standing.gradebook import read_submissions
from tests.classroom.courses import Course
from tests.classroom.cutting import WAYS, cut_short, use_known_marks, work_earning
from tests.classroom.downloads import Handed, canvas_zip
from tests.classroom.terms import POINTS, WORKS, Student, Term
from tests.marking.notebooks import as_bytes

pytestmark = [pytest.mark.any_worker, pytest.mark.filterwarnings("ignore:Object of type <Subm")]

# The two Wei Lis hand in on Canvas, and the others through the exchange.
ROSTER = "id,last,first,canvas_user_id\nann,Ng,Ann,\nbo,Ek,Bo,\nwei1,Li,Wei,\nwei2,Li,Wei,\n"
CANVAS_IDS = {"wei1": 7001, "wei2": 7002}
TODAY = 100
students, works = st.sampled_from(["ann", "bo", *CANVAS_IDS]), st.integers(0, len(WORKS) - 1)
exercises, days = st.sampled_from(list(POINTS)), st.sampled_from([-1.5, 0.001, 1.5, 12.0])
cuts = st.none() | st.tuples(st.sampled_from(WAYS), st.integers(1, 12) | st.integers(1, 60))


class RandomTerm(RuleBasedStateMachine):
    template = folder = notebooks = None
    start = datetime.now(UTC).replace(microsecond=0) - timedelta(days=TODAY)
    played = 0

    def __init__(self):
        super().__init__()
        shutil.rmtree(self.folder, ignore_errors=True)
        self.course = self.template.copy(self.folder)
        self.term = Term({student: Student() for student in ("ann", "bo", *CANVAS_IDS)})
        self.numbers, self.is_settled, self.doubted = count(100), False, None
        type(self).played += 1

    def time(self, day):
        return f"{self.start + timedelta(days=day):%Y-%m-%d %H:%M:%S.%f} UTC"

    def expected(self, term):
        scores = {student: term.score(student, TODAY) for student in term.students}
        return {
            s: x if isinstance(x, str) else pytest.approx(x, abs=1e-3) for s, x in scores.items()
        }

    def gradebook(self):
        return courses.open_course(self.course.root).gradebook()

    def stored(self):
        with self.gradebook() as gradebook:
            return {s: one.score for s, one in read_submissions(gradebook, "tiny").items()}

    def run(self, command, before, cut, *, by_student=False):
        """`before` is the model without the command, which has been applied to `self.term`."""
        had, backups = self.stored(), set(self.course.root.glob("backups/*"))
        if cut and cut_short(command, *cut):
            found, either = self.course.marks(), (self.expected(before), self.expected(self.term))
            if by_student:
                assert all(found[s] in (either[0][s], either[1][s]) for s in found)
            else:
                assert found in either
            assert not list(self.course.root.rglob(".change-*"))
        command()
        new = set(self.course.root.glob("backups/*")) - backups
        listed = "".join(path.read_text() for one in new for path in one.glob("changes.txt"))
        for student, score in self.stored().items():
            if had.get(student) is not None and score != pytest.approx(had[student], abs=1e-3):
                assert f"tiny, {student}: " in listed
                assert all((one / "gradebook.db").is_file() for one in new)

    def teach(self, before, cut, *arguments, **options):
        self.run(lambda: self.course.call(*arguments), before, cut, **options)

    @initialize(first=st.lists(st.tuples(works, days), max_size=2), on_canvas=st.none() | works)
    def begin(self, first, on_canvas):
        """Most of what can go wrong needs graded work, so most terms start with some."""
        for student, (work, day) in zip(("ann", "bo"), first, strict=False):
            self.submit(student, work, day)
        if on_canvas is not None:
            self.download("wei1", on_canvas, is_late=bool(on_canvas % 2), day=None, cut=None)
        if first:
            self.collect(None)
            self.grade(None)

    @rule(student=st.sampled_from(["ann", "bo"]), work=works, wait=days)
    def submit(self, student, work, wait):
        sent = self.term.students[student].sent
        sent.append((work, sent[-1][1] + abs(wait) if sent else wait))
        inbound = self.course.root / "exchange/schedlab/inbound"
        (folder := inbound / f"{student}+tiny+{self.time(sent[-1][1])}+x").mkdir()
        (folder / "tiny.ipynb").write_bytes(self.notebooks[work])
        (folder / "submission_secret.txt").write_text(str(next(self.numbers)))

    @precondition(lambda self: any(one.sent for one in self.term.students.values()))
    @rule(cut=cuts)
    def collect(self, cut):
        def command():
            course = courses.open_course(self.course.root)
            course.folders.assignment_id = "tiny"
            log = logging.Logger("quiet", logging.CRITICAL + 1)
            Collect(course.folders, config=course.config, update=True, log=log).start()

        before = deepcopy(self.term)
        self.term.collect()
        self.run(command, before, cut)

    @rule(
        student=st.sampled_from(list(CANVAS_IDS)),
        work=works,
        is_late=st.booleans(),
        day=st.none() | days,
        cut=cuts,
    )
    def download(self, student, work, is_late, day, cut):
        before, key = deepcopy(self.term), CANVAS_IDS[student]
        self.term.download(self.term.students[student], work, is_late, day)
        options = [f"--assign={key}={student}"]
        if day is not None:
            options.append(f"--handed-in={student}={self.time(day)}")
        handed = Handed("Li, Wei", key, {"tiny.ipynb": self.notebooks[work]}, is_late)
        path = canvas_zip(self.folder / "download.zip", [handed], next(self.numbers))
        self.teach(before, cut, "import", "tiny", str(path), *options)

    @rule(cut=cuts)
    def download_from_a_third_wei_li_or_leave_that_out(self, cut):
        before, key = deepcopy(self.term), self.doubted
        self.term.unsure = set() if key else set(CANVAS_IDS)
        self.doubted = None if key else 8000 + next(self.numbers)
        handed = Handed("Li, Wei", key or self.doubted, {"tiny.ipynb": self.notebooks[0]})
        path = canvas_zip(self.folder / "download.zip", [handed])
        self.teach(
            before, cut, "import", "tiny", str(path), *([f"--assign={key}=-"] if key else [])
        )

    @precondition(lambda self: any(one.work is not None for one in self.term.students.values()))
    @rule(cut=cuts)
    def grade(self, cut):
        before = deepcopy(self.term)
        self.term.mark(self.term.students.values())
        self.teach(before, cut, "grade", "tiny", by_student=True)
        self.is_settled = True

    @precondition(lambda self: any(one.marked is not None for one in self.term.students.values()))
    @rule(data=st.data(), share=st.sampled_from([None, 0, 0.5, 1]))
    def mark_by_hand(self, data, share):
        marked = [s for s, one in self.term.students.items() if one.marked is not None]
        student, key = (data.draw(st.sampled_from(some)) for some in (marked, self.term.asked))
        one, score = self.term.students[student], share and share * self.term.points[key]
        one.manual[one.marked, key] = share
        one.manual = {key: share for key, share in one.manual.items() if share is not None}
        with self.gradebook() as gradebook:
            gradebook.find_grade(key, "tiny", "tiny", student).manual_score = score
            gradebook.db.commit()

    @rule(key=exercises, how=st.sampled_from(["drop", "give", "restore", 0.5, 3]), cut=cuts)
    def update(self, key, how, cut):
        before, term = deepcopy(self.term), self.term
        if key in term.dropped or (how == "drop" and len(term.asked) == 1):
            how = "restore"
        if how in ("drop", "restore"):
            term.points[key], term.given = POINTS[key], term.given - {key}
            term.dropped = term.dropped | {key} if how == "drop" else term.dropped - {key}
        elif how == "give":
            term.given.add(key)
        else:
            term.points[key] = how
        term.mark(one for one in term.students.values() if one.marked == one.work)
        option = f"--{how}={key}" if isinstance(how, str) else f"--points={key}={how}"
        self.teach(before, cut, "update", "tiny", option)

    @rule(student=students, extension=st.sampled_from([1, 5, 200]), cut=cuts)
    def extend(self, student, extension, cut):
        before, self.term.students[student].extension = deepcopy(self.term), extension
        self.teach(before, cut, "extend", "tiny", student, f"--days={extension}")

    @rule(due=st.sampled_from([-3, 0, 1, 200]), percent=st.sampled_from([0, 10, 100]))
    def change_the_late_rules(self, due, percent):
        self.term.due, self.term.percent_per_day = due, percent
        self.course.set_due_date(self.time(due))
        self.course.configure(f"c.LateSubmissionPlugin.percent_per_day = {percent}")

    @invariant()
    def the_export_is_the_models(self):
        expected = self.expected(self.term)
        assert self.course.marks() == expected
        if self.is_settled:
            scored = {s: x for s, x in expected.items() if not isinstance(x, str)}
            assert {student: self.stored()[student] for student in scored} == scored
        self.is_settled = False


def play(course, monkeypatch, terms, number):
    use_known_marks(monkeypatch)
    (course.root / "class.csv").write_text(ROSTER)
    course.call("roster", "class.csv")
    (course.root / "exchange/schedlab/inbound").mkdir(parents=True)
    for folder in set((course.root / "source").iterdir()) - {course.path("source").parent}:
        shutil.rmtree(folder)
    course.configure("c.LateSubmissionPlugin.percent_per_day = 10")

    class Machine(RandomTerm):
        template, folder = Course(course.root), course.root.with_name("term")
        notebooks = [as_bytes(work_earning(course, shares)) for shares in WORKS]

    course.set_due_date(f"{Machine.start:%Y-%m-%d %H:%M:%S} UTC")
    # Most of a short command's time would go to compiling the same queries again.
    opened = cache(lambda url: Gradebook(url, "schedlab"))
    monkeypatch.setattr(courses, "Gradebook", lambda url, *_: opened(url))
    phases = [Phase.generate, *([Phase.shrink] if os.environ.get("SCHEDLAB_SHRINK") else [])]
    options = settings(max_examples=terms, stateful_step_count=8, phases=phases, derandomize=False)
    run_state_machine_as_test(seed(number)(Machine), settings=options)
    assert Machine.played >= terms


def test_a_sample(course, monkeypatch):
    play(course, monkeypatch, terms=15, number=0)


@pytest.mark.long
@pytest.mark.parametrize("number", range(1, 11))
def test_two_thousand_terms(course, monkeypatch, number):
    play(course, monkeypatch, terms=200, number=number)
