"""Rebuilds a submission on the master's frame: its locked cells, and the student's own work.

No metadata of the student's survives, so no tag or forged role can steer the marking.
"""

from copy import deepcopy
from difflib import SequenceMatcher

from nbformat import NotebookNode, from_dict
from nbformat.v4 import new_code_cell, new_markdown_cell

from schedlab.wording import some
from schedlab_grader.marking.matching import claims, text_of
from schedlab_grader.marking.matching import grade_id as grade_id
from schedlab_grader.marking.matching import is_answer as is_answer
from schedlab_grader.marking.submission import HandedCell, HandedNotebook, Unreadable
from schedlab_grader.notebooks.build import cell_digest, step_of
from schedlab_grader.notebooks.editions import given_cells
from schedlab_grader.sandbox.cleaning import inert_markdown

_IDS_SHOWN = 6


def is_graded(cell: NotebookNode) -> bool:
    return bool(cell.metadata.get("nbgrader", {}).get("grade"))


def is_restored(cell: NotebookNode) -> bool:
    """Whether this is a starter that stands in for an answer cell which the student deleted."""
    return bool(cell.metadata.get("schedlab", {}).get("restored"))


def repair(handed: HandedNotebook, master: NotebookNode) -> tuple[NotebookNode, list[str]]:
    """The notebook to run, and a sentence for each kind of damage."""
    work = _Repair(handed.cells, master.cells, given_cells(handed.lab, handed.given))
    if not any(step_of(master.cells[place])[0] for place in work.claims if place is not None):
        lab = master.metadata.schedlab.lab
        other = f', but from "{handed.lab[:60]}"' if handed.lab not in ("", lab) else ""
        raise Unreadable(f"The notebook has no exercise from {lab}{other}.")
    cells = work.rebuild()
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"
    notes = [
        f"{what}: {some(dict.fromkeys(ids), _IDS_SHOWN)}." for what, ids in work.damage.items()
    ]
    if handed.kernel and handed.kernel != master.metadata.kernelspec.name:
        notes.append(f'The kernel had been changed to "{handed.kernel[:60]}", and was put back.')
    frame = {"metadata": deepcopy(master.metadata), "nbformat": 4, "nbformat_minor": 5}
    return from_dict(frame | {"cells": cells}), notes


class _Repair:
    def __init__(
        self, handed: list[HandedCell], master: list[NotebookNode], given: dict[str, str]
    ) -> None:
        self._handed, self._master, self._given = handed, master, given
        self.damage: dict[str, list[str]] = {}
        self.claims = claims(handed, master)

    def rebuild(self) -> list[NotebookNode]:
        matcher = SequenceMatcher(None, self.claims, range(len(self._master)), autojunk=False)
        in_order = [
            (block.a + step, block.b + step)
            for block in matcher.get_matching_blocks()
            for step in range(block.size)
        ]
        # An answer that was dragged elsewhere goes back to its exercise.
        self._placed = {place: index for index, place in in_order}
        for index, claim in enumerate(self.claims):
            if claim is not None and claim not in self._placed and grade_id(self._master[claim]):
                self._placed[claim] = index
                self._note("Moved cells were put back in order", claim)
        cells: list[NotebookNode] = []
        next_index = next_place = 0
        for index, place in [*in_order, (len(self._handed), len(self._master))]:
            cells += self._gap(range(next_index, index), range(next_place, place))
            cells += [self._from_master(place)] if place < len(self._master) else []
            next_index, next_place = index + 1, place + 1
        return cells

    def _gap(self, indexes: range, places: range) -> list[NotebookNode]:
        """Lost cells come back around the student's own: a set-up before, and a test after."""
        lost = [self._from_master(place) for place in places if grade_id(self._master[place])]
        used = set(self._placed.values())
        own = [cell for index in indexes if index not in used for cell in self._own(index)]
        tests = (n for n, cell in enumerate(lost) if is_graded(cell) and not is_answer(cell))
        split = next(tests, len(lost))
        return [*lost[:split], *own, *lost[split:]]

    def _own(self, index: int) -> list[NotebookNode]:
        cell, claim = self._handed[index], self.claims[index]
        if claim is not None and grade_id(original := self._master[claim]):
            if step_of(original)[0] in ("setup", "test") and cell.kind == "code":
                return [_plain(cell)]  # It runs in the live notebook, so it does here too.
            self._note("Duplicated cells were counted once", claim)
            if text_of(cell.source) == text_of(original.source):
                return []
        return [_plain(cell)]

    def _from_master(self, place: int) -> NotebookNode:
        cell = deepcopy(self._master[place])
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
        if place not in self._placed:
            self._note("Deleted cells were put back", place)
            if is_answer(cell):
                cell.metadata.setdefault("schedlab", from_dict({}))["restored"] = True
            return cell
        handed = self._handed[self._placed[place]]
        is_edited = handed.source.strip() != cell.source.strip()
        if not grade_id(cell):
            return _plain(handed) if is_edited or handed.kind != cell.cell_type else cell
        if handed.kind != cell.cell_type:
            self._note("Cells of the wrong type were changed back", place)
        if is_edited and is_answer(cell):
            is_code = cell.cell_type == "code"
            cell.source = handed.source if is_code else _prose(handed)
        elif is_edited and not _has_hidden_part(cell) and not self._is_as_given(handed, cell):
            self._note("Edited locked cells were put back", place)
        return cell

    def _is_as_given(self, handed: HandedCell, cell: NotebookNode) -> bool:
        """The student may have had another edition of the lab."""
        if text_of(handed.source) == text_of(cell.source):
            return True
        return self._given.get(cell.get("id", "")) == cell_digest(handed.source)

    def _note(self, what: str, place: int) -> None:
        self.damage.setdefault(what, []).append(grade_id(self._master[place]))


def _has_hidden_part(cell: NotebookNode) -> bool:
    return "released" in cell.metadata.get("schedlab", {})


def _prose(cell: HandedCell) -> str:
    return inert_markdown(cell.source, cell.attachments)


def _plain(cell: HandedCell) -> NotebookNode:
    made: NotebookNode = (
        new_code_cell(cell.source) if cell.kind == "code" else new_markdown_cell(_prose(cell))
    )
    return made
