"""Expectations about one pod, or about all the pods of a workload."""

from collections import Counter, defaultdict
from typing import Literal, Self

from schedlab.errors import ClusterError
from schedlab.explain import Verdict, fitting_nodes, reason_lines, verdicts
from schedlab.explain.as_written import scheduling_fields
from schedlab.explain.daemons import daemon_verdicts
from schedlab.rules.layout import PAUSE_IMAGE
from schedlab.rules.objects import (
    Obj,
    condition,
    dig,
    gates_of,
    is_active,
    is_pinned,
    is_ready,
    is_worker,
    labels_of,
    name_of,
    namespace_of,
    node_of,
    phase_of,
    scheduler_of,
    status_of,
    template_pod,
    uid_of,
)
from schedlab.rules.snapshot import Snapshot, find
from schedlab.rules.workloads import daemon_target, wanted_pods
from schedlab.wording import FEW_NODES, counted, listed, listed_nodes
from schedlab_grader.exercises.expect.rules import RulesExpectation
from schedlab_grader.exercises.expect.what_if import Texts, altered, supposition, wildcard_at_work
from schedlab_grader.exercises.scoring import Scorecard, as_list

PlacedBy = Literal["scheduler", "nodeName", "binding", "anyone"]

_CAUSES = {
    "NodeUnschedulable": "a cordon",
    "TaintToleration": "a taint",
    "NodeAffinity": "its node selector or affinity",
    "NodePorts": "a host port",
    "NodeResourcesFit": "a lack of resources",
    "VolumeRestrictions": "a volume that another pod uses",
    "VolumeBinding": "a claim or its volume",
    "VolumeZone": "the zone of its volume",
    "PodTopologySpread": "its spread constraint",
    "InterPodAffinity": "pod affinity or anti-affinity",
}
# These depend on the node alone, so they still tell whether the scheduler could have chosen it.
_LASTING = ("NodeUnschedulable", "TaintToleration", "NodeAffinity")
_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff")


class PodsExpectation(RulesExpectation):
    """`object` is the pod or workload, `pods` its living pods, and `spec` its pod spec."""

    def __init__(self, card: Scorecard, subject: Obj, before: Snapshot, now: Snapshot) -> None:
        super().__init__(card, subject, now)
        self._before = before
        self.spec: Obj = self._pod["spec"]
        self.pods = [pod for pod in self._all if self._is_pod or is_active(pod)]
        # The nodes of the pods that must stay `undisturbed`. Such a pod can never get another.
        self._bound_to: set[str] = set()

    def count_by(self, node_label: str) -> Counter[str]:
        """How many of the pods are placed under each value of a node label, such as the zone."""
        nodes = filter(None, (self._now.node(node_of(pod)) for pod in self.pods))
        return Counter(labels_of(node).get(node_label, "") for node in nodes)

    def running(
        self, *, on: Texts = (), count: int | None = None, placed_by: PlacedBy = "scheduler"
    ) -> Self:
        """All of the pods are Running, or exactly `count` are; with `on`, only on those nodes."""
        self._require_a_network()
        running = [pod for pod in self.pods if _runs(pod)]
        places = as_list(on)
        expected = self._should("Running", count)
        expected += f" on {listed_nodes(places, 'or')}" if on else ""
        is_right = self._are_enough(running, count)
        is_right = is_right and (not places or all(node_of(pod) in places for pod in running))
        found, why = self._state(), self._why_not_running()
        is_misplaced = bool(places and self._bound_to - set(places))
        self._card.require("running", is_right, expected, found, why, final=is_misplaced)
        for pod in running:
            self._require_placed_by(pod, placed_by)
        return self

    def pending(
        self, *, because: str = "", on: Texts | None = None, count: int | None = None
    ) -> Self:
        """The scheduler found no node. `because` names the plugin that rules out each of `on`."""
        if on is None:
            on = [name_of(node) for node in self._before.nodes if is_worker(node)]
        waiting = [pod for pod in self.pods if not node_of(pod)]
        is_right = self._are_enough(waiting, count)
        expected, is_bound = self._should("Pending", count), count is None and bool(self._bound_to)
        self._card.require("pending", is_right, expected, self._state(), final=is_bound)
        for pod in waiting[:1]:
            judged = verdicts(pod, self._now)
            is_refused = condition(pod, "PodScheduled").get("reason") == "Unschedulable"
            if not is_refused or any(verdict.fits for verdict in judged.values()):
                expected = f"The scheduler should have found no node for {self._name}"
                self._card.require(
                    "unschedulable", False, expected, "the pod was kept from the scheduler"
                )
            if because:
                others = [n for n in as_list(on) if because not in _plugins(judged.get(n))]
                places = listed_nodes(as_list(on))
                self._card.require(
                    "because",
                    not others,
                    f"{self._name} should be kept off {places} by {_CAUSES[because]}",
                    f"something else keeps it off {listed_nodes(others)}",
                    _lines(judged),
                )
        return self

    def failed(self, reason: str) -> Self:
        """The kubelet rejected the pod, for a reason such as `NodeAffinity`."""
        is_right = any(phase_of(pod) == "Failed" and status_of(pod) == reason for pod in self._all)
        expected = f"The kubelet should reject {self._name} with {reason}"
        self._card.require("failed", is_right, expected, self._state())
        return self

    def could_run_on(self, *, given: Snapshot | None = None, as_extra: bool = False) -> list[str]:
        """The nodes that a new pod of this spec could use, here or in the cluster `given`.

        Its own pods are left out, unless it comes `as_extra` replica beside them.
        """
        return fitting_nodes(template_pod(self.object), self._stage(given, as_extra))

    def fits_only(
        self, nodes: Texts, *, given: Snapshot | None = None, supposing: str = ""
    ) -> Self:
        """The spec could use all of these nodes and no other. `supposing` describes `given`."""
        judged = verdicts(template_pod(self.object), self._stage(given, as_extra=False))
        wanted, able = as_list(nodes), [name for name in judged if judged[name].fits]
        faults = [
            f"it {verb} run on {listed_nodes(names)}"
            for verb, names in (
                ("could not", [name for name in wanted if name not in able]),
                ("could also", [name for name in able if name not in wanted]),
            )
            if names
        ]
        places = f"{listed_nodes(wanted)}, and no other node" if wanted else "no node"
        expected = f"{self._name} should fit {places}"
        expected = f"{supposing}, {expected}" if supposing else expected
        self._card.require("fits-only", not faults, expected, " and ".join(faults), _lines(judged))
        return self

    def would_fit(self, nodes: Texts, *, tainted: Texts = (), labelled: Texts = ()) -> Self:
        """The spec could use each of these nodes, if they were tainted or labelled so."""
        return self._suppose(True, nodes, tainted, labelled)

    def would_not_fit(self, nodes: Texts, *, tainted: Texts = (), labelled: Texts = ()) -> Self:
        """The spec could use none of these nodes, if they were tainted or labelled so."""
        return self._suppose(False, nodes, tainted, labelled)

    def undisturbed(self) -> Self:
        """The pods that the scene made are all still there, and have not been edited."""
        original = self._original()
        scenes = [original] if self._is_pod else self._before.pods_of(original)
        had = set(map(uid_of, filter(is_active, scenes)))
        living = set(map(uid_of, self.pods)) & set(map(uid_of, filter(is_active, self._now.pods)))
        subject = self._name if self._is_pod else f"The pods of {self._name}"
        expected = f"{subject} should be left alone"
        if had - living:
            fate = "it was deleted and made again" if self._is_pod else "some were replaced"
            if not living - had:
                fate = "it has gone" if self._is_pod else "some have gone"
            self._card.require("undisturbed", False, expected, fate, final=True)
        edited = self._edited_fields(())
        # The few other edits that a pod allows, such as one more toleration, go only one way.
        is_final = self._is_pod and bool(set(edited) - {"labels", "resources"})
        found = f"its {listed(edited)} changed"
        self._card.require("undisturbed", not edited, expected, found, final=is_final)
        self._bound_to = {node_of(pod) for pod in self.pods if uid_of(pod) in had} - {""}
        return self

    def unchanged(self, *, apart_from: Texts = (), exactly: bool = False) -> Self:
        """The spec is the scene's, apart from fields such as `tolerations` or `replicas`.

        Only what matters to scheduling is compared, unless `exactly` adds images and the like.
        """
        free = as_list(apart_from)
        edited = self._edited_fields(free)
        if exactly and not edited:
            had = template_pod(self._original())["spec"]
            edited = [k for k in ("containers", "volumes") if had.get(k) != self.spec.get(k)]
        expected = f"The spec of {self._name} should be unchanged"
        expected += f" apart from {listed(free)}" if free else ""
        found, why = f"its {listed(edited)} changed", "The task does not ask for that. Undo it."
        self._card.require("unchanged", not edited, expected, found, why)
        return self

    def _require_a_network(self) -> None:
        """Raise ClusterError if a known image cannot be pulled. That is not the student's fault."""
        known = {PAUSE_IMAGE, "nginx", "nginx:latest"}
        known |= {image for pod in self._before.pods for image in _images(pod)}
        for pod in self.pods:
            if status_of(pod) in _PULL_FAILURES and _images(pod) <= known:
                raise ClusterError(
                    f"The image of {self._name} could not be pulled. Check the network."
                )

    def _original(self) -> Obj:
        same_kind = [
            obj
            for obj in (*self._before.pods, *self._before.workloads)
            if obj["kind"] == self.object["kind"]
        ]
        original = find(same_kind, self._name, namespace_of(self.object))
        if original is None:
            raise ValueError(f"the scene did not make {self._name}")
        return original

    def _edited_fields(self, free: Texts) -> list[str]:
        had, has = scheduling_fields(self._original()), scheduling_fields(self.object)
        return [key for key in had | has if had.get(key) != has.get(key) and key not in free]

    def _should(self, state: str, count: int | None) -> str:
        if self._is_pod:
            return f"{self._name} should be {state}"
        amount = "Every pod" if count is None else counted(count, "pod")
        return f"{amount} of {self._name} should be {state}"

    def _are_enough(self, pods: list[Obj], count: int | None) -> bool:
        if count is not None:
            return len(pods) == count
        return len(pods) == len(self.pods) >= max(1, wanted_pods(self.object))

    def _state(self) -> str:
        if self._is_pod:
            return f"it is {_describe([self.object])}"
        # Over many nodes, the pods are counted by state alone.
        by_node = len({node_of(pod) for pod in self.pods} - {""}) <= FEW_NODES
        alike: dict[tuple[str, str], list[Obj]] = defaultdict(list)
        for pod in self.pods:
            alike[_status(pod), node_of(pod) if by_node else ""].append(pod)
        states = [
            f"{len(pods)} {'is' if len(pods) == 1 else 'are'} {_describe(pods)}"
            for _, pods in sorted(alike.items())
        ]
        return listed(states) if states else "it has no pods"

    def _why_not_running(self) -> str:
        for pod in self.pods or self._all:
            if phase_of(pod) == "Failed":
                return str(dig(pod, "status", "message", default=""))
            if status_of(pod) in _PULL_FAILURES:
                return f"Check the name of its image: {listed(sorted(_images(pod)))}."
            if gates := gates_of(pod):
                return f"It waits at {listed(gates)}, since it has schedulingGates."
            if not node_of(pod) and not self._now.runs_scheduler_of(pod):
                return f"It waits for the scheduler {scheduler_of(pod)} to bind it."
            if not node_of(pod):
                judged = verdicts(pod, self._now)
                if self.object["kind"] == "DaemonSet":  # Its pod is meant for one node.
                    judged = {name: judged[name] for name in judged if name == daemon_target(pod)}
                return _lines(judged)
        if self.object["kind"] == "DaemonSet":
            skipped = daemon_verdicts(self.object, self._now)
            hosts = set(map(node_of, self.pods))
            if lines := _lines({n: v for n, v in skipped.items() if n not in hosts and not v.fits}):
                return f"It makes no pod for these nodes:\n{lines}"
        failures = (condition(rs, "ReplicaFailure") for rs in self._now.replicasets_of(self.object))
        return "\n".join(failure["message"] for failure in failures if failure)

    def _require_placed_by(self, pod: Obj, placed_by: PlacedBy) -> None:
        if placed_by == "anyone" or uid_of(pod) in {
            uid_of(old) for old in self._before.pods if node_of(old)
        }:
            return
        if placed_by == "nodeName":
            expected = f"{self._name} should name its node with nodeName"
            self._card.require("placed-by", is_pinned(pod), expected, "its spec names none")
            return
        who = "A Binding" if placed_by == "binding" else "The scheduler"
        expected = f"{who} should choose the node for {self._name}"
        if is_pinned(pod):
            self._card.require("placed-by", False, expected, "its spec names one with nodeName")
        if self._now.runs_scheduler_of(pod) != (placed_by == "scheduler"):
            self._card.require("placed-by", False, expected, f"it asks for {scheduler_of(pod)}")
        judged = [verdicts(pod, moment).get(node_of(pod)) for moment in (self._before, self._now)]
        if placed_by == "scheduler" and all(set(_plugins(one)) & set(_LASTING) for one in judged):
            self._card.require(
                "placed-by",
                False,
                expected,
                f"its spec does not let it onto {node_of(pod)}",
                _lines({node_of(pod): verdicts(pod, self._now)[node_of(pod)]}),
            )

    def _suppose(self, should_fit: bool, nodes: Texts, tainted: Texts, labelled: Texts) -> Self:
        names = as_list(nodes)
        stage = self._stage(altered(self._now, names, tainted, labelled), as_extra=False)
        judged = verdicts(template_pod(self.object), stage)
        wrong = {name: judged[name] for name in names if judged[name].fits != should_fit}
        places = listed_nodes(names, "and" if should_fit else "or")
        supposing = supposition(names, tainted, labelled)
        reasons = f"In that imagined cluster:\n{_lines(wrong)}" if supposing else _lines(wrong)
        verb = "keeps it off" if should_fit else "would let it onto"
        kind = "would-fit" if should_fit else "would-not-fit"
        self._card.require(
            kind,
            not wrong,
            f"{self._name} should {'' if should_fit else 'not '}fit {places}{supposing}",
            f"its spec {verb} {listed_nodes(wrong)}",
            reasons if should_fit else wildcard_at_work(self.spec, tainted),
        )
        return self


def _lines(judged: dict[str, Verdict]) -> str:
    return "\n".join(reason_lines(judged))


def _images(pod: Obj) -> set[str]:
    containers = (*pod["spec"]["containers"], *pod["spec"].get("initContainers", []))
    return {container["image"] for container in containers}


def _runs(pod: Obj) -> bool:
    return bool(node_of(pod)) and status_of(pod) == "Running" and is_ready(pod)


def _status(pod: Obj) -> str:
    if not node_of(pod):
        return "Pending"  # Whatever its status claims, no node has it.
    if status_of(pod) == "Running" and not is_ready(pod):
        return "Running but not Ready"
    return f"Failed ({status_of(pod)})" if phase_of(pod) == "Failed" else status_of(pod)


def _describe(pods: list[Obj]) -> str:
    """The status that these pods share, and their nodes."""
    nodes = listed_nodes(sorted({node_of(pod) for pod in pods} - {""}))
    return f"{_status(pods[0])} on {nodes}" if nodes else _status(pods[0])


def _plugins(verdict: Verdict | None) -> list[str]:
    return [reason.plugin for reason in verdict.reasons] if verdict else []
