"""The one reading of a notebook's metadata: each cell's role, exercise and points.

The notebook may be JSON of any shape, from any release. To change it, write to a `node`, and read
it again.
"""

import hashlib
import math
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from schedlab.files import Format
from schedlab.rules.objects import dig
from schedlab_grader.notebooks.migrations import release_1_digests, without_reopening

# Stored in each notebook, as metadata.schedlab.format.
FORMAT = Format(1)


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value) and value >= 0


def as_text(value: object) -> str:
    """Join a notebook's text, which may be a list of lines, and replace what UTF-8 cannot hold."""
    lines = value if isinstance(value, list) else [value]
    text = "".join(line for line in lines if isinstance(line, str))
    return text.encode(errors="replace").decode()


def cell_digest(source: str) -> str:
    """Return the digest by which a merge tells a cell as it was built from an edited one."""
    return hashlib.sha256("\n".join(source.strip().splitlines()).encode()).hexdigest()[:10]


def _object(parent: object, *path: str) -> dict[str, Any]:
    return found if isinstance(found := dig(parent, *path), dict) else {}


def _objects(value: object) -> list[Any]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


class Cell:
    def __init__(self, node: Any) -> None:
        theirs, ours = _object(node, "metadata", "nbgrader"), _object(node, "metadata", "schedlab")
        self.node = node
        self.id, self.grade_id = as_text(node.get("id")), as_text(theirs.get("grade_id"))
        self.kind, self.source = as_text(node.get("cell_type")), as_text(node.get("source"))
        self.attachments = _object(node, "attachments")
        # "setup", "answer" or "test". Both are empty for any other cell.
        self.role, self.exercise = as_text(ours.get("role")), as_text(ours.get("exercise"))
        self.is_code = self.kind == "code"
        self.is_answer = bool(theirs.get("solution"))
        self.is_graded = bool(theirs.get("grade"))
        self.is_task = bool(theirs.get("task"))
        # nbgrader adds this when it generates an assignment.
        self.checksum = as_text(theirs.get("checksum"))
        self.points: float = theirs["points"] if is_number(theirs.get("points")) else 0
        self.has_points = is_number(theirs.get("points"))
        # Releases 1 and 2 did not store the lab's own points.
        self.lab_points = ours["lab_points"] if is_number(ours.get("lab_points")) else self.points
        self.is_given_to_everyone = bool(ours.get("full_marks"))
        # True for a starter that marking put in place of a deleted answer cell.
        self.is_restored = bool(ours.get("restored"))
        # What students get, where the source has a solution or hidden tests.
        self.starter = as_text(ours["starter"]) if "starter" in ours else None
        self.released = as_text(ours["released"]) if "released" in ours else None
        # What `lab.setup` and `lab.check` have left in the saved outputs.
        outputs = _objects(node.get("outputs"))
        self.stamps = [_object(output, "metadata", "schedlab") for output in outputs]

    @property
    def is_setup_or_test(self) -> bool:
        return self.role in ("setup", "test")

    @property
    def text(self) -> str:
        """The source, spelt the same whichever release wrote the cell."""
        return without_reopening(self.source.strip())

    @cached_property
    def digest(self) -> str:
        """The digest of the source or, in a solved answer cell, of its starter."""
        return cell_digest(self.source if self.starter is None else self.starter)


class Notebook:
    def __init__(self, node: Mapping[str, Any]) -> None:
        self._ours = ours = _object(node, "metadata", "schedlab")
        self.node: Any = node
        self.cells = [Cell(cell) for cell in _objects(node.get("cells"))]
        self.lab, self.is_exam = as_text(ours.get("lab")), bool(ours.get("exam"))
        # "start" or "drills", in the two notebooks that hold no lab.
        self.page = as_text(ours.get("page"))
        self.kernel = as_text(dig(node, "metadata", "kernelspec", "name"))
        self.stored_digests: dict[str, str] = _object(ours, "given")
        self.by_grade_id = {cell.grade_id: cell for cell in self.cells if cell.grade_id}
        # By exercise, in the notebook's order.
        self.tests = {cell.exercise: cell for cell in self.cells if cell.role == "test"}

    def require_known_format(self) -> None:
        if is_number(version := self._ours.get("format", 1)) and version > FORMAT.version:
            raise FORMAT.newer("The notebook", version)

    @cached_property
    def likely_lab(self) -> str:
        """The lab's name. If a front end has removed the metadata, it is read from the code."""
        code = "\n".join(cell.source for cell in self.cells)
        opened = re.search(r"""open_lab\(["']([\w-]+)""", code)
        return self.lab or (opened[1] if opened else "")

    @property
    def first_digests(self) -> dict[str, str]:
        """By cell id, the digest of each cell as it was built."""
        return self.stored_digests or release_1_digests(self.likely_lab)

    @property
    def papers(self) -> list[str]:
        """The students whose tasks an exam's saved set-up cells show."""
        students = (as_text(stamp.get("paper")) for cell in self.cells for stamp in cell.stamps)
        return list(dict.fromkeys(filter(None, students)))

    @property
    def points(self) -> dict[str, float]:
        """By grade id, the points of each test, graded answer and task."""
        scored = (cell for cell in self.cells if cell.is_graded or cell.is_task)
        return {cell.grade_id: float(cell.points) for cell in scored}

    @property
    def given_to_everyone(self) -> set[str]:
        return {key for key, test in self.tests.items() if test.is_given_to_everyone}

    def heading(self, exercise: str) -> Cell | None:
        return self.by_grade_id.get(f"{exercise}-heading")

    def exercise_code(self) -> dict[str, list[str]]:
        """Return, by exercise, the source of each code cell between its set-up and its test."""
        found: dict[str, list[str]] = {}
        current: list[str] = []
        for cell in self.cells:
            if cell.is_setup_or_test:
                current = found.setdefault(cell.exercise, []) if cell.role == "setup" else []
            elif cell.is_code:
                current.append(cell.source)
        return found

    def exercise_numbers(self) -> dict[str, int]:
        """Return the numbers that students saw in the headings. A dropped exercise leaves a gap."""
        numbers: dict[str, int] = {}
        for key in self.tests:
            heading = self.heading(key)
            written = re.match(r"[^\d(:]*(\d+)", heading.source) if heading else None
            numbers[key] = int(written[1]) if written else max(numbers.values(), default=0) + 1
        return numbers
