"""Notes on what lies outside a Pending pod: its nodes' state, autoscalers and device plugins."""

import re

from schedlab.explain.attempt import SchedulingAttempt
from schedlab.explain.awaited_nodes import empty_pool, hopeful_nodes, selected_nodes
from schedlab.explain.daemons import daemon_verdicts
from schedlab.explain.phrases import title_of
from schedlab.explain.plugins.node_resources_fit import maker_of, meant_resource
from schedlab.explain.stories.evidence import Evidence, is_stand_in
from schedlab.explain.stories.missing_pods import quote
from schedlab.explain.verdict import Verdict, closest_sentences
from schedlab.rules.objects import Obj, dig, is_ready, labels_of, name_of, namespace_of, node_of
from schedlab.rules.requests import allocatable, is_extended, requests_of
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.taints import taints_of
from schedlab.wording import listed_nodes

_AUTOSCALER = re.compile("autoscaler|karpenter|eks-auto-mode")
# The reasons of the events by which autoscalers promise a node.
_PROMISES = ("TriggeredScaleUp", "Nominated")
_PLUGIN = re.compile("device-?plugin|gpu-plugin")


def autoscaler_event(obj: Obj, evidence: Evidence) -> Obj:
    """Return the latest event that an autoscaler has written about the pod or node, or {}."""
    events = (event for event in evidence.events_of(obj) if _AUTOSCALER.search(_author(event)))
    return max(events, key=_time_of, default={})


def _author(event: Obj) -> str:
    named = event.get("reportingComponent") or event.get("reportingController")
    return str(named or dig(event, "source", "component") or dig(event, "deprecatedSource") or "")


def _time_of(event: Obj) -> str:
    last = dig(event, "series", "lastObservedTime") or event.get("lastTimestamp")
    return str(last or event.get("eventTime") or dig(event, "metadata", "creationTimestamp") or "")


def autoscaler_notes(obj: Obj, evidence: Evidence) -> list[str]:
    event = autoscaler_event(obj, evidence)
    if not event:
        return []
    said = f"The autoscaler says: {quote(' '.join(event.get('message', '').split()))}"
    return [said, "So a node should be on its way."] if is_promise(event) else [said]


def is_promise(event: Obj) -> bool:
    return event.get("reason") in _PROMISES


def node_notes(attempt: SchedulingAttempt) -> list[str]:
    """Say what the nodes lack, for a pod that fits none of them."""
    notes = []
    if hopeful := hopeful_nodes(attempt):
        notes.append(
            f"It would fit {listed_nodes(hopeful)}, but for a taint that reports the node's state. "
            "Do not remove or tolerate that taint. The list of nodes says what clears it."
        )
    if label := empty_pool(attempt):
        notes.append(
            f"No node has {label}, and that does not look like a typo. If it is right, the pod "
            "needs such a node: do not put the label on another by hand."
        )
    for resource in filter(is_extended, requests_of(attempt.pod)):
        notes += _plugin_notes(resource, attempt)
    return notes


def _plugin_notes(resource: str, attempt: SchedulingAttempt) -> list[str]:
    """Name the nodes that seem to have the hardware, and offer nothing of its maker's."""
    maker, snapshot = maker_of(resource), attempt.snapshot

    def seems_equipped(node: Obj) -> bool:
        keys = [*allocatable(node), *labels_of(node), *(taint["key"] for taint in taints_of(node))]
        return any(maker_of(key) == maker or key.endswith("accelerator") for key in keys)

    offering = {name_of(n) for n in snapshot.nodes if maker in map(maker_of, +allocatable(n))}
    bare = [node for node in selected_nodes(attempt) if name_of(node) not in offering]
    equipped = [name_of(node) for node in bare if seems_equipped(node)]
    if meant_resource(resource, attempt) or (offering and not equipped):
        return []
    rule = f"A node offers {resource} only while a device plugin runs there and finds the hardware."
    plugins = [one for one in snapshot.daemonsets if _PLUGIN.search(name_of(one))]
    brand = maker.partition(".")[0]
    plugin = min(plugins, key=lambda one: brand not in name_of(one), default=None)
    if plugin is None:
        return [f"{rule} No DaemonSet here is named like one."]
    return [f"{rule} {_plugin_state(plugin, equipped or list(map(name_of, bare)), snapshot)}"]


def _plugin_state(plugin: Obj, nodes: list[str], snapshot: Snapshot) -> str:
    title = f"{title_of(plugin)} in {namespace_of(plugin)}"
    served = {node_of(pod) for pod in snapshot.pods_of(plugin) if is_ready(pod)}
    without = [node for node in nodes if node not in served]
    if not without:
        return f"The plugin {title} runs, so look at its log, and at the node's driver."
    text = f"The plugin {title} does not run on {listed_nodes(without)}."
    by_node: dict[str, Verdict] = {} if is_stand_in(plugin) else daemon_verdicts(plugin, snapshot)
    skipped = {node: by_node[node] for node in without if node in by_node and by_node[node].reasons}
    why = closest_sentences(skipped).replace("your ", "its ").replace("Your ", "Its ")
    return f"{text} {why}".rstrip()
