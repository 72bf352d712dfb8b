"""A student's record of drills: every run, and the mock exam under way. It outlasts clusters."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from schedlab.backends.home import Home
from schedlab.cli.output import say
from schedlab.errors import InputError
from schedlab.files import Damaged, Format, damaged_path, write_atomic

FORMAT = Format(1)
UNTOUCHED = "Nothing was changed."
_LOCK_SECONDS = 120


@dataclass
class DrillRun:
    """One variant of a drill, from its start to its last check."""

    drill: str
    topic: str
    seed: int
    title: str
    points: float
    # In Unix time.
    started: float
    # The best so far, or None before the first check.
    score: float | None = None
    failed_checks: int = 0
    hints: int = 0
    saw_solution: bool = False
    # In a mock exam, what the review will say.
    feedback: str = ""

    @property
    def is_passed(self) -> bool:
        return self.score == self.points

    @property
    def is_untouched(self) -> bool:
        return self.score is None or self.feedback == UNTOUCHED

    @property
    def is_unaided(self) -> bool:
        return self.is_passed and not (self.failed_checks or self.hints or self.saw_solution)


@dataclass
class MockExam:
    questions: list[DrillRun]
    deadline: float
    # The index of the task in hand. It is stored as "done".
    current: int = 0
    is_over: bool = False


@dataclass
class Record:
    runs: list[DrillRun] = field(default_factory=list)
    exam: MockExam | None = None
    # The scene that was set last: its token, its cluster, and the folder in which it was chosen.
    scene: str = ""
    cluster: str = ""
    folder: str = ""


def record_path(home: Home) -> Path:
    return home.root / "schedlab-drills.json"


@contextmanager
def editing_record(home: Home) -> Iterator[Record]:
    """Lock the record and yield it. Changes are saved even if the command then fails."""
    from filelock import FileLock, Timeout

    path = record_path(home)
    lock = FileLock(path.with_suffix(".lock"))
    try:
        home.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire(_LOCK_SECONDS)
    except Timeout:
        raise InputError("Another drill command is still running. Let it end first.") from None
    except OSError as error:
        raise _cannot_keep(path, error) from error
    try:
        record = _read(path)
        as_read = asdict(record)
        try:
            yield record
        finally:
            if asdict(record) != as_read:
                _write(path, record)
    finally:
        lock.release()


def _cannot_keep(path: Path, error: OSError) -> InputError:
    return InputError(
        f"Cannot keep your record in {path}: {error.strerror}. Fix that, or set SCHEDLAB_HOME to "
        "another folder."
    )


def _write(path: Path, record: Record) -> None:
    content = asdict(record)
    content = {"goes": content.pop("runs"), **content}
    if exam := content["exam"]:
        exam["done"] = exam.pop("current")
    try:
        write_atomic(path, FORMAT.dumps(content) + "\n")
    except OSError as error:
        raise _cannot_keep(path, error) from error


def _read(path: Path) -> Record:
    try:
        return FORMAT.read(path, _parse) or Record()
    except Damaged:
        kept = path.rename(damaged_path(path))
        say(f"Your record of drills was damaged, so a new one begins. The old one is {kept}.")
        return Record()


def _parse(stored: dict[str, Any]) -> Record:
    del stored["format"]
    if exam := stored["exam"]:
        questions = [DrillRun(**one) for one in exam.pop("questions")]
        stored["exam"] = MockExam(questions, current=exam.pop("done"), **exam)
    return Record([DrillRun(**one) for one in stored.pop("goes")], **stored)
