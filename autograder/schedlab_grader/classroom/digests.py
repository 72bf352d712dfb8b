"""Digests of what a score rests on, by which a later change is noticed."""

import hashlib
import json

from nbformat import NotebookNode

from schedlab_grader.marking.repair import grade_id, is_answer, is_graded
from schedlab_grader.notebooks.build import is_given_to_everyone


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def files_digest(data: bytes, *folders: dict[str, bytes]) -> str:
    parts = [(name, hashlib.sha256(f[name]).hexdigest()) for f in folders for name in sorted(f)]
    return hashlib.sha256(data + json.dumps(parts).encode()).hexdigest()


def scored_cells(notebook: NotebookNode) -> list[NotebookNode]:
    """Tests, graded answers and tasks."""
    return [
        cell
        for cell in notebook.cells
        if is_graded(cell) or cell.metadata.get("nbgrader", {}).get("task")
    ]


def points_of(notebook: NotebookNode) -> dict[str, float]:
    return {grade_id(cell): float(cell.metadata.nbgrader.points) for cell in scored_cells(notebook)}


def tests_digest(notebook: NotebookNode) -> str:
    """Of the points and the test cells. A submission has the same one as its master."""
    cells = scored_cells(notebook)
    tests = [cell.source for cell in cells if cell.cell_type == "code" and not is_answer(cell)]
    tests += [grade_id(cell) for cell in cells if is_given_to_everyone(cell)]
    return text_digest(json.dumps([points_of(notebook), tests], sort_keys=True))
