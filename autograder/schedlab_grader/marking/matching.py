"""Finds which cell of the master each handed-in cell comes from, with or without its metadata."""

from collections.abc import Collection
from difflib import SequenceMatcher

from nbformat import NotebookNode

from schedlab.errors import InputError
from schedlab_grader.marking.submission import HandedCell
from schedlab_grader.notebooks.build import step_of, without_reopening

# For each handed-in cell, its place in the master, or None for a cell of the student's own.
Claims = list[int | None]


def grade_id(cell: NotebookNode) -> str:
    return str(cell.metadata.get("nbgrader", {}).get("grade_id", ""))


def is_answer(cell: NotebookNode) -> bool:
    return bool(cell.metadata.get("nbgrader", {}).get("solution"))


def require_matching(master: NotebookNode, exercises: Collection[str]) -> None:
    name = master.metadata.schedlab.lab
    steps = [step for step in map(step_of, master.cells) if step[0] in ("setup", "test")]
    keys = [key for role, key in steps if role == "test"]
    if unknown := [key for key in keys if key not in exercises]:
        raise InputError(
            f"The assignment has exercises that the lab {name} lacks: {', '.join(unknown)}. "
            f"Run `schedlab teach update {name}` to drop them, or put the lab back as it was."
        )
    if steps != [(role, key) for key in keys for role in ("setup", "test")]:
        raise InputError(
            f"In the assignment {name}, each exercise needs its set-up cell and then its test "
            "cell. Fix the source notebook, and generate the assignment again."
        )


def claims(handed: list[HandedCell], master: list[NotebookNode]) -> Claims:
    by_grade_id = {grade_id(c): place for place, c in enumerate(master) if grade_id(c)}
    by_id = {c.get("id"): place for place, c in enumerate(master)}
    sources = list(map(_as_released, master))
    by_source = {
        source: place
        for place, source in enumerate(sources)
        if source and sources.count(source) == 1 and not is_answer(master[place])
    }
    found = [
        by_grade_id.get(cell.grade_id, by_source.get(text_of(cell.source), by_id.get(cell.id)))
        for cell in handed
    ]
    _release_copies(found, handed, master)
    if not any(cell.grade_id for cell in handed):
        _claim_answers(found, handed, master)
    return found


def _as_released(cell: NotebookNode) -> str:
    return text_of(str(cell.metadata.get("schedlab", {}).get("released", cell.source)))


def text_of(source: str) -> str:
    """The same for a cell from any release."""
    return without_reopening(source.strip())


def _release_copies(found: Claims, handed: list[HandedCell], master: list[NotebookNode]) -> None:
    """A second set-up or test cell, typed or pasted, is the student's own."""
    for place, original in enumerate(master):
        role = step_of(original)[0]
        rivals = [index for index, claim in enumerate(found) if claim == place]
        if role not in ("setup", "test") or len(rivals) < 2:
            continue
        # Where nothing else tells them apart, the original has its neighbour beside it.
        neighbours = {place - 1, place + 1} if role == "setup" else {place + 1}
        kept = max(
            rivals,
            key=lambda index: (
                handed[index].id == original.get("id"),
                bool(handed[index].grade_id),
                _is_near(found, index, neighbours),
            ),
        )
        for index in rivals:
            if index != kept:
                found[index] = None


def _is_near(found: Claims, index: int, places: set[int]) -> bool:
    return not places.isdisjoint(found[max(0, index - 1) : index + 2])


def _claim_answers(found: Claims, handed: list[HandedCell], master: list[NotebookNode]) -> None:
    """Without metadata, an answer is the cell in its place that is most like the starter."""
    given = {_as_released(cell) for cell in master if not is_answer(cell)}
    matcher = SequenceMatcher(None, found, range(len(master)), autojunk=False)
    for _, start, end, first_place, end_place in matcher.get_opcodes():
        own = [index for index in range(start, end) if found[index] is None]
        own = [index for index in own if text_of(handed[index].source) not in given]
        for place in range(first_place, end_place):
            answer = master[place]
            if not is_answer(answer) or place in found:
                continue
            likeness = {
                index: SequenceMatcher(None, handed[index].source, answer.source).quick_ratio()
                for index in own
                if handed[index].kind == answer.cell_type
            }
            if likeness:
                best = max(likeness, key=likeness.__getitem__)
                found[best] = place
                own = [index for index in own if index > best]
