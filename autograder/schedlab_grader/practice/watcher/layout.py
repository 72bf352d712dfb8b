"""The cells that marking would run, as far as a kernel can tell: it does not see the editor."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from schedlab.files import read_json
from schedlab.rules.objects import dig
from schedlab_grader.practice.watcher.runs import Runs


@dataclass(frozen=True)
class Layout:
    """A cell that has run, but has not been saved, is taken to be inside the exercise."""

    # By cell: the code of each that still exists, and the place of each whose place is known.
    sources: dict[str, str]
    places: dict[str, int]
    set_up_place: int = -1
    test_place: int = -1
    is_saved: bool = False

    def is_inside(self, cell: str) -> bool:
        if cell not in self.places:
            return cell in self.sources
        return cell in self.sources and self.set_up_place < self.places[cell] < self.test_place


def read_layout(notebook: Path, released: list[Any], exercise: str, runs: Runs) -> Layout:
    """From the saved notebook if that is the one running, or else from the `released` cells."""
    try:
        saved_at, saved = notebook.stat().st_mtime, read_json(notebook).get("cells")
    except OSError:
        saved_at, saved = 0, None
    if isinstance(saved, list) and any(str(dig(cell, "id")) in runs.latest for cell in saved):
        return layout_of(saved, saved_at, exercise, runs)
    return layout_of(released, 0, exercise, runs)


def layout_of(cells: list[Any], saved_at: float, exercise: str, runs: Runs) -> Layout:
    code = [cell for cell in cells if dig(cell, "cell_type") == "code"]
    places = {str(dig(cell, "id")): place for place, cell in enumerate(code)}
    sources = {str(dig(cell, "id")): _source(cell) for cell in code}
    sources |= {cell: run.source for cell, run in runs.latest.items() if run.started > saved_at}
    for cell, noticed in runs.deleted.items():
        if noticed > saved_at:
            sources.pop(cell, None)
    grade_ids = [dig(cell, "metadata", "nbgrader", "grade_id") for cell in code]
    bounds = [
        places.get(key, grade_ids.index(key) if key in grade_ids else -1)
        for key in (f"{exercise}-setup", exercise)
    ]
    if -1 in bounds:
        return Layout({cell: run.source for cell, run in runs.latest.items()}, {})
    return Layout(sources, places, bounds[0], bounds[1], is_saved=bool(saved_at))


def _source(cell: Any) -> str:
    source = dig(cell, "source", default="")
    return "".join(map(str, source)) if isinstance(source, list) else str(source)
