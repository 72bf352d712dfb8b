"""What earlier imports of an assignment brought, and whom the instructor assigned it to."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from schedlab.backends.home import read_json, write_private
from schedlab.errors import InputError

FOLDER = "schedlab-imports"
FORMAT = 1
NOBODY = "-"


@dataclass
class Imported:
    """One student's latest work."""

    layout: str
    key: str
    name: str
    digest: str
    # By its name in submitted/, each file's name in the download.
    files: dict[str, str]
    # Canvas's id of the newest file.
    file_id: int = 0
    # What the import wrote to timestamp.txt. Anything else there is the instructor's.
    timestamp: str = ""
    replaced_digests: list[str] = field(default_factory=list)


@dataclass
class ImportRecord:
    # By layout and key: a student's id, or NOBODY.
    assigned: dict[str, dict[str, str]] = field(default_factory=dict)
    students: dict[str, Imported] = field(default_factory=dict)


def _path(root: Path, assignment: str) -> Path:
    return root / FOLDER / f"{assignment}.json"


def read_imports(root: Path, assignment: str) -> ImportRecord:
    path = _path(root, assignment)
    if not path.exists():
        return ImportRecord()
    stored = read_json(path)
    if stored.get("format", FORMAT) != FORMAT:
        raise InputError(f"{path} is from a newer schedlab. Upgrade schedlab.")
    try:
        students = {student: Imported(**one) for student, one in stored["students"].items()}
        return ImportRecord(dict(stored["assigned"]), students)
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(
            f"{path} is damaged. Restore it, or delete it and import the latest download again."
        ) from None


def write_imports(root: Path, assignment: str, record: ImportRecord) -> None:
    path = _path(root, assignment)
    try:
        path.parent.mkdir(exist_ok=True)
        write_private(path, json.dumps({"format": FORMAT} | asdict(record), indent=1), 0o660)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def assigned_in_any(root: Path, layout: str) -> dict[str, str]:
    """For keys that are the same in every assignment."""
    assigned: dict[str, str] = {}
    for path in sorted((root / FOLDER).glob("*.json")):
        assigned |= read_imports(root, path.stem).assigned.get(layout, {})
    return assigned
