"""A student's folder, with one notebook a lab."""

from pathlib import Path

import nbformat

from schedlab.backends.home import write_private
from schedlab.errors import InputError
from schedlab_grader.notebooks.handout import build_handout
from schedlab_grader.notebooks.source import LabSource


def write_new(path: Path, text: str) -> bool:
    """Write a file that does not exist yet. A full disk leaves no half of one to pass as work."""
    if path.exists() or path.is_symlink():
        return False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            try:
                file.write(text)
                file.flush()
            except OSError:
                path.unlink()
                raise
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Choose another folder."
        ) from error
    return True


def replace_file(path: Path, text: str) -> None:
    """All of it or none."""
    try:
        write_private(path, text.encode(), path.stat().st_mode & 0o777 if path.exists() else 0o666)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. It is as it was.") from error


def notebook_path(lab: LabSource, folder: Path) -> Path:
    return folder / lab.name / f"{lab.name}.ipynb"


def write_lab(lab: LabSource, folder: Path, *, solutions: bool = False) -> tuple[Path, bool]:
    """Write `folder`/<lab>/<lab>.ipynb if it is missing. Return its path, and whether it was."""
    path = notebook_path(lab, folder)
    if path.exists():
        return path, False
    return path, write_new(path, nbformat.writes(build_handout(lab, solutions=solutions)) + "\n")
