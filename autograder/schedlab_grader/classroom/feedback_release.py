"""`nbgrader release_feedback`, for a class in which some work did not come as nbgrader expects.

A student fetches a page by a hash of their submission's secret and their notebook's file name.
"""

from pathlib import Path

from nbgrader.exchange.default import ExchangeReleaseFeedback
from nbgrader.utils import notebook_hash

from schedlab.backends.home import write_private
from schedlab.wording import some
from schedlab_grader.classroom.assignment import lab_notebook
from schedlab_grader.classroom.course import Course
from schedlab_grader.classroom.notices import NAMES_SHOWN

_SECRET_FILE = "submission_secret.txt"
_LONGEST_SECRET = 1000


def pages_of(course: Course, assignment: str, student: str) -> list[Path]:
    """The lab's page comes first. The folder also holds copies of the student's other files."""
    folders = (
        course.folder("autograded", assignment, student),
        course.folder("release", assignment),
    )
    names = {path.stem for folder in folders for path in folder.glob("*.ipynb")}
    pages = [course.folder("feedback", assignment, student) / f"{name}.html" for name in names]
    return sorted(filter(Path.is_file, pages), key=lambda page: (page.stem != assignment, page))


class ReleaseFeedback(ExchangeReleaseFeedback):  # type: ignore[misc]
    def copy_files(self) -> None:
        course = Course(self.coursedir, self.config)
        self.unreachable: list[str] = []
        for name in course.assignments():
            if not Path(name).match(self.coursedir.assignment_id):
                continue
            lab = lab_notebook(course, name)
            for student in course.who_has("feedback", name):
                if Path(student).match(self.coursedir.student_id or "*"):
                    self._release(course, name, lab, student)
        if self.unreachable:
            self.log.warning(
                "Not released to %s: their work did not come through the exchange, so they cannot "
                "fetch from it. Their pages are in the feedback folder.",
                some(self.unreachable, NAMES_SHOWN),
            )

    def _release(self, course: Course, name: str, lab: str, student: str) -> None:
        pages = pages_of(course, name, student)
        secret = _secret(course.folder("feedback", name, student))
        if pages and not secret:
            self.unreachable.append(student)
        handed = {path.stem for path in course.folder("submitted", name, student).glob("*.ipynb")}
        renamed = handed - {page.stem for page in pages} if lab not in handed else set()
        for page in pages if secret else []:
            for notebook in {page.stem, *(renamed if page.stem == lab else ())}:
                target = Path(
                    self.dest_path, f"{notebook_hash(secret=secret, notebook_id=notebook)}.html"
                )
                write_private(target, page.read_bytes())
                target.chmod(page.stat().st_mode & 0o777)
            self.log.info("Released feedback on %s/%s to %s.", name, page.stem, student)


def _secret(folder: Path) -> str:
    try:
        with (folder / _SECRET_FILE).open(errors="replace") as file:
            return file.read(_LONGEST_SECRET)
    except OSError:
        return ""
