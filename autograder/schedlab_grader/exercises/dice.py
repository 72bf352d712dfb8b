"""Seeded draws. A student's paper rests on them, so neither they nor the words may ever change.

Python's `random` keeps only `random()` the same between versions, so these use a hash instead.
"""

import hashlib
from collections.abc import Collection, Iterable
from typing import TypeVar

T = TypeVar("T")

# None is part of another, or of a word that Kubernetes uses.
_NAMES = """
    acorn albatross almond anvil apricot aspen badger bagel bamboo banjo beacon bison bramble
    cactus canoe cedar cello cherry cobalt comet condor coral cricket dingo dolphin dynamo ember
    falcon fennel ferret fjord galaxy garnet gecko ginger glacier harbor hazel heron ibex indigo
    jackal jasmine juniper kayak kestrel kiwi koala lagoon lantern lemur lilac llama lotus magnet
    mango maple marble meadow nectar nutmeg ocelot olive orchid osprey otter panda papaya pebble
    pelican pepper piano puffin quartz quince raven rocket saffron salmon sparrow spruce tango
    thistle tiger topaz toucan tulip tundra velvet violet walnut walrus willow wombat yarrow zebra
""".split()  # noqa: SIM905
_DEPARTMENTS = """
    billing catalog checkout delivery finance legal media orders payroll sales search support
""".split()  # noqa: SIM905


class Dice:
    """Passed to an exercise's `draw`. The same seed gives the same draws everywhere.

    Names have a seed of their own, so that a proof can vary all else and keep them.
    """

    def __init__(self, seed: str, names_seed: str | None = None) -> None:
        self._seed, self._throws = seed, 0
        self._names_seed = f"names {names_seed or seed}"
        self._unused: list[str] | None = None
        self.drawn_namespace = "default"

    def between(self, low: int, high: int) -> int:
        """A whole number, from `low` up to and including `high`."""
        if high < low:
            raise ValueError("there is nothing to draw from")
        self._throws += 1
        digest = hashlib.sha256(f"{self._throws} {self._seed}".encode()).digest()
        return low + int.from_bytes(digest) % (high - low + 1)

    def sample(self, options: Iterable[T], count: int) -> list[T]:
        """`count` different ones, in a drawn order."""
        if isinstance(options, set | frozenset):
            raise TypeError("a set has no steady order, so draw from sorted(...) of it")
        left = list(options)
        return [left.pop(self.between(0, len(left) - 1)) for _ in range(count)]

    def choice(self, options: Iterable[T]) -> T:
        return self.sample(options, 1)[0]

    def shuffled(self, options: Collection[T]) -> list[T]:
        return self.sample(options, len(options))

    def names(self, count: int) -> list[str]:
        """Plain words, for pods, teams and the like. No word comes twice."""
        if self._unused is None:
            self._unused = Dice(self._names_seed).shuffled(_NAMES)
        return [self._unused.pop() for _ in range(count)]

    def name(self) -> str:
        return self.names(1)[0]

    def namespace(self) -> str:
        """Give the exercise a namespace of its own, and return its name. No other draw shifts."""
        dice = Dice(f"namespace {self._names_seed}")
        self.drawn_namespace = f"{dice.choice(_DEPARTMENTS)}-{dice.between(10, 99)}"
        return self.drawn_namespace
