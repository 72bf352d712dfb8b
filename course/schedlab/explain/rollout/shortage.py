"""What there is too little of, where some of a workload's pods fit and others do not."""

from schedlab.explain.claims import claims_of
from schedlab.explain.filtering import verdicts_in
from schedlab.explain.plugins import (
    inter_pod_affinity,
    node_ports,
    node_resources_fit,
    pod_topology_spread,
    volume_binding,
    volume_restrictions,
)
from schedlab.explain.rollout.trial import Moment
from schedlab.explain.verdict import Reason
from schedlab.rules.census import repelling_terms
from schedlab.rules.layout import HOSTNAME, ZONE
from schedlab.rules.objects import labels_of
from schedlab.rules.selectors import selects
from schedlab.rules.volumes import can_provision, claim_names, matching_volumes
from schedlab.wording import counted, listed

_FILLING = {
    plugin.PLUGIN
    for plugin in (
        inter_pod_affinity,
        node_ports,
        node_resources_fit,
        pod_topology_spread,
        volume_binding,
        volume_restrictions,
    )
}
_PLACES = {HOSTNAME: "host", ZONE: "zone"}


def shortage_note(stuck: Moment) -> str:
    """Return a note such as "4 replicas, 3 hosts: ...", or "" if not even one pod has a place."""
    if not stuck.running:
        return ""
    wanted = counted(stuck.plan.wanted, "replica")
    if stuck.refusal:
        return f"{wanted}, quota for {stuck.running}."
    if note := _too_few_volumes(stuck):
        return f"{wanted}, {note}"
    full = {
        name: verdict.reasons
        for name, verdict in verdicts_in(stuck.attempt).items()
        if verdict.reasons and {reason.plugin for reason in verdict.reasons} <= _FILLING
    }
    reasons = [reason for found in full.values() for reason in found]
    return f"{wanted}, {_what_is_short(stuck, list(full), reasons)}" if full else ""


def _too_few_volumes(stuck: Moment) -> str:
    """Count the volumes in a note, if each replica needs its own and there are too few."""
    shared = (
        set(claim_names(stuck.plan.new[-1])) if stuck.plan.new[len(stuck.placed) + 1 :] else set()
    )
    for claim in claims_of(stuck.attempt):
        is_open = claim.object and not claim.volume and claim.name not in shared
        if is_open and claim.is_known and not can_provision(claim.storage_class):
            count = stuck.running + len(
                matching_volumes(claim.object, stuck.snapshot.persistentvolumes)
            )
            if count < stuck.plan.wanted:
                return f"{counted(count, 'volume')}: each replica needs one of its own."
    return ""


def _what_is_short(stuck: Moment, nodes: list[str], reasons: list[Reason]) -> str:
    pod, plugins = stuck.attempt.pod, {reason.plugin for reason in reasons}
    room = f"room for {stuck.running}"
    for term in repelling_terms(pod) if inter_pod_affinity.PLUGIN in plugins else ():
        key = term["topologyKey"]
        places = {labels_of(stuck.snapshot.nodes_by_name[name]).get(key) for name in nodes}
        if selects(term.get("labelSelector"), labels_of(pod)) and len(places) < stuck.plan.wanted:
            noun = _PLACES.get(key, f"{key} value")
            count = counted(max(len(places), stuck.running), noun)
            return f"{count}: the anti-affinity allows one replica in each."
    if plugins == {node_ports.PLUGIN}:
        return f"{counted(stuck.running, 'host')}: each replica needs the host port to itself."
    if volume_restrictions.PLUGIN in plugins:
        return "1 claim: ReadWriteOncePod lets one pod use it."
    causes = dict.fromkeys(filter(None, map(_cause, reasons)))
    return f"{room}: the rest are held back by {listed(causes)}." if causes else f"{room}."


def _cause(reason: Reason) -> str:
    if reason.plugin == node_resources_fit.PLUGIN:
        return "the limit on pods" if reason.key == "pods" else f"a lack of {reason.key}"
    return {
        pod_topology_spread.PLUGIN: "the spread constraint",
        inter_pod_affinity.PLUGIN: "rules between pods",
        node_ports.PLUGIN: "host ports",
        volume_binding.PLUGIN: "their volumes",
    }.get(reason.plugin, "")
