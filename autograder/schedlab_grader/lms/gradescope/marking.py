"""Marks /autograder/submission as `teach grade` would, and writes Gradescope's results."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import nbformat
from nbgrader.utils import determine_grade

from schedlab.errors import SchedlabError
from schedlab_grader.classroom.exams.definition import Exam
from schedlab_grader.classroom.exams.ownership import paper_for
from schedlab_grader.marking.mark import mark
from schedlab_grader.marking.marks import Job, Marks, PaperJob
from schedlab_grader.marking.submission import find_submission
from schedlab_grader.notebooks.cells import Notebook
from schedlab_grader.notebooks.reading import Unreadable
from schedlab_grader.sandbox.choice import choose_sandbox
from schedlab_grader.sandbox.other_user import OtherUser
from schedlab_grader.sandbox.settings import Settings

Json = dict[str, Any]
_TEXT = {"output_format": "text", "test_output_format": "text", "test_name_format": "text"}


def not_graded(reason: str) -> Json:
    """Results with no score at all, which everyone sees at once."""
    said = f"NOT GRADED. This is not a score of 0. {reason}"
    test = {"name": "Not graded", "status": "failed", "output": said}
    return _TEXT | {"output": said, "visibility": "visible", "tests": [test]}


def _files(folder: Path) -> dict[str, bytes]:
    paths = filter(Path.is_file, folder.rglob("*"))
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def _job(root: Path, plan: Json) -> Job:
    source, settings = root / "source", Settings(**plan["settings"])
    expected = root / "submission" / plan["notebook"]
    handed = find_submission(expected, plan["released"], settings.submission_mib)
    handed = replace(handed, files=handed.files | _files(source / "given"))
    master = nbformat.read(source / "master.ipynb", 4)
    choice = choose_sandbox()
    sandbox = choice.sandbox or OtherUser()
    print(f"The student's code is held by {sandbox.name}.", choice.problem)
    job = Job(handed, master, _files(source / plan["checks"]), settings, (root,), sandbox=sandbox)
    if not Notebook(master).is_exam:
        return job
    exam = Exam(source, Notebook(master).lab)
    users = json.loads((root / "submission_metadata.json").read_bytes())["users"]
    names = {str(user.get(key) or "").casefold() for user in users for key in ("email", "sid")}
    students = {student for name in names for student in plan["students"].get(name, [])}
    if len(users) != 1 or len(students) != 1:
        raise Unreadable(
            "This submission's email address and student id do not name exactly one paper of "
            "this exam. Ask your instructor to check the roster."
        )
    owner, notes = paper_for(exam, students.pop(), handed.notebook)
    paper = PaperJob(dict(exam.questions.topics), exam.seed(owner), exam.live_checks)
    return replace(job, submission=replace(handed, notes=[*handed.notes, *notes]), paper=paper)


def _results(job: Job, marks: Marks) -> Json:
    exercises, tests = {one.id: one for one in marks.exercises}, []
    for cell in Notebook(marks.notebook or {}).cells:
        if cell.is_graded and (earned := determine_grade(cell.node))[0] is not None:
            one = exercises.get(cell.exercise) if cell.role == "test" else None
            if one or not cell.is_answer:  # The rest are for a person to mark.
                name, output = (one.title, one.feedback) if one else (cell.grade_id, "")
                scores = {"score": earned[0], "max_score": earned[1]}
                tests.append({"name": name, "output": output, "tags": [cell.grade_id]} | scores)
    # An exam's marks would tell a student when to stop trying.
    visibility = "after_published" if job.paper and not job.paper.live_checks else "visible"
    hidden = "Your exam was read. Your marks stay hidden until they are published."
    output = "\n".join(marks.cell_errors) if visibility == "visible" else hidden
    return _TEXT | {"output": output, "visibility": visibility, "tests": tests}


def main(root: Path) -> int:
    try:
        job = _job(root, json.loads((root / "source" / "plan.json").read_bytes()))
        marks = mark(job, advice="Submit it again, or tell your instructor.")
    except SchedlabError as error:
        marks = Marks(problem=str(error))
    # Only instructors see what is printed.
    print(*marks.notes, marks.problem, sep="\n")
    results = not_graded(marks.problem) if marks.problem else _results(job, marks)
    (root / "results" / "results.json").write_text(json.dumps(results))
    return 1 if marks.problem else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
