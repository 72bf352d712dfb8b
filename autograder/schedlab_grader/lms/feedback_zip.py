"""Feedback pages as a zip for a platform's bulk upload."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path

from schedlab.backends.home import write_private
from schedlab.errors import InputError
from schedlab.wording import counted
from schedlab_grader.classroom.course import Course
from schedlab_grader.lms.imports.import_records import read_imports
from schedlab_grader.lms.platforms import TAKING_FEEDBACK, find_platform


def pack_feedback(
    course: Course, assignment: str, layout: str, pages: Mapping[str, Path], target: Path
) -> list[str]:
    """Writes `target`, and returns what to tell the instructor."""
    platform = find_platform(layout, TAKING_FEEDBACK)
    if not pages:
        raise InputError(f"Nobody has feedback yet. Run `schedlab teach grade {assignment}`.")
    imported = read_imports(course.root, assignment).students
    entries, left_out = {}, []
    for student, page in sorted(pages.items()):
        work = imported.get(student)
        name = work and platform.feedback_name(work.key, work.name, work.file_id, assignment)
        if work and work.layout == layout and name:
            entries[name] = page
        else:
            left_out.append(student)
    why = f"{layout.title()} places feedback by the numbers in its own download"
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
    return [*notes, *platform.upload_advice]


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
