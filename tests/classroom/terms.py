"""A reference model of one lab's term, small enough to check by eye."""

import math
from dataclasses import dataclass, field

POINTS = {"spray": 1, "bee": 2, "count": 4}
# What each piece of work earns, as a share of each exercise.
WORKS = [(1, 1, 1), (1, 0.5, 0), (0, 0, 0.25), (0, 0, 0)]
LATE, ON_TIME = "late, time unknown", "on time"


@dataclass
class Student:
    # Times are in days. Each of `sent` is a piece of work and its time, in the exchange.
    sent: list = field(default_factory=list)
    collected: int = 0
    work: int | None = None
    time: object = None
    # Whether Canvas has called this work late every time.
    is_flagged: bool = False
    # The work that was marked, and the exercises that were judged in it.
    marked: int | None = None
    judged: frozenset = frozenset()
    # By work and exercise, as a share of its points.
    manual: dict = field(default_factory=dict)
    extension: int = 0


@dataclass
class Term:
    students: dict
    points: dict = field(default_factory=lambda: dict(POINTS))
    dropped: set = field(default_factory=set)
    given: set = field(default_factory=set)
    due: int = 0
    percent_per_day: int = 10
    # Those who could own a piece of work in a download.
    unsure: set = field(default_factory=set)

    @property
    def asked(self):
        return [key for key in POINTS if key not in self.dropped]

    def is_waiting(self, one):
        if len(one.sent) == one.collected:
            return False
        work, time = one.sent[-1]
        return work != one.work and (not isinstance(one.time, float) or time > one.time)

    def collect(self):
        for one in self.students.values():
            if self.is_waiting(one):
                one.work = one.sent[-1][0]
                one.time = next(time for work, time in one.sent if work == one.work)
            one.collected = len(one.sent)

    def download(self, one, work, is_late, time):
        if work != one.work:
            one.work, one.time, one.is_flagged = work, LATE if is_late else ON_TIME, is_late
        elif is_late and not one.is_flagged:
            return  # The same work again keeps its first time.
        one.is_flagged = is_late
        if time is not None or (one.time == LATE and not is_late):
            one.time = ON_TIME if time is None else time

    def is_marked(self, one):
        return one.marked == one.work and one.judged >= set(self.asked) - self.given

    def mark(self, students):
        for one in students:
            if one.work is not None and not self.is_marked(one):
                one.marked, one.judged = one.work, frozenset(self.asked) - self.given

    def score(self, student, today):
        one = self.students[student]
        if self.is_waiting(one) or student in self.unsure:
            return "not graded"
        if one.work is None:
            is_sat = self.unsure or any(
                o.sent or o.work is not None for o in self.students.values()
            )
            return (
                "not due"
                if today < self.due + one.extension
                else "missing"
                if is_sat
                else "not sat"
            )
        if not self.is_marked(one):
            return "not graded"
        shares = dict(zip(POINTS, WORKS[one.work], strict=True)) | dict.fromkeys(self.given, 1)
        earned = sum(one.manual.get((one.work, k), shares[k]) * self.points[k] for k in self.asked)
        if one.time == LATE and earned and self.percent_per_day:
            is_certain = self.percent_per_day == 100 and not one.extension
            return 0 if is_certain else "not graded"
        late = one.time - self.due - one.extension if isinstance(one.time, float) else 0
        return earned * (1 - min(1, max(0, math.ceil(late)) * self.percent_per_day / 100))
