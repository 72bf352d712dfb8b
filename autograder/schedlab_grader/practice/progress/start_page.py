"""The first page that a student sees. It is a notebook, since JupyterLab shows those rendered."""

import re
from pathlib import Path
from urllib.parse import quote

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell, new_notebook

from schedlab.errors import InputError
from schedlab.files import replace_file
from schedlab_grader.exercises.points import score_text
from schedlab_grader.notebooks.build import KERNEL
from schedlab_grader.notebooks.cells import cell_digest
from schedlab_grader.notebooks.migrations import OLD_START_PAGE_DIGESTS
from schedlab_grader.practice.progress.overview import LabProgress, last_worked_on, overview

START_PAGE = "start-here.ipynb"

_WELCOME = """\
# Kubernetes scheduling, by experiment

Each lab is a notebook with a practice cluster and a real Kubernetes scheduler.
You cannot break anything that matters. Open a lab, and run its cells from the top with
**Shift+Enter**."""
_TIPS = """\
**[Drills](drills.ipynb)** give you a new task each time, for when you have finished a lab.

- Every exercise has a **set-up** cell, an **answer** cell and a **check** cell. Run them in that
  order. Run the set-up cell again to start over.
- Work in one lab at a time: they share the cluster.
- In a cell, kubectl is `!kubectl`. In a terminal (File → New → Terminal), type
  `schedlab kubectl`, which can only ever reach the practice cluster."""
_UPDATE = """\
**There is an update to {labs}.** It keeps your answers, your own cells and a copy of each old
notebook. Close any open lab, run this in a terminal (File → New → Terminal), and reload the page:

    {command}"""
_OUR_CELLS = ("introduction", "update", "labs", "tips")


def _link(text: str, lab: LabProgress, folder: Path, exercise: str = "") -> str:
    address = quote(lab.notebook.relative_to(folder).as_posix())
    if exercise:
        address += f"#cell-id={quote(f'{exercise}-heading'[-64:])}"
    plain = re.sub(r"[][\\`*_|<>&$~]", lambda sign: f"&#{ord(sign[0])};", text)
    return f"[{plain}]({address})"


def progress_markdown(folder: Path) -> str:
    try:
        labs = overview(folder)
    except InputError as error:
        return f"Your progress cannot be shown.\n\n    {error}"
    lines = []
    if lab := last_worked_on(labs):
        where = f"{lab.title}, {lab.heading}" if lab.place else lab.title
        lines += [f"**Continue with {_link(where, lab, folder, lab.place)}**", ""]
    lines += [
        "| Lab | Minutes | Passed | Points | Left off at |",
        "| :-- | --: | --: | --: | :-- |",
    ]
    for lab in labs:
        place = _link(lab.heading.partition(":")[0], lab, folder, lab.place) if lab.place else ""
        lines.append(
            f"| {_link(lab.title, lab, folder)} | {lab.minutes} | {lab.passed} of {lab.exercises} "
            f"| {score_text(lab.score)} of {score_text(lab.max_score)} "
            f"| {'✓ done' if lab.is_done else place} |"
        )
    return "\n".join(lines)


def update_notice(labs: str, command: str) -> str:
    return _UPDATE.format(labs=labs, command=command)


def write_start_page(folder: Path, notice: str = "") -> None:
    """Write the start page's locked cells afresh, and keep any that the student has added."""
    path = folder / START_PAGE
    texts = (_WELCOME, notice, progress_markdown(folder), _TIPS)
    locked = {"editable": False, "deletable": False}
    cells = [
        new_markdown_cell(text, id=key, metadata=nbformat.from_dict(locked))
        for key, text in zip(_OUR_CELLS, texts, strict=True)
        if text
    ]
    # With no kernel named, JupyterLab would ask for one.
    page = new_notebook(metadata=nbformat.from_dict({"kernelspec": KERNEL}))
    if path.exists():
        try:
            page = nbformat.read(path, 4)
        except (OSError, ValueError, AttributeError, nbformat.ValidationError) as error:
            raise InputError(f"Cannot read {path}. Move it away, and try again.") from error
    cells += [cell for cell in page.cells if not _is_ours(cell)]
    if cells != page.cells:
        from ipykernel.ipkernel import IPythonKernel

        # JupyterLab would add the language, and then ask to save a page that nobody has edited.
        page.metadata.update(schedlab={"page": "start"}, language_info=IPythonKernel.language_info)
        page.cells = cells
        replace_file(path, nbformat.writes(page) + "\n")


def _is_ours(cell: NotebookNode) -> bool:
    prose = re.sub(r"(?m)^\| \[.*\n", "", cell.source)
    return cell.get("id") in _OUR_CELLS or cell_digest(prose) in OLD_START_PAGE_DIGESTS
