"""Moodle: its download of all submissions, its zip of feedback, and its grade import."""

import re
from pathlib import Path

from schedlab_grader.classroom.standing.facts import Scores
from schedlab_grader.classroom.standing.term import TermScores
from schedlab_grader.lms.people import Participant, Person, Roster
from schedlab_grader.lms.platforms.base import Cells, Platform, Sheet, columns_of

# Moodle takes underscores out of a name, so a student's own file name cannot pose as this.
_NAME = r"(?s)(?P<name>[^_]*)_(?P<key>[0-9]{1,20})_assignsubmission_[a-z0-9]+(?:_(?P<rest>.*))?"


class Moodle(Platform):
    name = "moodle"
    download_title = "Moodle's download"
    file_names = folder_names = (re.compile(_NAME),)
    has_worksheet = True
    match_fields = ("email", "id")
    upload_advice = (
        'In Moodle\'s list of submissions, choose "Upload feedback files in a zip". '
        'It needs "File feedback" among the assignment\'s feedback types.',
    )

    def identify(self, key: str, roster: Roster, listed: Participant | None) -> list[Person]:
        # The key is no use here: Moodle numbers its participants anew in each assignment.
        return roster.known_as(listed.identities) if listed else []

    def by_name(
        self, key: str, name: str, roster: Roster, listed: Participant | None
    ) -> list[Person]:
        # The worksheet's address is not on the roster, so one who has another is someone else.
        has_address = listed and any("@" in text for text in listed.identities)
        return [person for person in roster.named(name) if not (has_address and person.email)]

    def feedback_name(self, key: str, name: str, file_id: int, assignment: str) -> str:
        # Every version reads this form, with no folder. It skips a name that starts with . or ~.
        return f"{name.lstrip('.~ ')}_{key}_assignsubmission_file_{assignment}-feedback.html"

    def export(self, marks: Scores | TermScores, root: Path, match: str | None) -> Sheet:
        students, columns = columns_of(marks)
        by_email = match == "email" or (not match and any(one.email for one in students))
        # With `--match id` some addresses may be empty, so nobody must be able to choose them.
        width = 3 if match == "id" else 4
        header = ["First name", "Last name", "ID number", "Email address"][:width]
        rows: list[Cells] = [[*header, *columns]]
        left_out = []
        for one in students:
            needed = (one.id, one.email or "") if by_email else (one.id,)
            if any(field.strip() in ("", "0") for field in needed):  # To PHP, "0" is empty too.
                left_out.append(one.id)
                continue
            # Only "-" means "no grade" to Moodle in both new and existing grade items.
            scores: Cells = [
                "-" if (x := c.scores[one.id]) is None else x for c in columns.values()
            ]
            rows.append([one.first_name, one.last_name, one.id, one.email][:width] + scores)
        notices = [] if by_email else ['In Moodle, find students by "ID number".']
        if left_out:
            fix = " Add their addresses to the roster, or use --match id." if by_email else ""
            notices.append(
                f"Left out, with no {'email address' if by_email else 'usable id'}: "
                f"{', '.join(left_out)}. Moodle would give their marks to the student above.{fix}"
            )
        return Sheet(rows, notices)
