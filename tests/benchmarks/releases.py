"""This code against another release, in one run: python -m tests.benchmarks.releases --help

Each release is driven through its own commands, and grades its own version of each lab. They take
turns, since a shared machine's speed drifts.
"""

import argparse
import csv
import io
import os
import random
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import nbformat

from schedlab.rules.layout import PAUSE_IMAGE
from tests.benchmarks.first_cell import first_cell
from tests.commands import BIN

# Both releases have these. It prints the median seconds of a scene, on a cluster that has had some.
SCENES = """
import statistics, time
from schedlab import connect
from schedlab_grader.exercises.attempt import Attempt
from schedlab_grader.notebooks.source import find_lab

cluster, times = connect(), []
labs = [find_lab(name) for name in ("01-taints", "02-tolerations")]
for exercise in [one for lab in labs * 2 for one in lab.exercises.values()]:
    start = time.perf_counter()
    Attempt(exercise, cluster).close()
    times.append(time.perf_counter() - start)
print(statistics.median(times))
"""


def grade_id(cell):
    return cell.metadata.get("nbgrader", {}).get("grade_id", "")


def submission(released, solved, student, is_complete):
    """It is like no other. Returns it with the points that are due."""
    notebook, answers = nbformat.read(released, 4), nbformat.read(solved, 4)
    keys = [key for key in map(grade_id, answers.cells) if key.endswith("-answer")]
    chosen = keys if is_complete else random.Random(student).sample(keys, len(keys) // 2)
    solutions = {grade_id(cell): cell.source for cell in answers.cells}
    due, is_solved = 0, False
    for cell in notebook.cells:
        if grade_id(cell) in keys and (is_solved := grade_id(cell) in chosen):
            cell.source = f"{solutions[grade_id(cell)]}\n# by {student}"
        elif is_solved:
            due += cell.metadata.get("nbgrader", {}).get("points", 0)
    return notebook, due


@dataclass
class Release:
    bin: Path
    folder: Path

    def variables(self):
        return {
            "SCHEDLAB_HOME": str(self.folder / "home"),
            "SCHEDLAB_OWNER": str(os.getpid()),
            "PATH": f"{self.bin}{os.pathsep}{os.environ['PATH']}",
        }

    def run(self, program, *arguments, cwd=None):
        done = subprocess.run(
            [self.bin / program, *arguments],
            cwd=cwd or self.folder,
            env=os.environ | self.variables(),
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def prepare(self):
        self.folder.mkdir()
        self.run("schedlab", "install")
        self.run("schedlab", "labs", "solved", "--solutions")
        return sorted(path.name for path in (self.folder / "solved").iterdir())

    def to_first_pod(self, *options):
        start = time.perf_counter()
        self.run("schedlab", "up", *options)
        self.run("schedlab", "kubectl", "run", "first", f"--image={PAUSE_IMAGE}")
        ready = "--for=condition=Ready", "--timeout=5m"
        self.run("schedlab", "kubectl", "wait", *ready, "pod/first")
        return time.perf_counter() - start

    def first_pod(self, *options):
        seconds = self.to_first_pod(*options)
        self.run("schedlab", "down")
        return seconds

    def scene(self):
        seconds = float(self.run("python", "-c", SCENES))
        self.run("schedlab", "down")
        return seconds

    def grading(self, lab, students, complete_every):
        course = Path(tempfile.mkdtemp(dir=self.folder), "course")
        self.run("schedlab", "teach", "init", course)
        self.run("nbgrader", "generate_assignment", lab, cwd=course)
        name, due = f"{lab}/{lab}.ipynb", {}
        sources = course / "release" / name, self.folder / "solved" / name
        for number in range(students):
            student = f"student{number:03}"
            notebook, due[student] = submission(*sources, student, number % complete_every == 0)
            (course / "submitted" / student / lab).mkdir(parents=True)
            nbformat.write(notebook, course / "submitted" / student / name)
        start = time.perf_counter()
        said = self.run("schedlab", "teach", "grade", lab, cwd=course)
        seconds = time.perf_counter() - start
        rows = csv.DictReader(io.StringIO(self.run("schedlab", "teach", "export", cwd=course)))
        scores = {
            row["student_id"]: float(row["score"]) for row in rows if row["assignment"] == lab
        }
        assert scores == due, f"{scores} where {due} was due:\n{said}"
        assert "NO SANDBOX" not in said
        return seconds / students


def compare(title, releases, measure, rounds=1):
    turns = [[measure(release) for release in releases] for _ in range(rounds)]
    theirs, ours = map(statistics.median, zip(*turns, strict=True))
    show(title, theirs, ours)
    return theirs, ours


def show(title, theirs, ours):
    print(f"{title:34}{theirs:9.3f}{ours:9.3f}{theirs / ours:7.2f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "other", type=Path, help="the bin folder of the other release's environment"
    )
    parser.add_argument(
        "--first", type=int, default=18, help="submissions of the first lab; 0 for none"
    )
    parser.add_argument("--each", type=int, default=8, help="of each lab, every other half done")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        both = Release(options.other.absolute(), Path(folder, "a")), Release(BIN, Path(folder, "b"))
        labs = both[0].prepare()
        both[1].prepare()
        print(f"{'seconds':34}{'other':>9}{'this':>9}{'ratio':>7}")
        compare("up, to a Running pod", both, Release.first_pod, rounds=5)
        compare("a scene", both, Release.scene, rounds=5)
        compare("the first cell, to a drawn board", both, first_cell, rounds=7)
        compare("the same, after 3 s of reading", both, lambda one: first_cell(one, 3), rounds=7)
        if options.first:
            title = "the first lab, all complete"
            compare(title, both, lambda one: one.grading(labs[0], options.first, 1), rounds=3)
        if options.each:
            times = [
                compare(lab, both, lambda one, lab=lab: one.grading(lab, options.each, 2))
                for lab in labs
            ]
            show("in sum", *map(sum, zip(*times, strict=True)))


if __name__ == "__main__":
    main()
