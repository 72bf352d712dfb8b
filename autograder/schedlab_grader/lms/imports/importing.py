"""Brings a platform's bulk download into submitted/."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

from schedlab.errors import InputError
from schedlab.wording import did_you_mean, some
from schedlab_grader.classroom.course import Course
from schedlab_grader.classroom.lateness import due_date
from schedlab_grader.classroom.times import timestamp_text
from schedlab_grader.lms.imports import submitted
from schedlab_grader.lms.imports.archives import Member, open_members
from schedlab_grader.lms.imports.downloads import (
    Attempt,
    Download,
    Sender,
    latest_attempt,
    read_download,
)
from schedlab_grader.lms.imports.import_records import (
    FOLDER,
    NOBODY,
    Imported,
    assigned_in_any,
    read_imports,
    write_imports,
)
from schedlab_grader.lms.imports.import_summary import ImportSummary
from schedlab_grader.lms.imports.matching import Matches, match_senders
from schedlab_grader.lms.imports.withdrawal import withdraw
from schedlab_grader.lms.imports.worksheet import check_worksheet
from schedlab_grader.lms.people import Participant, Roster
from schedlab_grader.lms.platforms import PLATFORMS


@dataclass(frozen=True)
class ImportOptions:
    # From a key in the download to a student's id.
    assign: Mapping[str, str] = field(default_factory=dict)
    participants: Mapping[str, Participant] | None = None
    force: bool = False
    # By student, in UTC: the times that the download lacks.
    handed_in: Mapping[str, datetime] = field(default_factory=dict)


@dataclass(frozen=True)
class _Work:
    student: str
    sender: Sender
    attempt: Attempt
    files: dict[str, Member]
    digest: str


def import_work(
    course: Course, assignment: str, source: Path, options: ImportOptions
) -> ImportSummary:
    """All of the download is read and checked before anything is written."""
    try:
        run = _Import(course, assignment, options)
        with open_members(source) as members:
            download = read_download(members, assignment, run.roster.people)
            matches = run.match(download)
            return run.store(download, matches, run.read(download, matches))
    except (InputError, OSError) as error:
        raise InputError(f"Cannot import {source.name or source}. {error}") from None


def _given_files(course: Course, assignment: str) -> set[str]:
    release, source = (course.folder(step, assignment) for step in ("release", "source"))
    folder = release if release.is_dir() else source
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def _stamp(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S.%f} UTC" if moment else ""


class _Import:
    def __init__(self, course: Course, assignment: str, options: ImportOptions) -> None:
        self.course, self.assignment, self.options = course, assignment, options
        if assignment not in (known := course.assignments()):
            guess = did_you_mean(assignment, known)
            raise InputError(f'The course has no "{assignment}".{guess} It has: {some(known, 30)}.')
        with course.gradebook() as gradebook:
            self.due = due_date(gradebook, assignment)
            self.roster = Roster(gradebook.students)
        if not self.roster.people:
            raise InputError("The course has no students. Run `schedlab teach roster FILE` first.")
        self.record = read_imports(course.root, assignment)
        self.given = _given_files(course, assignment)
        self.participants = options.participants or {}

    def match(self, download: Download) -> Matches:
        keys = [sender.key for sender in download.senders]
        if self.options.participants is not None:
            check_worksheet(download, self.participants)
        if not self.options.force:
            self._require_this_assignment(download)
        for key, student in self.options.assign.items():
            if key not in keys:
                raise InputError(f'It has no "{key}" to assign. Its keys are {some(keys, 20)}.')
            if student != NOBODY and student not in self.roster.people:
                raise InputError(
                    f'"{student}" is not on the roster.{did_you_mean(student, self.roster.people)} '
                    "Add a new student with `schedlab teach roster`."
                )
        assigned = self.record.assigned.setdefault(download.platform.name, {})
        assigned.update(self.options.assign)
        if download.platform.has_lasting_keys:
            assigned = assigned_in_any(self.course.root, download.platform.name) | assigned
        imported = self.record.students
        return match_senders(download, self.roster, assigned, self.participants, imported)

    def _require_this_assignment(self, download: Download) -> None:
        """Every download from Canvas is called submissions.zip."""

        def senders_of(assignment: str) -> int:
            name = f"{assignment}.ipynb"
            return sum(any(u.path.name == name for u in one.uploads) for one in download.senders)

        likeliest = max(self.course.assignments(), key=senders_of)
        is_ours = f"{likeliest}.ipynb" in self.given or senders_of(self.assignment)
        if not is_ours and senders_of(likeliest) * 2 > len(download.senders):
            raise InputError(
                f"Most of it is named {likeliest}.ipynb. Import it as {likeliest}, or give --force."
            )

    def read(self, download: Download, matches: Matches) -> list[_Work]:
        works = []
        for sender in download.senders:
            if student := matches.students.get(sender.key):
                before = self.record.students.get(student)
                attempt = latest_attempt(sender, self.given, before.files if before else ())
                files = {name: upload.member for name, upload in attempt.files.items()}
                works.append(_Work(student, sender, attempt, files, submitted.work_digest(files)))
        return sorted(works, key=lambda work: work.student)

    def store(self, download: Download, matches: Matches, works: list[_Work]) -> ImportSummary:
        summary = ImportSummary(self.assignment, download.platform.name, left_out=matches.left_out)
        summary.unrecognised = [str(path) for path in download.unrecognised]
        for sender in download.senders:
            if doubt := matches.doubts.get(sender.key):
                who = f'{sender.key} "{sender.name}"' if sender.name else sender.key
                summary.doubts[sender.key] = f"{who} {doubt}"
        try:
            self._withdraw(matches, summary)
            for work in works:
                try:
                    self._store(work, summary)
                except OSError as error:
                    summary.failures.append(
                        f"NOT IMPORTED: {work.student}. {error.strerror}: {error.filename}. Fix "
                        f"that and import again, or put the work in {self._folder(work.student)}."
                    )
        finally:
            write_imports(self.course.root, self.assignment, self.record)
        # Until every piece of work has an owner, some of those without any are not missing.
        if summary.is_complete:
            handed_in = {
                student for student in self.roster.people if self._folder(student).is_dir()
            }
            summary.missing = sorted(self.roster.people.keys() - handed_in)
        return summary

    def _folder(self, student: str) -> Path:
        return self.course.folder("submitted", self.assignment, student)

    def _kept_in(self, student: str) -> Path:
        return self.course.root / FOLDER / "replaced" / self.assignment / student

    def _withdraw(self, matches: Matches, summary: ImportSummary) -> None:
        """Work that an earlier import gave to the wrong student."""
        owners = matches.students | dict.fromkeys(matches.left_out, NOBODY)
        for student, before in list(self.record.students.items()):
            if before.layout == summary.layout and owners.get(before.key, student) != student:
                withdraw(self.course, self.assignment, student, self._kept_in(student))
                summary.withdrawn.append(student)
                del self.record.students[student]

    def _store(self, work: _Work, summary: ImportSummary) -> None:
        student, folder = work.student, self._folder(work.student)
        before = self.record.students.get(student) if folder.is_dir() else None
        if before and not self.options.force and self._is_older(work, before):
            summary.older.append(student)
            return
        stamp = self._timestamp(work, before, summary.layout)
        # The record counts first, so that what the instructor has repaired in the folder stays.
        if (before and before.digest == work.digest) or (
            folder.is_dir() and submitted.folder_digest(folder) == work.digest
        ):
            stamp = self._retime(student, stamp, before.timestamp if before else "", summary)
            summary.unchanged.append(student)
        else:
            outcome = summary.replaced if folder.exists() else summary.new
            submitted.put_work(folder, work.files, stamp, self._kept_in(student))
            outcome.append(student)
        earlier = {*before.replaced_digests, before.digest} if before else set()
        self.record.students[student] = Imported(
            layout=summary.layout,
            key=work.sender.key,
            name=work.sender.name,
            digest=work.digest,
            files={name: str(member.path) for name, member in work.files.items()},
            file_id=work.sender.newest.file_id,
            timestamp=stamp,
            replaced_digests=sorted(earlier - {work.digest}),
        )
        self._note(work, stamp, summary)

    def _time_in_worksheet(self, work: _Work) -> datetime | None:
        participant = self.participants.get(work.sender.key)
        return participant.handed_in_at if participant else None

    def _is_older(self, work: _Work, before: Imported) -> bool:
        if work.sender.newest.file_id and before.file_id:
            return work.sender.newest.file_id < before.file_id
        stamp = _stamp(self._time_in_worksheet(work))
        if (
            stamp
            and before.timestamp
            and stamp != before.timestamp
            and work.digest != before.digest
        ):
            return stamp < before.timestamp
        return work.digest in before.replaced_digests

    def _timestamp(self, work: _Work, before: Imported | None, layout: str) -> str:
        if not PLATFORMS[layout].marks_late_work or self.due is None:
            return _stamp(self._time_in_worksheet(work))
        if work.sender.newest.is_late:
            return _stamp(self.due + timedelta(seconds=1))
        # No time means on time, wherever the due date moves. But the gradebook remembers a time
        # that it was once given, so work that is no longer late needs another.
        return _stamp(self.due) if before and before.timestamp else ""

    def _retime(self, student: str, stamp: str, written: str, summary: ImportSummary) -> str:
        """Returns the time that imports have now written."""
        present = timestamp_text(self._folder(student)) or ""
        if not stamp or stamp == present:
            return stamp or written
        if present not in ("", written):
            summary.own_time.append(student)
            return written
        submitted.write_timestamp(self._folder(student), stamp)
        summary.retimed.append(student)
        return stamp

    def _note(self, work: _Work, stamp: str, summary: ImportSummary) -> None:
        student, attempt = work.student, work.attempt
        marks_late_work = PLATFORMS[summary.layout].marks_late_work
        summary.superseded += [f"{student}'s {upload.path}" for upload in attempt.superseded]
        summary.untrusted += [f"{student}'s {upload.path}" for upload in attempt.untrusted]
        if not attempt.notebooks:
            summary.no_notebook.append(student)
        if student in summary.own_time:
            return
        if work.sender.newest.is_late:
            (summary.late_by_a_second if self.due else summary.late_without_due_date).append(
                student
            )
        elif self.due and stamp > _stamp(self.due):
            summary.late.append(student)
        elif self.due and not (marks_late_work or timestamp_text(self._folder(student))):
            summary.untimed.append(student)
