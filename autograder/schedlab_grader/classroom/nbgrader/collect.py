"""`nbgrader collect` and the Formgrader's button. nbgrader's own follows links."""

from contextlib import suppress

from nbgrader.exchange.default import ExchangeCollect

from schedlab.errors import InputError, SchedlabError
from schedlab_grader.classroom.course import Course
from schedlab_grader.classroom.digests import SECRET_FILE, work_digest
from schedlab_grader.classroom.exchange import Entry, entries_of, read_entry
from schedlab_grader.classroom.standing.attempts import keep_work, read_arrivals
from schedlab_grader.classroom.standing.facts import standings_of
from schedlab_grader.classroom.standing.standing import Facts
from schedlab_grader.classroom.times import TIMESTAMP_FILE
from schedlab_grader.classroom.writing import Writer, writing
from schedlab_grader.sandbox.workspace import write_files


class Collect(ExchangeCollect):  # type: ignore[misc]
    def init_src(self) -> None:
        self._course = Course(self.coursedir, self.config)
        inbound = self._course.in_the_exchange("inbound")
        if not (self.coursedir.course_id and inbound.is_dir()):
            self.fail(f"Course not found: {inbound}")
        try:
            next(inbound.iterdir(), None)
        except OSError as error:
            self.fail(f"Cannot read {inbound}: {error.strerror}.")

    def copy_files(self) -> None:
        try:
            with writing(self._course) as writer:
                wanted = self.coursedir.assignment_id
                for name in self._course.assignments(wanted) or [wanted]:
                    self._collect(writer, name)
        except SchedlabError as error:
            self.fail(str(error))

    def _collect(self, writer: Writer, name: str) -> None:
        course, arrivals = writer.course, read_arrivals(writer.course.root, name)
        entries = entries_of(course, name)
        students = [
            one for one in sorted(entries) if course.includes(one, course.folders.student_id)
        ]
        if not students:
            self.log.warning("No submissions of %s to collect.", name)
        for student, standing in standings_of(course, name, students).items():
            facts, theirs = standing.facts, entries[student]
            is_new = theirs[-1].path.name not in arrivals.collected
            is_new = is_new and theirs[-1].is_later_than_collected(course, name)
            if not facts.work or self.before_duedate or (is_new and self.update):
                self._take(writer, name, facts, theirs)
                arrivals.collected = sorted({*arrivals.collected, theirs[-1].path.name})
            elif is_new:
                self.log.warning("%s has handed in again. Use --update to collect it.", student)
        if students:
            arrivals.save(writer, name)

    def _take(self, writer: Writer, name: str, facts: Facts, entries: list[Entry]) -> None:
        if self.before_duedate and facts.due:
            entries = [one for one in entries if one.time <= facts.due] or entries
        for entry in reversed(entries):
            try:
                files, left_out = read_entry(writer.course, entry)
            except InputError as error:
                self.log.warning("Left out %r: %s.", entry.path.name, error)
                continue
            for one in left_out:
                self.log.warning("Left out of %s's work: %s.", facts.student, one)
            work = work_digest(files)
            folder = writer.course.folder("submitted", name, facts.student)
            if work == facts.work:
                self.log.info("The work of %s is unchanged, and keeps its time.", facts.student)
                if SECRET_FILE in files:
                    writer.write(folder / SECRET_FILE, files[SECRET_FILE])
            elif self.before_duedate or entry.is_later_than_collected(writer.course, name):
                self.log.info("Collecting submission: %s %s", facts.student, name)
                first = next((one for one in entries if self._has(one, work)), entry)
                keep_work(writer, name, facts.student)
                with writer.staging(folder) as staged:
                    write_files(staged, files | {TIMESTAMP_FILE: first.timestamp.encode()})
            return

    def _has(self, entry: Entry, work: str) -> bool:
        with suppress(InputError):
            return work_digest(read_entry(self._course, entry)[0]) == work
        return False
