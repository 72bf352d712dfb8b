"""A student's folder: one notebook a lab, and a start page. Nothing in it is ever overwritten."""

from pathlib import Path

import nbformat
from nbformat.v4 import new_markdown_cell, new_notebook

from schedlab.errors import InputError
from schedlab_grader.exercises.points import score_text
from schedlab_grader.notebooks.build import KERNEL, build_notebook
from schedlab_grader.notebooks.source import STUDENT_FILES, LabSource, shipped_folder

START_PAGE = "start-here.ipynb"

_WELCOME = """\
# Kubernetes scheduling, by experiment

Each lab is a notebook with a practice cluster and a real Kubernetes scheduler.
You cannot break anything that matters. Open the first lab, and run its cells from the top with
**Shift+Enter**.

| Lab | Minutes | Exercises | Points |
| :-- | --: | --: | --: |
{rows}

- Every exercise has a **set-up** cell, an **answer** cell and a **check** cell. Run them in that
  order. Run the set-up cell again to start over.
- Work in one lab at a time: they share the cluster.
- In a cell, kubectl is `!kubectl`. In a terminal (File → New → Terminal), type
  `schedlab kubectl`, which can only ever reach the practice cluster.
"""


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


def write_lab(lab: LabSource, folder: Path, *, solutions: bool = False) -> tuple[Path, bool]:
    """Write `folder`/<lab>/<lab>.ipynb if it is missing. Return its path, and whether it was."""
    path = folder / lab.name / f"{lab.name}.ipynb"
    if path.exists():
        return path, False
    is_new = write_new(path, nbformat.writes(build_notebook(lab, solutions=solutions)) + "\n")
    if lab.folder.parent != shipped_folder():
        # The package does not have this lab, so its checks travel with the notebook.
        for source in filter(Path.exists, (lab.folder / name for name in STUDENT_FILES)):
            write_new(path.parent / "labs" / lab.name / source.name, source.read_text("utf-8"))
    return path, is_new


def write_start_page(labs: list[LabSource], folder: Path) -> Path:
    rows = [
        f"| [{lab.title}]({lab.name}/{lab.name}.ipynb) | {lab.minutes} | {len(lab.exercises)} "
        f"| {score_text(sum(exercise.points for exercise in lab.exercises.values()))} |"
        for lab in labs
    ]
    # A notebook, because JupyterLab shows it rendered; with no kernel named, it would ask for one.
    welcome = new_markdown_cell(_WELCOME.format(rows="\n".join(rows)), id="welcome")
    page = new_notebook(cells=[welcome], metadata=nbformat.from_dict({"kernelspec": KERNEL}))
    write_new(folder / START_PAGE, nbformat.writes(page) + "\n")
    return folder / START_PAGE
