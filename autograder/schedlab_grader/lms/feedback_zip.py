"""Feedback pages as a zip for a platform's bulk upload."""

import zipfile
from collections.abc import Mapping
from pathlib import Path

from schedlab.errors import InputError
from schedlab.wording import counted
from schedlab_grader.classroom import layout as folders
from schedlab_grader.classroom.standing.attempts import read_arrivals
from schedlab_grader.classroom.writing import Writer
from schedlab_grader.lms.platforms import TAKING_FEEDBACK, find_platform


def pack_feedback(
    writer: Writer, assignment: str, layout: str, pages: Mapping[str, list[Path]]
) -> tuple[int, list[str]]:
    """Write the zip. Return how many students it holds, and lines to print, ending in its path."""
    platform = find_platform(layout, TAKING_FEEDBACK)
    imported = read_arrivals(writer.course.root, assignment).students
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
    target = writer.course.root / folders.REPORTS / f"{assignment}-feedback-{layout}.zip"
    with writer.staging(target) as staged:
        staged.touch(0o660)
        with zipfile.ZipFile(staged, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, theirs in entries.items():  # A platform takes one file for each student.
                archive.writestr(name, b"\n".join(map(Path.read_bytes, theirs)))
    notes = [f"The zip holds the feedback of {counted(len(entries), 'student')}."]
    if left_out:
        notes.append(
            f"Left out: {', '.join(left_out)}. {why}, and no file of theirs came from one. "
            "Send them their pages yourself."
        )
    return len(entries), [*notes, *platform.upload_advice, str(target)]
