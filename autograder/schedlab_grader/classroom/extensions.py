"""Students' own due dates. nbgrader can keep one only for work that it has graded already."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from nbgrader.api import SubmittedAssignment

from schedlab.backends.home import write_private
from schedlab.errors import InputError
from schedlab_grader.classroom import layout

FORMAT = 1
EVERY_ASSIGNMENT = "all"


@dataclass(frozen=True)
class Extension:
    """Either a time, in UTC, or days past the due date."""

    until: datetime | None = None
    days: float = 0

    def due(self, usual: datetime) -> datetime:
        return max(usual, self.until) if self.until else usual + timedelta(days=self.days)


class Extensions:
    def __init__(self, root: Path) -> None:
        self._path = root / layout.EXTENSIONS_FILE
        # By assignment and student.
        self.granted: dict[tuple[str, str], Extension] = {}
        try:
            stored = json.loads(self._path.read_bytes())
            if (version := stored["format"]) == FORMAT:
                for one in stored["extensions"]:
                    until = datetime.fromisoformat(one["until"]) if one["until"] else None
                    extension = Extension(until, float(one["days"]))
                    self.granted[one["assignment"], one["student"]] = extension
        except FileNotFoundError:
            return
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise InputError(
                f"{self._path} cannot be read. Restore it, or delete it and grant them again."
            ) from error
        if version != FORMAT:
            raise InputError(f"{self._path} is from a newer schedlab. Upgrade schedlab.")

    def of(self, assignment: str, student: str) -> Extension | None:
        """One for this assignment wins over one for all."""
        own = self.granted.get((assignment, student))
        return own or self.granted.get((EVERY_ASSIGNMENT, student))

    def due(self, assignment: str, student: str, usual: datetime | None) -> datetime | None:
        extension = self.of(assignment, student)
        return extension.due(usual) if extension and usual else usual

    def copy_to(self, submission: SubmittedAssignment) -> None:
        """For nbgrader's own penalty and pages. Without one of ours, the gradebook's stands."""
        usual = submission.assignment.duedate
        if usual and (extension := self.of(submission.assignment.name, submission.student_id)):
            submission.extension = extension.due(usual) - usual

    def save(self) -> None:
        entries = [
            {
                "assignment": assignment,
                "student": student,
                "until": one.until.isoformat() if one.until else None,
                "days": one.days,
            }
            for (assignment, student), one in sorted(self.granted.items())
        ]
        text = json.dumps({"format": FORMAT, "extensions": entries}, indent=1)
        try:
            write_private(self._path, text + "\n", 0o660)
        except OSError as error:
            raise InputError(f"Cannot write {self._path}: {error.strerror}.") from error
