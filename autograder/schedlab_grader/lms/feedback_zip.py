"""Feedback pages as a zip for a platform's bulk upload."""

import io
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path

from schedlab.backends.home import write_private
from schedlab.errors import InputError
from schedlab.wording import counted
from schedlab_grader.classroom.course import Course
from schedlab_grader.lms.import_records import Imported, read_imports

_HOW_TO_UPLOAD = {
    "canvas": [
        'On the assignment\'s page in Canvas, choose "Re-Upload Submissions". Each page becomes a '
        "comment. Canvas ignores that of a student who has handed in again since the download.",
        "Canvas gives each page the name of the student's own file. Tell students to save it with "
        "the ending .html, and to open it in a browser.",
    ],
    "moodle": [
        'In Moodle\'s list of submissions, choose "Upload feedback files in a zip". '
        'It needs "File feedback" among the assignment\'s feedback types.',
    ],
}


def pack_feedback(
    course: Course, assignment: str, layout: str, pages: Mapping[str, Path], target: Path
) -> list[str]:
    """Writes `target`, and returns what to tell the instructor."""
    if layout not in _HOW_TO_UPLOAD:
        raise InputError(f'There is no layout "{layout}". Choose canvas or moodle.')
    if not pages:
        raise InputError(f"Nobody has feedback yet. Run `schedlab teach grade {assignment}`.")
    imported = read_imports(course.root, assignment).students
    platform = layout.title()
    entries, left_out = {}, []
    for student, page in sorted(pages.items()):
        work = imported.get(student)
        if work and work.layout == layout and (name := _entry_name(work, assignment)):
            entries[name] = page
        else:
            left_out.append(student)
    why = f"{platform} places feedback by the numbers in its own download"
    if not entries:
        raise InputError(
            f"Nobody's feedback can be packed: {why}, and none of this work came from one. "
            f"Run `schedlab teach import {assignment} ZIP`."
        )
    _write(entries, target)
    notes = [f"{target} holds the feedback of {counted(len(entries), 'student')}."]
    if left_out:
        notes.append(
            f"Left out: {', '.join(left_out)}. {why}, and no file of theirs came from one. "
            "Send them their pages yourself."
        )
    return [*notes, *_HOW_TO_UPLOAD[layout]]


def _entry_name(work: Imported, assignment: str) -> str | None:
    """Both platforms split it at underscores, and go by the numbers alone."""
    if work.layout == "moodle":
        # Every version reads this form, with no folder. It skips a name that starts with . or ~.
        return (
            f"{work.name.lstrip('.~ ')}_{work.key}_assignsubmission_file_{assignment}-feedback.html"
        )
    if not work.file_id:
        return None  # A text entry or a link: Canvas wants the id of an uploaded file.
    if work.key.startswith("anon_"):
        return f"{work.key}_{work.file_id}_feedback.html"
    # Canvas would take a name of digits for the user's id, and "anon" for an anonymous one.
    name = re.sub("[^a-z]|^anon$", "", work.name) or "student"
    return f"{name}_{work.key}_{work.file_id}_feedback.html"


def _write(entries: Mapping[str, Path], target: Path) -> None:
    packed = io.BytesIO()
    try:
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            for name, page in entries.items():
                archive.write(page, name)
        target.parent.mkdir(parents=True, exist_ok=True)
        write_private(target, packed.getvalue(), 0o660)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}: {error.filename}.") from error
