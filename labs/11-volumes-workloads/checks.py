"""What the checks of this lab read from volumes and pods."""

from schedlab.rules.layout import HOSTNAME
from schedlab.rules.objects import (
    Obj,
    dig,
    is_ready,
    is_terminating,
    labels_of,
    name_of,
)
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.volumes import node_terms, reaches
from schedlab_grader import Expect


def expect_no_new_volume(expect: Expect, apart_from: str = "") -> None:
    known = {apart_from, *map(name_of, expect.before.persistentvolumes)}
    # A provisioner's volume is no fault in itself. Its claim has the wrong class.
    by_hand = [one for one in expect.now.persistentvolumes if not name_of(one).startswith("pvc-")]
    new = sorted(set(map(name_of, by_hand)) - known)
    expected = f"There should be no new volume{f' but {apart_from}' if apart_from else ''}"
    why = f"Delete what you added: kubectl delete pv {' '.join(new)}"
    is_in_use = any(dig(one, "spec", "claimRef") for one in by_hand if name_of(one) in new)
    expect.that(not new, expected, f"you made {' and '.join(new)}", "" if is_in_use else why)


def nodes_that_reach(disk: Obj, nodes: list[Obj], like: Obj) -> list[str]:
    """Return the nodes that can reach the volume, among `nodes` and some imagined ones.

    The imagined nodes are copies of `like`, called node04 or by a name that the volume mentions.
    """
    rules = [rule for term in node_terms(disk) or [] for rule in term.get("matchExpressions", [])]
    named = [value for rule in rules if rule["key"] == HOSTNAME for value in rule.get("values", [])]
    labels = {name: labels_of(like) | {HOSTNAME: name} for name in ("node04", *named)}
    labels |= {name_of(node): labels_of(node) for node in nodes}
    return [
        name for name in sorted(labels) if reaches({"metadata": {"labels": labels[name]}}, disk)
    ]


def serving(moment: Snapshot) -> int:
    pods = (pod for pod in moment.pods if labels_of(pod).get("app") == "queue")
    return sum(is_ready(pod) and not is_terminating(pod) for pod in pods)


def is_for(pod: Obj, node: str) -> bool:
    """Return whether a DaemonSet made the pod for this node, which the pod's affinity names."""
    required = dig(pod, "spec", "affinity", "nodeAffinity")
    terms = required["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]
    return bool(terms[0]["matchFields"][0]["values"] == [node])
