"""The file that an exam's notebook carries: each student's tasks and recorded scenes, as data."""

import hashlib
import json
import lzma
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

from schedlab.backends.spec import ClusterSpec
from schedlab.errors import InputError
from schedlab.files import Format
from schedlab_grader.exercises.dumps import stored_blueprint
from schedlab_grader.exercises.recording import Step
from schedlab_grader.notebooks.handout import carried_files, student_files
from schedlab_grader.notebooks.source import LabSource

# Format 2 adds `blueprint`. Papers without one are still written in format 1.
FORMAT = Format(2, "Keep your notebook, and fetch the exam again into another folder.")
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
    # The objects that the cluster starts from, if the labs have pools or a dump.
    blueprint: NotRequired[dict[str, Any]]
    live_checks: bool
    questions: list[Question]
    # By `paper_key`.
    papers: dict[str, Paper]


def spec_of(papers: Papers) -> ClusterSpec:
    if "blueprint" in papers:
        return ClusterSpec(blueprint=stored_blueprint(papers["blueprint"]))
    return ClusterSpec(workers=papers["workers"])


def papers_path(folder: Path, exam: str) -> Path:
    return folder / "labs" / exam / _FILE


def plain_id(student: str) -> str:
    """Return a student's id, the same however it was typed."""
    return unicodedata.normalize("NFKC", student).strip().casefold()


def paper_key(exam: str, student: str) -> str:
    """Hash an id, so that the papers are no class list. Whoever knows an id can read its paper."""
    return hashlib.sha256(f"{exam} {plain_id(student)}".encode(errors="replace")).hexdigest()[:20]


def exam_files(papers: Papers, topics: Iterable[LabSource]) -> dict[str, bytes]:
    """Return what the exam's notebook carries: the papers and, if they are live, the checks."""
    checks = {
        f"{lab.name}/{name}": data
        for lab in (topics if papers["live_checks"] else ())
        for name, data in student_files(lab).items()
        if name != "lab.md"
    }
    oldest = FORMAT if "blueprint" in papers else replace(FORMAT, version=1)
    # Every student hands this back in, so it is worth compressing.
    return checks | {_FILE: lzma.compress(oldest.dumps(papers).encode())}


def carried_papers(notebook: Mapping[str, Any]) -> Papers | None:
    packed = carried_files(notebook).get(_FILE)
    return None if packed is None else _unpack(packed)


def read_papers(path: Path) -> Papers:
    try:
        return _unpack(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def _unpack(packed: bytes) -> Papers:
    name = "The exam's file of papers"
    try:
        return FORMAT.load(name, lambda: json.loads(lzma.decompress(packed)), _parse)
    except lzma.LZMAError as error:
        raise FORMAT.damaged(name) from error


def _parse(stored: dict[str, Any]) -> Papers:
    if lacking := {"workers", "live_checks", "questions", "papers"} - stored.keys():
        raise KeyError(lacking)
    if "blueprint" in stored:
        stored_blueprint(stored["blueprint"])  # So that damage is noticed here.
    return cast(Papers, stored)
