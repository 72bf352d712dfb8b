"""A student's folder, with one notebook a lab."""

from pathlib import Path

import nbformat

from schedlab.files import write_new
from schedlab_grader.notebooks.handout import build_handout
from schedlab_grader.notebooks.source import LabSource


def notebook_path(lab: LabSource, folder: Path) -> Path:
    return folder / lab.name / f"{lab.name}.ipynb"


def write_lab(lab: LabSource, folder: Path, *, solutions: bool = False) -> tuple[Path, bool]:
    """Write `folder`/<lab>/<lab>.ipynb if it is missing. Return its path, and whether it was."""
    path = notebook_path(lab, folder)
    if path.exists():
        return path, False
    return path, write_new(path, nbformat.writes(build_handout(lab, solutions=solutions)) + "\n")
