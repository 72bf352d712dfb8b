"""The shape of a cluster, as one value."""

from dataclasses import dataclass, replace

from schedlab.errors import InputError
from schedlab.rules.layout import CONTROL_PLANE, WORKERS
from schedlab.rules.objects import DEFAULT_SCHEDULER

DEFAULT_WORKERS = len(WORKERS)
MAX_WORKERS = 200


@dataclass(frozen=True)
class ClusterSpec:
    # Empty where either will do, as it does for a lab.
    backend: str = ""
    workers: int = DEFAULT_WORKERS
    schedulers: tuple[str, ...] = (DEFAULT_SCHEDULER,)

    def __post_init__(self) -> None:
        if type(self.workers) is not int or not 1 <= self.workers <= MAX_WORKERS:
            raise InputError(
                f"A cluster has from 1 to {MAX_WORKERS} workers, not {self.workers!r}. "
                "Give a whole number in that range."
            )

    def on(self, backend: str | None) -> "ClusterSpec":
        return replace(self, backend=backend or "")

    def serves(self, wanted: "ClusterSpec") -> bool:
        return self == wanted.on(wanted.backend or self.backend)

    @property
    def worker_names(self) -> tuple[str, ...]:
        return tuple(f"node{number:02}" for number in range(1, self.workers + 1))

    @property
    def node_names(self) -> tuple[str, ...]:
        """The nodes that have a kubelet. Any other Node was made by hand."""
        return (CONTROL_PLANE, *self.worker_names)

    @property
    def runs_containers(self) -> bool:
        """Whether nodes and pods are real containers, which take time to start and to stop."""
        return self.backend == "kind"

    @property
    def memory_mib(self) -> int:
        """The memory to allow for the cluster and the process that drives it."""
        if self.runs_containers:
            return 1600 + 300 * self.workers
        return 800 + 2 * self.workers
