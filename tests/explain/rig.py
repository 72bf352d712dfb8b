"""Random clusters on the real control plane, held still while the scheduler is asked about them.

Two spare nodes join the usual four. No kubelet serves them, so their capacity is ours to choose,
and a Terminating pod stays there for as long as a case needs it.
"""

from contextlib import contextmanager
from itertools import count

from schedlab.api import Refused, paths
from schedlab.polling import poll
from schedlab.rules.census import nominated_node
from schedlab.rules.kinds import KINDS
from schedlab.rules.layout import CONTROL_PLANE, HOSTNAME, WORKERS
from schedlab.rules.objects import (
    condition,
    is_terminating,
    labels_of,
    name_of,
    namespace_of,
    node_of,
)
from schedlab.rules.taints import taints_of
from tests.explain.builders import apart, near, pod, term
from tests.explain.dice import NAMESPACES, PRIORITIES

SPARES = ("spare1", "spare2")
# The control plane's node is changed last, so a pod that sees its label has seen every change.
NODES = (*SPARES, *WORKERS, CONTROL_PLANE)
_ANYWHERE = [{"operator": "Exists"}]
_OWN_NAMESPACE = "rig"
_PATIENCE = 60


def until(check):
    found = poll(check, _PATIENCE, slowest=0.02)
    assert found, "the cluster did not get there"
    return found


class Rig:
    def __init__(self, api):
        self._api, self._serial, self._epoch = api, count(), ""

    def ask(self, manifest, meanwhile=lambda: None):
        """The pod once the scheduler has answered. It stays only if it got a node."""
        created = self._create(manifest)

        def answered():
            meanwhile()
            found = self._api.get(paths.of(created))
            return found if condition(found, "PodScheduled") else None

        found = until(answered)
        meanwhile()  # While the pod is still there.
        if not node_of(found):
            self._api.delete(paths.of(found), {"gracePeriodSeconds": 0})
        return found

    def wait_for_place(self, **spec):
        spec = {"tolerations": _ANYWHERE, "priorityClassName": "level"} | spec
        witness = self._create(pod(**spec))
        until(lambda: node_of(self._api.get(paths.of(witness))))

    def is_valid(self, manifest):
        try:
            self._create(manifest, dryRun="All")
        except Refused as error:
            if error.reason != "Invalid":
                raise
            return False
        return True

    def become(self, snapshot):
        """Take on the labels and taints of an imagined cluster, and its pods in `default`."""
        self.clear()
        self._epoch = str(next(self._serial))
        live = {name_of(node): node for node in self._api.items(paths.NODES)}
        for name in NODES:
            node = snapshot.node(name)
            labels = labels_of(node) | ({"epoch": self._epoch} if name == CONTROL_PLANE else {})
            if (labels, taints_of(node)) != (labels_of(live[name]), taints_of(live[name])):
                labels = dict.fromkeys(labels_of(live[name])) | labels
                patch = {"metadata": {"labels": labels}, "spec": {"taints": taints_of(node)}}
                self._api.patch(paths.node(name), patch)
        for imagined in snapshot.pods:
            if namespace_of(imagined) == "default":
                self._create(
                    {"metadata": {"labels": labels_of(imagined)}, "spec": imagined["spec"]}
                )
        self._catch_up()

    def shuffle(self, dice):
        """A new cluster: random nodes, some Terminating pods, and at times a nominated one."""
        self.clear()
        self._epoch = str(next(self._serial))
        for name in SPARES:
            room = dice.room()
            status = {"status": {"capacity": room, "allocatable": room}}
            self._api.patch(f"{paths.node(name)}/status", status)
        for name in NODES:
            patch = dice.node_patch()
            patch["metadata"]["labels"]["epoch"] = self._epoch
            self._api.patch(paths.node(name), patch)
        nominated_to = self._nominate(dice) if dice.chance(0.4) else None
        for name in dice.sample(SPARES, dice.randint(0, 2)):
            if name == nominated_to:
                continue
            leaving = pod(nodeName=name, tolerations=_ANYWHERE, requests={"cpu": "300m"})
            self._api.delete(paths.of(self._create(leaving | {"metadata": dice.metadata()})))
        self._catch_up()

    def clear(self):
        # Pending pods first, or a nominee would be placed as its victim goes.
        for selector in ("spec.nodeName=", ""):
            for namespace in (*NAMESPACES, _OWN_NAMESPACE):
                collection = paths.within(paths.PODS, namespace)
                self._api.delete(collection, {"gracePeriodSeconds": 0}, fieldSelector=selector)

    def _nominate(self, dice):
        """A real preemption, whose victim never finishes leaving."""
        spare = dice.choice(SPARES)
        shared = {"tolerations": _ANYWHERE, "ports": [{"hostPort": 80}]}
        victim = self._create(pod(nodeName=spare, priorityClassName="below", **shared))
        self._catch_up()
        nominee = pod(
            labels=dice.metadata()["labels"],
            nodeSelector={HOSTNAME: spare},
            requests={"cpu": "500m"},
            affinity=apart(term({"rev": "1"})) if dice.chance(0.5) else {},
            **shared,
        )
        nominee = self._create(nominee)
        until(lambda: nominated_node(self._api.get(paths.of(nominee))))
        until(lambda: is_terminating(self._api.get(paths.of(victim))))
        return spare

    def _catch_up(self):
        """Wait for a pod that can be placed only once the scheduler has seen all changes so far."""
        mark = {"mark": str(next(self._serial))}
        shared = {"namespace": _OWN_NAMESPACE, "tolerations": _ANYWHERE}
        self._create(pod(labels=mark, nodeName=CONTROL_PLANE, **shared))
        witness = self._create(
            pod(
                nodeSelector={"epoch": self._epoch},
                affinity=near(term(mark)),
                priorityClassName="level",
                **shared,
            )
        )
        until(lambda: node_of(self._api.get(paths.of(witness))))

    def _create(self, manifest, **query):
        metadata = manifest["metadata"] | {"name": f"pod-{next(self._serial)}"}
        collection = paths.within(paths.PODS, namespace_of(manifest))
        return self._api.post(collection, manifest | {"metadata": metadata}, **query)


@contextmanager
def rigged(cluster):
    api = cluster.connection.api
    for name, value in (PRIORITIES | {"below": -10}).items():
        fields = {"metadata": {"name": name}, "value": value, "preemptionPolicy": "Never"}
        api.post(KINDS["PriorityClass"].path, fields)
    for name, labels in (NAMESPACES | {_OWN_NAMESPACE: {}}).items():
        if name != "default":
            api.post(paths.NAMESPACES, {"metadata": {"name": name, "labels": labels}})
        until(lambda name=name: api.find(f"{paths.NAMESPACES}/{name}/serviceaccounts/default"))
    # The rig keeps its own order, so it need not wait after each write as `api` does.
    rig = Rig(cluster.connection.passive_api)
    with _spare_nodes(cluster.connection.passive_api):
        try:
            yield rig
        finally:
            rig.clear()


@contextmanager
def _spare_nodes(api):
    def daemons(name):
        return api.items(paths.PODS, fieldSelector=f"spec.nodeName={name}")

    for name in SPARES:
        room = {"cpu": "4", "memory": "4Gi", "pods": "110"}
        status = {"conditions": [{"type": "Ready", "status": "True"}], "capacity": room}
        labels = {HOSTNAME: name, "kubernetes.io/os": "linux"}
        api.post(paths.NODES, {"metadata": {"name": name, "labels": labels}, "status": status})
    try:
        for name in SPARES:
            until(lambda name=name: daemons(name))
            until(lambda name=name: not api.get(paths.node(name))["spec"].get("taints"))
        yield
    finally:
        for name in SPARES:
            api.delete(paths.node(name))
            for daemon in daemons(name):
                api.delete(paths.of(daemon), {"gracePeriodSeconds": 0})
