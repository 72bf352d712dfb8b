"""What schedlab keeps in a course folder, beside nbgrader's own files."""

from pathlib import Path

from schedlab.files import Format

COURSE_FILE = "schedlab-course.json"
COURSE_FORMAT = Format(1)
CONFIG_FILE = "nbgrader_config.py"
EXTENSIONS_FILE = "schedlab-extensions.json"
RECORDS = "schedlab-marks"
IMPORTS = "schedlab-imports"
REPORTS = "reports"
EXAMS = "exams"
BACKUPS = "backups"
# Locks, and the journal of a change that is under way.
WORKING = ".schedlab"


def course_around(path: Path) -> Path | None:
    folders = (path.absolute(), *path.absolute().parents)
    return next((folder for folder in folders if (folder / COURSE_FILE).is_file()), None)


def require_known_course(root: Path) -> None:
    """Refuse a course whose marker file is damaged, or from a newer schedlab."""
    COURSE_FORMAT.read(root / COURSE_FILE, dict)
