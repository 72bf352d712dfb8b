"""What a story is told from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from schedlab.rules.objects import Obj, controller_of, name_of, uid_of
from schedlab.rules.snapshot import Snapshot


@dataclass(frozen=True)
class Evidence:
    """Events and the log are fetched only by the stories that need them."""

    snapshot: Snapshot
    events: Callable[[], list[Obj]] = list
    scheduler_log: Callable[[], str] = str
    now: datetime = field(default_factory=lambda: datetime.now(UTC))

    def workload_of(self, obj: Obj) -> Obj | None:
        """The outermost workload that controls the object: a Deployment, not its ReplicaSet."""
        uid = controller_of(obj).get("uid")
        owner = next((found for found in self.snapshot.workloads if uid_of(found) == uid), None)
        return owner and (self.workload_of(owner) or owner)


def title_of(workload: Obj | None) -> str:
    """Such as `deployment/web`."""
    return f"{workload['kind'].lower()}/{name_of(workload)}" if workload else ""
