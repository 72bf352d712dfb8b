"""Where a student's pages are, in feedback/ and in the exchange.

A student fetches a page by a hash of their submission's secret and their notebook's file name.
"""

from contextlib import suppress
from pathlib import Path

from nbgrader.utils import notebook_hash

from schedlab_grader.classroom.assignment import lab_notebook
from schedlab_grader.classroom.course import Course
from schedlab_grader.classroom.digests import SECRET_FILE, text_digest
from schedlab_grader.classroom.standing.standing import Standing
from schedlab_grader.classroom.writing import Writer

_LONGEST_SECRET = 1000


def stamp(standing: Standing) -> str:
    """Return the tag that tells a page with these marks from one made before they changed."""
    record, stored = standing.record, standing.facts.stored
    marks = standing.marks, stored and stored.comments, standing.penalty, standing.lateness
    shown = ascii(
        [marks, record.work, record.exercises, record.notes, sorted(standing.rules.given)]
    )
    return f'<meta name="schedlab-marks" content="{text_digest(shown)}">'


def is_current(page: Path, standing: Standing) -> bool:
    return not standing.reason and stamp(standing).encode() in page.read_bytes()


def pages_of(course: Course, assignment: str, student: str) -> list[Path]:
    return list(filter(Path.is_file, _possible_pages(course, assignment, student)))


def _possible_pages(course: Course, assignment: str, student: str) -> list[Path]:
    """Return the paths that the student's pages would have, the lab's first."""
    folders = course.folder("autograded", assignment, student), course.folder("release", assignment)
    names = {path.stem for folder in folders for path in folder.glob("*.ipynb")}
    pages = [course.folder("feedback", assignment, student) / f"{name}.html" for name in names]
    return sorted(pages, key=lambda page: (page.stem != assignment, page))


def places_in_the_exchange(course: Course, assignment: str, student: str, page: Path) -> list[Path]:
    """Return each path from which the page may be fetched: one for each secret and name."""
    submitted, names = course.folder("submitted", assignment, student), {page.stem}
    if not (submitted / f"{page.stem}.ipynb").exists() and page.stem == lab_notebook(
        course, assignment
    ):
        released = {path.stem for path in course.folder("release", assignment).glob("*.ipynb")}
        names |= {path.stem for path in submitted.glob("*.ipynb")} - released
    secrets = set()
    for folder in (page.parent, submitted):
        with suppress(OSError), (folder / SECRET_FILE).open(errors="replace") as file:
            secrets.add(file.read(_LONGEST_SECRET))
    return [
        course.in_the_exchange("feedback") / f"{notebook_hash(secret=key, notebook_id=name)}.html"
        for key in secrets - {""}
        for name in names
    ]


def withdraw_pages(writer: Writer, name: str, student: str, *, even_released: bool = True) -> None:
    """Remove pages whose marks no longer hold, by default from the exchange too."""
    for page in _possible_pages(writer.course, name, student):
        copies = places_in_the_exchange(writer.course, name, student, page) if even_released else []
        for path in (page, *copies):
            writer.remove(path)
