"""A notebook's marking scheme: which exercises it asks, and what each is worth.

An instructor may change a lab's points, drop an exercise or give it to everyone. The notebook's
test cells say so. A check scores in the lab's own points, and is converted here.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from schedlab.errors import InputError
from schedlab_grader.exercises.lab import Exercise
from schedlab_grader.exercises.points import points_text
from schedlab_grader.exercises.results import Outcome, Result
from schedlab_grader.notebooks.cells import Cell, Notebook

GIVEN = "Your instructor has given this exercise to everyone."
_PARTS = ("-heading", "-setup", "-task", "-answer", "")


@dataclass(frozen=True)
class Worth:
    points: float
    # What the lab itself gives for it.
    lab_points: float
    is_given: bool = False

    def scale(self, score: float, out_of: float) -> float:
        """Return the same share of these points."""
        return min(self.points, round(score / out_of * self.points, 6)) if out_of else 0

    def weigh(self, result: Result) -> Result:
        score = self.scale(result.score, result.max_score)
        return replace(result, score=score, max_score=self.points)


def given_result(exercise: str) -> Result:
    return Result(exercise, Outcome.PASSED, 1, 1, notes=[GIVEN])


def worth_of(test: Cell) -> Worth:
    return Worth(test.points, test.lab_points, test.is_given_to_everyone)


def scheme_of(notebook: Notebook) -> dict[str, Worth]:
    return {key: worth_of(test) for key, test in notebook.tests.items() if test.has_points}


def scheme_for(exercises: Mapping[str, Exercise], notebook: Notebook) -> dict[str, Worth]:
    """Return the exercises that the notebook asks. The lab's points stand in for a lost cell's."""
    stated, present = scheme_of(notebook), {cell.exercise for cell in notebook.cells}
    asked = [key for key in exercises if key in present] or list(exercises)
    own = {key: Worth(one.points, one.points) for key, one in exercises.items()}
    return {key: replace(stated.get(key, own[key]), lab_points=own[key].points) for key in asked}


def apply_scheme(notebook: Notebook, scheme: Mapping[str, Worth]) -> None:
    """Write the points into the tests and headings, and remove the exercises that have none."""
    dropped = cell_ids(notebook.tests.keys() - scheme.keys())
    notebook.node.cells = [cell.node for cell in notebook.cells if cell.grade_id not in dropped]
    for key, worth in scheme.items():
        test = notebook.tests[key].node.metadata
        test.nbgrader.points, test.schedlab.lab_points = worth.points, worth.lab_points
        test.schedlab.pop("full_marks", None)
        if worth.is_given:
            test.schedlab.full_marks = True
        if heading := notebook.heading(key):
            heading.node.source = heading_with_points(heading.source, worth.points)


def require_matching(master: Notebook, exercises: Collection[str]) -> None:
    """Refuse an assignment whose set-up and test cells do not fit the lab's exercises."""
    name, keys = master.lab, master.tests
    steps = [(cell.role, cell.exercise) for cell in master.cells if cell.is_setup_or_test]
    if unknown := [key for key in keys if key not in exercises]:
        raise InputError(
            f"The assignment has exercises that the lab {name} lacks: {', '.join(unknown)}. "
            f"Run `schedlab teach update {name}` to drop them, or put the lab back as it was."
        )
    if steps != [(role, key) for key in keys for role in ("setup", "test")]:
        raise InputError(
            f"In the assignment {name}, each exercise needs its set-up cell and then its test "
            "cell. Fix the source notebook, and generate the assignment again."
        )


def heading_with_points(heading: str, points: float) -> str:
    return re.sub(r"\([\d.]+ points?\)", f"({points_text(points)})", heading)


def cell_ids(exercises: Iterable[str]) -> set[str]:
    """Return the nbgrader ids of all these exercises' cells."""
    return {f"{key}{part}" for key in exercises for part in _PARTS}
