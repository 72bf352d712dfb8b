"""The vocabulary of checks. Every expectation reads the settled cluster, and changes nothing."""

import json
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any, Literal

from schedlab.backends.scheduler_log import read_log
from schedlab.explain import Explanation
from schedlab.kube.cluster import Cluster
from schedlab.rules.objects import (
    Obj,
    condition,
    is_ready,
    is_terminating,
    labels_of,
    name_of,
    namespace_of,
    uid_of,
)
from schedlab.rules.snapshot import Snapshot, find
from schedlab.wording import counted, listed
from schedlab_grader.exercises.answers import disputed_words, means
from schedlab_grader.exercises.expect.choices import require_chosen
from schedlab_grader.exercises.expect.claims import ClaimExpectation
from schedlab_grader.exercises.expect.history import History, replay
from schedlab_grader.exercises.expect.nodes import NodesExpectation
from schedlab_grader.exercises.expect.pods import PodsExpectation
from schedlab_grader.exercises.expect.unchanged import require_kept, require_others_unchanged
from schedlab_grader.exercises.expect.what_if import Texts, altered
from schedlab_grader.exercises.scoring import Scorecard, as_list

Cause = Literal["eviction", "taint", "preemption", "deletion"]

_DISRUPTIONS: dict[str, Cause] = {
    "EvictionByEvictionAPI": "eviction",
    "DeletionByTaintManager": "taint",
    "PreemptionByScheduler": "preemption",
}
_FATES = {
    "eviction": "evicted through the Eviction API",
    "taint": "evicted by a NoExecute taint",
    "preemption": "preempted",
    "deletion": "deleted directly",
}


def _cause_of_leaving(pod: Obj) -> Cause:
    return _DISRUPTIONS.get(condition(pod, "DisruptionTarget").get("reason", ""), "deletion")


class Expect:
    """Passed to a check. `before` is the cluster as the scene left it, and `now` as it is.

    The first expectation that fails ends the check, which then scores 0. Inside a `part` it ends
    only that part.
    """

    def __init__(
        self,
        card: Scorecard,
        cluster: Cluster,
        history: History,
        before: Snapshot,
        now: Snapshot,
        answers: Mapping[str, Any],
        namespace: str = "default",
    ) -> None:
        self._card, self._cluster, self._history = card, cluster, history
        self.before, self.now, self.answers = before, now, answers
        # The exercise's own. It is meant wherever no other is given.
        self.namespace = namespace

    def part(self, points: float) -> AbstractContextManager[None]:
        """A share of the points, earned if all inside it holds. The shares must add up."""
        return self._card.part(points)

    def that(
        self, holds: object, expected: str, found: str, why: str = "", *, final: bool = False
    ) -> None:
        """Any other expectation. A failure reads "`expected`, but `found`.".

        With `final`, a failure cannot be mended, and the student is told to start over.
        """
        self._card.require("that", holds, expected, found, why, final=final)

    def final(self, when: object = True) -> AbstractContextManager[None]:
        """If `when` is true, no failure inside this block can be mended."""
        return self._card.final(when)

    def pod(self, name: str, *, namespace: str = "") -> PodsExpectation:
        return self._subject("pod", self.now.pods, name, namespace)

    def deployment(
        self, name: str, *, replicas: int | None = None, namespace: str = ""
    ) -> PodsExpectation:
        return self._subject("Deployment", self.now.deployments, name, namespace, replicas)

    def statefulset(
        self, name: str, *, replicas: int | None = None, namespace: str = ""
    ) -> PodsExpectation:
        return self._subject("StatefulSet", self.now.statefulsets, name, namespace, replicas)

    def job(self, name: str, *, namespace: str = "") -> PodsExpectation:
        return self._subject("Job", self.now.jobs, name, namespace)

    def claim(self, name: str, *, namespace: str = "") -> ClaimExpectation:
        claims = self.now.persistentvolumeclaims
        claim = self._existing("PersistentVolumeClaim", claims, name, namespace)
        return ClaimExpectation(self._card, claim, self.now)

    def daemonset(self, name: str, *, namespace: str = "") -> PodsExpectation:
        return self._subject("DaemonSet", self.now.daemonsets, name, namespace)

    def nodes(self, names: Texts | None = None) -> NodesExpectation:
        names = self._cluster.connection.spec.node_names if names is None else names
        return NodesExpectation(self._card, as_list(names), self.before, self.now)

    def kept(self, *references: str, namespace: str = "") -> None:
        """The scene's `pdb/NAME`, `pv/NAME` or the like was not edited, replaced or deleted."""
        for reference in references:
            require_kept(self._card, reference, namespace or self.namespace, self.before, self.now)

    def others_unchanged(self, *apart_from: str) -> None:
        """Apart from these, such as `deployment/web` or `pv/*`, no object of any kind has changed.

        It passes over a node's settings, which `nodes` checks; what a controller made, such as a
        workload's pods, which `undisturbed` checks; and Events, statuses and annotations.
        """
        require_others_unchanged(self._card, apart_from, self.namespace, self.before, self.now)

    def always_ready(self, labels: Mapping[str, str], at_least: int) -> None:
        """At no moment were fewer pods with these labels Ready, not counting those told to go."""
        fewest = min(
            sum(
                is_ready(pod) and not is_terminating(pod)
                for pod in moment.pods
                if labels.items() <= labels_of(pod).items()
                and self.namespace in ("default", namespace_of(pod))
            )
            for moment in self.moments()
        )
        name = listed(labels.values())
        expected = f"{name} should have {at_least} or more Ready pods at every moment"
        found = f"for a moment it had {fewest}"
        self._card.require("always-ready", fewest >= at_least, expected, found, final=True)

    def gone(self, name: str, *, by: Cause | None = None) -> None:
        """The pod existed and has left; with `by`, in that way."""
        expected = f"{name} should be {_FATES[by] if by else 'gone'}"
        pod = self.now.pod(name, self.namespace)
        if pod and not is_terminating(pod):
            self._card.require("gone", False, expected, "it is still there")
            return
        departures = [(left, cause) for left, cause in self.departures() if name_of(left) == name]
        if not departures:
            self._card.require("gone", False, expected, "no such pod was ever made")
            return
        left, cause = departures[-1]
        # A pod of the student's own can be made again.
        is_the_scenes = uid_of(left) in map(uid_of, self.before.pods)
        found = f"it was {_FATES[cause]}"
        self._card.require("gone", by in (None, cause), expected, found, final=is_the_scenes)

    def answer(self, key: str, right: object, why: str = "") -> None:
        """Expect that the student gave `lab.answer(key=right)`. Work `right` out from the cluster.

        A set may be given in any order, and case does not matter.
        """
        if key not in self.answers:
            guess = f"You gave {listed(self.answers)}." if self.answers else ""
            expected = f"lab.answer should be given {key}"
            self._card.require("answered", False, expected, "it was not", guess)
        given = self.answers[key]
        shown = json.dumps(given, ensure_ascii=False)[:200]
        expected = f"Your answer for {key} should match the cluster"
        found, culprits = f"{shown} does not", " ".join([key, *disputed_words(given, right)])
        self._card.require("answer", means(given, right), expected, found, why, culprits=culprits)

    def chosen(self, subject: PodsExpectation, *, over: Texts, apart_from: Texts = ()) -> None:
        """By the scheduler's real scores, each pod's node beat each of these: no tie, no filter.

        The points of the plugins in `apart_from` are left out.
        """
        connection = self._cluster.connection
        log = read_log(connection.home, connection.api)
        require_chosen(self._card, subject, as_list(over), as_list(apart_from), log)

    def explain(self, pod: Any) -> Explanation:
        """As `Cluster.explain`: the real scheduler's scores, or verdicts for a manifest."""
        return self._cluster.explain(pod, namespace=self.namespace)

    def what_if(
        self,
        nodes: Texts,
        *,
        tainted: Texts = (),
        labelled: Texts = (),
        given: Snapshot | None = None,
    ) -> Snapshot:
        """A copy of the cluster, or of `given`, with these nodes altered."""
        return altered(given or self.now, nodes, tainted, labelled)

    def moments(self) -> Iterator[Snapshot]:
        """The nodes and pods at the start, and after every change since."""
        return replay(self.before, self._changes)

    def departures(self) -> list[tuple[Obj, Cause]]:
        """Each pod that has been told to leave since the scene was set, and by what."""
        leaving = {
            pod["metadata"]["uid"]: pod
            for change, pod in self._changes
            if pod["kind"] == "Pod" and (change == "DELETED" or is_terminating(pod))
        }
        return [(pod, _cause_of_leaving(pod)) for pod in leaving.values()]

    @cached_property
    def _changes(self) -> list[tuple[str, Obj]]:
        return self._history.until(self.now)

    def _subject(
        self, noun: str, objects: list[Obj], name: str, namespace: str, replicas: int | None = None
    ) -> PodsExpectation:
        subject = self._existing(noun, objects, name, namespace)
        if replicas is not None:
            has = subject["spec"]["replicas"]
            expected = f"{name_of(subject)} should ask for {counted(replicas, 'replica')}"
            self._card.require("replicas", has == replicas, expected, f"it asks for {has}")
        return PodsExpectation(self._card, subject, self.before, self.now)

    def _existing(self, noun: str, objects: list[Obj], name: str, namespace: str) -> Obj:
        found = find(objects, name, namespace or self.namespace)
        if found is None:
            expected = f"There should be a {noun} called {name}"
            self._card.require("exists", False, expected, *self._absence(name, objects))
            # Only a look ahead gets here. It goes on with the scene's, which may have had to stay.
            scenes = [one for one in self.before.objects if one["kind"].lower() == noun.lower()]
            found = find(scenes, name, namespace or self.namespace)
        assert found is not None
        return found

    def _absence(self, name: str, objects: list[Obj]) -> tuple[str, str]:
        for other in (*self.now.pods, *self.now.workloads):
            if name_of(other) == name:
                where = f" in the namespace {namespace_of(other)}" if other in objects else ""
                return f"{name} is a {other['kind']}{where}", ""
        for pod, cause in reversed(self.departures()):
            if name_of(pod) == name:
                return f"it was {_FATES[cause]}", ""
        present = [name_of(obj) for obj in objects if namespace_of(obj) == self.namespace]
        return "there is none", f"Found: {listed(present[:8])}." if present else ""
