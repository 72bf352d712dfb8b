"""Whose paper a notebook was worked on. One that was made for someone else is not marked."""

import re

from schedlab.wording import listed
from schedlab_grader.classroom.exams.definition import Exam
from schedlab_grader.notebooks.reading import Unreadable, parse_notebook

_IDENTIFY = re.compile(r"""(?m)^\s*lab\.identify\(\s*(?:student\s*=\s*)?["']?([^"')\n]*)""")


def paper_for(exam: Exam, student: str, notebook: bytes) -> tuple[str, list[str]]:
    """Return whose paper to mark against, and notes. Raise Unreadable if it is another's."""
    if chosen := exam.chosen_paper(student, notebook):
        return chosen, ["The instructor chose the paper that this is marked against."]
    handed = parse_notebook(notebook)
    settle = f"`schedlab teach grade {exam.name} --student {student} --paper ID`"
    if (own := exam.find(student)) is None:
        raise Unreadable(
            f"{student} has no paper in this exam. If the folder has the wrong name, rename it. "
            f"To mark it against someone's paper, run {settle}."
        )
    typed = [found for cell in handed.cells for found in _IDENTIFY.findall(cell.source)][-1:]
    named, shown = (list(filter(None, map(exam.find, ids))) for ids in (typed, handed.papers))
    # The tasks that it shows weigh more than an id, which takes a second to edit.
    evidence = shown or named
    if evidence and own not in evidence:
        raise Unreadable(
            f"This notebook was made for {listed(evidence)}, not for {student}. To mark it "
            f"against either paper, run {settle}."
        )
    others = [one for one in dict.fromkeys([*shown, *named]) if one != own]
    return own, [f"Part of this notebook was made for {listed(others)}."] if others else []
