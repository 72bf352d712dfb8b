"""A lab's exercises, as its `exercises.py` declares them."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from schedlab.backends.spec import DEFAULT_WORKERS, ClusterSpec
from schedlab.errors import InputError
from schedlab.kube.cluster import Cluster
from schedlab_grader.exercises.expect import Expect

T = TypeVar("T")
_BETWEEN_WORDS = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


@dataclass(frozen=True)
class Exercise:
    id: str
    title: str
    points: float
    hints: list[str]
    explanation: str
    scene: Callable[[Cluster], None]
    check: Callable[[Expect], None]
    # For a prediction: the experiment that is run once the student has committed to an answer.
    trial: Callable[[Cluster], None] | None


class Lab:
    """`workers` is how many the cluster has. The attribute of that name lists them."""

    def __init__(self, *, workers: int = DEFAULT_WORKERS) -> None:
        self.workers = ClusterSpec(workers=workers).worker_names
        self.exercises: dict[str, Exercise] = {}

    def exercise(self, *, points: float, id: str | None = None) -> Callable[[type[T]], type[T]]:
        """Register a class with `check`, and usually a docstring, hints and a `scene`.

        The id is the class's name in lower case with dashes. Gradebooks keep it, so pass `id`
        if you rename the class.
        """

        def register(declared: type[T]) -> type[T]:
            name = declared.__name__
            key = id or _BETWEEN_WORDS.sub("-", name).lower()
            instance = declared()
            if not re.fullmatch(r"[a-z0-9-]+", key) or key in self.exercises:
                raise InputError(f'{name} needs an id of its own, of a-z, 0-9 and -, not "{key}".')
            if points <= 0 or not hasattr(instance, "check"):
                raise InputError(f"{name} needs points above 0 and a check(self, expect) method.")
            self.exercises[key] = Exercise(
                id=key,
                title=(declared.__doc__ or name).strip().splitlines()[0].rstrip("."),
                points=points,
                hints=list(getattr(instance, "hints", [])),
                explanation=inspect.cleandoc(getattr(instance, "explanation", "")),
                scene=getattr(instance, "scene", lambda cluster: None),
                check=instance.check,
                trial=getattr(instance, "trial", None),
            )
            return declared

        return register
