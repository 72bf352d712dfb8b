"""Puts a student's answers, own cells and edits into a newly built notebook."""

import secrets
from collections import defaultdict
from copy import deepcopy
from difflib import SequenceMatcher
from typing import Any

from nbformat import NotebookNode, from_dict
from nbformat.v4 import new_markdown_cell

from schedlab_grader.marking.matching import claims, grade_id, is_answer
from schedlab_grader.marking.submission import HandedCell, HandedNotebook
from schedlab_grader.notebooks.build import cell_digest
from schedlab_grader.notebooks.editions import given_cells

_DROPPED = "*The lab no longer has the exercise that you wrote the next cell for.*"
_EDITED = "*The lab's text has changed here. The next cell is the old one, with your edits.*"
# These would make a cell of the student's pass for one of the lab's.
_LABS_OWN = ("nbgrader", "schedlab", "editable", "deletable")
_ALIKE = 0.6


class Merge:
    """`stored` has the old cells as the file holds them, with their outputs."""

    def __init__(
        self, old: HandedNotebook, stored: list[dict[str, Any]], new: NotebookNode
    ) -> None:
        self._old, self._stored, self._new = old.cells, stored, new.cells
        self._given = given_cells(old.lab, old.given)
        self._current: dict[str, str] = dict(new.metadata.schedlab.given)
        self._has_ids = any(cell.id.startswith("lesson-") for cell in old.cells)
        # By the place in the new notebook of the cell that they follow.
        self._own: dict[int, list[NotebookNode]] = defaultdict(list)
        self._anchor = -1
        self.answers = self.own_cells = 0

    def cells(self) -> list[NotebookNode]:
        places = self._graded_places()
        for index in range(len(self._old)):
            if index in places:
                self._anchor = places[index]
                self._carry_answer(index)
            elif self._is_lesson(self._old[index]):
                later = (place for other, place in places.items() if other > index)
                self._carry_lesson(index, next(later, len(self._new)))
            else:
                self._carry_other(index)
        cells = list(self._own[-1])
        for place, cell in enumerate(self._new):
            cells += [cell, *self._own[place]]
        return cells

    def _graded_places(self) -> dict[int, int]:
        """Of two copies of an answer cell, the first keeps the place."""
        places: dict[int, int] = {}
        for index, place in enumerate(claims(self._old, self._new)):
            if place is not None and grade_id(self._new[place]) and place not in places.values():
                places[index] = place
        return places

    def _is_lesson(self, cell: HandedCell) -> bool:
        if self._has_ids or cell.grade_id:
            return cell.id.startswith("lesson-")
        # The front end that saved this has replaced the ids.
        return cell_digest(cell.source) in (*self._given.values(), *self._current.values())

    def _carry_answer(self, index: int) -> None:
        old, new = self._old[index], self._new[self._anchor]
        starters = self._given.get(new.id), self._current[new.id]
        if is_answer(new) and cell_digest(old.source) not in starters:
            self._overwrite(new, index)
            self.answers += 1

    def _carry_lesson(self, index: int, end: int) -> None:
        old = self._old[index]
        digest = cell_digest(old.source)
        was_given = self._given.get(old.id, digest) if self._has_ids else digest
        is_edited = digest != was_given if self._given else True
        lessons = [
            place
            for place in range(self._anchor + 1, end)
            if not grade_id(self._new[place]) and self._new[place].cell_type == old.kind
        ]
        for place in lessons:
            if self._current[self._new[place].id] in (was_given, digest):
                self._anchor = place
                if self._current[self._new[place].id] != digest:
                    self._overwrite(self._new[place], index)
                return
        likeness = {place: _likeness(old.source, self._new[place].source) for place in lessons}
        if max(likeness.values(), default=0) >= _ALIKE:
            self._anchor = max(likeness, key=likeness.__getitem__)
        if is_edited and digest not in self._current.values():
            self._keep(index, _EDITED)

    def _carry_other(self, index: int) -> None:
        old = self._old[index]
        if not old.grade_id or old.grade_id in map(grade_id, self._new):
            self._keep(index)
        elif old.grade_id.endswith("-answer") and cell_digest(old.source) != self._given.get(
            old.id
        ):
            self._keep(index, _DROPPED)

    def _overwrite(self, cell: NotebookNode, index: int) -> None:
        cell.source = self._old[index].source
        if cell.cell_type == self._old[index].kind:
            for key in self._stored[index].keys() & {"outputs", "execution_count", "attachments"}:
                cell[key] = from_dict(self._stored[index][key])

    def _keep(self, index: int, note: str = "") -> None:
        cell = from_dict(deepcopy(self._stored[index]))
        metadata = cell.get("metadata") if isinstance(cell.get("metadata"), dict) else {}
        cell.metadata = from_dict({k: v for k, v in metadata.items() if k not in _LABS_OWN})
        cell.id = secrets.token_hex(8)
        self._own[self._anchor] += [new_markdown_cell(note), cell] if note else [cell]
        self.own_cells += 1


def _likeness(one: str, other: str) -> float:
    return SequenceMatcher(None, one.split(), other.split(), autojunk=False).ratio()
