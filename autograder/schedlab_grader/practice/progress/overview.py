"""How far a student is in each lab of a folder, going by the notebooks that they really have."""

import re
from dataclasses import dataclass
from pathlib import Path

from schedlab_grader.exercises.points import rounded
from schedlab_grader.notebooks.cells import Notebook
from schedlab_grader.notebooks.reading import peek_at
from schedlab_grader.notebooks.scheme import scheme_of
from schedlab_grader.practice.progress.store import read_progress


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
    paths = [path for path in folder.glob("*/*.ipynb") if not path.parent.name.startswith(".")]
    # An update keeps the old notebook under such a name.
    return [
        path for path in (*folder.glob("*.ipynb"), *paths) if ".before-update-" not in path.name
    ]


def overview(folder: Path) -> list[LabProgress]:
    """Return each lab's progress, from the notebook in its own folder or else the newest."""
    found = []
    for path in candidates(folder):
        notebook = peek_at(path)
        if lab := notebook.lab:
            notebook.require_known_format()
            found.append(((lab, path.parent.name == lab, path.stat().st_mtime_ns, path), notebook))
    chosen = {lab: (path, notebook) for (lab, _, _, path), notebook in sorted(found)}
    return [_lab_progress(lab, *chosen[lab]) for lab in chosen]


def _lab_progress(lab: str, path: Path, notebook: Notebook) -> LabProgress:
    progress, scheme = read_progress(path.parent, lab, notebook), scheme_of(notebook)
    scores = progress.scores(scheme)
    prose = (cell.source for cell in notebook.cells if cell.kind == "markdown")
    opening = next((text for text in prose if text.startswith("# ")), f"# {lab}")
    minutes = re.search(r"(\d+) minutes", opening)
    cell = notebook.heading(progress.place)
    heading = cell.source.partition("\n")[0] if cell else ""
    return LabProgress(
        lab=lab,
        notebook=path,
        title=opening.partition("\n")[0].removeprefix("# ").strip(),
        minutes=minutes[1] if minutes else "",
        passed=sum(rounded(score) >= rounded(scheme[key].points) for key, score in scores.items()),
        exercises=len(scheme),
        score=sum(scores.values()),
        max_score=sum(worth.points for worth in scheme.values()),
        place=progress.place if heading else "",
        heading=re.sub(r" \([\d.]+ points?\)$", "", heading.lstrip("# ").strip()),
        seen=progress.seen,
    )


def last_worked_on(labs: list[LabProgress]) -> LabProgress | None:
    """Return the lab last worked on or, if that is done, the next one that is not."""
    begun = [lab for lab in labs if lab.place]
    if not begun:
        return None
    position = labs.index(max(reversed(begun), key=lambda lab: lab.seen))
    return next((lab for lab in labs[position:] + labs[:position] if not lab.is_done), None)
