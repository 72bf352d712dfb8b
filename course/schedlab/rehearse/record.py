"""Collects a rehearsal's blockers, and compares what runs at the end with what ran before."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from schedlab.copies.owners import app_title
from schedlab.explain import blockers
from schedlab.explain.blockers import NO_CONTROLLER, Cause, Finding
from schedlab.explain.filtering import attempt_for
from schedlab.explain.stories.evidence import Evidence
from schedlab.explain.stories.missing_pods import refusal_notes
from schedlab.rehearse.result import App, Blocker
from schedlab.rehearse.stage import Stage
from schedlab.rules.eviction import is_daemon
from schedlab.rules.objects import (
    Obj,
    controller_of,
    dig,
    is_active,
    is_mirror,
    is_ready,
    name_of,
    namespace_of,
    node_of,
    phase_of,
)
from schedlab.rules.snapshot import Snapshot, find

_DEFAULT_BACKOFF_LIMIT = 6


class Record:
    def __init__(self, stage: Stage, original: Snapshot) -> None:
        self.stage, self._jobs = stage, original.jobs
        self.blockers: dict[tuple[App, Cause], Blocker] = {}
        self.down: dict[App, None] = {}
        self.notes: list[str] = []
        self.room: int | None = None
        self._evidence = Evidence(stage.now)
        self._losses: Counter[App] = Counter()
        self.ran = {app: len(self.running(pods)) for app, pods in self.apps().items()}

    def workload_of(self, pod: Obj) -> Obj:
        """Return the pod's outermost controller, or the pod if it has none."""
        if self._evidence.snapshot is not self.stage.now:
            self._evidence = Evidence(self.stage.now)
        return self._evidence.workload_of(pod) or pod

    def app_of(self, obj: Obj) -> App:
        return App(app_title(self.workload_of(obj)), namespace_of(obj))

    def apps(self, pods: Iterable[Obj] | None = None) -> dict[App, list[Obj]]:
        by_app: dict[App, list[Obj]] = defaultdict(list)
        for pod in self.stage.now.pods if pods is None else pods:
            if is_active(pod) and not is_mirror(pod):
                by_app[self.app_of(pod)].append(pod)
        return by_app

    def running(self, pods: list[Obj]) -> list[Obj]:
        node = self.stage.now.node
        return [p for p in pods if phase_of(p) == "Running" and is_ready(node(node_of(p)) or {})]

    def block(self, app: App, finding: Finding) -> None:
        cause, detail, fix = finding
        self.blockers.setdefault((app, cause), Blocker(*app, cause.value, detail, fix))

    def lose(self, pods: list[Obj], *, is_at_once: bool = True) -> None:
        """Note that these pods have just gone, before the copy has settled again."""
        everything = self.apps()
        for app, lost in self.apps(pod for pod in pods if not is_daemon(pod)).items():
            is_all = 0 < sum(map(is_ready, lost)) == sum(map(is_ready, everything[app]))
            if app.target.startswith("job/"):
                self._count_failures(app, len(lost))
            elif is_at_once and is_all and controller_of(lost[0]):
                self.down[app] = None

    def _count_failures(self, app: App, count: int) -> None:
        self._losses[app] += count
        job = find(self._jobs, app.target.removeprefix("job/"), app.namespace)
        limit = dig(job, "spec", "backoffLimit", default=_DEFAULT_BACKOFF_LIMIT)
        failures = self._losses[app] + dig(job, "status", "failed", default=0)
        if failures > limit and not dig(job, "spec", "podFailurePolicy"):
            detail = f"A lost pod counts as a failure, and its backoffLimit of {limit} is used up."
            fix = (
                "Let it finish first. A podFailurePolicy that ignores DisruptionTarget avoids this."
            )
            self.block(app, Finding(Cause.JOB_FAILS, detail, fix))

    def compare(self) -> None:
        """Add a blocker for each app that runs fewer pods than it did."""
        self.stage.settle()
        now = self.apps()
        for app, count in self.ran.items():
            if (
                len(self.running(now[app])) < count
                and (app, Cause.NEVER_EVICTED) not in self.blockers
            ):
                self.block(app, self.why_short(app, now[app]))

    def why_short(self, app: App, pods: list[Obj]) -> Finding:
        now = self.stage.now
        if app.target.startswith("pod/"):
            return NO_CONTROLLER
        for pod in pods:
            if not is_ready(now.node(node_of(pod)) or {}):
                return blockers.unplaced(attempt_for(pod, now))
        for workload in now.workloads:
            if self.app_of(workload) == app and (said := refusal_notes(workload, self._evidence)):
                fix = "Raise the quota or the limit, or have the pods ask for less."
                return Finding(Cause.REFUSED, f"Its new pods are refused. {said[-1]}", fix)
        if waiting := [name_of(pod) for pod in pods if not is_ready(pod)]:
            detail = f"Its controller makes no more pods while {min(waiting)} is not Ready."
            return Finding(Cause.NOT_REPLACED, detail, "Get that pod Ready first.")
        detail = "Its controller does not make another pod."
        return Finding(Cause.NOT_REPLACED, detail, f"See why, with schedlab explain {app}.")
