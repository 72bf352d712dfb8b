"""Work in submitted/ that grading would pass over, or that nbgrader's own commands would."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path

from schedlab_grader.classroom.course import Course


def skipped_folders(course: Course, assignment: str) -> list[str]:
    """Describe each folder that grading misses. Only the layout submitted/ID/LAB is searched."""
    top = course.root / course.folders.submitted_directory
    if course.folder("submitted", assignment, "x") != top / "x" / assignment or not top.is_dir():
        return []
    known, others = set(course.who_handed_in(assignment)), course.assignments()
    excluded, lines = course.folders.student_id_exclude.split(","), []
    for folder in sorted(top.iterdir()):
        if folder.name in known or folder.name in excluded or not folder.is_dir():
            continue
        if (folder / assignment).is_dir():
            cause, path = "a student's id cannot start with a dot", folder / assignment
        elif folder.name == assignment and any(folder.iterdir()):
            cause, path = "the student's folder comes first", folder
        elif misplaced := _misplaced(folder, assignment, others):
            cause, path = f"it is not in a folder called {assignment}", misplaced
        else:
            continue
        lines.append(
            f"Skipped: {os.path.relpath(path, course.root)}, since {cause}. "
            f"Move it to {top.name}/ID/{assignment}/."
        )
    return lines


def _misplaced(folder: Path, assignment: str, assignments: list[str]) -> Path | None:
    try:
        entries = sorted(folder.iterdir())
    except OSError:
        return folder
    for entry in entries:
        is_like_it = entry.name.casefold().replace("_", "-").startswith(assignment.casefold())
        if is_like_it and entry.stem not in set(assignments) - {assignment}:
            return entry
    return None


def unmanageable_folders(students: Iterable[str]) -> list[str]:
    return [
        f"Warning: nbgrader cannot handle the folder name {student}, so the Formgrader and its "
        "feedback will miss it. Rename it to the student's id."
        for student in students
        if glob.escape(student) != student or "+" in student or "," in student
    ]
