"""Brings a platform's bulk download into submitted/."""

import errno
import json
import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from pathlib import Path

from schedlab.errors import InputError
from schedlab.wording import did_you_mean, some
from schedlab_grader.classroom.course import Course
from schedlab_grader.classroom.digests import folder_digest, text_digest
from schedlab_grader.classroom.feedback.pages import withdraw_pages
from schedlab_grader.classroom.journal import copy_folder
from schedlab_grader.classroom.standing.attempts import (
    NOBODY,
    Imported,
    Unowned,
    assigned_in_any,
    keep_work,
    next_place,
    read_arrivals,
)
from schedlab_grader.classroom.standing.facts import standings_of
from schedlab_grader.classroom.standing.gradebook import read_submissions
from schedlab_grader.classroom.standing.records import record_path
from schedlab_grader.classroom.standing.settling import manual_marks, settle
from schedlab_grader.classroom.times import TIMESTAMP_FILE, timestamp_text
from schedlab_grader.classroom.writing import Writer, cannot_write
from schedlab_grader.lms.imports.archives import open_members
from schedlab_grader.lms.imports.downloads import (
    Attempt,
    Download,
    Sender,
    latest_attempt,
    read_download,
)
from schedlab_grader.lms.imports.matching import Matches, match_senders
from schedlab_grader.lms.imports.summary import ImportSummary
from schedlab_grader.lms.imports.worksheet import check_worksheet
from schedlab_grader.lms.people import Participant, Roster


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
    digest: str


def import_work(
    writer: Writer, assignment: str, source: Path, options: ImportOptions
) -> ImportSummary:
    """Import a download. All of it is read and checked before anything is written."""
    try:
        run = _Import(writer, assignment, options)
        with open_members(source) as members:
            download = read_download(members, assignment, run.roster.people)
            matches = run.match(download)
            return run.store(download, matches, run.read(download, matches))
    except InputError as error:
        raise InputError(f"Cannot import {source.name or source}. {error}") from None


def _given_files(course: Course, assignment: str) -> set[str]:
    release, source = (course.folder(step, assignment) for step in ("release", "source"))
    folder = release if release.is_dir() else source
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def _stamp(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S.%f} UTC" if moment else ""


class _Import:
    def __init__(self, writer: Writer, assignment: str, options: ImportOptions) -> None:
        self.writer, self.assignment, self.options = writer, assignment, options
        self.course = course = writer.course
        course.require_assignment(assignment)
        with course.gradebook() as gradebook:
            self.roster = Roster(gradebook.students)
        if not self.roster.people:
            raise InputError("The course has no students. Run `schedlab teach roster FILE` first.")
        self.record = read_arrivals(course.root, assignment)
        self.given = _given_files(course, assignment)
        self.participants = options.participants or {}

    def match(self, download: Download) -> Matches:
        keys = [sender.key for sender in download.senders]
        if self.options.participants is not None:
            check_worksheet(download, self.participants)
        if not self.options.force:
            self._require_this_assignment(download)
        for key, student in self.options.assign.items():
            if key not in keys and not (key in self.record.unowned and student == NOBODY):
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
        """Refuse another assignment's download: Canvas calls them all submissions.zip."""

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
                digests = {name: one.member.digest() for name, one in attempt.files.items()}
                digest = text_digest(json.dumps(digests, sort_keys=True))
                works.append(_Work(student, sender, attempt, digest))
        return sorted(works, key=lambda work: work.student)

    def store(self, download: Download, matches: Matches, works: list[_Work]) -> ImportSummary:
        summary = ImportSummary(self.assignment, download.platform, left_out=matches.left_out)
        summary.unrecognised = [str(path) for path in download.unrecognised]
        unowned, keys = self.record.unowned, [sender.key for sender in download.senders]
        for key in (*self.options.assign, *keys):
            unowned.pop(key, None)
        for sender in download.senders:
            if doubt := matches.doubts.get(sender.key):
                who = f'{sender.key} "{sender.name}"' if sender.name else sender.key
                unowned[sender.key] = replace(doubt, reason=f"{who} {doubt.reason}")
        owners = matches.students | dict.fromkeys(matches.left_out, NOBODY)
        for student, before in list(self.record.students.items()):
            if (
                before.layout == summary.platform.name
                and owners.get(before.key, student) != student
            ):
                self._withdraw(student)
                summary.withdrawn.append(student)
        for work in works:
            self._store(work, summary)
        for student, time in self.options.handed_in.items():
            if not self._folder(student).is_dir():
                summary.nothing_to_date.append(student)
            elif student not in summary.first_time:
                self._date(student, _stamp(time))
        self.record.save(self.writer, self.assignment)
        settle(self.writer, self.assignment)
        summary.doubts = {key: one.reason for key, one in unowned.items() if key in keys}
        summary.earlier_doubts = [key for key in unowned if key not in keys]
        summary.standings = standings_of(self.course, self.assignment, sorted(self.roster.people))
        return summary

    def _folder(self, student: str) -> Path:
        return self.course.folder("submitted", self.assignment, student)

    def _date(self, student: str, stamp: str) -> None:
        self.writer.write(self._folder(student) / TIMESTAMP_FILE, stamp.encode())

    def _withdraw(self, student: str) -> None:
        """Take away work that an earlier import gave them by mistake, and the marks it earned."""
        writer, course, name = self.writer, self.course, self.assignment
        steps = ("submitted", "autograded", "feedback")
        folders = {step: course.folder(step, name, student) for step in steps}
        with writer.staging(next_place(course.root, name, student)) as kept:
            kept.mkdir()
            for step in filter(lambda step: folders[step].is_dir(), steps):
                copy_folder(folders[step], kept / step)
            for stored in read_submissions(writer.gradebook, name, [student]).values():
                marks = list(map(asdict, manual_marks(stored, "")))
                (kept / "marks.json").write_text(json.dumps(marks, indent=1))
                writer.gradebook.remove_submission(name, student)
        withdraw_pages(writer, name, student)
        for path in (*folders.values(), record_path(course.root, name, student)):
            writer.remove(path)
        del self.record.students[student]

    def _store(self, work: _Work, summary: ImportSummary) -> None:
        student, folder, newest = work.student, self._folder(work.student), work.sender.newest
        before = self.record.students.get(student) if folder.is_dir() else None
        participant = self.participants.get(work.sender.key)
        earlier = {*before.replaced_digests, before.digest} if before else set()
        now = Imported(
            layout=summary.platform.name,
            key=work.sender.key,
            name=work.sender.name,
            digest=work.digest,
            files={name: str(one.member.path) for name, one in work.attempt.files.items()},
            file_id=newest.file_id,
            timestamp=_stamp(participant.handed_in_at if participant else None),
            replaced_digests=sorted(earlier - {work.digest}),
            is_late=newest.is_late,
        )
        if before and not self.options.force and _is_older(now, before):
            summary.older.append(student)
            return
        # The record counts first, so that what the instructor has repaired in the folder stays.
        is_same = bool(before and before.digest == work.digest)
        if (unpacked := folder if is_same else self._unpack(work)) is None:
            return
        if is_same or (folder.is_dir() and folder_digest(folder) == folder_digest(unpacked)):
            self._retime(student, now, before, summary)
            summary.unchanged.append(student)
        else:
            (summary.replaced if folder.exists() else summary.new).append(student)
            keep_work(self.writer, self.assignment, student)
            with self.writer.staging(folder) as staged:
                unpacked.rename(staged)
            if now.timestamp:
                self._date(student, now.timestamp)
        self.record.students[student] = now
        summary.superseded += [f"{student}'s {upload.path}" for upload in work.attempt.superseded]
        summary.untrusted += [f"{student}'s {upload.path}" for upload in work.attempt.untrusted]
        summary.no_notebook += [] if work.attempt.notebooks else [student]

    def _unpack(self, work: _Work) -> Path | None:
        """Unpack the work, or list it as unowned if this system cannot hold a file's name."""
        (folder := self.writer.scratch() / "work").mkdir()
        try:
            for name, upload in work.attempt.files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                with upload.member.open() as source, (folder / name).open("xb") as copy:
                    shutil.copyfileobj(source, copy)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise cannot_write(self._folder(work.student), error) from error
            reason = (
                f"{work.sender.key} is {work.student}'s, but cannot be unpacked: {error.strerror}. "
                f"Rename the file, or put the work in {self._folder(work.student)} yourself."
            )
            self.record.unowned[work.sender.key] = Unowned(reason, [work.student])
            return None
        return folder

    def _retime(
        self, student: str, now: Imported, before: Imported | None, summary: ImportSummary
    ) -> None:
        """Date unchanged work. It keeps its first time, and any time that the instructor set."""
        present, stamp = timestamp_text(self._folder(student)) or "", now.timestamp
        if before:
            now.timestamp, now.guessed_time = before.timestamp, before.guessed_time
            is_later = now.is_late > before.is_late or "" < before.timestamp < stamp
            if is_later and not self.options.force:
                now.is_late = before.is_late
                summary.first_time.append(student)
                return
        if stamp in ("", present):
            return
        if present in ("", before and before.timestamp):
            self._date(student, stamp)
            now.timestamp = stamp
            summary.retimed.append(student)
        else:
            summary.own_time.append(student)


def _is_older(now: Imported, before: Imported) -> bool:
    if now.file_id and before.file_id:
        return now.file_id < before.file_id
    if (
        now.timestamp
        and before.timestamp not in ("", now.timestamp)
        and now.digest != before.digest
    ):
        return now.timestamp < before.timestamp
    return now.digest in before.replaced_digests
