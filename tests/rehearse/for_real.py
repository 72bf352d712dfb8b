"""Building a case on a cluster, doing the deed there with kubectl, and noting what got in the way.

This is the oracle, so it takes nothing from the rehearsals or the copies. A blocker is
`(namespace, target, cause)`, and its cause is read from what kubectl or Kubernetes said.
"""

import re
import subprocess
from collections import Counter

from schedlab.api import paths
from schedlab.api.client import STRATEGIC
from schedlab.kube.settle import settle
from schedlab.polling import poll
from schedlab.rules.kinds import KINDS
from schedlab.rules.layout import HOSTNAME
from schedlab.rules.objects import (
    condition,
    controller_of,
    dig,
    is_ready,
    is_terminating,
    labels_of,
    name_of,
    namespace_of,
    node_of,
    phase_of,
    uid_of,
)
from schedlab.rules.selectors import selects
from tests.commands import kubectl
from tests.explain.builders import storage_class, thing
from tests.rehearse.random_clusters import GATE, STORAGE_CLASS

# A budget can count an evicted pod for two minutes, if its successor takes its name at once.
_PATIENCE = 180
_DUMPED = (
    "nodes,namespaces,pods,deployments,replicasets,statefulsets,daemonsets,jobs,"
    "poddisruptionbudgets,persistentvolumes,persistentvolumeclaims,storageclasses,"
    "priorityclasses,runtimeclasses,resourcequotas,limitranges"
)
_BUDGETS = KINDS["PodDisruptionBudget"].path
_DRAIN = ("drain", "--ignore-daemonsets")
_FORCE, _DELETE_DATA = "--force", "--delete-emptydir-data"
_ANSWER = re.compile(r'/namespaces/([^/]+)/pods/([^/]+)/eviction\S*" status="(\d+)')
_EVICTED, _OVER_BUDGET, _TWO_BUDGETS = "201", "429", "500"


def _owner(pod):
    owner = controller_of(pod) or pod | {"name": name_of(pod)}
    kind, name = owner["kind"].lower(), owner["name"]
    if kind == "replicaset":
        kind, name = "deployment", name.removesuffix(f"-{labels_of(pod)['pod-template-hash']}")
    return namespace_of(pod), f"{kind}/{name}"


def _why_pending(pod):
    said = condition(pod, "PodScheduled")["message"].partition("preemption:")[0]
    if "volume" in said.lower():
        return "pinned-by-volume"
    return "no-room" if "Insufficient" in said else "unmet-rule"


class Original:
    """The cluster needs a spare worker for each node that an upgrade replaces."""

    def __init__(self, cluster, case):
        self._cluster, self._case, self._api = cluster, case, cluster.connection.passive_api
        self._spares = list(cluster.workers[len(case.nodes) :])
        self._stay_unready, self._lost = set(), []
        self.blockers, self.room = set(), None

    def build(self):
        cluster, case = self._cluster, self._case
        # A simulated kubelet serves only the names that its cluster began with.
        for name in self._spares:
            self._remove_node(name)
        for node in case.nodes:
            patch = {"metadata": {"labels": node.labels}, "spec": {"taints": node.taints}}
            self._api.patch(paths.node(node.name), patch)
            cluster.set_gpus(node.name, node.gpus)
        # The scheduler is kept out, so that each pod starts where the seed says.
        names = [node.name for node in case.nodes]
        cluster.cordon(names)
        namespaces = ({"shop"} | {app.namespace for app in case.apps}) - {"default"}
        groundwork = [thing("Namespace", name) for name in sorted(namespaces)]
        cluster.apply([*groundwork, storage_class(STORAGE_CLASS), *case.storage])
        self._settle()
        cluster.apply(case.workloads)
        assert poll(self._bind_pods, _PATIENCE), "some pods were never made"
        cluster.uncordon(names)
        self._settle()
        if case.limits:
            cluster.apply(case.limits)
            self._settle()
        planned = Counter({(app.namespace, app.target): len(app.homes) for app in case.apps})
        # kind has pods of its own in other namespaces.
        own = {"default", *namespaces}
        running = Counter({owner: n for owner, n in self._running().items() if owner[0] in own})
        assert running == planned, self._kubectl("get", "pods", "-Aowide").stdout

    def dump(self, form):
        return self._kubectl("get", _DUMPED, "--all-namespaces", "--output", form).stdout

    def drain(self):
        before = self._running()
        self._drain(self._case.leaving)
        self._note_losses(before)

    def upgrade(self):
        before, leaving = self._running(), self._case.leaving
        replacements = [
            self._replacement(old, new) for old, new in zip(leaving, self._spares, strict=True)
        ]
        for _ in range(min(self._case.surge, len(leaving))):
            self._api.post(paths.NODES, replacements.pop(0))
        for name in leaving:
            self._settle()
            self._drain([name])
            self._remove_node(name)
            if replacements:
                self._api.post(paths.NODES, replacements.pop(0))
        self._settle()
        self._note_losses(before)

    def outage(self):
        """Kubernetes itself evicts the pods. With no kubelet to end them, they need forcing."""
        before = self._running()
        self._lost = self._case.leaving
        self._cluster.silence(self._lost)
        self._settle()
        for pod in self._pods(self._lost):
            if is_terminating(pod):
                self._force_out(pod)
            else:
                self.blockers.add((*_owner(pod), "never-evicted"))
        self._settle()
        self._note_losses(before)

    def scale(self):
        app, replicas = self._case.scaled, self._case.replicas
        self._kubectl("scale", app.target, "--namespace", app.namespace, "--replicas", replicas)
        self._settle()
        self.room = self._running()[app.namespace, app.target]
        self._note_losses(Counter({(app.namespace, app.target): replicas}))

    def _drain(self, nodes):
        self._kubectl("cordon", *nodes)
        owners = {f"{namespace_of(pod)}/{name_of(pod)}": _owner(pod) for pod in self._pods(nodes)}
        # kubectl gives only its first objection to a pod, so each is asked for by itself.
        for cause, flag in (("no-controller", _DELETE_DATA), ("local-data", _FORCE)):
            said = self._kubectl(*_DRAIN, *nodes, flag, "--dry-run=client", check=False).stderr
            for listing in re.findall(r"(?m)^cannot delete .*override\): (.*)$", said):
                self.blockers |= {(*owners[name], cause) for name in listing.split(", ")}
        while True:
            self._settle()
            answers = [answer for node in nodes for answer in self._try_evictions(node)]
            if all(status != _EVICTED for _, status in answers):
                break
        for pod, status in answers:
            self.blockers |= {(*_owner(pod), cause) for cause in self._why_held(pod, status)}
        if answers:
            self._kubectl(*_DRAIN, *nodes, _FORCE, _DELETE_DATA, "--disable-eviction")
            self._settle()

    def _try_evictions(self, node):
        """Run `kubectl drain` until each pod has had an answer. It would next sleep for 5 s."""
        pods = {(namespace_of(pod), name_of(pod)): pod for pod in self._pods([node])}
        if not pods:
            return []
        command = [self._cluster.connection.home.kubectl, "--kubeconfig", self._cluster.kubeconfig]
        command += [*_DRAIN, node, _FORCE, _DELETE_DATA, f"--timeout={_PATIENCE}s", "-v=6"]
        answers, said = {}, []
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as drain:
            try:
                for line in drain.stderr:
                    said.append(line)
                    if found := _ANSWER.search(line):
                        answers[found[1], found[2]] = found[3]
                    if answers.keys() == pods.keys():
                        break
            finally:
                drain.kill()
        assert answers.keys() == pods.keys(), "".join(said)
        assert set(answers.values()) <= {_EVICTED, _OVER_BUDGET, _TWO_BUDGETS}, "".join(said)
        return [(pods[key], status) for key, status in answers.items()]

    def _why_held(self, pod, status):
        if status == _TWO_BUDGETS:
            return {"two-budgets"}
        if causes := self._why_waiting(_owner(pod)):
            return causes
        budgets = self._api.items(paths.within(_BUDGETS, namespace_of(pod)))
        [count] = [b["status"] for b in budgets if selects(b["spec"]["selector"], labels_of(pod))]
        would_allow_if_all_were_ready = count["expectedPods"] > count["desiredHealthy"]
        if would_allow_if_all_were_ready or not is_ready(pod):
            return {"unready-under-budget"}
        return {"budget-allows-nothing"}

    def _why_waiting(self, owner):
        return {_why_pending(pod) for pod in self._pods([""]) if _owner(pod) == owner}

    def _note_losses(self, before):
        for owner in before - self._running():
            namespace, target = owner
            causes = self._why_waiting(owner)
            if target.startswith("pod/") and not any(_owner(p) == owner for p in self._pods()):
                causes = {"no-controller"}
            elif not causes and (*owner, "never-evicted") not in self.blockers:
                replica_sets = self._api.items(paths.within(KINDS["ReplicaSet"].path, namespace))
                failures = [condition(one, "ReplicaFailure") for one in replica_sets]
                assert "exceeded quota" in str(failures), f"{target} lost a pod for no reason"
                causes = {"refused"}
            self.blockers |= {(*owner, cause) for cause in causes}

    def _pods(self, nodes=None):
        """Those on these nodes, where "" is no node, less those that belong to their node."""
        return [
            pod
            for pod in self._api.items(paths.PODS)
            if controller_of(pod).get("kind") not in ("DaemonSet", "Node")
            and (nodes is None or node_of(pod) in nodes)
        ]

    def _running(self):
        running = [pod for pod in self._pods() if phase_of(pod) == "Running"]
        return Counter(_owner(pod) for pod in running if node_of(pod) not in self._lost)

    def _bind_pods(self):
        """Bind the pods made so far, and say if that is all. A StatefulSet may make one by one."""
        pods, is_done = sorted(self._pods(), key=name_of), True
        for app in self._case.apps:
            own = [pod for pod in pods if _owner(pod) == (app.namespace, app.target)]
            placed = sum(bool(node_of(pod)) for pod in own)
            waiting = [pod for pod in own if not node_of(pod)]
            if placed < len(app.homes):
                is_done = False
            for number, pod in zip(range(placed, len(app.homes)), waiting, strict=False):
                # The scheduler's refusal must not land after the binding.
                if not condition(pod, "PodScheduled"):
                    break
                # Its volume decides a pod's node, and pods made in parallel come in any order.
                if app.kind == "StatefulSet" and name_of(pod) != f"{app.name}-{number}":
                    break
                if number < app.unready:
                    self._stay_unready.add(uid_of(pod))
                binding = {"name": app.homes[number].name}
                body = {"metadata": {"name": name_of(pod)}, "target": binding}
                self._api.post(f"{paths.of(pod)}/binding", body)
        return is_done

    def _open_gates(self):
        """Play the part of whatever finds an app's new pods healthy."""
        mixed = {(app.namespace, app.target) for app in self._case.apps if app.health == "mixed"}
        shut = [
            pod
            for pod in (self._pods() if mixed else [])
            if _owner(pod) in mixed and uid_of(pod) not in self._stay_unready
            if phase_of(pod) == "Running" and not condition(pod, GATE)
        ]
        for pod in shut:
            opened = {"status": {"conditions": [{"type": GATE, "status": "True"}]}}
            self._api.patch(f"{paths.of(pod)}/status", opened, STRATEGIC)
        return shut

    def _settle(self):
        def budgets_have_counted():
            budgets = self._api.items(_BUDGETS)
            return not any(dig(budget, "status", "disruptedPods") for budget in budgets)

        assert poll(budgets_have_counted, _PATIENCE), "a budget still counts an evicted pod"
        unfinished = settle(self._cluster.connection, _PATIENCE, timers=5).unfinished
        assert not unfinished, unfinished
        if self._open_gates():
            self._settle()

    def _replacement(self, old, name):
        node = self._api.get(paths.node(old))
        room = {key: node["status"][key] for key in ("capacity", "allocatable")}
        return {
            "metadata": {"name": name, "labels": labels_of(node) | {HOSTNAME: name}},
            "spec": {"taints": dig(node, "spec", "taints", default=[])},
            "status": room,
        }

    def _remove_node(self, name):
        self._api.delete(paths.node(name))
        # The garbage collector would take a minute over the DaemonSets' pods.
        for pod in self._api.items(paths.PODS, fieldSelector=f"spec.nodeName={name}"):
            self._force_out(pod)

    def _force_out(self, pod):
        self._api.delete(paths.of(pod), {"gracePeriodSeconds": 0})

    def _kubectl(self, *arguments, **options):
        return kubectl(
            self._cluster, "--kubeconfig", self._cluster.kubeconfig, *arguments, **options
        )
