"""Students' own due dates. nbgrader can keep one only for work that it has graded already."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from schedlab.files import Format
from schedlab_grader.classroom import layout
from schedlab_grader.classroom.writing import Writer

FORMAT = Format(1)
EVERY_ASSIGNMENT = "all"


@dataclass(frozen=True)
class Extension:
    """Either a time, in UTC, or days past the due date."""

    until: datetime | None = None
    days: float = 0

    def due(self, usual: datetime) -> datetime:
        return max(usual, self.until) if self.until else usual + timedelta(days=self.days)


def _granted(stored: dict[str, Any]) -> dict[tuple[str, str], Extension]:
    granted = {}
    for one in stored["extensions"]:
        until = datetime.fromisoformat(one["until"]) if one["until"] else None
        granted[one["assignment"], one["student"]] = Extension(until, float(one["days"]))
    return granted


class Extensions:
    def __init__(self, root: Path) -> None:
        self._path = root / layout.EXTENSIONS_FILE
        # By assignment and student.
        self.granted = FORMAT.read(self._path, _granted) or {}

    def of(self, assignment: str, student: str) -> Extension | None:
        """Return the student's extension for this assignment, or else their one for all."""
        own = self.granted.get((assignment, student))
        return own or self.granted.get((EVERY_ASSIGNMENT, student))

    def save(self, writer: Writer) -> None:
        entries = [
            {
                "assignment": assignment,
                "student": student,
                "until": one.until.isoformat() if one.until else None,
                "days": one.days,
            }
            for (assignment, student), one in sorted(self.granted.items())
        ]
        writer.store(self._path, FORMAT, {"extensions": entries})
