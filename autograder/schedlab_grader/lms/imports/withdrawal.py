"""Takes work from a student to whom an import gave it by mistake, and the marks that it earned."""

import json
import shutil
from pathlib import Path

from schedlab_grader.classroom.course import Course
from schedlab_grader.lms.imports.submitted import next_place


def withdraw(course: Course, assignment: str, student: str, kept_in: Path) -> None:
    """Left in the gradebook, another's marks would be exported, and manual ones never replaced."""
    from nbgrader.api import MissingEntry

    place = next_place(kept_in)
    place.mkdir()
    for step in ("submitted", "autograded", "feedback"):
        if (folder := course.folder(step, assignment, student)).is_dir():
            shutil.move(folder, place / step)
    with course.gradebook() as gradebook:
        try:
            notebooks = gradebook.find_submission(assignment, student).notebooks
        except MissingEntry:
            return
        marks = [one.to_dict() for book in notebooks for one in (*book.grades, *book.comments)]
        (place / "marks.json").write_text(json.dumps(marks, indent=1))
        gradebook.remove_submission(assignment, student)
