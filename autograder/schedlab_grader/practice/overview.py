"""How far a student is in each lab of a folder, going by the notebooks that they really have."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from schedlab.backends.home import read_json
from schedlab.rules.objects import dig
from schedlab_grader.notebooks.text import as_text
from schedlab_grader.practice.progress import cells_of, is_number, read_progress


@dataclass(frozen=True)
class LabProgress:
    lab: str
    notebook: Path
    title: str
    minutes: str
    passed: int
    exercises: int
    score: float
    max_score: float
    # Where they left off: the exercise's id, its heading, and the time.
    place: str
    heading: str
    seen: float

    @property
    def is_done(self) -> bool:
        return self.passed == self.exercises > 0


def candidates(folder: Path) -> list[Path]:
    """Where two are of one lab, the later one counts: that in the folder of the lab's name."""
    paths = [path for path in folder.glob("*/*.ipynb") if not path.parent.name.startswith(".")]
    paths.sort(key=lambda path: (path.stem == path.parent.name, path))
    return [*folder.glob("*.ipynb"), *paths]


def overview(folder: Path) -> list[LabProgress]:
    found = {}
    for path in candidates(folder):
        notebook = read_json(path)
        # A copy under another name, such as the one that an update keeps, is left out.
        if dig(notebook, "metadata", "schedlab", "lab") == path.stem:
            found[path.stem] = _lab_progress(path, notebook)
    return [found[lab] for lab in sorted(found)]


def _lab_progress(path: Path, notebook: dict[str, Any]) -> LabProgress:
    progress, cells = read_progress(path.parent, path.stem, notebook), cells_of(notebook)
    graded = {as_text(dig(cell, "metadata", "nbgrader", "grade_id")): cell for cell in cells}
    points = {
        key: worth
        for key, cell in graded.items()
        if dig(cell, "metadata", "schedlab", "role") == "test"
        and is_number(worth := dig(cell, "metadata", "nbgrader", "points"))
    }
    scores = {key: min(worth, progress.best.get(key, 0)) for key, worth in points.items()}
    prose = (as_text(cell.get("source")) for cell in cells if cell.get("cell_type") == "markdown")
    opening = next((text for text in prose if text.startswith("# ")), f"# {path.stem}")
    minutes = re.search(r"(\d+) minutes", opening)
    heading = as_text(dig(graded, f"{progress.place}-heading", "source")).partition("\n")[0]
    return LabProgress(
        lab=path.stem,
        notebook=path,
        title=opening.partition("\n")[0].removeprefix("# ").strip(),
        minutes=minutes[1] if minutes else "",
        passed=sum(scores[key] >= worth for key, worth in points.items()),
        exercises=len(points),
        score=sum(scores.values()),
        max_score=sum(points.values()),
        place=progress.place if heading else "",
        heading=re.sub(r" \([\d.]+ points?\)$", "", heading.lstrip("# ").strip()),
        seen=progress.seen,
    )


def last_worked_on(labs: list[LabProgress]) -> LabProgress | None:
    """Or, if that lab is done, the next one that is not."""
    begun = [lab for lab in labs if lab.place]
    if not begun:
        return None
    position = labs.index(max(reversed(begun), key=lambda lab: lab.seen))
    return next((lab for lab in labs[position:] + labs[:position] if not lab.is_done), None)
