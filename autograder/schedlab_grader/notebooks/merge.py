"""The three-way merge of an edited notebook, the digests of its cells as built, and a new build.

It finds what each side has changed. Students and instructors may change different things, so the
caller decides what to keep of each pair.
"""

from collections import defaultdict
from collections.abc import Mapping
from difflib import SequenceMatcher
from typing import NamedTuple

from schedlab_grader.notebooks.cells import Cell, Notebook
from schedlab_grader.notebooks.matching import Places

_LESSON_PREFIX = "lesson-"
_ALIKE = 0.6


class Pair(NamedTuple):
    """A cell of the merged notebook. Either side may lack it."""

    old: Cell | None
    new: Cell | None
    # The digest of the cell as it was first built, if that is known.
    first: str | None
    # Whether `old` is a cell of the lab's that has no grade id.
    is_lesson: bool = False


def merge(old: Notebook, new: Notebook, first: Mapping[str, str], places: Places) -> list[Pair]:
    """Return the pairs in the new notebook's order, each lone old cell after what it followed.

    An unedited lesson cell that the lab no longer has is left out.
    """
    graded: dict[int, int] = {}
    for index, place in enumerate(places):
        # Of two copies of a cell, the first keeps the place.
        if place is not None and new.cells[place].grade_id and place not in graded.values():
            graded[index] = place
    pairs = [Pair(None, cell, first.get(cell.id)) for cell in new.cells]
    labs_own = {*first.values(), *(cell.digest for cell in new.cells)}
    has_ids = any(cell.id.startswith(_LESSON_PREFIX) for cell in old.cells)
    following: dict[int, list[Pair]] = defaultdict(list)
    anchor = -1
    for index, cell in enumerate(old.cells):
        # Some front ends replace the ids, and then only its text marks a cell as the lab's.
        is_lesson = cell.id.startswith(_LESSON_PREFIX) or (
            not (has_ids or cell.grade_id) and cell.digest in labs_own
        )
        if index in graded:
            anchor = graded[index]
            pairs[anchor] = pairs[anchor]._replace(old=cell)
        elif is_lesson:
            built = cell.digest if cell.digest in labs_own else first.get(cell.id)
            end = next((place for later, place in graded.items() if later > index), len(pairs))
            anchor, is_same = _find_lesson(cell, built, new.cells, anchor, end)
            if is_same and not pairs[anchor].old:
                pairs[anchor] = Pair(cell, new.cells[anchor], built, is_lesson=True)
            elif cell.digest not in labs_own:
                following[anchor].append(Pair(cell, None, built, is_lesson=True))
        else:
            following[anchor].append(Pair(cell, None, first.get(cell.id)))
    merged = following[-1]
    for place, pair in enumerate(pairs):
        merged += [pair, *following[place]]
    return merged


def _find_lesson(
    cell: Cell, built: str | None, new: list[Cell], anchor: int, end: int
) -> tuple[int, bool]:
    """Return the cell's place after `anchor`, and whether the lab's text there is unchanged."""
    places = [n for n in range(anchor + 1, end) if not new[n].grade_id and new[n].kind == cell.kind]
    for place in places:
        if new[place].digest == built:
            return place, True
    words = cell.source.split()
    likeness = {
        place: SequenceMatcher(None, words, new[place].source.split(), autojunk=False).ratio()
        for place in places
    }
    is_reworded = max(likeness.values(), default=0) >= _ALIKE
    return max(likeness, key=likeness.__getitem__) if is_reworded else anchor, False
