"""Marks as CSV: for a spreadsheet, or for upload to a learning platform."""

import csv
import io
import unicodedata
from pathlib import Path

from schedlab.errors import InputError
from schedlab.wording import listed
from schedlab_grader.classroom.standing.facts import Scores
from schedlab_grader.classroom.standing.term import TermScores
from schedlab_grader.exercises.points import score_text
from schedlab_grader.lms.platforms import PLATFORMS, find_platform


def export_csv(
    marks: Scores | TermScores, root: Path, layout: str, match: str | None = None
) -> tuple[str, list[str]]:
    """Return the CSV, and notices. `match` is the field by which the platform finds students."""
    platform = find_platform(layout)
    if match is not None and match not in platform.match_fields:
        uses = (
            f"{listed(one.match_fields, 'or')}, and is for the {name} layout"
            for name, one in PLATFORMS.items()
            if one.match_fields
        )
        raise InputError(f"--match is {'; or '.join(uses)}.")
    rows, notices = platform.export(marks, root, match)
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return text.getvalue(), notices


def _cell(value: str | float | None) -> str:
    """Format a cell on one line, with an apostrophe if a spreadsheet would run it as a formula."""
    if isinstance(value, int | float):
        return score_text(value)
    line = " ".join((value or "").split())
    is_formula = line != "-" and unicodedata.normalize("NFKC", line).startswith(tuple("=+-@"))
    return f"'{line}" if is_formula else line
