"""Rebuilds a submission on the master's frame: its locked cells, and the student's own work.

No metadata of the student's survives, so no tag or forged role can steer the marking.
"""

from copy import deepcopy
from difflib import SequenceMatcher
from enum import Enum

from nbformat import NotebookNode, from_dict
from nbformat.v4 import new_code_cell, new_markdown_cell

from schedlab.wording import some
from schedlab_grader.notebooks.cells import Cell, Notebook, cell_digest
from schedlab_grader.notebooks.matching import match_cells
from schedlab_grader.sandbox.cleaning import inert_markdown

_IDS_SHOWN = 6


class Damage(Enum):
    MOVED = "Moved cells were put back in order"
    DUPLICATED = "Duplicated cells were counted once"
    DELETED = "Deleted cells were put back"
    RETYPED = "Cells of the wrong type were changed back"
    EDITED = "Edited locked cells were put back"


def repair(handed: Notebook, master: NotebookNode) -> tuple[NotebookNode, list[str]]:
    """Return the notebook to run, and a sentence for each kind of damage."""
    work = _Repair(handed, Notebook(master))
    cells = work.rebuild()
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"
    notes = [
        f"{what.value}: {some(dict.fromkeys(ids), _IDS_SHOWN)}."
        for what, ids in work.damage.items()
    ]
    if handed.kernel and handed.kernel != master.metadata.kernelspec.name:
        notes.append(f'The kernel had been changed to "{handed.kernel[:60]}", and was put back.')
    frame = {"metadata": deepcopy(master.metadata), "nbformat": 4, "nbformat_minor": 5}
    return from_dict(frame | {"cells": cells}), notes


class _Repair:
    def __init__(self, handed: Notebook, master: Notebook) -> None:
        self._handed, self._master = handed.cells, master.cells
        self._first, self._places = handed.first_digests, match_cells(handed, master)
        self.damage: dict[Damage, list[str]] = {}

    def rebuild(self) -> list[NotebookNode]:
        matcher = SequenceMatcher(None, self._places, range(len(self._master)), autojunk=False)
        in_order = [
            (block.a + step, block.b + step)
            for block in matcher.get_matching_blocks()
            for step in range(block.size)
        ]
        # An answer that was dragged elsewhere goes back to its exercise.
        self._placed = {place: index for index, place in in_order}
        for index, place in enumerate(self._places):
            if place is not None and place not in self._placed and self._master[place].grade_id:
                self._placed[place] = index
                self._note(Damage.MOVED, place)
        cells: list[NotebookNode] = []
        next_index = next_place = 0
        for index, place in [*in_order, (len(self._handed), len(self._master))]:
            cells += self._gap(range(next_index, index), range(next_place, place))
            cells += [self._from_master(place)] if place < len(self._master) else []
            next_index, next_place = index + 1, place + 1
        return cells

    def _gap(self, indexes: range, places: range) -> list[NotebookNode]:
        """Put lost cells back around the student's own: a set-up before, and a test after."""
        lost = [self._from_master(place) for place in places if self._master[place].grade_id]
        used = set(self._placed.values())
        own = [cell for index in indexes if index not in used for cell in self._own(index)]
        tests = (
            n for n, cell in enumerate(map(Cell, lost)) if cell.is_graded and not cell.is_answer
        )
        split = next(tests, len(lost))
        return [*lost[:split], *own, *lost[split:]]

    def _own(self, index: int) -> list[NotebookNode]:
        cell, place = self._handed[index], self._places[index]
        if place is not None and (original := self._master[place]).grade_id:
            if original.is_setup_or_test and cell.is_code:
                return [_plain(cell)]  # It runs in the live notebook, so it does here too.
            self._note(Damage.DUPLICATED, place)
            if cell.text == original.text:
                return []
        return [_plain(cell)]

    def _from_master(self, place: int) -> NotebookNode:
        cell = self._master[place]
        node: NotebookNode = deepcopy(cell.node)
        if cell.is_code:
            node.outputs, node.execution_count = [], None
        if place not in self._placed:
            self._note(Damage.DELETED, place)
            if cell.is_answer:
                node.metadata.setdefault("schedlab", from_dict({}))["restored"] = True
            return node
        handed = self._handed[self._placed[place]]
        is_edited = handed.source.strip() != cell.source.strip()
        if not cell.grade_id:
            return _plain(handed) if is_edited or handed.kind != cell.kind else node
        if handed.kind != cell.kind:
            self._note(Damage.RETYPED, place)
        # The student may have had another edition of the lab.
        is_as_given = self._first.get(cell.id) == cell_digest(handed.source)
        if is_edited and cell.is_answer:
            node.source = handed.source if cell.is_code else _prose(handed)
        elif handed.text != cell.text and cell.released is None and not is_as_given:
            self._note(Damage.EDITED, place)
        return node

    def _note(self, what: Damage, place: int) -> None:
        self.damage.setdefault(what, []).append(self._master[place].grade_id)


def _prose(cell: Cell) -> str:
    return inert_markdown(cell.source, cell.attachments)


def _plain(cell: Cell) -> NotebookNode:
    made: NotebookNode = (
        new_code_cell(cell.source) if cell.is_code else new_markdown_cell(_prose(cell))
    )
    return made
