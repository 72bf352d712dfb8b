"""Students' own due dates. nbgrader can keep one only for work that it has graded already."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from schedlab_grader.classroom import layout
from schedlab_grader.classroom.writing import Writer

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
        stored = layout.read_stored(self._path, FORMAT)
        try:
            for one in stored["extensions"] if stored else []:
                until = datetime.fromisoformat(one["until"]) if one["until"] else None
                extension = Extension(until, float(one["days"]))
                self.granted[one["assignment"], one["student"]] = extension
        except (ValueError, LookupError, TypeError) as error:
            raise layout.Damaged(self._path) from error

    def of(self, assignment: str, student: str) -> Extension | None:
        """One for this assignment wins over one for all."""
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
