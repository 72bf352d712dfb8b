"""Expectations about nodes."""

from collections import defaultdict
from typing import Self

from schedlab.rules.objects import Obj, is_cordoned, labels_of, name_of
from schedlab.rules.snapshot import Snapshot
from schedlab.wording import FEW_NODES, listed, listed_nodes
from schedlab_grader.exercises.counterexamples.counterexample import relabelled
from schedlab_grader.exercises.expect.what_if import Texts
from schedlab_grader.exercises.intent import settings_of
from schedlab_grader.exercises.scoring import Scorecard, as_list

# What `apart_from` calls each kind of setting.
_ASPECTS = {"taints": "taint", "labels": "label", "resources": "resource"}
_ASPECTS |= {kind: kind for kind in ("cordon", "gpus", "silence")}


class NodesExpectation:
    def __init__(self, card: Scorecard, names: list[str], before: Snapshot, now: Snapshot) -> None:
        self._card, self._before = card, before
        self._names = "The nodes" if len(names) == len(before.nodes) else listed_nodes(names)
        self._nodes = [node for node in now.nodes if name_of(node) in names]
        if gone := sorted(set(names) - set(map(name_of, self._nodes))):
            expected = f"{listed_nodes(gone)} should exist"
            card.require("exists", False, expected, "it has been deleted", final=True)

    def _each(self, kind: str, expected: str, faults: dict[str, str]) -> Self:
        """Record one expectation about all the nodes. `faults` says what is wrong with each."""
        alike: dict[str, list[str]] = defaultdict(list)
        for name, fault in faults.items():
            alike[fault].append(name)
        groups = [(names, fault) for fault, names in alike.items() if fault]
        found = "; ".join(f"{self._who(names)} {fault}" for names, fault in groups[:FEW_NODES])
        if others := [name for names, _ in groups[FEW_NODES:] for name in names]:
            found += f"; and there is more to fix on {listed_nodes(others)}"
        self._card.require(kind, not found, f"{self._names} should {expected}", found)
        return self

    def _who(self, names: list[str]) -> str:
        if len(names) == len(self._nodes):
            return "it" if len(names) == 1 else "each"
        return names[0] if len(names) == 1 else f"each of {listed_nodes(names)}"

    def tainted(self, *taints: str) -> Self:
        """Each node has these taints and no others, not counting those that Kubernetes sets."""

        def fault(node: Obj) -> str:
            has = sorted(one.text for one in settings_of(node) if one.kind == "taint")
            return "" if has == sorted(taints) else f"has {listed(has) if has else 'no taint'}"

        wanted = f"just the {'taints' if len(taints) > 1 else 'taint'} {listed(taints)}"
        faults = {name_of(node): fault(node) for node in self._nodes}
        return self._each("tainted", f"have {wanted if taints else 'no taint'}", faults)

    def labelled(self, *labels: str) -> Self:
        """Each node has these `key=value` labels, and lacks those written as `key-`."""
        for number, label in enumerate(labels, 1):
            key, equals, value = label.partition("=")
            key, wanted = (key, value) if equals else (key.removesuffix("-"), None)
            faults = {
                name_of(node): f"has no label {key}" if has is None else f"has {key}={has}"
                for node in self._nodes
                if (has := labels_of(node).get(key)) != wanted
            }
            expected = f"have the label {label}" if equals else f"have no label {key}"
            self._each(f"labelled-{number}", expected, faults)
        return self

    def cordoned(self) -> Self:
        faults = {name_of(node): "is not" for node in self._nodes if not is_cordoned(node)}
        return self._each("cordoned", "be cordoned", faults)

    def uncordoned(self) -> Self:
        faults = {name_of(node): "is cordoned" for node in self._nodes if is_cordoned(node)}
        return self._each("uncordoned", "be open to new pods", faults)

    def unchanged(self, *, apart_from: Texts = (), apart_from_labels: Texts = ()) -> Self:
        """Each node is as the scene left it, apart from these aspects and label keys."""
        free, free_labels = as_list(apart_from), dict.fromkeys(as_list(apart_from_labels))
        if unknown := set(free) - set(_ASPECTS):
            raise ValueError(f"apart_from takes {listed(_ASPECTS, 'or')}, not {listed(unknown)}")
        kinds = [kind for aspect, kind in _ASPECTS.items() if aspect not in free]

        def fault(node: Obj) -> str:
            had, has = (
                {s.phrase for s in settings_of(relabelled(state, free_labels)) if s.kind in kinds}
                for state in (self._before.node(name_of(node)) or node, node)
            )
            changes = (("lost", had - has), ("gained", has - had))
            return " and ".join(
                f"{verb} {listed(sorted(facts))}" for verb, facts in changes if facts
            )

        free += [f"label {key}" for key in free_labels]
        expected = f"be unchanged apart from the {listed(free)}" if free else "be unchanged"
        return self._each(
            "unchanged", expected, {name_of(node): fault(node) for node in self._nodes}
        )
