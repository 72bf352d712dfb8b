"""Exercises, checks and marking for schedlab.

A notebook needs `open_lab` or `open_drills`. A lab's `exercises.py` needs `Lab`, `Expect` and, for
variants, `Dice`, or for nodes of its own, `Pool`. Its `experiment.py` needs `Experiment`.
Scenes may use the module `builders`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from schedlab_grader.drills.notebook import open_drills
    from schedlab_grader.exercises.dice import Dice
    from schedlab_grader.exercises.expect import Expect
    from schedlab_grader.exercises.experiment import Experiment
    from schedlab_grader.exercises.lab import Lab
    from schedlab_grader.exercises.pools import Pool
    from schedlab_grader.practice import open_lab

__all__ = ["Dice", "Expect", "Experiment", "Lab", "Pool", "open_drills", "open_lab"]

_LAZY = {
    "Dice": "exercises.dice",
    "Expect": "exercises.expect",
    "Experiment": "exercises.experiment",
    "Lab": "exercises.lab",
    "Pool": "exercises.pools",
    "open_drills": "drills.notebook",
    "open_lab": "practice",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'schedlab_grader' has no attribute {name!r}")
        return getattr(import_module(f"schedlab_grader.{_LAZY[name]}"), name)
