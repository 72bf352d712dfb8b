"""What schedlab keeps in a course folder, beside nbgrader's own files."""

from pathlib import Path

from schedlab.backends.home import read_json
from schedlab.errors import InputError

# Of the course folder, and of each record in it.
FORMAT = 1
COURSE_FILE = "schedlab-course.json"
RECORDS = "schedlab-marks"
REPORTS = "reports"
EXAMS = "exams"
BACKUPS = "backups"
EXTENSIONS_FILE = "schedlab-extensions.json"


def course_around(path: Path) -> Path | None:
    folders = (path.absolute(), *path.absolute().parents)
    return next((folder for folder in folders if (folder / COURSE_FILE).is_file()), None)


def require_known_format(root: Path) -> None:
    stored = read_json(root / COURSE_FILE).get("format", FORMAT)
    if stored != FORMAT:
        raise InputError(
            f"The course in {root} is in format {stored}, from a newer schedlab. This one reads "
            f"format {FORMAT}. Upgrade schedlab."
        )
