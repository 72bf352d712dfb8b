"""A snapshot's pods, indexed once, so that each question about a large cluster stays cheap."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import TypeVar

from schedlab.rules.objects import (
    Obj,
    condition,
    controller_of,
    dig,
    full_name,
    is_finished,
    is_terminating,
    labels_of,
    namespace_of,
    node_of,
    scheduler_of,
)
from schedlab.rules.requests import total_requests
from schedlab.rules.selectors import REQUIRED, label_choices
from schedlab.rules.volumes import claim_names

# A pod, and the name of the node on which it counts.
Placed = tuple[Obj, str]
K = TypeVar("K")
V = TypeVar("V")


def indexed(pairs: Iterable[tuple[K, V]]) -> dict[K, list[V]]:
    """Gather the values of (key, value) pairs under their keys, in order."""
    index: dict[K, list[V]] = {}
    for key, value in pairs:
        index.setdefault(key, []).append(value)
    return index


def nominated_node(pod: Obj) -> str:
    return "" if is_terminating(pod) else str(dig(pod, "status", "nominatedNodeName", default=""))


def repelling_terms(pod: Obj) -> list[Obj]:
    return list(dig(pod, "spec", "affinity", "podAntiAffinity", REQUIRED, default=[]))


class Census:
    def __init__(self, pods: list[Obj]) -> None:
        self._pods = pods
        self._used: dict[str, Counter[str]] = {}
        # These three leave out finished pods, which hold nothing.
        self.placed: list[Placed] = []
        self.unplaced: list[Obj] = []
        self.by_node: dict[str, list[Obj]] = {}
        for pod in pods:
            if is_finished(pod):
                continue
            if node := node_of(pod):
                self.placed.append((pod, node))
                self.by_node.setdefault(node, []).append(pod)
            else:
                self.unplaced.append(pod)
        self.nominated = list(filter(nominated_node, self.unplaced))

    def used(self, node: str) -> Counter[str]:
        if node not in self._used:
            self._used[node] = total_requests(self.by_node.get(node, []))
        return self._used[node]

    def candidates(self, selector: Obj | None) -> list[Placed]:
        """The placed pods that the selector picks, and perhaps others."""
        if selector is None:
            return []
        if not (choices := label_choices(selector)):
            return self.placed
        by_label = self._by_label
        rarest = min(choices, key=lambda labels: sum(len(by_label.get(x, [])) for x in labels))
        return [placed for label in rarest for placed in by_label.get(label, [])]

    @cached_property
    def _by_label(self) -> dict[tuple[str, str], list[Placed]]:
        return indexed((label, one) for one in self.placed for label in labels_of(one[0]).items())

    @cached_property
    def repelling(self) -> list[list[Placed]]:
        """The placed pods that have required anti-affinity, in groups that repel alike."""
        groups: dict[tuple[str, ...], list[Placed]] = {}
        for pod, node in self.placed:
            if terms := repr(repelling_terms(pod)).removeprefix("[]"):
                # matchLabelKeys and mismatchLabelKeys read the pod's own labels.
                labels = repr(dig(pod, "metadata", "labels")) if "LabelKeys" in terms else ""
                groups.setdefault((namespace_of(pod), terms, labels), []).append((pod, node))
        return list(groups.values())

    @cached_property
    def namespaces(self) -> set[str]:
        return set(map(namespace_of, self._pods))

    @cached_property
    def placing_schedulers(self) -> set[str]:
        return {scheduler_of(pod) for pod, _ in self.placed}

    @cached_property
    def refusing_schedulers(self) -> set[str]:
        reasons = ((pod, condition(pod, "PodScheduled").get("reason")) for pod in self.unplaced)
        return {scheduler_of(pod) for pod, reason in reasons if reason == "Unschedulable"}

    @cached_property
    def terminating(self) -> dict[str, list[Obj]]:
        return {node: list(filter(is_terminating, pods)) for node, pods in self.by_node.items()}

    @cached_property
    def by_name(self) -> dict[tuple[str, str], Obj]:
        return {full_name(pod): pod for pod in self._pods}

    @cached_property
    def by_claim(self) -> dict[tuple[str, str], list[Placed]]:
        return indexed(
            ((namespace_of(pod), name), (pod, node))
            for pod, node in self.placed
            for name in claim_names(pod)
        )

    @cached_property
    def by_controller(self) -> dict[str, list[Obj]]:
        """The pods, finished ones too, by the uid of their controller."""
        return indexed((uid, pod) for pod in self._pods if (uid := controller_of(pod).get("uid")))
