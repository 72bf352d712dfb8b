"""A notebook's marking scheme: which exercises it asks, and what each is worth.

An instructor may change a lab's points, drop an exercise or give it to everyone. The notebook's
test cells say so. A check scores in the lab's own points, and is converted here.
"""

import re
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

from schedlab.rules.objects import dig
from schedlab_grader.exercises.lab import Exercise
from schedlab_grader.exercises.points import points_text
from schedlab_grader.exercises.results import Outcome, Result
from schedlab_grader.notebooks.text import as_text, cells_of, is_number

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


def worth_of(test: Mapping[str, Any]) -> Worth:
    points, own = dig(test, "metadata", "nbgrader", "points"), dig(test, "metadata", "schedlab")
    lab_points = own["lab_points"] if is_number(dig(own, "lab_points")) else points
    return Worth(points, lab_points, bool(dig(own, "full_marks")))


def scheme_of(notebook: Mapping[str, Any]) -> dict[str, Worth]:
    """Return each exercise that has a test cell. The notebook may be plain JSON from any file."""
    return {
        _exercise_of(cell): worth_of(cell)
        for cell in cells_of(notebook)
        if dig(cell, "metadata", "schedlab", "role") == "test"
        and is_number(dig(cell, "metadata", "nbgrader", "points"))
    }


def scheme_for(exercises: Mapping[str, Exercise], notebook: Mapping[str, Any]) -> dict[str, Worth]:
    """Return the exercises that the notebook asks. The lab's points stand in for a lost cell's."""
    stated, present = scheme_of(notebook), set(map(_exercise_of, cells_of(notebook)))
    asked = [key for key in exercises if key in present] or list(exercises)
    own = {key: Worth(one.points, one.points) for key, one in exercises.items()}
    return {key: replace(stated.get(key, own[key]), lab_points=own[key].points) for key in asked}


def with_scheme(built: Any, scheme: Mapping[str, Worth]) -> Any:
    """Return a copy of a newly built notebook that has this scheme."""
    copy, dropped = deepcopy(built), cell_ids(scheme_of(built).keys() - scheme.keys())
    copy.cells = [cell for cell in copy.cells if _grade_id(cell) not in dropped]
    for key, worth in scheme.items():
        set_worth(copy, key, worth)
    return copy


def set_worth(notebook: Any, exercise: str, worth: Worth) -> None:
    """Write it into the exercise's test cell and heading."""
    cells = {_grade_id(cell): cell for cell in notebook.cells}
    test, heading = cells[exercise].metadata, cells[f"{exercise}-heading"]
    test.nbgrader.points, test.schedlab.lab_points = worth.points, worth.lab_points
    heading.source = heading_with_points(heading.source, worth.points)
    test.schedlab.pop("full_marks", None)
    if worth.is_given:
        test.schedlab.full_marks = True


def heading_with_points(heading: str, points: float) -> str:
    return re.sub(r"\([\d.]+ points?\)", f"({points_text(points)})", heading)


def cell_ids(exercises: Iterable[str]) -> set[str]:
    """Return the nbgrader ids of all these exercises' cells."""
    return {f"{key}{part}" for key in exercises for part in _PARTS}


def _exercise_of(cell: Mapping[str, Any]) -> str:
    return as_text(dig(cell, "metadata", "schedlab", "exercise"))


def _grade_id(cell: Mapping[str, Any]) -> str:
    return as_text(dig(cell, "metadata", "nbgrader", "grade_id"))
