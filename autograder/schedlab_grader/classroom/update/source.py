"""An assignment's source notebook, rebuilt from its lab with the instructor's own edits kept.

The notebook holds a digest of each cell as it was first built. A cell that differs is theirs.
"""

import secrets
from collections import defaultdict
from collections.abc import Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass, field

from nbformat import NotebookNode

from schedlab.errors import InputError
from schedlab.wording import did_you_mean
from schedlab_grader.marking.matching import grade_id
from schedlab_grader.notebooks.build import cell_digest, is_given_to_everyone, step_of
from schedlab_grader.notebooks.scheme import Worth, cell_ids, heading_with_points, set_worth


@dataclass(frozen=True)
class Edits:
    """What the instructor asks for, by exercise."""

    drop: Collection[str] = ()
    give: Collection[str] = ()
    restore: Collection[str] = ()
    points: Mapping[str, float] = field(default_factory=dict)


def exercises_in(notebook: NotebookNode) -> dict[str, NotebookNode]:
    """Each one's test cell."""
    return {step_of(cell)[1]: cell for cell in notebook.cells if step_of(cell)[0] == "test"}


def _digest(cell: NotebookNode) -> str:
    return cell_digest(cell.metadata.get("schedlab", {}).get("starter", cell.source))


class Rebuild:
    """`given` has the first digests, by cell id. `notes` names what of theirs was kept."""

    def __init__(self, old: NotebookNode, new: NotebookNode, given: Mapping[str, str]) -> None:
        self._old, self._given = old, given
        self._new: NotebookNode = deepcopy(new)
        self._by_grade_id = {grade_id(cell): cell for cell in old.cells if grade_id(cell)}
        self.notes: list[str] = []

    def notebook(self, edits: Edits) -> NotebookNode:
        had, has = exercises_in(self._old), exercises_in(self._new)
        for key in (*edits.drop, *edits.give, *edits.restore, *edits.points):
            if key not in has and not (key in had and key in edits.drop):
                guess = did_you_mean(key, has) or f" It has: {', '.join(has)}."
                raise InputError(f'The lab has no exercise "{key}".{guess}')
        deleted = {key for key in has if key not in had and key[-64:] in self._given}
        dropped = (deleted - set(edits.restore)) | set(edits.drop) | (had.keys() - has.keys())
        if unusable := dropped & {*edits.give, *edits.points}:
            raise InputError(f"{min(unusable)} is dropped. Bring it back with --restore.")
        if dropped >= has.keys():
            raise InputError("That would leave no exercise. To leave it out, see c.Term.weights.")
        own = self._own_cells(cell_ids(had))
        cells = list(own[-1])
        for place, cell in enumerate(self._new.cells):
            if grade_id(cell) not in cell_ids(dropped) and not self._was_removed(
                cell, cell_ids(has)
            ):
                cells.append(self._merged(cell))
            cells += own[place]
        merged = self._new
        merged.cells = cells
        merged.metadata = NotebookNode(self._old.metadata | {"schedlab": merged.metadata.schedlab})
        for key in exercises_in(merged):
            self._settle(merged, key, has[key].metadata.nbgrader.points, edits)
        return merged

    def _was_removed(self, cell: NotebookNode, of_exercises: set[str]) -> bool:
        """Whether the instructor has deleted it, or made a lesson's cell their own."""
        if key := grade_id(cell):
            is_optional = key not in of_exercises
            return is_optional and cell.id in self._given and key not in self._by_grade_id
        was_there = _digest(cell) in self._given.values()
        return was_there and _digest(cell) not in map(_digest, self._old.cells)

    def _merged(self, new: NotebookNode) -> NotebookNode:
        old = self._by_grade_id.get(grade_id(new))
        first = self._given.get(new.id)
        if old is None or first is None or _digest(old) in (first, _digest(new)):
            return new
        if _digest(new) != first and not grade_id(new).endswith("-heading"):
            self.notes.append(f"Kept your text in {grade_id(new)}, though the lab's has changed.")
        kept: NotebookNode = deepcopy(old)
        return kept

    def _own_cells(self, of_exercises: set[str]) -> dict[int, list[NotebookNode]]:
        """By the place in the new notebook of the cell that they follow."""
        keys = [grade_id(cell) or _digest(cell) for cell in self._new.cells]
        own: dict[int, list[NotebookNode]] = defaultdict(list)
        anchor = -1
        for cell in self._old.cells:
            key = grade_id(cell) or _digest(cell)
            if key in keys:
                anchor = keys.index(key, anchor + 1) if key in keys[anchor + 1 :] else anchor
            elif key not in of_exercises and key not in self._given.values():
                kept = deepcopy(cell)
                if kept.get("id", "lesson-").startswith("lesson-"):
                    kept.id = secrets.token_hex(8)
                    self.notes.append(f'Kept your version of the lesson at "{cell.source[:40]}".')
                own[anchor].append(kept)
        return own

    def _settle(self, merged: NotebookNode, key: str, labs_points: float, edits: Edits) -> None:
        """The exercise's points, and whether everyone gets them."""
        old, points = self._by_grade_id.get(key), labs_points
        if old is not None and key not in edits.restore and self._has_own_points(key, old):
            points = old.metadata.nbgrader.points
        was_given = old is not None and is_given_to_everyone(old) and key not in edits.restore
        worth = Worth(edits.points.get(key, points), labs_points, was_given or key in edits.give)
        set_worth(merged, key, worth)

    def _has_own_points(self, key: str, test: NotebookNode) -> bool:
        """The heading as it was first built had the lab's points in it."""
        heading = self._by_grade_id.get(f"{key}-heading")
        text = heading_with_points(heading.source, test.metadata.nbgrader.points) if heading else ""
        return cell_digest(text) != self._given.get(f"{key}-heading"[-64:])
