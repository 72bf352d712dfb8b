"""What an import did, in words."""

import shlex
from dataclasses import dataclass, field

from schedlab.wording import counted, some
from schedlab_grader.lms.imports.import_records import FOLDER, NOBODY
from schedlab_grader.lms.platforms import PLATFORMS

_MOST_SHOWN = 20


@dataclass
class ImportSummary:
    """Lists of students' ids, some with a detail."""

    assignment: str
    layout: str
    new: list[str] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    older: list[str] = field(default_factory=list)
    retimed: list[str] = field(default_factory=list)
    own_time: list[str] = field(default_factory=list)
    withdrawn: list[str] = field(default_factory=list)
    late: list[str] = field(default_factory=list)
    late_by_a_second: list[str] = field(default_factory=list)
    late_without_due_date: list[str] = field(default_factory=list)
    untimed: list[str] = field(default_factory=list)
    superseded: list[str] = field(default_factory=list)
    untrusted: list[str] = field(default_factory=list)
    no_notebook: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    unrecognised: list[str] = field(default_factory=list)
    # Sentences: by key, about work that is nobody's yet; and about work that could not be written.
    doubts: dict[str, str] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)

    @property
    def is_complete(self) -> bool:
        return not (self.doubts or self.failures)

    def __str__(self) -> str:
        source = PLATFORMS[self.layout].download_title
        lines = [
            f"{source}: {len(self.new)} new, {len(self.replaced)} replaced, "
            f"{len(self.unchanged) + len(self.older)} unchanged."
        ]
        for students, heading, advice in self._notes():
            if students:
                lines.append(f"{heading}: {some(students, _MOST_SHOWN)}. {advice}".strip())
        return "\n".join([*lines, *self.failures, *self._doubts()])

    def _notes(self) -> list[tuple[list[str], str, str]]:
        kept = f"The earlier work is in {FOLDER}/replaced/{self.assignment}/."
        set_due_date = f'nbgrader db assignment add {self.assignment} --duedate="TIME"'
        no_time = ""
        if PLATFORMS[self.layout].has_worksheet:
            no_time = "Import again with --worksheet FILE, from Moodle's grading worksheet."
        return [
            (self.replaced, "Replaced", kept),
            (self.withdrawn, "Someone else's work, taken with its marks from", kept),
            (self.older, "Older than the work imported before, so not taken", "--force takes it."),
            (self.retimed, "The same work, with a new time", ""),
            (self.own_time, "The timestamp.txt that was already there is kept", ""),
            (self.late, "Past the due date", ""),
            (
                self.late_by_a_second,
                "Late, but Canvas does not say by how much",
                "Each is dated one second past the due date. Where the length matters, write the "
                f"real time in submitted/ID/{self.assignment}/timestamp.txt.",
            ),
            (
                self.late_without_due_date,
                "Late on Canvas, but with no due date here they count as on time",
                f"Run `{set_due_date}`, then import again.",
            ),
            (self.untimed, "No time of handing in, so lateness is not known", no_time),
            (self.superseded, "Passed over for a later copy", ""),
            (self.untrusted, "Left out, since a student must not set them", ""),
            (self.no_notebook, "No notebook among their files", "Look in submitted/."),
            (self.missing, "Nothing handed in", ""),
            (self.left_out, "Left out, as you asked", ""),
            (self.unrecognised, "Files that name no student, not imported", ""),
        ]

    def _doubts(self) -> list[str]:
        if not self.doubts:
            return []
        example = shlex.quote(f"{next(iter(self.doubts))}=ID")
        advice = (
            f"Run this again with --assign {example}, and so on for each. The id {NOBODY} leaves "
            "one out. Either is remembered. Add a new student with `schedlab teach roster`."
        )
        if PLATFORMS[self.layout].has_worksheet:
            advice += " Moodle's grading worksheet tells namesakes apart: --worksheet FILE."
        heading = f"NOT IMPORTED: {counted(len(self.doubts), 'submission')} with no sure owner."
        return [heading, *(f"  {doubt}" for doubt in self.doubts.values()), advice]
