"""What goes out through the exchange: no half-made assignment, and only current feedback."""

from nbgrader.exchange.default import ExchangeReleaseAssignment, ExchangeReleaseFeedback

from schedlab.errors import SchedlabError
from schedlab.wording import some
from schedlab_grader.classroom.course import Course
from schedlab_grader.classroom.feedback.pages import is_current, pages_of, places_in_the_exchange
from schedlab_grader.classroom.nbgrader.feedback import make_pages
from schedlab_grader.classroom.reports.notices import NAMES_SHOWN
from schedlab_grader.classroom.standing.facts import standings_of
from schedlab_grader.classroom.writing import Writer, reading, writing


class ReleaseAssignment(ExchangeReleaseAssignment):  # type: ignore[misc]
    def start(self) -> None:
        try:
            with reading(Course(self.coursedir, self.config)):
                super().start()
        except SchedlabError as error:
            self.fail(str(error))


class ReleaseFeedback(ExchangeReleaseFeedback):  # type: ignore[misc]
    def copy_files(self) -> None:
        course = Course(self.coursedir, self.config)
        self.unreachable: list[str] = []
        try:
            for name in course.assignments(self.coursedir.assignment_id):
                students = course.who_has("feedback", name, self.coursedir.student_id)
                make_pages(course, name, students, self.log)
                with writing(course) as writer:
                    self._release(writer, name, students)
        except SchedlabError as error:
            self.fail(str(error))
        if self.unreachable:
            self.log.warning(
                "Not released to %s: their work did not come through the exchange, so they cannot "
                "fetch from it. Their pages are in the feedback folder.",
                some(self.unreachable, NAMES_SHOWN),
            )

    def _release(self, writer: Writer, name: str, students: list[str]) -> None:
        for student, standing in standings_of(writer.course, name, students).items():
            for page in pages_of(writer.course, name, student):
                if not is_current(page, standing):
                    self.log.warning("Not released to %s: the marks have changed.", student)
                    continue
                places = places_in_the_exchange(writer.course, name, student, page)
                for place in places:
                    with writer.staging(place) as staged:
                        staged.write_bytes(page.read_bytes())
                        staged.chmod(page.stat().st_mode & 0o777)
                if places:
                    self.log.info("Released feedback on %s/%s to %s.", name, page.stem, student)
                elif student not in self.unreachable:
                    self.unreachable.append(student)
