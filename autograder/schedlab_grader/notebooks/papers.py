"""The file that goes out with an exam: each student's tasks and recorded scenes, as data."""

import hashlib
import json
import lzma
import unicodedata
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from schedlab.errors import InputError
from schedlab_grader.exercises.recording import Step

FORMAT = 1
_FILE = "papers.json.xz"


class Question(TypedDict):
    id: str
    title: str
    points: float
    # With live checks: the folder, beside this file, that has its exercises.py.
    topic: NotRequired[str]


class Task(TypedDict):
    text: str
    scene: list[Step]


class Paper(TypedDict):
    # For a student to notice that they have mistyped their id as a classmate's.
    initials: str
    tasks: dict[str, Task]
    # With live checks.
    seed: NotRequired[int]


class Papers(TypedDict):
    # A digest of the exercises that these were made from.
    edition: str
    workers: int
    live_checks: bool
    questions: list[Question]
    # By `paper_key`.
    papers: dict[str, Paper]


def papers_path(folder: Path, exam: str) -> Path:
    """Marking leaves `labs` out of a submission, so a new student changes nobody's marks."""
    return folder / "labs" / exam / _FILE


def plain_id(student: str) -> str:
    """The same however an id was typed."""
    return unicodedata.normalize("NFKC", student).strip().casefold()


def paper_key(exam: str, student: str) -> str:
    """The file is not a class list, though anyone who knows an id can read that paper."""
    return hashlib.sha256(f"{exam} {plain_id(student)}".encode(errors="replace")).hexdigest()[:20]


def pack_papers(papers: Papers) -> bytes:
    """Every student hands this file back in, so it is worth compressing."""
    return lzma.compress(json.dumps({"format": FORMAT, **papers}).encode())


def read_papers(path: Path) -> Papers:
    try:
        stored: Any = json.loads(lzma.decompress(path.read_bytes()))
        version = stored["format"]
    except (OSError, ValueError, lzma.LZMAError, LookupError, TypeError) as error:
        raise InputError(
            f"{path} is damaged. Fetch the exam again, and keep your notebook."
        ) from error
    if version != FORMAT:
        raise InputError(
            f"The exam is in format {version}, from a newer schedlab. This one reads format "
            f"{FORMAT}. Upgrade schedlab."
        )
    papers: Papers = stored
    return papers
