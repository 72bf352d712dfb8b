"""An assignment's source notebook, rebuilt from its lab with the instructor's own edits kept.

The notebook holds a digest of each cell as it was first built. A cell that differs is theirs.
"""

import secrets
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from nbformat import from_dict

from schedlab.errors import InputError
from schedlab.wording import did_you_mean
from schedlab_grader.notebooks.cells import Cell, Notebook, cell_digest
from schedlab_grader.notebooks.merge import Pair, merge
from schedlab_grader.notebooks.scheme import Worth, apply_scheme, cell_ids, heading_with_points


@dataclass(frozen=True)
class Edits:
    """What the instructor asks for, by exercise."""

    drop: Collection[str] = ()
    give: Collection[str] = ()
    restore: Collection[str] = ()
    points: Mapping[str, float] = field(default_factory=dict)


class Rebuild:
    """Merges a new build into a source. `first` has the old build's digests, by cell id."""

    def __init__(self, old: Notebook, new: Notebook, first: Mapping[str, str]) -> None:
        self._old, self._new, self._first = old, new, first
        self.notes: list[str] = []

    def notebook(self, edits: Edits) -> Notebook:
        old, new, dropped = self._old, self._new, cell_ids(self._dropped(edits))
        # nbgrader keeps an instructor's grade ids sound, so no cell is matched by its text.
        places = {cell.grade_id: place for place, cell in enumerate(new.cells) if cell.grade_id}
        pairs = merge(old, new, self._first, [places.get(cell.grade_id) for cell in old.cells])
        pairs = [pair for pair in pairs if not (pair.new and pair.new.grade_id in dropped)]
        cells = list(filter(None, map(self._resolve, pairs)))
        metadata = old.node.metadata | {"schedlab": new.node.metadata.schedlab}
        merged = Notebook(from_dict(new.node | {"cells": cells, "metadata": metadata}))
        apply_scheme(merged, {key: self._worth(key, edits) for key in merged.tests})
        return Notebook(merged.node)

    def _dropped(self, edits: Edits) -> set[str]:
        """Return the exercises to leave out, and refuse edits that cannot be made."""
        had, has = self._old.tests, self._new.tests
        for key in (*edits.drop, *edits.give, *edits.restore, *edits.points):
            if key not in has and not (key in had and key in edits.drop):
                guess = did_you_mean(key, has) or f" It has: {', '.join(has)}."
                raise InputError(f'The lab has no exercise "{key}".{guess}')
        deleted = {key for key in has if key not in had and has[key].id in self._first}
        dropped = (deleted - set(edits.restore)) | set(edits.drop)
        if unusable := dropped & {*edits.give, *edits.points}:
            raise InputError(f"{min(unusable)} is dropped. Bring it back with --restore.")
        if dropped >= has.keys():
            raise InputError("That would leave no exercise. To leave it out, see c.Term.weights.")
        return dropped

    def _resolve(self, pair: Pair) -> Any:
        """Return the cell to keep, or None. The instructor's edits and deletions win."""
        old, new, first, is_lesson = pair
        if old is None:
            return new.node if new and not self._was_deleted(new) else None
        if new and (first is None or old.digest in (first, new.digest)):
            return new.node
        if new is None and self._is_the_labs(old):
            return None
        if is_lesson or not (old.id or new):
            self.notes.append(f'Kept your version of the lesson at "{old.source[:40]}".')
            return old.node | {"id": secrets.token_hex(8)}
        if new and new.digest != first and not new.grade_id.endswith("-heading"):
            self.notes.append(f"Kept your text in {new.grade_id}, though the lab's has changed.")
        return old.node

    def _is_the_labs(self, old: Cell) -> bool:
        if old.grade_id:
            return old.grade_id in {*cell_ids(self._old.tests), *self._new.by_grade_id}
        return old.digest in {*self._first.values(), *self._new.stored_digests.values()}

    def _was_deleted(self, new: Cell) -> bool:
        """Say whether the instructor removed the cell. An exercise goes whole or not at all."""
        if new.grade_id:
            return new.id in self._first and new.grade_id not in cell_ids(self._new.tests)
        is_present = any(cell.digest == new.digest for cell in self._old.cells)
        return new.digest in self._first.values() and not is_present

    def _worth(self, key: str, edits: Edits) -> Worth:
        old = None if key in edits.restore else self._old.by_grade_id.get(key)
        labs_points = self._new.tests[key].points
        points = old.points if old and self._has_own_points(key, old) else labs_points
        is_given = key in edits.give or bool(old and old.is_given_to_everyone)
        return Worth(edits.points.get(key, points), labs_points, is_given)

    def _has_own_points(self, key: str, test: Cell) -> bool:
        """Say whether the points differ from those in the heading as it was first built."""
        heading = self._old.heading(key)
        text = heading_with_points(heading.source, test.points) if heading else ""
        return cell_digest(text) != self._first.get(f"{key}-heading"[-64:])
