"""What an import did, in words."""

import shlex
from dataclasses import dataclass, field

from schedlab.wording import counted, some
from schedlab_grader.classroom import layout
from schedlab_grader.classroom.reports.notices import NAMES_SHOWN
from schedlab_grader.classroom.standing.attempts import NOBODY
from schedlab_grader.classroom.standing.standing import Standing
from schedlab_grader.lms.platforms.base import Platform


@dataclass
class ImportSummary:
    """What an import did, as lists of students' ids, some with a detail."""

    assignment: str
    platform: Platform
    new: list[str] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    older: list[str] = field(default_factory=list)
    retimed: list[str] = field(default_factory=list)
    own_time: list[str] = field(default_factory=list)
    withdrawn: list[str] = field(default_factory=list)
    first_time: list[str] = field(default_factory=list)
    nothing_to_date: list[str] = field(default_factory=list)
    superseded: list[str] = field(default_factory=list)
    untrusted: list[str] = field(default_factory=list)
    no_notebook: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    unrecognised: list[str] = field(default_factory=list)
    earlier_doubts: list[str] = field(default_factory=list)
    # By key, a sentence about work that is nobody's yet.
    doubts: dict[str, str] = field(default_factory=dict)
    # Of everyone on the roster, after the import.
    standings: dict[str, Standing] = field(default_factory=dict)

    def __str__(self) -> str:
        lines = [
            f"{self.platform.download_title}: {len(self.new)} new, {len(self.replaced)} replaced, "
            f"{len(self.unchanged) + len(self.older)} unchanged."
        ]
        for students, heading, advice in self._notes():
            if students:
                lines.append(f"{heading}: {some(students, NAMES_SHOWN)}. {advice}".strip())
        return "\n".join([*lines, *self._doubts()])

    def _notes(self) -> list[tuple[list[str], str, str]]:
        kept = f"The earlier work is in {layout.IMPORTS}/replaced/{self.assignment}/."
        set_due_date = f'nbgrader db assignment add {self.assignment} --duedate="TIME"'
        no_time = "Import again with --handed-in ID=TIME."
        if self.platform.has_worksheet:
            no_time = "Import again with --worksheet FILE, from Moodle's grading worksheet."
        handed = {student: one for student, one in self.standings.items() if one.facts.work}
        undated = {s: one.facts for s, one in handed.items() if not one.facts.handed_in_at}
        flagged = [student for student, facts in undated.items() if facts.is_flagged_late]
        has_due_date = any(one.rules.due for one in handed.values())
        is_timed = self.platform.marks_late_work or not has_due_date
        return [
            (self.replaced, "Replaced", kept),
            (self.withdrawn, "Someone else's work, taken with its marks from", kept),
            (self.older, "Older than the work imported before, so not taken", "--force takes it."),
            (self.retimed, "The same work, with a new time", ""),
            (self.own_time, "The timestamp.txt that was already there is kept", ""),
            (
                self.first_time,
                "The same work, so it keeps its first time",
                "--force takes the new.",
            ),
            (self.nothing_to_date, "Given a time, but with no work", ""),
            ([s for s, one in handed.items() if one.seconds_late], "Past the due date", ""),
            (
                flagged,
                "Late, but the download does not say by how much",
                "Where the penalty depends on that, there is no score until you import again with "
                "--handed-in ID=TIME."
                if has_due_date
                else f"With no due date here, they count as on time. Run `{set_due_date}`.",
            ),
            (
                [] if is_timed else list(undated),
                "No time of handing in, so lateness is not known",
                no_time,
            ),
            (self.superseded, "Passed over for a later copy", ""),
            (self.untrusted, "Left out, since a student must not set them", ""),
            (self.no_notebook, "No notebook among their files", "Look in submitted/."),
            ([s for s, one in self.standings.items() if not one.has_work], "Nothing handed in", ""),
            (
                [s for s, one in self.standings.items() if one.running_extension],
                "An extension is running",
                "",
            ),
            (self.earlier_doubts, "From earlier imports, with no owner yet", "Use --assign."),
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
        if self.platform.has_worksheet:
            advice += " Moodle's grading worksheet tells namesakes apart: --worksheet FILE."
        heading = f"NOT IMPORTED: {counted(len(self.doubts), 'submission')} with no sure owner."
        return [heading, *(f"  {doubt}" for doubt in self.doubts.values()), advice]
