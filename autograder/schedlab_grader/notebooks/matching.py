"""Finds which cell of the master each handed-in cell comes from, with or without its metadata."""

from difflib import SequenceMatcher

from schedlab_grader.notebooks.cells import Cell, Notebook
from schedlab_grader.notebooks.migrations import without_reopening
from schedlab_grader.notebooks.reading import Unreadable

# For each handed-in cell, its place in the master, or None for a cell of the student's own.
Places = list[int | None]


def match_cells(notebook: Notebook, master: Notebook) -> Places:
    """Raise Unreadable if the notebook has no cell of any of the master's exercises."""
    handed, cells = notebook.cells, master.cells
    by_grade_id = {cell.grade_id: place for place, cell in enumerate(cells) if cell.grade_id}
    by_id = {cell.id: place for place, cell in enumerate(cells) if cell.id}
    texts = list(map(_as_released, cells))
    by_text = {
        text: place
        for place, text in enumerate(texts)
        if text and texts.count(text) == 1 and not cells[place].is_answer
    }
    found = [by_grade_id.get(c.grade_id, by_text.get(c.text, by_id.get(c.id))) for c in handed]
    _unmatch_copies(found, handed, cells)
    if not notebook.by_grade_id:
        _match_answers(found, handed, cells)
    if not any(cells[place].role for place in found if place is not None):
        lab = notebook.likely_lab
        other = f', but from "{lab[:60]}"' if lab not in ("", master.lab) else ""
        raise Unreadable(f"The notebook has no exercise from {master.lab}{other}.")
    return found


def _as_released(cell: Cell) -> str:
    return cell.text if cell.released is None else without_reopening(cell.released.strip())


def _unmatch_copies(found: Places, handed: list[Cell], master: list[Cell]) -> None:
    """A second set-up or test cell, typed or pasted, is the student's own."""
    for place, original in enumerate(master):
        rivals = [index for index, match in enumerate(found) if match == place]
        if not original.is_setup_or_test or len(rivals) < 2:
            continue
        # Where nothing else tells them apart, the original has its neighbour beside it.
        neighbours = {place - 1, place + 1} if original.role == "setup" else {place + 1}
        kept = max(
            rivals,
            key=lambda index: (
                handed[index].id == original.id,
                bool(handed[index].grade_id),
                _is_near(found, index, neighbours),
            ),
        )
        for index in rivals:
            if index != kept:
                found[index] = None


def _is_near(found: Places, index: int, places: set[int]) -> bool:
    return not places.isdisjoint(found[max(0, index - 1) : index + 2])


def _match_answers(found: Places, handed: list[Cell], master: list[Cell]) -> None:
    """Without metadata, an answer is the cell in its place that is most like the starter."""
    given = {_as_released(cell) for cell in master if not cell.is_answer}
    matcher = SequenceMatcher(None, found, range(len(master)), autojunk=False)
    for _, start, end, first_place, end_place in matcher.get_opcodes():
        own = [index for index in range(start, end) if found[index] is None]
        own = [index for index in own if handed[index].text not in given]
        for place in range(first_place, end_place):
            answer = master[place]
            if not answer.is_answer or place in found:
                continue
            likeness = {
                index: SequenceMatcher(None, handed[index].source, answer.source).quick_ratio()
                for index in own
                if handed[index].kind == answer.kind
            }
            if likeness:
                best = max(likeness, key=likeness.__getitem__)
                found[best] = place
                own = [index for index in own if index > best]
