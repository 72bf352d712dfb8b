"""What schedlab keeps in a course folder, beside nbgrader's own files."""

import json
from pathlib import Path
from typing import Any

from schedlab.errors import InputError

COURSE_FILE = "schedlab-course.json"
COURSE_FORMAT = 1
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


class Damaged(InputError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is damaged, and cannot be read. Restore it from a backup.")


def read_stored(path: Path, newest_format: int) -> dict[str, Any]:
    """Read one of the course's JSON files. A missing one is empty, and a newer one is refused."""
    try:
        stored: dict[str, Any] = json.loads(path.read_bytes())
        is_newer = stored["format"] > newest_format
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise Damaged(path) from error
    if is_newer:
        raise InputError(
            f"{path} is in format {stored['format']}, from a newer schedlab. This one reads "
            f"format {newest_format}. Upgrade schedlab."
        )
    return stored
