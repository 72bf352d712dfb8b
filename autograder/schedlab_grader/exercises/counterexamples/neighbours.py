"""Rules between pods, judged by what they do to one more replica or to a neighbour elsewhere."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations

from schedlab.explain import fitting_nodes
from schedlab.explain.phrases import who
from schedlab.explain.plugins.inter_pod_affinity import KINDS, preference_sums
from schedlab.rules.layout import PAUSE_IMAGE
from schedlab.rules.objects import (
    Obj,
    dig,
    labels_of,
    name_of,
    namespace_of,
    node_of,
    template_pod,
    uid_of,
)
from schedlab.rules.selectors import PREFERRED, REQUIRED, selects
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.taints import taints_of
from schedlab_grader.exercises.counterexamples.counterexample import (
    Counterexample,
    placed,
    refusal,
    relabelled,
    with_nodes,
    with_pods,
    with_room,
    workers_of,
)
from schedlab_grader.exercises.counterexamples.labels import (
    equalities,
    expressions_of,
    label_cases,
    labels_text,
    present,
)

_REVISION = "pod-template-hash"


def replica_of(subject: Obj, revision: str = "new") -> Obj:
    """The next pod of a workload. A Deployment labels it with its revision."""
    pod = template_pod(subject)
    return relabelled(pod, {_REVISION: revision}) if subject["kind"] == "Deployment" else pod


def strangers(pod: Obj, selectors: list[Obj | None]) -> Iterator[tuple[Obj, str]]:
    """Pods that share no label with this one, but that a selector picks, each with its labels."""
    own = labels_of(pod)
    expressions = [one for selector in selectors for one in expressions_of(selector)]
    keys = {one["key"] for one in expressions}
    expressions += equalities({key: value for key, value in own.items() if key in keys})
    for case in label_cases(expressions, []):
        labels = present(case)
        if labels.items().isdisjoint(own.items()) and any(selects(s, labels) for s in selectors):
            metadata = {"name": "stranger", "namespace": namespace_of(pod), "labels": labels}
            spec = {"containers": [{"name": "main", "image": PAUSE_IMAGE}]}
            stranger = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
            yield stranger, labels_text(case) or "any labels"


def domains(cluster: Snapshot, key: str) -> dict[str, str]:
    """The value of the label on each worker that has it."""
    found = {name_of(n): labels_of(n)[key] for n in workers_of(cluster) if key in labels_of(n)}
    if not found:
        raise ValueError(f"no worker has the label {key}")
    return found


def not_apart(subject: Obj, cluster: Snapshot, key: str) -> Counterexample | None:
    """Against "a replica closes its own domain to the others, and closes nothing else"."""
    pod, domain = replica_of(subject), domains(cluster, key)
    open_nodes = [name for name in fitting_nodes(pod, cluster) if name in domain]
    residents = {"one replica": pod}
    if dig(subject, "spec", "strategy", "type") == "RollingUpdate":
        residents["one replica from before a rollout"] = replica_of(subject, "old")
    for supposing, stage in _topologies(pod, cluster):
        for noun, resident in residents.items():
            for host in open_nodes:
                imagined = with_pods(stage, [placed(resident, "replica", host)])
                able = fitting_nodes(pod, imagined)
                for node in open_nodes:
                    start = f"{supposing}with {noun} on {host}, another"
                    if domain[node] == domain[host] and node in able:
                        place = "there too" if node == host else f"on {node}"
                        return Counterexample(
                            f"{start} could run {place}", pod, imagined, node, True
                        )
                    if domain[node] != domain[host] and node not in able:
                        return refusal(f"{start} could not run on {node}", pod, imagined, node)
    for stranger, labels in strangers(pod, _selectors(pod, "podAntiAffinity")):
        for node in open_nodes:
            imagined = with_pods(cluster, [placed(stranger, "stranger", node)])
            if node not in fitting_nodes(pod, imagined):
                found = f"another app's pod with {labels} would keep it off {node}"
                return refusal(found, pod, imagined, node)
    return None


def not_preferring_apart(subject: Obj, cluster: Snapshot, key: str) -> Counterexample | None:
    """Against "its pod affinity scores a domain with no replica above one that has a replica"."""
    pod, domain = replica_of(subject), domains(cluster, key)
    company: list[tuple[list[Obj], str]] = [([], "")]
    for stranger, labels in strangers(pod, _selectors(pod, *KINDS)):
        company.append(([stranger] * 2, f" only two pods with {labels}"))
    for others, holding in company:
        for host, empty in permutations(domain, 2):
            if domain[host] == domain[empty]:
                continue
            beside = (placed(other, f"stranger-{n}", empty) for n, other in enumerate(others))
            imagined = with_pods(cluster, [placed(pod, "replica", host), *beside])
            sums = preference_sums(pod, imagined)
            able = fitting_nodes(pod, imagined)
            for node in (name for name in able if domain.get(name) == domain[host]):
                if empty in able and sums[node] >= sums[empty]:
                    verb = "as much as" if sums[node] == sums[empty] else "more than"
                    found = (
                        f"with one replica on {host} and{holding or ' none'} on {empty}, "
                        f"its pod rules would favour {node} {verb} {empty}"
                    )
                    return Counterexample(found, pod, imagined, node, True, rival=empty)
    return None


def not_beside(pod: Obj, cluster: Snapshot, partner: Obj, key: str) -> Counterexample | None:
    """Against "fits the workers in the partner's domain, wherever that is, and no other node"."""
    domain = domains(cluster, key)
    rest = replace(cluster, pods=[p for p in cluster.pods if uid_of(p) != uid_of(partner)])
    decoys = list(strangers(partner, _selectors(pod, "podAffinity")))
    for supposing, stage in _topologies(pod, rest):
        for host in domain:
            imagined = with_pods(stage, [placed(partner, name_of(partner), host)])
            imagined = _like_the_partners_node(pod, imagined, partner)
            able = fitting_nodes(pod, imagined)
            start = f"{supposing}with {who(partner)} on {host},"
            for node in sorted(map(name_of, cluster.nodes), key=lambda name: name != host):
                is_near = domain.get(node) == domain[host]
                if is_near and node not in able:
                    return refusal(f"{start} it would not fit {node}", pod, imagined, node)
                if is_near:
                    continue
                if node in able:
                    found = f"{start} it would also fit {node}"
                    return Counterexample(found, pod, imagined, node, True)
                for decoy, labels in decoys:
                    lured = with_pods(imagined, [placed(decoy, "stranger", node)])
                    if node in fitting_nodes(pod, lured):
                        found = f"{start} any pod that has {labels} would let it onto {node} too"
                        return Counterexample(found, pod, lured, node, True)
    return None


def _like_the_partners_node(pod: Obj, cluster: Snapshot, partner: Obj) -> Snapshot:
    """Make the other workers as usable as that one. Another pool's taint or size is no fault."""
    if (home := cluster.node(node_of(partner))) is None:
        return cluster
    others = []
    for worker in workers_of(cluster):
        if worker is not home:
            shared = [taint for taint in taints_of(worker) if taint in taints_of(home)]
            others.append(with_room(worker, pod, cluster) | {"spec": {"taints": shared}})
    return with_nodes(cluster, others)


def _terms(pod: Obj, *kinds: str) -> list[Obj]:
    rules = [dig(pod, "spec", "affinity", kind, default={}) for kind in kinds]
    hard = [term for rule in rules for term in rule.get(REQUIRED) or []]
    return hard + [wish["podAffinityTerm"] for rule in rules for wish in rule.get(PREFERRED) or []]


def _selectors(pod: Obj, *kinds: str) -> list[Obj | None]:
    return [term.get("labelSelector") for term in _terms(pod, *kinds)]


def _topologies(pod: Obj, cluster: Snapshot) -> Iterator[tuple[str, Snapshot]]:
    """The cluster, and then with the zone or region that a term names but no worker has yet."""
    yield "", cluster
    workers = workers_of(cluster)
    in_use = {key for worker in workers for key in labels_of(worker)}
    unused = {term["topologyKey"] for term in _terms(pod, *KINDS)} - in_use
    for key in sorted(key for key in unused if key.startswith("topology.kubernetes.io/")):
        labelled = [relabelled(worker, {key: "a"}) for worker in workers]
        yield f"if the workers had the label {key}=a, then ", with_nodes(cluster, labelled)
