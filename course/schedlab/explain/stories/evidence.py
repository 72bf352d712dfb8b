"""What an explanation is made from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property

from schedlab.rules.census import indexed
from schedlab.rules.objects import Obj, annotations_of, controller_of, dig, uid_of
from schedlab.rules.snapshot import Snapshot

# Marks a workload that a dump lacks, and that is known only by its pods.
STAND_IN = "schedlab/stand-in"


@dataclass(frozen=True)
class Evidence:
    """A snapshot, with events and the scheduler's log, which are fetched only when needed."""

    snapshot: Snapshot
    events: Callable[[], list[Obj]] = list
    scheduler_log: Callable[[], str] = str
    now: datetime = field(default_factory=lambda: datetime.now(UTC))

    @cached_property
    def _workloads(self) -> dict[str, Obj]:
        return {uid_of(workload): workload for workload in self.snapshot.workloads}

    def workload_of(self, obj: Obj) -> Obj | None:
        """Return the object's outermost controller: a Deployment, not its ReplicaSet."""
        owner = self._workloads.get(controller_of(obj).get("uid", ""))
        return owner and self._workloads.get(controller_of(owner).get("uid", ""), owner)

    @cached_property
    def _events_by_subject(self) -> dict[str, list[Obj]]:
        return indexed((dig(e, "involvedObject", "uid", default=""), e) for e in self.events())

    def events_of(self, obj: Obj, reason: str = "") -> list[Obj]:
        events = self._events_by_subject.get(uid_of(obj), [])
        return [event for event in events if reason in ("", event.get("reason"))]


def is_stand_in(workload: Obj) -> bool:
    return STAND_IN in annotations_of(workload)
