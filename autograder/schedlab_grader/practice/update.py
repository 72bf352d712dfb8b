"""Brings a student's notebook up to the current lab, with their work. The old file is kept."""

import secrets
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

import nbformat
from nbformat import NotebookNode, from_dict
from nbformat.v4 import new_markdown_cell

from schedlab.errors import InputError
from schedlab.files import replace_file
from schedlab.rules.objects import dig
from schedlab.wording import counted
from schedlab_grader.notebooks.cells import Cell, Notebook, cell_digest
from schedlab_grader.notebooks.handout import build_handout
from schedlab_grader.notebooks.matching import match_cells
from schedlab_grader.notebooks.merge import Pair, merge
from schedlab_grader.notebooks.reading import parse_notebook, peek_at
from schedlab_grader.notebooks.source import LabSource
from schedlab_grader.practice.progress.store import editing_progress

_DROPPED = "*The lab no longer has the exercise that you wrote the next cell for.*"
_EDITED = "*The lab's text has changed here. The next cell is the old one, with your edits.*"
# These would make a cell of the student's pass for one of the lab's.
_LABS_OWN = ("nbgrader", "schedlab", "editable", "deletable")


def is_handed_out(path: Path) -> bool:
    """Say whether nbgrader released the notebook. An update would undo the instructor's edits."""
    return any(cell.checksum for cell in peek_at(path).cells)


def is_outdated(lab: LabSource, path: Path) -> bool:
    stored, current = peek_at(path), build_handout(lab).metadata.schedlab
    stored.require_known_format()
    same_files = dig(stored.node, "metadata", "schedlab", "handout") == current.get("handout")
    return not ((same_files and stored.stored_digests == current.given) or is_handed_out(path))


def update(lab: LabSource, path: Path) -> str:
    """Return what was carried over, and where the old file is. A refusal changes nothing."""
    try:
        old = parse_notebook(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    built = build_handout(lab, solutions=any(cell.starter is not None for cell in old.cells))
    new = Notebook(built)
    pairs = merge(old, new, old.first_digests, match_cells(old, new))
    built.cells, kept = _with_students_work(pairs, new)
    if isinstance(theirs := old.node.get("metadata"), dict):
        # A widget's saved state would belong to outputs that have gone.
        built.metadata.update({k: v for k, v in theirs.items() if k not in ("schedlab", "widgets")})
    text = nbformat.writes(built) + "\n"
    with editing_progress(path.parent, lab.name, old):
        pass  # The checks' outputs are about to go, and may hold the only copy of a score.
    backup = _back_up(path)
    replace_file(path, text)
    return f"with {kept}. The old one is {backup.name}"


def _with_students_work(pairs: list[Pair], built: Notebook) -> tuple[list[NotebookNode], str]:
    """Return the cells, and what was kept. Deleted and locked cells come from the new build."""
    cells, answers, own = [], 0, 0
    for old, new, first, is_lesson in pairs:
        is_edited = old and cell_digest(old.source) not in (first, new and new.digest)
        if new:
            if old and is_edited and (new.is_answer or is_lesson):
                _overwrite(new, old)
                answers += new.is_answer
            cells.append(new.node)
        elif old:
            is_dropped = old.grade_id and old.grade_id not in built.by_grade_id
            if is_dropped and not (old.is_answer and is_edited):
                continue
            if is_dropped or is_lesson:
                cells.append(new_markdown_cell(_DROPPED if is_dropped else _EDITED))
            cells.append(_as_own(old))
            own += 1
    return cells, f"{counted(answers, 'answer')} and {counted(own, 'cell')} of your own"


def _overwrite(new: Cell, old: Cell) -> None:
    new.node.source = old.source
    if new.kind == old.kind:
        for key in old.node.keys() & {"outputs", "execution_count", "attachments"}:
            new.node[key] = from_dict(old.node[key])


def _as_own(old: Cell) -> NotebookNode:
    metadata = old.node["metadata"] if isinstance(old.node.get("metadata"), dict) else {}
    kept = {key: value for key, value in metadata.items() if key not in _LABS_OWN}
    cell: NotebookNode = from_dict(old.node | {"metadata": kept, "id": secrets.token_hex(8)})
    return cell


def _back_up(path: Path) -> Path:
    names = (f"{path.stem}.before-update-{number}{path.suffix}" for number in count(1))
    backup = next(other for other in map(path.with_name, names) if not other.exists())
    try:
        shutil.copy2(path, backup)
    except OSError as error:
        with suppress(OSError):
            backup.unlink()
        raise InputError(f"Cannot write {backup}: {error.strerror}.") from error
    return backup
