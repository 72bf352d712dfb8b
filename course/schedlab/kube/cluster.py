"""The `Cluster` that students drive. Each verb is a thin front on a module of this package."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from schedlab.api import paths
from schedlab.backends.home import Home
from schedlab.errors import ClusterError, InputError
from schedlab.kube import tables
from schedlab.kube.connection import Connection
from schedlab.kube.reset import reset
from schedlab.kube.settle import settle
from schedlab.kube.snapshots import take_snapshot
from schedlab.kube.tables import Done, Table
from schedlab.kube.verbs import apply, drain, node_changes
from schedlab.kube.verbs.node_changes import Nodes
from schedlab.kube.verbs.run import manifest_to_run
from schedlab.kube.verbs.syntax import parse_labels, words
from schedlab.kube.verbs.wait import wait_for
from schedlab.rules.layout import PAUSE_IMAGE
from schedlab.rules.snapshot import Snapshot

if TYPE_CHECKING:
    from kubernetes import client

    from schedlab.explain import Explanation

# A look at the pods waits this long for them to settle, then shows them as they are.
_GLANCE_SECONDS = 8


def _done(lines: Iterable[str]) -> Done:
    return Done("\n".join(lines))


class Cluster:
    """A practice cluster, from `schedlab.connect()`.

    `nodes` is one node's name or several. `core`, `apps`, `policy` and `scheduling` are the
    official client's API objects, and `api_client` makes any other.
    """

    def __init__(self, home: Home, *, revives: bool = False) -> None:
        self.connection = Connection(home, revives=revives)
        self._api, self._kinds = self.connection.api, self.connection.kinds

    def __repr__(self) -> str:
        return f"<schedlab cluster, {self.backend} backend>"

    @property
    def backend(self) -> str:
        """`embedded` or `kind`."""
        return str(self.connection.home.state().get("backend", "stopped"))

    @property
    def kubeconfig(self) -> Path:
        return self.connection.home.kubeconfig

    @property
    def workers(self) -> tuple[str, ...]:
        """The names of this cluster's workers. `schedlab.WORKERS` is the default cluster's."""
        return self.connection.spec.worker_names

    # The client takes half a second to import, and each of its APIs up to two more.
    @cached_property
    def api_client(self) -> client.ApiClient:
        from schedlab.kube.client import official_client

        return official_client(self.connection)

    @cached_property
    def core(self) -> client.CoreV1Api:
        from kubernetes.client import CoreV1Api

        return CoreV1Api(self.api_client)

    @cached_property
    def apps(self) -> client.AppsV1Api:
        from kubernetes.client import AppsV1Api

        return AppsV1Api(self.api_client)

    @cached_property
    def policy(self) -> client.PolicyV1Api:
        from kubernetes.client import PolicyV1Api

        return PolicyV1Api(self.api_client)

    @cached_property
    def scheduling(self) -> client.SchedulingV1Api:
        from kubernetes.client import SchedulingV1Api

        return SchedulingV1Api(self.api_client)

    def taint(self, nodes: Nodes, /, *taints: str, overwrite: bool = False) -> Done:
        """Add taints such as `spray=mortein:NoSchedule`. One that ends in `-` is removed."""
        changes = words(taints, "spray=mortein:NoSchedule")
        return _done(node_changes.taint(self._api, nodes, changes, overwrite))

    def untaint(self, nodes: Nodes, /, *taints: str) -> Done:
        """Remove taints by `key`, `key:Effect` or `key=value:Effect`, with or without a `-`."""
        return self.taint(nodes, *(f"{t.removesuffix('-')}-" for t in words(taints, "spray-")))

    def label(
        self, nodes: Nodes, /, *labels: str | Mapping[str, str | None], overwrite: bool = False
    ) -> Done:
        """Set node labels with `key=value` or a dict, and remove them with `key-`."""
        return _done(node_changes.label(self._api, nodes, parse_labels(labels), overwrite))

    def cordon(self, nodes: Nodes, /) -> Done:
        """Mark nodes as unschedulable. Their pods stay."""
        return _done(node_changes.set_cordon(self._api, nodes, True))

    def uncordon(self, nodes: Nodes, /) -> Done:
        """Let nodes take new pods again. Nothing moves back."""
        return _done(node_changes.set_cordon(self._api, nodes, False))

    def drain(
        self,
        nodes: Nodes,
        /,
        *,
        ignore_daemonsets: bool = False,
        delete_emptydir_data: bool = False,
        force: bool = False,
        grace_period: int | None = None,
        pod_selector: str = "",
        disable_eviction: bool = False,
        dry_run: bool = False,
        timeout: float = 20,
    ) -> Done:
        """Cordon nodes and evict their pods. The options are those of `kubectl drain`."""
        options = drain.DrainOptions(
            ignore_daemonsets=ignore_daemonsets,
            delete_emptydir_data=delete_emptydir_data,
            force=force,
            grace_period=grace_period,
            pod_selector=pod_selector,
            disable_eviction=disable_eviction,
            dry_run=dry_run,
            timeout=timeout,
        )
        names = [node["metadata"]["name"] for node in node_changes.resolve(self._api, nodes)]
        lines = [] if dry_run else node_changes.set_cordon(self._api, names, True)
        for name in names:
            lines += drain.drain(self._api, name, options)
        return _done(lines)

    def set_gpus(self, nodes: Nodes, count: int, /) -> Done:
        """Give each of these nodes `count` of the made-up resource `example.com/gpu`."""
        return _done(node_changes.set_gpus(self._api, nodes, count))

    def silence(self, nodes: Nodes, /) -> Done:
        """Stop workers from reporting in. Kubernetes notices, and taints them, in about 10 s."""
        return _done(node_changes.set_silence(self._api, nodes, True))

    def unsilence(self, nodes: Nodes, /) -> Done:
        """Let silenced workers report in again."""
        return _done(node_changes.set_silence(self._api, nodes, False))

    def apply(self, manifest: Any, *, namespace: str = "default") -> Done:
        """Create or update objects from YAML text, a file, dicts or the client's models."""
        return apply.apply_manifest(self.connection, manifest, namespace)

    def run(
        self,
        name: str,
        image: str = PAUSE_IMAGE,
        *,
        replicas: int | None = None,
        labels: Mapping[str, str] | None = None,
        tolerations: Iterable[Any] = (),
        node_selector: Mapping[str, str] | None = None,
        gpus: int = 0,
        spec: Mapping[str, Any] | None = None,
        namespace: str = "default",
    ) -> Done:
        """Create a pod, or with `replicas` a Deployment. `spec` holds further pod spec fields.

        A toleration is a dict, a `V1Toleration`, or the text of the taint to tolerate.
        """
        manifest = manifest_to_run(
            name,
            image,
            replicas=replicas,
            labels=labels,
            tolerations=tolerations,
            node_selector=node_selector,
            gpus=gpus,
            spec=spec,
        )
        return self.apply(manifest, namespace=namespace)

    def scale(self, name: str, replicas: int, *, namespace: str = "default") -> Done:
        """Set the replicas of a Deployment, or of `kind/name`."""
        target = self._kinds.for_reference(name, namespace, default_kind="deployment")
        if "replicas" not in self._kinds.existing(target).get("spec", {}):
            raise InputError(f"{target} has no replicas. Scale a Deployment instead.")
        if not isinstance(replicas, int) or not 0 <= replicas < 2**31:
            raise InputError(f"Replicas must be a whole number, 0 or more, not {replicas!r}.")
        self._api.patch(f"{target.path}/scale", {"spec": {"replicas": replicas}})
        return Done(f"{target} scaled")

    def delete(self, *names: str, namespace: str = "default", force: bool = False) -> Done:
        """Delete pods by name, or anything as `kind/name`, and wait until they have gone."""
        targets = [self._kinds.for_reference(name, namespace) for name in words(names, "bee")]
        for target, live in [(target, self._kinds.existing(target)) for target in targets]:
            apply.delete(self._api, target, live, force=force)
        return _done(f"{target} deleted" for target in targets)

    def wait(
        self,
        name: str | None = None,
        state: str = "Running",
        *,
        namespace: str = "default",
        timeout: float = 60,
    ) -> Done:
        """Wait until a pod or `deployment/name` is Running, Pending, Failed or Gone.

        With no name, wait until Kubernetes has finished reacting. If the cluster settles some
        other way, this fails at once and says why.
        """
        if name is None:
            if unfinished := settle(self.connection, timeout).unfinished:
                raise ClusterError(f"After {timeout:g} s, {unfinished}.", "Try `cluster.reset()`.")
            return Done("The cluster has settled.")
        target = self._kinds.for_reference(name, namespace)
        if wait_for(self.connection, target, state, timeout):
            return Done(f"{target} is {state}")
        self._kinds.existing(target)
        why = self.explain(str(target), namespace=namespace)
        raise InputError(f"{target} is not {state}.\n{why}")

    def explain(self, pod: Any = None, *, namespace: str | None = "default") -> Explanation:
        """Why a pod is Pending, or why it is where it is.

        It also takes a workload, a manifest, `node/NAME` or `pdb/NAME`. With no name it lists what
        is stuck, and then `namespace=None` means every namespace.
        """
        from schedlab.kube.verbs.explain import explain

        return explain(self.connection, pod, namespace)

    def nodes(self, selector: str = "") -> Table:
        """The nodes, or those that a label selector such as `disk=ssd` picks."""
        return tables.node_table(self._api.items(paths.NODES, labelSelector=selector))

    def pods(self, selector: str = "", *, namespace: str | None = "default") -> Table:
        """The pods, once they have settled. `namespace=None` means every namespace."""
        settle(self.connection, _GLANCE_SECONDS)
        path = paths.within(paths.PODS, namespace) if namespace else paths.PODS
        return tables.pod_table(self._api.items(path, labelSelector=selector))

    def events(self, name: str = "", *, namespace: str = "default") -> Table:
        """What Kubernetes has recorded, oldest first: all of it, or about one object."""
        selector = f"involvedObject.name={name.rpartition('/')[2]}" if name else ""
        path = paths.within(paths.EVENTS, namespace)
        return tables.event_table(self._api.items(path, fieldSelector=selector))

    def reset(self) -> Done:
        """Undo everything: pods, taints, labels, cordons, GPUs, silence and all other objects."""
        reset(self.connection)
        return Done("The cluster is as new.")

    def snapshot(self) -> Snapshot:
        """Nodes, pods and workloads at one instant, as the API server's own JSON."""
        return take_snapshot(self.connection)
