"""Times `teach update --points`, `--drop` and `--give` beside grading the first lab.

Run `python -m tests.benchmarks.updating`. The class of 12 is really graded. In the class of 300,
two notebooks are marked and their results stored for everyone, which leaves the same files.
"""

import tempfile
from functools import cache
from pathlib import Path

import pytest

from schedlab_grader.classroom.grading import workers
from schedlab_grader.marking.mark import mark
from tests.benchmarks.commands import seconds
from tests.benchmarks.grading import class_of
from tests.classroom.cutting import use_known_marks

# Each option, with what it adds to a solved notebook's score, and to a half-right one's.
UPDATES = [
    ("--points=wash-with-care=6", 3, 1),
    ("--drop=mend-the-wasp", -2, 0),
    ("--give=one-dash", 0, 1),
]


def grade_two_for_all(course):
    jobs = {}
    marks_of = cache(lambda notebook: mark(jobs[notebook]))

    def mark_once(job):
        jobs[job.submission.notebook] = job
        return marks_of(job.submission.notebook)

    with pytest.MonkeyPatch.context() as patch:
        use_known_marks(patch)
        patch.setattr(workers, "mark", mark_once)
        course.call("grade", course.lab)


def main():
    for size in (12, 300):
        with tempfile.TemporaryDirectory() as folder:
            course, due = class_of(size, Path(folder))
            if size == 12:
                print(f"grading 12: {seconds(course.grade):.1f} s")
            else:
                print(f"storing the marks of 300: {seconds(grade_two_for_all, course):.1f} s")
            is_solved = {student: score == 17 for student, score in due.items()}
            for option, solved, half in UPDATES:
                took = seconds(course.teach, "update", course.lab, option)
                due = {s: score + (solved if is_solved[s] else half) for s, score in due.items()}
                assert course.marks() == pytest.approx(due)
                print(f"update {option}, class of {size}: {took:.1f} s", flush=True)


if __name__ == "__main__":
    main()
