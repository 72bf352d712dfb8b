"""Which of a student's uploads are their work, and under which names."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePosixPath

from schedlab_grader.classroom.times import TIMESTAMP_FILE
from schedlab_grader.lms.downloads import Sender, Upload, is_hidden

# nbgrader believes these: one sets the lateness, and the other says who may fetch the feedback.
RESERVED = (TIMESTAMP_FILE, "submission_secret.txt")
# Canvas adds -1 to a name that the student has used before, and a browser adds (1).
_COPY_NUMBER = re.compile(r"(?: ?\([0-9]+\))*(?:-[0-9]+)?(?=\.[^./]+$)")


@dataclass(frozen=True)
class Attempt:
    files: dict[str, Upload]
    superseded: list[Upload]
    untrusted: list[Upload]

    @property
    def notebooks(self) -> list[str]:
        return [name for name in self.files if name.endswith(".ipynb")]


def latest_attempt(sender: Sender, given: Collection[str], earlier: Collection[str]) -> Attempt:
    """`given` are the assignment's own file names, and `earlier` those of the last import."""
    attempt = Attempt({}, [], [])
    handed = {str(upload.path) for upload in sender.uploads}
    for upload in sorted(sender.uploads, key=lambda upload: upload.file_id):
        if is_hidden(upload.path) or not upload.path.parts:
            continue
        if upload.path.parts[0].casefold() in RESERVED:
            attempt.untrusted.append(upload)
            continue
        name = str(upload.path)
        # Only Canvas's ids say which of two copies is the later.
        if upload.file_id and name not in given:
            original = _COPY_NUMBER.sub("", name, 1)
            if original in given or (original in earlier and original not in handed):
                name = original
        if name in attempt.files:
            attempt.superseded.append(attempt.files[name])
        attempt.files[name] = upload
    _name_the_notebook(attempt, given)
    return attempt


def _name_the_notebook(attempt: Attempt, given: Collection[str]) -> None:
    """nbgrader's own grader and its feedback look for a notebook by its name."""
    wanted = [name for name in given if name.endswith(".ipynb") and "/" not in name]
    if len(wanted) == len(attempt.notebooks) == 1:
        [name] = attempt.notebooks
        # In a folder it stays beside its side files.
        if len(PurePosixPath(name).parts) == 1:
            attempt.files[wanted[0]] = attempt.files.pop(name)
