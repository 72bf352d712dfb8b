"""The shape of a cluster, as one value."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from schedlab.errors import InputError
from schedlab.rules.layout import CONTROL_PLANE, WORKERS
from schedlab.rules.objects import DEFAULT_SCHEDULER, Obj, is_worker, name_of
from schedlab.wording import counted

DEFAULT_WORKERS = len(WORKERS)
MAX_WORKERS = 200
# What an object costs the whole cluster. This allows about a quarter more than the benchmark finds.
_KIB_AN_OBJECT = 40
_BYTES_A_BYTE = 24


@dataclass(frozen=True)
class Blueprint:
    """Objects to start from in place of the default nodes: node pools, or a copy of a cluster."""

    digest: str
    nodes: tuple[str, ...]
    workers: tuple[str, ...]
    is_copy: bool
    memory_mib: int
    # What the cluster's one scheduler serves beside the default profile, or in its place.
    profiles: dict[str, Obj] = field(default_factory=dict, hash=False)
    # An object's JSON on each line. It is left out of the state, which every command reads.
    lines: str = field(default="", compare=False, repr=False)

    @classmethod
    def of(cls, objects: Sequence[Obj], *, is_copy: bool) -> "Blueprint":
        lines = "\n".join(json.dumps(obj, sort_keys=True) for obj in objects)
        nodes = [obj for obj in objects if obj["kind"] == "Node"]
        return cls(
            digest=hashlib.sha256(lines.encode()).hexdigest(),
            nodes=tuple(map(name_of, nodes)),
            workers=tuple(map(name_of, filter(is_worker, nodes))),
            is_copy=is_copy,
            memory_mib=(len(objects) * _KIB_AN_OBJECT * 1024 + len(lines) * _BYTES_A_BYTE) >> 20,
            lines=lines,
        )

    def objects(self) -> Iterator[Obj]:
        return map(json.loads, self.lines.splitlines())


@dataclass(frozen=True)
class ClusterSpec:
    # Empty where either will do, as it does for a lab.
    backend: str = ""
    workers: int = DEFAULT_WORKERS
    blueprint: Blueprint | None = None

    def __post_init__(self) -> None:
        if self.blueprint:
            object.__setattr__(self, "workers", len(self.blueprint.workers))
        elif type(self.workers) is not int or not 1 <= self.workers <= MAX_WORKERS:
            raise InputError(
                f"A cluster has from 1 to {MAX_WORKERS} workers, not {self.workers!r}. "
                "Give a whole number in that range."
            )

    @classmethod
    def from_state(cls, stored: dict[str, Any], lines: str = "") -> "ClusterSpec":
        values: dict[str, Any] = {
            key: stored[key] for key in ("backend", "workers") if key in stored
        }
        if found := stored.get("blueprint"):
            names = {key: tuple(found[key]) for key in ("nodes", "workers")}
            values["blueprint"] = Blueprint(**found | names | {"lines": lines})
        return cls(**values)

    def as_state(self) -> dict[str, Any]:
        blueprint = self.blueprint and vars(replace(self.blueprint, lines=""))
        return {"backend": self.backend, "workers": self.workers, "blueprint": blueprint}

    def on(self, backend: str | None) -> "ClusterSpec":
        return replace(self, backend=backend or "")

    def serves(self, wanted: "ClusterSpec") -> bool:
        return self == wanted.on(wanted.backend or self.backend)

    @property
    def is_copy(self) -> bool:
        return bool(self.blueprint and self.blueprint.is_copy)

    @property
    def profiles(self) -> dict[str, Obj]:
        """By name, the profiles that the cluster starts with."""
        given = self.blueprint.profiles if self.blueprint else {}
        return {DEFAULT_SCHEDULER: {}} | given

    @property
    def size(self) -> str:
        """Words that follow "has" or "with", such as "3 workers"."""
        if self.is_copy:
            return f"{counted(len(self.node_names), 'node')} from a dump"
        return counted(self.workers, "worker") + (" in node pools" if self.blueprint else "")

    @property
    def worker_names(self) -> tuple[str, ...]:
        if self.blueprint:
            return self.blueprint.workers
        return tuple(f"node{number:02}" for number in range(1, self.workers + 1))

    @property
    def node_names(self) -> tuple[str, ...]:
        """The nodes that the cluster starts with."""
        return self.blueprint.nodes if self.blueprint else (CONTROL_PLANE, *self.worker_names)

    def has_kubelet(self, node: str) -> bool:
        """A Node that was made by hand has none, except in a copy, where people try more nodes."""
        return self.is_copy or node in self.node_names

    @property
    def runs_containers(self) -> bool:
        """Whether nodes and pods are real containers, which take time to start and to stop."""
        return self.backend == "kind"

    @property
    def memory_mib(self) -> int:
        """The memory to allow for the cluster and the process that drives it."""
        if self.runs_containers:
            return 1600 + 300 * self.workers
        return 800 + (self.blueprint.memory_mib if self.blueprint else 2 * self.workers)
