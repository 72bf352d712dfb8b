"""Brings nbgrader's gradebook into line with the standings, and lists the marks that changed."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from nbgrader import api

from schedlab_grader.classroom.assignment import LabAssignment
from schedlab_grader.classroom.feedback.pages import withdraw_pages
from schedlab_grader.classroom.standing.facts import Reader
from schedlab_grader.classroom.standing.gradebook import (
    Key,
    Mark,
    Stored,
    read_submissions,
    write_mark,
)
from schedlab_grader.classroom.standing.records import ManualMark, Record
from schedlab_grader.classroom.standing.standing import Standing
from schedlab_grader.classroom.writing import Writer
from schedlab_grader.exercises.points import points_text, rounded, score_text


def settle(
    writer: Writer,
    name: str,
    students: Collection[str] | None = None,
    *,
    lab: LabAssignment | None = None,
    before: Mapping[str, Stored] | None = None,
) -> dict[str, Standing]:
    """Copy the standings into the gradebook, and return them. Every change ends with this.

    `before` is what to compare with. By default that is the last commit.
    """
    course, gradebook = writer.course, writer.gradebook
    if before is None:
        with course.gradebook(as_committed=True) as committed:
            before = read_submissions(committed, name, students)
    reader = Reader(course, name, students, lab)
    found = reader.standings(read_submissions(gradebook, name, students))
    if reader.rules.lab and not reader.lab:
        return found  # Its release is lost, so nothing can be checked.
    for student, standing in found.items():
        if _move_manual_marks(writer, name, standing, before.get(student)):
            found |= Reader(course, name, [student], lab).standings([student])
        _store(writer, name, found[student])
    after = read_submissions(gradebook, name, students)
    for student, old in sorted(before.items()):
        new = after.get(student)
        if new is None or _shown(new) != _shown(old):
            withdraw_pages(writer, name, student)
        paragraph = _changes(old, new, found.get(student))
        writer.list_change((name, student), paragraph and f"{name}, {student}: {paragraph}")
    return found


def begin_attempt(writer: Writer, name: str, standing: Standing, work: str) -> Record:
    """Return the record for `work`, after setting aside manual marks that were for other work."""
    record, stored = standing.record, standing.facts.stored
    if record.work == work or stored is None:
        return replace(record, work=work)
    for key, mark in stored.marks.items():
        write_mark(writer.gradebook, stored, key, replace(mark, manual=None, extra=None))
    for key in stored.comments:
        stored.change(writer.gradebook, api.Comment, key, manual_comment=None)
    withdraw_pages(writer, name, standing.facts.student, even_released=False)
    return Record(work, set_aside=[*record.set_aside, *manual_marks(stored, record.work)])


def manual_marks(stored: Stored, work: str) -> Iterator[ManualMark]:
    for key in sorted({*stored.marks, *stored.comments}):
        mark, comment = stored.marks.get(key, Mark(0, False)), stored.comments.get(key)
        if mark.manual is not None or mark.extra or comment:
            yield ManualMark(work, *key, mark.points, mark.manual, mark.extra, comment)


def _move_manual_marks(writer: Writer, name: str, standing: Standing, old: Stored | None) -> bool:
    """Set aside those whose cell has gone, and put back those whose work and cell are here."""
    stored, record, kept = standing.facts.stored, standing.record, []
    assert stored is not None
    aside = {replace(one, work=record.work) for one in record.set_aside}
    had = [one for one in manual_marks(old, record.work) if one not in aside] if old else []
    for one in [*record.set_aside, *had]:
        key = one.notebook, one.cell
        if one.work != record.work or not (key in stored.marks or key in stored.comments):
            kept.append(one)
        elif one in record.set_aside:
            if mark := stored.marks.get(key):
                score = one.score and one.score * mark.points / (one.points or 1)
                restored = replace(mark, manual=score, extra=one.extra)
                write_mark(writer.gradebook, stored, key, restored)
            if key in stored.comments:
                stored.change(writer.gradebook, api.Comment, key, manual_comment=one.comment)
    if kept != record.set_aside:
        replace(record, set_aside=kept).save(writer, name, standing.facts.student)
    return kept != record.set_aside


def _store(writer: Writer, name: str, standing: Standing) -> None:
    gradebook, facts, record = writer.gradebook, standing.facts, standing.facts.record
    stored, due, ours = facts.stored, standing.rules.due, dict(standing.record.penalties)
    assert stored is not None
    for key, mark in standing.marks.items():
        write_mark(gradebook, stored, key, mark)
    dates: dict[str, object] = {"extension": facts.due - due or None} if facts.due and due else {}
    # Until newer work is marked, the gradebook holds the earlier work's time and penalty.
    if facts.work in ("", standing.record.work):
        dates["timestamp"] = facts.handed_in_at
        for notebook, penalty in (standing.penalties or {}).items():
            if penalty != stored.penalties[notebook] or notebook not in ours:
                ours[notebook] = penalty
                values = {"late_submission_penalty": penalty or None}
                stored.change(gradebook, api.SubmittedNotebook, notebook, **values)
    if any(getattr(stored, column) != value for column, value in dates.items()):
        stored.change(gradebook, api.SubmittedAssignment, None, **dates)
    if record:
        replace(record, penalties=ours).save(writer, name, facts.student)


def _changes(old: Stored, new: Stored | None, standing: Standing | None) -> str:
    """Describe how a student's marks moved. Return "" if they had none, or none moved."""
    if not any(mark.is_marked for mark in old.marks.values()):
        return ""
    if new is None or standing is None:
        return f"{_total(old)} → no work"
    keys = sorted(old.marks | new.marks) if new.score is not None else []
    lines = [line for key in keys if (line := _change(key, old, new, standing))]
    had, has = (score_text(sum(one.penalties.values())) for one in (old, new))
    if had != has:
        lines.append(f"late penalty: {had} → {has}")
    aside = {(one.notebook, one.cell) for one in standing.record.set_aside}
    aside -= {(one.notebook, one.cell) for one in manual_marks(new, "")}
    for one in manual_marks(old, ""):
        if (key := (one.notebook, one.cell)) in aside:
            what = "comment" if one.score is None else f"manual mark of {score_text(one.score)}"
            why = "the earlier work" if key in {*new.marks, *new.comments} else "a dropped cell"
            lines.append(f"{one.cell}: your {what} was for {why}, and is kept on record")
    if lines or (old.score and rounded(old.score)) != (new.score and rounded(new.score)):
        return "\n    ".join([f"{_total(old)} → {_total(new)}", *lines])
    return ""


def _shown(stored: Stored) -> object:
    return stored.marks, stored.comments, stored.penalties


def _total(stored: Stored) -> str:
    return "not graded" if stored.score is None else score_text(stored.score)


def _change(key: Key, old: Stored, new: Stored, standing: Standing) -> str:
    had, has, cell = old.marks.get(key), new.marks.get(key), key[1]
    scores = [score_text(mark.score if mark else 0) for mark in (had, has)]
    if had and has and has.manual is not None and scores[0] == scores[1] and had.auto != has.auto:
        automatic = score_text(has.auto or 0)
        return f"{cell}: it would now get {automatic}, but your manual mark of {scores[1]} stands"
    if scores[0] == scores[1]:
        return ""
    if not (had and has):
        why = "added" if has else "dropped"
    elif cell in standing.rules.given and has.manual is None:
        why = "given to everyone"
    elif had.points != has.points:
        why = f"now worth {points_text(has.points)}"
    elif has.manual is not None or not has.is_test:
        why = "by your manual mark" if has.manual is not None else "not marked by you yet"
    else:
        found = [one.mistakes.items() for one in standing.record.exercises if one.id == cell]
        verdict = "now passes" if has.score else "now fails"
        why = "the check " + next(
            (f"now finds: {a}, but {b}" for x in found for a, b in x), verdict
        )
    return f"{cell}: {scores[0]} → {scores[1]}, {why}"
