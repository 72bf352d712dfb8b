"""The cells that marking would run, as far as a kernel can tell: it does not see the editor."""

from dataclasses import dataclass
from pathlib import Path

from schedlab_grader.notebooks.cells import Notebook
from schedlab_grader.notebooks.reading import peek_at
from schedlab_grader.practice.watcher.runs import Runs


@dataclass(frozen=True)
class Layout:
    """Where each cell stands. One that has run but is not saved counts as inside the exercise."""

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


def read_layout(path: Path, released: Notebook, exercise: str, runs: Runs) -> Layout:
    """Read the saved notebook if this kernel is running it, and else use the released one."""
    notebook, saved_at = peek_at(path), 0.0
    if any(cell.id in runs.latest for cell in notebook.cells):
        saved_at = path.stat().st_mtime
    code = [cell for cell in (notebook if saved_at else released).cells if cell.is_code]
    places = {cell.id: place for place, cell in enumerate(code)}
    sources = {cell.id: cell.source for cell in code}
    sources |= {cell: run.source for cell, run in runs.latest.items() if run.started > saved_at}
    for deleted, noticed in runs.deleted.items():
        if noticed > saved_at:
            sources.pop(deleted, None)
    # A front end may have changed the cells' ids, or have removed their metadata.
    known = {cell.grade_id: place for place, cell in enumerate(code)} | places
    if not {f"{exercise}-setup", exercise} <= known.keys():
        return Layout({cell: run.source for cell, run in runs.latest.items()}, {})
    return Layout(sources, places, known[f"{exercise}-setup"], known[exercise], bool(saved_at))
