"""A lab's exercises, as its `exercises.py` declares them."""

import inspect
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from schedlab.backends.spec import DEFAULT_WORKERS, ClusterSpec
from schedlab.errors import InputError
from schedlab.kube.cluster import Cluster
from schedlab_grader.exercises.dice import Dice
from schedlab_grader.exercises.dumps import read_copy
from schedlab_grader.exercises.expect import Expect
from schedlab_grader.exercises.namespaces import run_in
from schedlab_grader.exercises.pools import Pool, blueprint_of, plain_blueprint

T = TypeVar("T")
_BETWEEN_WORDS = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


@dataclass(frozen=True)
class Exercise:
    """An exercise. If it has `draw`, this is its seed-0 variant, unless made by `with_seed`."""

    id: str
    title: str
    points: float
    hints: list[str]
    explanation: str
    scene: Callable[[Cluster], None]
    check: Callable[[Expect], None]
    # For a prediction: the experiment that is run once the student has committed to an answer.
    trial: Callable[[Cluster], None] | None
    spec: ClusterSpec
    # A drill has these: 1 to 3, and "LAB#Heading".
    level: int = 0
    lesson: str = ""
    # What was drawn, and from what. None in a fixed exercise.
    values: Mapping[str, Any] | None = None
    declared: type | None = None
    # Where the scene makes its objects, and where the check looks for them.
    namespace: str = "default"

    @property
    def is_drawn(self) -> bool:
        return self.values is not None

    def with_seed(self, seed: int, *, names_of: int | None = None) -> "Exercise":
        if self.declared is None:
            return self
        dice = Dice(f"{self.id} {seed}", None if names_of is None else f"{self.id} {names_of}")
        return _exercise(self.declared, self.id, self.points, self.spec, dice)

    def fill(self, text: str) -> str:
        """Fill in this variant's values. A fixed exercise's text is returned as it is."""
        return _filled(self.id, text, self.values)


def _filled(key: str, text: str, values: Mapping[str, Any] | None) -> str:
    if values is None:
        return text
    from schedlab_grader.exercises.placeholders import fill

    try:
        return fill(text, values)
    except Exception as error:
        raise InputError(
            f"A text of {key} cannot be filled in: {str(error).rstrip('.')}. "
            f"Fix it, or set that value in draw. It begins: {text[:60]!r}"
        ) from error


def _exercise(declared: type, key: str, points: float, spec: ClusterSpec, dice: Dice) -> Exercise:
    instance, values = declared(), None
    if hasattr(instance, "draw"):
        try:
            instance.draw(dice)
        except Exception as error:
            raise InputError(f"{declared.__name__}.draw failed: {error!r}. Fix it.") from error
        values = vars(instance)
    scene: Callable[[Cluster], None] = getattr(instance, "scene", lambda cluster: None)
    trial = getattr(instance, "trial", None)
    if (namespace := dice.drawn_namespace) != "default":
        scene = partial(run_in, namespace, scene)
        trial = trial and partial(run_in, namespace, trial)
    return Exercise(
        id=key,
        title=(declared.__doc__ or declared.__name__).strip().splitlines()[0].rstrip("."),
        points=points,
        hints=[_filled(key, hint, values) for hint in getattr(instance, "hints", [])],
        explanation=_filled(key, inspect.cleandoc(getattr(instance, "explanation", "")), values),
        scene=scene,
        check=instance.check,
        trial=trial,
        spec=spec,
        # From the class, since a draw may use these names for values of its own.
        level=getattr(declared, "level", 0),
        lesson=getattr(declared, "lesson", ""),
        values=values,
        declared=None if values is None else declared,
        namespace=namespace,
    )


def as_simulated(spec: ClusterSpec) -> ClusterSpec:
    """Return a spec with the same nodes, which kind refuses."""
    return replace(spec, blueprint=spec.blueprint or plain_blueprint(spec.node_names))


class Lab:
    """A lab's exercises, and its nodes. The attribute `workers` lists the workers' names.

    Give a number of `workers`, or node `pools`, or the name of a `dump` in the lab's folder.
    With `simulated`, plain workers need the embedded backend, as pools and dumps always do.
    """

    def __init__(
        self,
        *,
        workers: int = DEFAULT_WORKERS,
        pools: Sequence[Pool] | None = None,
        dump: str | None = None,
        simulated: bool = False,
    ) -> None:
        if (workers != DEFAULT_WORKERS) + (pools is not None) + (dump is not None) > 1:
            raise InputError("Give Lab only one of workers, pools and dump.")
        blueprint = None if pools is None else blueprint_of(pools)
        # The notes say what the copy of the dump lacks.
        self.dump, self.notes = dump, list[str]()
        if dump is not None:
            caller = sys._getframe(1).f_globals.get("__file__", "")  # noqa: SLF001
            blueprint, self.notes = read_copy(Path(caller).parent, dump)
        spec = ClusterSpec(workers=workers, blueprint=blueprint)
        self.spec = as_simulated(spec) if simulated else spec
        self.workers = self.spec.worker_names
        self.exercises: dict[str, Exercise] = {}

    def exercise(self, *, points: float, id: str | None = None) -> Callable[[type[T]], type[T]]:
        """Register a class with `check`, and usually a docstring, hints and a `scene`.

        The id is the class's name in lower case with dashes. Gradebooks keep it, so pass `id`
        if you rename the class. With `draw(self, dice)`, the exercise has variants.
        """

        def register(declared: type[T]) -> type[T]:
            name = declared.__name__
            key = id or _BETWEEN_WORDS.sub("-", name).lower()
            if not re.fullmatch(r"[a-z0-9-]+", key) or key in self.exercises:
                raise InputError(f'{name} needs an id of its own, of a-z, 0-9 and -, not "{key}".')
            if points <= 0 or not hasattr(declared, "check"):
                raise InputError(f"{name} needs points above 0 and a check(self, expect) method.")
            dice = Dice(f"{key} 0")
            self.exercises[key] = _exercise(declared, key, points, self.spec, dice)
            return declared

        return register
