"""How long drills, making an exam, and the commands that read a gradebook take.

Run `python -m tests.benchmarks.commands FOLDER`. The course in FOLDER is made once, and kept.
"""

import os
import statistics
import sys
import time
from pathlib import Path

import nbformat
from nbgrader.converters import GenerateAssignment

from schedlab.backends import lifecycle
from schedlab.backends.home import Home
from schedlab.backends.spec import ClusterSpec
from schedlab_grader.classroom.assignment import LabAssignment
from schedlab_grader.classroom.course import open_course
from schedlab_grader.classroom.digests import folder_digest
from schedlab_grader.classroom.grading.storing import save
from schedlab_grader.classroom.writing import writing
from schedlab_grader.drills.bank import drills
from schedlab_grader.marking.mark import mark
from tests.classroom.courses import Course
from tests.drills.shell import drill, in_the_shell
from tests.marking.notebooks import half_right

GRADED, ENROLLED = 120, 300


def seconds(function, *arguments):
    start = time.monotonic()
    function(*arguments)
    return time.monotonic() - start


def graded_course(root):
    """One notebook is marked, and its marks are stored for everyone."""
    course = Course.new(root, "01-taints")
    (root / "class.csv").write_text(
        "id,last name\n" + "".join(f"s{n},N\n" for n in range(ENROLLED))
    )
    course.call("roster", "class.csv")
    course.convert(GenerateAssignment)
    lab = LabAssignment(open_course(root), course.lab)
    notebook, marks = half_right(lab.lab, nbformat.read(course.path("release"), 4)), None
    for student in (f"s{n}" for n in range(GRADED)):
        course.hand_in(student, notebook)
        marks = marks or mark(lab.job(student))
        with writing(lab.course) as writer:
            save(
                writer, lab, student, folder_digest(course.path("submitted", student).parent), marks
            )


def time_drills():
    times = {"start": [], "hint": [], "solution": [], "check": []}
    with lifecycle.private_folder() as folder:
        home = Home(folder)
        # A drill with its own nodes starts a new cluster, which must outlive that command.
        os.environ["SCHEDLAB_OWNER"] = str(os.getpid())
        lifecycle.up(home, ClusterSpec(workers=6))
        for one in drills(Path.cwd()):
            times["start"].append(seconds(drill, home, "start", one.exercise.id, "--seed", 1))
            times["hint"].append(seconds(drill, home, "hint"))
            start = time.monotonic()
            script = drill(home, "solution").stdout
            times["solution"].append(time.monotonic() - start)
            in_the_shell(home, script)
            times["check"].append(seconds(drill, home, "check"))
        lifecycle.down(home)
    for command, found in times.items():
        print(f"drill {command}: median {statistics.median(found):.2f}, most {max(found):.2f}")


def time_teaching(root):
    course = Course(root, "01-taints")
    for words in ("export", "export --term", "status", "report", "report 01-taints", "extend"):
        found = [seconds(course.teach, *words.split()) for _ in range(3)]
        print(f"teach {words}: median {statistics.median(found):.2f}")
    name = f"exam-{os.getpid()}"
    print(f"teach exam, {ENROLLED} papers: {seconds(course.teach, 'exam', name):.1f}")
    size = next((root / "source" / name).glob("*.ipynb")).stat().st_size
    print(f"its notebook, with the papers: {size / 1024:.0f} KiB")


if __name__ == "__main__":
    root = Path(sys.argv[1]).absolute()
    if not root.exists():
        graded_course(root)
    time_teaching(root)
    time_drills()
