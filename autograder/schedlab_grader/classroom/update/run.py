"""`teach update`: a new source and release, and the marks that follow from them, in one change.

Points, dropped and given exercises are arithmetic on what was found. Where a check has changed, the
change is taken back while the work is marked again, and then made for good. So a broken check
costs nothing, and marks that are given in the Formgrader meanwhile are kept.
"""

import pickle
from collections.abc import Callable, Iterable
from dataclasses import asdict

import nbformat

from schedlab.errors import InputError
from schedlab.wording import some
from schedlab_grader.classroom.assignment import LabAssignment
from schedlab_grader.classroom.exams.making import write_papers
from schedlab_grader.classroom.grading.run import to_mark
from schedlab_grader.classroom.grading.storing import save
from schedlab_grader.classroom.nbgrader.generate import generate
from schedlab_grader.classroom.reports.notices import NAMES_SHOWN
from schedlab_grader.classroom.standing.facts import standings_of
from schedlab_grader.classroom.standing.settling import settle
from schedlab_grader.classroom.update.draft import Draft
from schedlab_grader.classroom.writing import Writer
from schedlab_grader.marking.marks import Marks

# Gives each of these students, with the digest of their work and its marks.
Marker = Callable[[LabAssignment, list[str]], Iterable[tuple[str, str, Marks]]]


def update(
    writer: Writer, lab: LabAssignment, draft: Draft, mark: Marker, *, only_rules: bool
) -> LabAssignment | None:
    """Update the assignment and return it, or None if it was up to date. The caller commits.

    With `only_rules`, only work that was marked by other checks than today's is marked again.
    """
    course, name, is_behind = writer.course, lab.name, draft.is_behind()
    is_generated = any(one.name == name and one.notebooks for one in writer.gradebook.assignments)
    before = standings_of(course, name) if is_generated else {}
    if not (is_behind or to_mark(lab, before, old=not only_rules)):
        return None
    new = _apply(writer, lab, draft, generates=is_generated)
    if not is_generated:
        return new
    new.require_sound()
    after = standings_of(course, name)
    stale = [student for student, one in after.items() if one.has_stale_checks]
    if gone := [s for s in stale if not (after[s].facts.work or before[s].has_stale_checks)]:
        raise InputError(
            f"Nothing was changed. {some(gone, NAMES_SHOWN)} cannot be graded again until their "
            "work is back in submitted/."
        )
    if (
        students := [s for s in stale if after[s].facts.work]
        if only_rules
        else to_mark(new, after, old=True)
    ):
        new.read_ahead()
        writer.roll_back()
        results = writer.scratch()  # A class's notebooks need not fit in memory.
        for student, work, marks in mark(new, students):
            earlier = before[student].facts.record
            if marks.problem and earlier and earlier.work == work and not earlier.problem:
                raise InputError(
                    f"Nothing was changed: {student} could no longer be graded. {marks.problem}"
                )
            (results / student).write_bytes(pickle.dumps((student, work, marks)))
        new = _apply(writer, lab, draft, generates=True)
        settle(writer, name, lab=new)
        for path in sorted(results.iterdir()):
            save(writer, new, *pickle.loads(path.read_bytes()))
    settle(writer, name, lab=new)
    return new


def _apply(writer: Writer, lab: LabAssignment, draft: Draft, *, generates: bool) -> LabAssignment:
    writer.back_up()
    writer.write(lab.path("source"), nbformat.writes(draft.new.node).encode() + b"\n")
    # Releases 1 and 2 kept here what the notebook now carries.
    writer.remove(lab.path("source").with_name("labs") / draft.new.lab)
    if draft.exam:
        write_papers(writer, draft.exam, iter)
    if generates:
        generate(writer, lab.name)
    return LabAssignment(writer.course, lab.name, **asdict(lab.settings))
